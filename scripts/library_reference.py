"""Prints docs/library.md from the docstrings, and fails if one leaves out an argument or its result."""

import inspect
import sys

from docstring_parser import DocstringStyle, parse

import rkhs_langevin as rl

INTRODUCTION = """\
# Library reference

<!-- Made by scripts/library_reference.py from the docstrings. -->

All names are attributes of `import rkhs_langevin as rl`, and `help` shows the same text."""


def classes_in(module):
    """A module's own public classes, by their names under `rl`."""
    home = getattr(rl, module).__name__
    names = []
    for name, member in inspect.getmembers(getattr(rl, module), inspect.isclass):
        if member.__module__.startswith(home) and not name.startswith("_"):
            names.append(f"{module}.{name}")
    return names


SECTIONS = {
    "Sampling and minimising": ["sample", "to_arviz", "minimize", "Minimum", "Problem", "InverseProblem"],
    "Spectra": ["Spectrum", "nystrom", "bases.ClosedForm", *classes_in("bases"), *classes_in("kernels")],
    "Models": [
        "LinearModel",
        "NetworkModel",
        "TensorModel",
        "GridModel",
        "DiagonalModel",
        "Objective",
        "TorchObjective",
        "Model",
    ],
    "Losses": [*classes_in("losses"), "losses.Loss", "losses.Likelihood"],
    "Estimators": ["LangevinRegressor", "LangevinClassifier", "save_estimator", "load_estimator"],
    "Tables and files": ["read_table", "Table", "save", "load"],
    "Errors": ["InputError", "DivergenceError", "ConvergenceWarning"],
}
PRIMITIVES = ["exp", "log", "log1p", "sqrt", "where", "sigmoid", "erfcx", "cos_sin"]


def find(name):
    member = rl
    for part in name.split("."):
        member = getattr(member, part)
    return member


LISTED = {find(name): name for names in SECTIONS.values() for name in names}


def arguments_of(member):
    if inspect.isclass(member) and not inspect.isfunction(member.__init__):
        return {}
    return {name: value for name, value in inspect.signature(member).parameters.items() if name != "self"}


def call_of(name, member):
    """How it is called, without the types, which the text gives with their shapes."""
    bare = [argument.replace(annotation=inspect.Parameter.empty) for argument in arguments_of(member).values()]
    return f"{name}{inspect.Signature(bare)}"


def one_line(text):
    return " ".join(text.split())


def bullets(descriptions):
    return "\n".join(f"- `{name}`: {one_line(description)}" for name, description in descriptions.items())


def require_whole(name, member, text):
    described = {entry.arg_name.lstrip("*") for entry in text.params}
    missing = arguments_of(member).keys() - described
    if missing:
        sys.exit(f"the docstring of {name} leaves out {sorted(missing)}")
    if not inspect.isclass(member) and member.__annotations__.get("return") and not text.returns:
        sys.exit(f"the docstring of {name} leaves out its result")


def described(name, member):
    """The paragraphs for one function, class or method."""
    text = parse(inspect.getdoc(member), DocstringStyle.GOOGLE)
    require_whole(name, member, text)
    paragraphs = [f"`{call_of(name, member)}`", text.short_description, text.long_description]
    arguments = {entry.arg_name: entry.description for entry in text.params if entry.args[0] == "param"}
    paragraphs.append(bullets(arguments))
    attributes = {entry.arg_name: entry.description for entry in text.params if entry.args[0] == "attribute"}
    if inspect.isclass(member):
        attributes = properties_of(member) | attributes
    if attributes:
        paragraphs += ["Attributes:", bullets(attributes)]
    if text.returns:
        paragraphs.append(f"Returns: {one_line(text.returns.description)}")
    paragraphs += [f"Raises `{error.type_name}`: {one_line(error.description)}" for error in text.raises]
    return [paragraph for paragraph in paragraphs if paragraph]


def own_members(kind):
    """A class's public members, without those of other libraries and of base classes that are listed themselves."""
    listed_bases = {ancestor for base in kind.__mro__[1:] if base in LISTED for ancestor in base.__mro__}
    members = {}
    for owner in reversed(kind.__mro__):
        if owner not in listed_bases and owner.__module__.startswith(rl.__name__):
            members |= vars(owner)
    return {name: member for name, member in members.items() if not name.startswith("_") or name == "__call__"}


def properties_of(kind):
    members = own_members(kind).items()
    return {name: member.__doc__ for name, member in members if isinstance(member, property) and member.__doc__}


def users_methods(kind):
    """Those whose docstring has a `Returns` section. The others are the samplers' business."""
    functions = {name: member for name, member in own_members(kind).items() if inspect.isfunction(member)}
    return {name: function for name, function in functions.items() if "Returns:" in (function.__doc__ or "")}


def entry(name):
    member = find(name)
    paragraphs = [f"### {name}", *described(name, member)]
    if inspect.isclass(member):
        for method_name, method in users_methods(member).items():
            paragraphs += [f"#### {member.__name__}.{method_name}", *described(method_name, method)]
    return paragraphs


def primitives():
    functions = [getattr(rl.primitives, name) for name in PRIMITIVES]
    rows = [f"| `{call_of(function.__name__, function)}` | {function.__doc__} |" for function in functions]
    table = "\n".join(["| `rl.primitives` | result |", "|---|---|", *rows])
    return ["## Primitives", rl.primitives.__doc__.splitlines()[0], table]


def reference():
    modules = {name for name in rl.__all__ if inspect.ismodule(find(name))}
    unlisted = set(rl.__all__) - modules - set(LISTED.values())
    if unlisted:
        sys.exit(f"no section lists {sorted(unlisted)}")
    contents = " · ".join(f"[{title}](#{title.lower().replace(' ', '-')})" for title in [*SECTIONS, "Primitives"])
    paragraphs = [INTRODUCTION, contents]
    for title, names in SECTIONS.items():
        paragraphs.append(f"## {title}")
        for name in names:
            paragraphs += entry(name)
    return "\n\n".join(paragraphs + primitives())


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")
    print(reference())
