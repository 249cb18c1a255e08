"""Checking a config's values, with errors that name the key and the nearest valid one."""

import unicodedata
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from rkhs_langevin.errors import InputError, unknown
from rkhs_langevin.inference.scheme_names import SCHEME_NAMES
from rkhs_langevin.limits import MAX_CONFIG_VALUES, MAX_NESTING
from rkhs_langevin.pipeline.config import RunConfig
from rkhs_langevin.pipeline.paths import plugin_file, table_path
from rkhs_langevin.pipeline.sections.model import CONFIG_LOSSES

# These keys also take a plugin, so their type does not list their keywords.
BUILT_IN_NAMES: dict[object, Collection[str]] = {"loss": CONFIG_LOSSES, "scheme": SCHEME_NAMES, "schemes": SCHEME_NAMES}

KeyPath = tuple[object, ...]  # keys and list positions, from the outermost
Schema = TypeVar("Schema", bound=BaseModel)


def check_size(config: object) -> None:
    """Refuse a config that is too deep or too large. It counts as it goes, since YAML aliases can make billions."""
    pending = [(config, 0)]
    values_seen = 0
    while pending:
        value, depth = pending.pop()
        children = _children(value)
        values_seen += len(children)
        if depth > MAX_NESTING or values_seen > MAX_CONFIG_VALUES:
            raise InputError(
                f"the config nests deeper than {MAX_NESTING} levels, or has over {MAX_CONFIG_VALUES:,} values"
            )
        pending += [(child, depth + 1) for child in children]


def validated(schema: type[Schema], values: Mapping[str, object], where: str) -> Schema:
    """`values` as an instance of `schema`. An error names the first mistake, by its key under `where`."""
    try:
        return schema.model_validate(_with_keywords(schema, values))
    except ValidationError as error:
        mistake = error.errors()[0]
    key = ".".join([where, *map(str, mistake["loc"])])
    raise InputError(f"{key}: {_explanation(schema, mistake)}")


def check_files_and_names(config: RunConfig, where: str) -> None:
    """Refuse a run that names a loss, a scheme or a file that does not exist."""
    check_plugin(config.model.loss, f"{where}.model.loss", built_in=CONFIG_LOSSES)
    check_plugin(config.train.scheme, f"{where}.train.scheme", built_in=SCHEME_NAMES)
    check_plugin(config.model.objective, f"{where}.model.objective")
    check_plugin(config.spectrum.kernel, f"{where}.spectrum.kernel")
    if config.dataset.file:
        _check_file(table_path(config.dataset.file), f"{where}.dataset.file")


def check_plugin(name: str | None, where: str, built_in: Collection[str] = ()) -> None:
    """Refuse a name that is neither built in nor `file.py:name` of a file that exists."""
    if name is None or name in built_in:
        return
    file = plugin_file(name)
    if file is None:
        remedy = unknown("value", name, built_in) if built_in else "write it as file.py:name"
        raise InputError(f"{where}: {remedy}")
    _check_file(file, where)


def annotation_at(schema: type[BaseModel], path: KeyPath) -> object:
    """The type of the key at `path`; None if there is no such key."""
    annotation: object = schema
    for key in path:
        if isinstance(key, str):
            annotation = _annotations_in(annotation).get(key)
    return annotation


def choices(annotation: object) -> list[str]:
    """The keywords that a type allows, at any depth."""
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in choices(part)]


def _children(value: object) -> list[object]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []


def _check_file(path: str | Path, where: str) -> None:
    if not Path(path).is_file():
        raise InputError(f"{where}: there is no file {path}")


def _annotations_in(section: object) -> dict[str, object]:
    """The type of each key of a section. Any other type has no keys."""
    return {key: field.annotation for key, field in getattr(section, "model_fields", {}).items()}


def _with_keywords(schema: type[BaseModel], value: object, path: KeyPath = ()) -> object:
    """A keyword in any letter case, such as RBF or SGLD, becomes the one that the config knows."""
    if isinstance(value, dict):
        return {key: _with_keywords(schema, item, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_keywords(schema, item, path) for item in value]
    if not isinstance(value, str):
        return value
    keywords = BUILT_IN_NAMES.get(path[-1]) or choices(annotation_at(schema, path))
    folded = unicodedata.normalize("NFKC", value).lower()
    return folded if folded in keywords else value


def _explanation(schema: type[BaseModel], mistake: ErrorDetails) -> str:
    path = mistake["loc"]
    given = mistake["input"]
    if mistake["type"] == "extra_forbidden":
        return _explain_unknown_key(schema, path)
    if mistake["type"] == "literal_error":
        return str(unknown("value", given, choices(annotation_at(schema, path))))
    message = mistake["msg"].removeprefix("Value error, ")
    is_whole_section = isinstance(given, dict)
    return message if is_whole_section else f"{message} (it is {given!r})"


def _explain_unknown_key(schema: type[BaseModel], path: KeyPath) -> str:
    key = path[-1]
    sections_with_key = [section for section in schema.model_fields if annotation_at(schema, (section, key))]
    if sections_with_key:
        return f"this key belongs under {' or '.join(sections_with_key)}"
    return str(unknown("key", key, _annotations_in(annotation_at(schema, path[:-1]))))
