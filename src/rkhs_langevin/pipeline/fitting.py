"""From a table to a model file, with held-out error: what `rkhs-langevin fit` and automatic experiments run."""

import time
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn import clone

from rkhs_langevin.errors import ConvergenceWarning, InputError
from rkhs_langevin.estimators.classifier import LangevinClassifier
from rkhs_langevin.estimators.regressor import LangevinRegressor
from rkhs_langevin.estimators.storage import save_estimator
from rkhs_langevin.storage.files import PathLike
from rkhs_langevin.tables import splitting
from rkhs_langevin.tables.categories import as_text
from rkhs_langevin.tables.encoding import ColumnWarning
from rkhs_langevin.tables.kinds import kind_of
from rkhs_langevin.tables.options import ReadOptions
from rkhs_langevin.tables.tables import read_training_table

FEWEST_TO_HOLD_OUT = 20
REFIT_ROWS, LARGE_HOLDOUT = (50_000, 2000)  # past the first, only the second are held out, and nothing is fitted twice
SUSPECT = 0.5
LEVELS = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95])


@dataclass(frozen=True)
class FitRequest:
    table: Path
    target: str
    options: ReadOptions
    task: str | None = None
    seed: int = 0
    share: float = 0.2
    group: str | None = None
    time: str | None = None
    device: str | None = None


def fit_table(request: FitRequest, output: PathLike, **attrs: Any) -> tuple[dict[str, Any], pd.DataFrame]:
    """Write the model file. Returns its summary, and the suspect rows with their source lines."""
    began = time.perf_counter()
    table = read_training_table(request.table, request.options, request.target, request.task)
    frame, y, notes = table.split(request.target)
    task = request.task or _task_of(y, notes)
    if task == "classification":
        y = as_text(y)
    elif kind_of(y) != "number":
        raise InputError(f"column {request.target!r} holds no numbers, so it cannot be a target of {task}")
    test, how = _held_out(request, table.column(request.group or request.time or request.target)[frame.index], y, task)
    features = frame.drop(columns=[request.group] if request.group in frame else [])
    if len(frame) < 2 or features.shape[1] == 0:
        raise InputError(f"{request.table} needs two rows or more, and a column besides the target")
    estimator = (
        LangevinClassifier()
        if task == "classification"
        else LangevinRegressor("poisson" if task == "counts" else "robust")
    )
    estimator.set_params(random_state=request.seed, device=request.device)
    groups: dict[str, xr.Dataset] = {}
    errors: dict[str, float] = {}
    used = np.ones(len(y), bool)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the summary says so
        warnings.simplefilter("ignore", ColumnWarning)
        model = clone(estimator).fit(features[~test], y[~test])
        if test.any():
            groups, errors = (_check_classes if task == "classification" else _check_values)(
                model, features[test], y[test], y[~test]
            )
            if len(y) <= REFIT_ROWS or request.group or request.time:
                model = estimator.fit(features, y)
            else:
                used = ~test
                notes.append(
                    f"The {test.sum():,} held-out rows are not in the model, as a second fit would gain little."
                )
    if not model.encoder_.columns:
        raise InputError(f"no column is left to learn from. {' '.join(model.encoder_.notes)}")
    names = [*(column.name for column in model.encoder_.columns), request.target]
    columns = {name: table.reading.columns[name] for name in names}
    model.reading_ = replace(table.reading, columns=columns, target=request.target)
    scores = pd.Series(np.nan, frame.index)
    scores[used] = model.outlier_scores_
    if not used.all():
        with warnings.catch_warnings(action="ignore", category=ColumnWarning):
            scores[~used] = model.outlier_scores(features[~used], y[~used])
    suspects = scores[scores > SUSPECT].sort_values(ascending=False, kind="stable")
    summary = {
        "table": request.table.name,
        "target": request.target,
        "task": task,
        "rows": len(y),
        "notes": notes + model.encoder_.notes,
        "held_out": f"{test.sum():,} rows, {how}" if test.any() else None,
        "test_error": errors,
        "relevance": model.relevance_.to_dict(),
        "suspects": len(suspects),
        "worst": [[int(line), float(score), str(y[line])] for line, score in suspects[:20].items()],
        "diagnostics": model.diagnostics_,
        "seconds": time.perf_counter() - began,
    }
    save_estimator(
        model,
        output,
        groups,
        summary=summary,
        seed=request.seed,
        converged=int(model.diagnostics_["converged"]),
        **attrs,
    )
    listed = pd.DataFrame({"source_line": suspects.index, "outlier_score": suspects}, suspects.index)
    rows = table.frame.loc[suspects.index].rename(columns={name: f"{name} (table)" for name in listed})
    return summary, pd.concat([listed, rows], axis=1)


def _task_of(y: pd.Series, notes: list[str]) -> str:
    if kind_of(y) == "category" or y.nunique() == 2:
        return "classification"
    if kind_of(y) == "number" and (y % 1 == 0).all() and y.nunique() <= 10:
        notes.append(
            f"The target's {y.nunique()} values are read as quantities; if they are classes, give --task "
            "classification."
        )
    return "regression"


def _held_out(request: FitRequest, column: pd.Series, y: pd.Series, task: str) -> tuple[np.ndarray, str]:
    rng = np.random.default_rng(request.seed)
    if not request.share or (len(y) < FEWEST_TO_HOLD_OUT and not (request.group or request.time)):
        return np.zeros(len(y), bool), ""
    if request.group:
        return splitting.by_group(column, request.share, rng), f"whole groups of {request.group!r}"
    if request.time:
        return splitting.by_time(column, request.share), f"the latest by {request.time!r}"
    share = request.share if len(y) <= REFIT_ROWS else min(request.share, LARGE_HOLDOUT / len(y))
    return splitting.at_random(
        len(y), share, rng, y.to_numpy() if task == "classification" else None
    ), "chosen at random"


def _check_values(
    model: Any, features: pd.DataFrame, y: pd.Series, seen: pd.Series
) -> tuple[dict[str, xr.Dataset], dict[str, float]]:
    result, y_true = model.predict_summary(features, LEVELS), y.to_numpy(float)
    miss, inside = result.mean - y_true, ((result.low <= y_true) & (y_true <= result.high)).mean(1)
    errors = {
        "RMSE": float(np.sqrt(np.mean(miss**2))),
        "median absolute error": float(np.median(np.abs(miss))),
        "RMSE of the training mean": float(np.sqrt(np.mean((seen.mean() - y_true) ** 2))),
        "coverage of 90% intervals": float(inside[-2]),
    }
    columns = {"observed": y_true, "predicted": result.mean, "low": result.low[-2], "high": result.high[-2]}
    held_out = xr.Dataset({name: ("row", column[:: 1 + len(y) // 500]) for name, column in columns.items()})
    return {
        "held_out": held_out,
        "calibration": xr.Dataset({"stated": ("level", LEVELS), "observed": ("level", inside)}),
    }, errors


def _check_classes(
    model: Any, features: pd.DataFrame, y: pd.Series, seen: pd.Series
) -> tuple[dict[str, xr.Dataset], dict[str, float]]:
    probabilities, truth = model.predict_proba(features), y.to_numpy()[:, None] == model.classes_
    given = (probabilities * truth).sum(1)
    errors = {
        "accuracy": float(truth[np.arange(len(y)), probabilities.argmax(1)].mean()),
        "accuracy of the commonest class": float((y == seen.mode().iloc[0]).mean()),
        "log-loss": float(-np.log(np.maximum(given, 1e-15)).mean()),
    }
    bins = (
        pd.DataFrame({"stated": probabilities.ravel(), "observed": truth.ravel()})
        .groupby((7.999 * probabilities.ravel()) // 1)
        .mean()
    )
    held_out = xr.Dataset({"given": ("row", np.sort(given)[:: 1 + len(y) // 500])})
    return {
        "held_out": held_out,
        "calibration": xr.Dataset({name: ("level", column.to_numpy()) for name, column in bins.items()}),
    }, errors
