"""What pages are told of an experiment's runs: their files, their names and their verdicts."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from rkhs_langevin.inference.convergence import ESTIMATOR_THRESHOLDS, MEASURE_THRESHOLDS, Verdict
from rkhs_langevin.storage.netcdf import json_attr

JsonObject = Mapping[str, Any]  # an attribute of a file, as docs/formats.md describes it
StageFiles = Mapping[str, xr.DataTree]  # by the stage's name
SweptRun = tuple[JsonObject, StageFiles]  # the swept values by their keys, as "train.algorithm"; and the files

ALGORITHM_NAMES = {"gld": "GLD", "sgld": "SGLD", "svrg": "SVRG-LD"}


def run_name(swept: Mapping[str, str | float]) -> str:
    """As "SGLD, lam = 0.01"; empty if nothing is swept."""
    return ", ".join(_setting_name(key, value) for key, value in swept.items())


def fit_verdict(summary: JsonObject) -> Verdict:
    """From the summary of a model that was fitted to a table."""
    return Verdict.from_attrs(summary["diagnostics"], unstated=ESTIMATOR_THRESHOLDS)


def verdict_of(result: xr.DataTree) -> Verdict:
    """From a measure file, or a fitted model's file."""
    summary = json_attr(result, "summary")
    if result.attrs["kind"] == "measure":
        return Verdict.from_attrs(summary, unstated=MEASURE_THRESHOLDS)
    return fit_verdict(summary)


def _setting_name(key: str, value: str | float) -> str:
    if not isinstance(value, str):
        return f"{key.split('.')[1]} = {value:g}"
    if key == "train.algorithm":
        return ALGORITHM_NAMES[value]
    return value.rpartition(":")[2]  # of a plugin's "file.py:name", the name
