"""Reading a config: limits, sweeps, validation, and errors that name the key and its nearest neighbour."""

import hashlib
import itertools
import math
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ValidationError

from rkhs_langevin.errors import InputError, unknown
from rkhs_langevin.limits import MAX_CONFIG_VALUES, MAX_NESTING, MAX_RUNS
from rkhs_langevin.pipeline.config import LOSSES, SCHEMES, RunConfig, StudiesConfig

RAW = Path("data/raw")
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
RESERVED = ("index", "studies")
BUILT_IN_NAMES = {"loss": LOSSES, "scheme": SCHEMES, "schemes": SCHEMES}  # keys that also take a plugin


@dataclass(frozen=True)
class Run:
    experiment: str
    config: RunConfig
    swept: dict[str, Any]  # "section.key": value

    def label(self, *sections: str) -> str:
        """A file-name suffix from the swept keys of `sections`."""
        chosen = {key: value for key, value in self.swept.items() if key.split(".")[0] in sections}
        label = "".join(f".{key.replace('.', '-')}={value}" for key, value in chosen.items())
        safe = re.sub(r"[^A-Za-z0-9_.=-]", "_", label)[:100]
        return safe if safe == label.lower() else f"{safe}-{hashlib.sha256(label.encode()).hexdigest()[:8]}"


@dataclass(frozen=True)
class Project:
    experiments: dict[str, list[Run]]
    studies: StudiesConfig | None


def read_config(raw: dict[str, Any]) -> Project:
    _check_size(raw)
    for key in raw:
        if key not in ("experiments", "studies"):
            raise unknown("config key", key, ["experiments", "studies"])
    experiments: dict[str, list[Run]] = {}
    for name, body in _mapping(raw.get("experiments"), "experiments").items():
        if not NAME.fullmatch(name := str(name)) or name.lower() in (*RESERVED, *map(str.lower, experiments)):
            raise InputError(
                f"experiment name {name!r} must be up to 64 letters, digits, _ or -, must differ from the others "
                f"in more than case, and must not be {' or '.join(RESERVED)}"
            )
        budget = MAX_RUNS - sum(map(len, experiments.values()))
        experiments[name] = _expand(name, _mapping(body, f"experiments.{name}"), budget)
    studies = _studies(raw["studies"], experiments) if "studies" in raw else None
    if not experiments and not (studies and studies.run):
        raise InputError("the config has no `experiments` and no `studies`")
    return Project(experiments, studies)


def _check_size(raw: Any) -> None:
    """Counts as it goes, since a few YAML aliases can stand for billions of values."""
    pending, seen = [(raw, 0)], 0
    while pending:
        value, depth = pending.pop()
        children = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []
        seen += len(children)
        if depth > MAX_NESTING or seen > MAX_CONFIG_VALUES:
            raise InputError(
                f"the config nests deeper than {MAX_NESTING} levels, or has over {MAX_CONFIG_VALUES:,} values"
            )
        pending += [(child, depth + 1) for child in children]


def _mapping(value: Any, where: str) -> dict[Any, Any]:
    if value is not None and not isinstance(value, dict):
        raise InputError(f"{where} must be a mapping of keys to values, not {value!r}")
    return value or {}


def _expand(name: str, body: dict[str, Any], budget: int) -> list[Run]:
    where, axes = f"experiments.{name}", {}
    body = {key: value for key, value in body.items() if value is not None or key not in RunConfig.model_fields}
    for section, values in body.items():
        for key, value in values.items() if isinstance(values, dict) else ():
            if isinstance(value, list) and get_origin(_annotation(RunConfig, (section, key))) is not list:
                if not value:
                    raise InputError(f"{where}.{section}.{key} is an empty sweep")
                axes[section, key] = value
    if math.prod(map(len, axes.values())) > budget:
        raise InputError(f"{where} takes the config past {MAX_RUNS:,} runs")
    runs: dict[str, Run] = {}
    for point in itertools.product(*axes.values()):
        settings = {section: dict(values) if isinstance(values, dict) else values for section, values in body.items()}
        for (section, key), value in zip(axes, point, strict=True):
            settings[section][key] = value
        config = _validated(RunConfig, settings, where)
        _check_names(config, where)
        values = {f"{section}.{key}": getattr(getattr(config, section), key) for section, key in axes}
        runs.setdefault(config.model_dump_json(), Run(name, config, {k: v for k, v in values.items() if v is not None}))
    return list(runs.values())


def _studies(raw: Any, experiments: dict[str, list[Run]]) -> StudiesConfig:
    settings = _mapping(raw, "studies")
    settings = {
        key: [value] if key in ("run", "schemes") and isinstance(value, str) else value
        for key, value in settings.items()
    }
    studies = _validated(StudiesConfig, settings, "studies")
    for scheme in studies.schemes:
        _check_plugin(scheme, SCHEMES[:3], "studies.schemes")
    usable = [name for name, runs in experiments.items() if runs[0].config.model.kind != "auto"]
    if studies.problem is not None and studies.problem not in usable:
        raise InputError(f"studies.problem: {unknown('experiment', studies.problem, usable)}")
    return studies


def _annotation(model: Any, location: tuple[Any, ...]) -> Any:
    for key in location:
        if isinstance(key, str):
            field = getattr(model, "model_fields", {}).get(key)
            model = field and field.annotation
    return model


def choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in choices(part)]


def _with_keywords(model: type[BaseModel], value: Any, location: tuple[Any, ...] = ()) -> Any:
    """A keyword in any letter case, such as RBF or SGLD, becomes the one that the config knows."""
    if isinstance(value, dict):
        return {key: _with_keywords(model, item, (*location, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_keywords(model, item, location) for item in value]
    if not isinstance(value, str):
        return value
    keywords = BUILT_IN_NAMES.get(location[-1]) or choices(_annotation(model, location))
    folded = unicodedata.normalize("NFKC", value).lower()
    return folded if folded in keywords else value


def _validated(model: type[BaseModel], settings: dict[str, Any], where: str) -> Any:
    try:
        return model.model_validate(_with_keywords(model, settings))
    except ValidationError as error:
        first = error.errors()[0]
    location, problem = first["loc"], first["msg"].removeprefix("Value error, ")
    if first["type"] == "extra_forbidden":
        problem = str(unknown("key", location[-1], _annotation(model, location[:-1]).model_fields))
        if homes := [name for name in model.model_fields if _annotation(model, (name, location[-1]))]:
            problem = f"this key belongs under {' or '.join(homes)}"
    elif first["type"] == "literal_error":
        problem = str(unknown("value", first["input"], choices(_annotation(model, location))))
    elif not isinstance(first["input"], dict):
        problem += f" (it is {first['input']!r})"
    raise InputError(f"{'.'.join([where, *map(str, location)])}: {problem}")


def _check_names(config: RunConfig, where: str) -> None:
    _check_plugin(config.model.loss, LOSSES, f"{where}.model.loss")
    _check_plugin(config.train.scheme, SCHEMES, f"{where}.train.scheme")
    _check_plugin(config.model.objective, (), f"{where}.model.objective")
    _check_plugin(config.spectrum.kernel, (), f"{where}.spectrum.kernel")
    if config.dataset.file and not (path := table_path(config.dataset.file)).is_file():
        raise InputError(f"{where}.dataset.file: there is no file {path}")


def _check_plugin(name: str | None, built_in: tuple[str, ...], where: str) -> None:
    if name is None or name in built_in:
        return
    if not (path := plugin_file(name)):
        raise InputError(f"{where}: {unknown('value', name, built_in) if built_in else 'write it as file.py:name'}")
    if not Path(path).is_file():
        raise InputError(f"{where}: there is no file {path}")


def plugin_file(name: str | None) -> str | None:
    """The file of a `file.py:name` reference."""
    path = (name or "").rpartition(":")[0]
    return path if path.endswith(".py") else None


def table_path(file: str) -> Path:
    return Path(file) if Path(file).is_relative_to(RAW) else RAW / file
