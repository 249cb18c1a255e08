"""The Python files that a file imports, directly or not, found without running any of them."""

import ast
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import rkhs_langevin
from rkhs_langevin._version import PACKAGE


class _Import(NamedTuple):
    name: str  # in `from a import b`, b may be a module too, so this is a.b
    level: int = 0  # the leading dots of a relative import


def imported_files(files: Iterable[Path], folders: Iterable[Path] = ()) -> set[Path]:
    """`files`, and all that they reach in this package and in `folders`, which stand for Python's search path."""
    search_path = tuple(folder.resolve() for folder in folders)
    reached: set[Path] = set()
    pending = {file.resolve() for file in files}
    while pending:
        reached |= pending
        pending = {found for file in pending for found in _direct_imports(file, search_path)} - reached
    return reached


def module_files(name: str, folders: Iterable[Path] = ()) -> list[Path]:
    """The files that `import name` runs: those of its packages, then its own."""
    if name.partition(".")[0] == PACKAGE.name:
        folders = [PACKAGE.parent]
    return [file for folder in folders for file in _files_under(folder, name)]


@cache
def _direct_imports(file: Path, folders: tuple[Path, ...]) -> list[Path]:
    found = []
    for name, level in _imports_in(file):
        if level == 0:
            found += module_files(_defining_module(name), folders)
        elif level <= len(file.parents):
            package = file.parents[level - 1]
            found += _files_under(package, "__init__")
            found += _files_under(package, name)
    return found


@cache
def _imports_in(file: Path) -> list[_Import]:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        return []  # the job that runs this file reports the mistake
    imports = []
    for statement in _statements(tree):
        if isinstance(statement, ast.Import):
            imports += [_Import(alias.name) for alias in statement.names]
            imports += [_Import(name) for name in _used_through_package(statement, tree)]
        elif isinstance(statement, ast.ImportFrom):
            prefix = f"{statement.module}." if statement.module else ""
            imports += [_Import(prefix + alias.name, statement.level) for alias in statement.names]
    return imports


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """At any depth, but for those that only a type checker reads. Skipping expressions makes this quick."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.If) and ast.unparse(child.test) in ("TYPE_CHECKING", "typing.TYPE_CHECKING"):
            yield from _statements(ast.Module(child.orelse, []))
        elif not isinstance(child, ast.expr):
            yield child
            yield from _statements(child)


def _used_through_package(statement: ast.Import, tree: ast.Module) -> list[str]:
    """After `import rkhs_langevin as rl`, each `rl.name` imports a module."""
    handles = {alias.asname or alias.name for alias in statement.names if alias.name == PACKAGE.name}
    if not handles:
        return []
    return [
        f"{PACKAGE.name}.{node.attr}"
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in handles
    ]


def _defining_module(name: str) -> str:
    """This package's public names load on first use, so no import statement shows where they come from."""
    package, _, attribute = name.partition(".")
    modules = rkhs_langevin._MODULES | rkhs_langevin._NAMES
    if package == PACKAGE.name and attribute in modules:
        return f"{package}.{modules[attribute]}"
    return name


@cache
def _files_under(folder: Path, name: str) -> list[Path]:
    """The files that a dotted name passes through, from `folder` down."""
    files: list[Path] = []
    for part in name.split("."):
        if part == "*":  # it may stand for any module of the package
            files += folder.glob("*.py")
        as_package = folder / part / "__init__.py"
        as_module = folder / f"{part}.py"
        files += [file for file in (as_package, as_module) if file.is_file()]
        folder = folder / part
    return [file.resolve() for file in files]
