"""Reading a config: each experiment becomes a run for every combination of the values that it sweeps."""

import hashlib
import itertools
import math
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, get_origin

from rkhs_langevin.errors import InputError, unknown
from rkhs_langevin.inference.langevin.schemes import SCHEMES
from rkhs_langevin.limits import MAX_RUNS
from rkhs_langevin.pipeline.config import RunConfig, StudiesConfig
from rkhs_langevin.pipeline.config_checks import (
    annotation_at,
    check_files_and_names,
    check_plugin,
    check_size,
    validated,
)

TOP_LEVEL_KEYS = ("experiments", "studies")
EXPERIMENT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
RESERVED_NAMES = ("index", "studies")  # the report has pages of these names
LONGEST_FILE_LABEL = 100  # characters; with the rest of a file's name, well within the usual limit of 255


@dataclass(frozen=True)
class SweepPoint:
    """One run of an experiment."""

    experiment: str
    config: RunConfig
    swept: dict[str, object]  # the value of each swept key, by "section.key"

    def label(self, sections: Collection[str]) -> str:
        """A suffix for a file's name, from the swept keys of `sections`."""
        label = ""
        for name, value in self.swept.items():
            section, _, key = name.partition(".")
            if section in sections:
                label += f".{section}-{key}={value}"
        safe = re.sub(r"[^A-Za-z0-9_.=-]", "_", label)[:LONGEST_FILE_LABEL]
        if safe == label.lower():
            return safe
        return f"{safe}-{short_hash(label)}"  # it has lost characters, or has capitals that a file system may ignore


@dataclass(frozen=True)
class Project:
    """A config that has been checked."""

    experiments: dict[str, list[SweepPoint]]
    studies: StudiesConfig | None


class _SweptKey(NamedTuple):
    section: str
    key: str


def read_config(raw: Mapping[str, object]) -> Project:
    """Check a config and expand its sweeps. The first mistake raises an `InputError` that names its key."""
    check_size(raw)
    for key in raw:
        if key not in TOP_LEVEL_KEYS:
            raise unknown("config key", key, TOP_LEVEL_KEYS)
    experiments = _read_experiments(raw.get("experiments"))
    studies = _read_studies(raw["studies"], experiments) if "studies" in raw else None
    if not experiments and not (studies and studies.run):
        raise InputError("the config has no `experiments` and no `studies`")
    return Project(experiments, studies)


def short_hash(text: str) -> str:
    """Keeps apart file names that would otherwise be the same."""
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _read_experiments(raw: object) -> dict[str, list[SweepPoint]]:
    experiments: dict[str, list[SweepPoint]] = {}
    runs_left = MAX_RUNS
    for key, body in _mapping(raw, "experiments").items():
        name = str(key)
        _check_experiment_name(name, earlier=experiments)
        experiments[name] = _expand(name, body, runs_left)
        runs_left -= len(experiments[name])
    return experiments


def _check_experiment_name(name: str, earlier: Iterable[str]) -> None:
    taken = {*RESERVED_NAMES, *map(str.lower, earlier)}
    if not EXPERIMENT_NAME.fullmatch(name) or name.lower() in taken:
        raise InputError(
            f"experiment name {name!r} must be up to 64 letters, digits, _ or -, must differ from the others "
            f"in more than case, and must not be {' or '.join(RESERVED_NAMES)}"
        )


def _expand(name: str, raw: object, runs_left: int) -> list[SweepPoint]:
    """An experiment's runs. Those that differ only in a key that they do not use are one run."""
    where = f"experiments.{name}"
    body = _without_empty_sections(_mapping(raw, where))
    sweeps = _sweeps_in(body, where)
    if math.prod(map(len, sweeps.values())) > runs_left:
        raise InputError(f"{where} takes the config past {MAX_RUNS:,} runs")
    runs: dict[str, SweepPoint] = {}
    for combination in itertools.product(*sweeps.values()):
        chosen = dict(zip(sweeps, combination, strict=True))
        config = validated(RunConfig, _with_values(body, chosen), where)
        check_files_and_names(config, where)
        runs.setdefault(config.model_dump_json(), SweepPoint(name, config, _swept_values(config, sweeps)))
    return list(runs.values())


def _without_empty_sections(body: dict[str, object]) -> dict[str, object]:
    """An unknown key stays even if it is empty, so that it is refused."""
    return {key: value for key, value in body.items() if value is not None or key not in RunConfig.model_fields}


def _sweeps_in(body: dict[str, object], where: str) -> dict[_SweptKey, list[object]]:
    """Every list, but for those under a key that takes a list as its value."""
    sweeps = {}
    for section, entries in body.items():
        if not isinstance(entries, dict):
            continue
        for key, values in entries.items():
            takes_a_list = get_origin(annotation_at(RunConfig, (section, key))) is list
            if takes_a_list or not isinstance(values, list):
                continue
            if not values:
                raise InputError(f"{where}.{section}.{key} is an empty sweep")
            sweeps[_SweptKey(section, key)] = values
    return sweeps


def _with_values(body: dict[str, object], chosen: dict[_SweptKey, object]) -> dict[str, object]:
    """A copy of `body` in which each sweep has become its chosen value."""
    point = dict(body)
    for section, entries in body.items():
        if isinstance(entries, dict):
            point[section] = {key: chosen.get(_SweptKey(section, key), value) for key, value in entries.items()}
    return point


def _swept_values(config: RunConfig, swept_keys: Iterable[_SweptKey]) -> dict[str, object]:
    values = {f"{section}.{key}": getattr(getattr(config, section), key) for section, key in swept_keys}
    return {name: value for name, value in values.items() if value is not None}


def _read_studies(raw: object, experiments: dict[str, list[SweepPoint]]) -> StudiesConfig:
    values = dict(_mapping(raw, "studies"))
    for key in ("run", "schemes"):
        if isinstance(values.get(key), str):  # one name stands for a list of one
            values[key] = [values[key]]
    studies = validated(StudiesConfig, values, "studies")
    for scheme in studies.schemes:
        check_plugin(scheme, "studies.schemes", built_in=SCHEMES)
    with_a_problem = [name for name, runs in experiments.items() if runs[0].config.model.kind != "auto"]
    if studies.problem is not None and studies.problem not in with_a_problem:
        raise InputError(f"studies.problem: {unknown('experiment', studies.problem, with_a_problem)}")
    return studies


def _mapping(value: object, where: str) -> dict[str, object]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise InputError(f"{where} must be a mapping of keys to values, not {value!r}")
    return value
