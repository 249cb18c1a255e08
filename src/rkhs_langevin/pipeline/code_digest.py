"""A digest of the code that a job runs, so that an edit or an upgrade reruns only the jobs that it can affect."""

import hashlib
from functools import cache
from pathlib import Path

from rkhs_langevin._version import PACKAGE
from rkhs_langevin.pipeline.imports import imported_files, module_files
from rkhs_langevin.pipeline.sources import plugin_imports, remembered


@cache
def code_digest(modules: tuple[str, ...], plugins: tuple[str, ...]) -> str:
    """A hash of this package's files that the named modules and the user's plugin files import, directly or not."""
    # Following the modules' imports takes half a second, and gives the same answer until the package changes.
    of_modules = remembered(f"code of {modules}", _package_stamp(), lambda: _digest(_reached_from(modules)))
    return of_modules + "".join(_digest(plugin_imports(plugin)) for plugin in plugins)


@cache
def _package_stamp() -> str:
    """Changes with the name or the content of any source file."""
    files = sorted(PACKAGE.rglob("*.py"))
    names = "".join(map(str, files)).encode()
    return hashlib.sha256(names + b"".join(map(_source, files))).hexdigest()


def _reached_from(modules: tuple[str, ...]) -> set[Path]:
    return imported_files(file for module in modules for file in module_files(module))


def _digest(files: set[Path]) -> str:
    ours = sorted(file for file in files if file.is_relative_to(PACKAGE))
    return hashlib.sha256(b"".join(map(_source, ours))).hexdigest()[:16]


@cache
def _source(file: Path) -> bytes:
    """A module's text, with the templates that it has Jinja load."""
    text = file.read_bytes()
    templates = sorted(file.parent.glob("templates/*")) if b"PackageLoader" in text else []
    return text + b"".join(template.read_bytes() for template in templates)
