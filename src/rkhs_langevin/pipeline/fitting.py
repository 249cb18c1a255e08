"""From a table to a model file, with held-out error: what `rkhs-langevin fit` and automatic experiments run."""

import time
import warnings
from dataclasses import replace
from typing import NamedTuple, TypedDict

import numpy as np
import pandas as pd

from rkhs_langevin.errors import ConvergenceWarning
from rkhs_langevin.estimators.classifier import LangevinClassifier
from rkhs_langevin.estimators.regressor import LangevinRegressor
from rkhs_langevin.estimators.storage import save_estimator
from rkhs_langevin.pipeline.held_out import HeldOutScores, score_held_out
from rkhs_langevin.pipeline.sections.dataset import LearningTask
from rkhs_langevin.pipeline.targets import require_columns
from rkhs_langevin.pipeline.training_table import (
    MOST_ROWS_TO_REFIT,
    FitRequest,
    TrainingTable,
    describe_split,
    prepare_table,
)
from rkhs_langevin.storage.files import PathLike
from rkhs_langevin.tables.encoding import ColumnWarning
from rkhs_langevin.tables.reading import Reading

SUSPECT_SCORE = 0.5  # above this, a row is more likely wrong than right
MOST_LISTED_SUSPECTS = 20  # in the summary, which a page shows whole; --suspects writes them all


class FitSummary(TypedDict):
    """What a model file stores as `summary`, and what the console and the report say of a fit."""

    table: str  # the file's name
    target: str
    task: LearningTask
    rows: int
    notes: list[str]
    held_out: str | None  # how many rows, and how they were chosen
    test_error: dict[str, float]
    relevance: dict[str, float]  # by column, from the most relevant
    suspects: int
    worst: list[tuple[int, float, str]]  # each suspect's source line, outlier score and target
    diagnostics: dict[str, float]  # the estimator's `diagnostics_`, with its verdict and thresholds
    seconds: float


class _Fit(NamedTuple):
    model: LangevinClassifier | LangevinRegressor
    fitted_rows: np.ndarray  # whether the model has seen each row
    scores: HeldOutScores


def fit_table(request: FitRequest, output: PathLike, **attrs: object) -> tuple[FitSummary, pd.DataFrame]:
    """Write the model file, with `attrs`. Returns its summary, and the suspect rows with their source lines."""
    began = time.perf_counter()
    table = prepare_table(request)
    with warnings.catch_warnings():  # the summary says both
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", ColumnWarning)
        fit = _fit_and_score(request, table)
    require_columns(fit.model.encoder_)
    fit.model.reading_ = _reading_of_used_columns(fit, table, request.target)
    suspects = _suspects(fit, table)
    summary = _summary(request, table, fit, suspects, seconds=time.perf_counter() - began)
    converged = int(summary["diagnostics"]["converged"])
    save_estimator(
        fit.model, output, fit.scores.groups, summary=summary, seed=request.seed, converged=converged, **attrs
    )
    return summary, _with_source_rows(suspects, table)


def _fit_and_score(request: FitRequest, table: TrainingTable) -> _Fit:
    """Fit without the held-out rows and score on them; then, unless that would gain little, fit on every row."""
    held_out = table.held_out
    training_y = table.y[~held_out]
    model = _new_estimator(request, table.task)
    model.fit(table.features[~held_out], training_y)
    if not held_out.any():
        return _Fit(model, ~held_out, HeldOutScores(errors={}, groups={}))
    scores = score_held_out(model, table.features[held_out], table.y[held_out], training_y)
    if request.splits_at_random and len(table.y) > MOST_ROWS_TO_REFIT:
        return _Fit(model, ~held_out, scores)
    model = _new_estimator(request, table.task)
    model.fit(table.features, table.y)
    return _Fit(model, np.ones_like(held_out), scores)


def _new_estimator(request: FitRequest, task: LearningTask) -> LangevinClassifier | LangevinRegressor:
    if task == "classification":
        return LangevinClassifier(random_state=request.seed, device=request.device)
    if task == "counts":
        return LangevinRegressor("poisson", random_state=request.seed, device=request.device)
    return LangevinRegressor("robust", random_state=request.seed, device=request.device)


def _reading_of_used_columns(fit: _Fit, table: TrainingTable, target: str) -> Reading:
    """`predict` reads these columns as they were read here, and needs no others."""
    names = [column.name for column in fit.model.encoder_.columns]
    columns = {name: table.reading.columns[name] for name in [*names, target]}
    return replace(table.reading, columns=columns, target=target)


def _suspects(fit: _Fit, table: TrainingTable) -> pd.Series:
    """The outlier scores of the suspect rows, by source line and from the worst."""
    scores = pd.Series(np.nan, table.features.index)
    scores[fit.fitted_rows] = fit.model.outlier_scores_
    unseen = ~fit.fitted_rows
    if unseen.any():
        with warnings.catch_warnings(action="ignore", category=ColumnWarning):
            scores[unseen] = fit.model.outlier_scores(table.features[unseen], table.y[unseen])
    return scores[scores > SUSPECT_SCORE].sort_values(ascending=False, kind="stable")


def _summary(request: FitRequest, table: TrainingTable, fit: _Fit, suspects: pd.Series, seconds: float) -> FitSummary:
    notes = list(table.notes)
    unseen = (~fit.fitted_rows).sum()
    if unseen:
        notes.append(f"The {unseen:,} held-out rows are not in the model, as a second fit would gain little.")
    worst = suspects.head(MOST_LISTED_SUSPECTS)
    return FitSummary(
        table=request.table.name,
        target=request.target,
        task=table.task,
        rows=len(table.y),
        notes=notes + fit.model.encoder_.notes,
        held_out=describe_split(request, table.held_out),
        test_error=fit.scores.errors,
        relevance=fit.model.relevance_.to_dict(),
        suspects=len(suspects),
        worst=[(int(line), float(score), str(table.y[line])) for line, score in worst.items()],
        diagnostics=fit.model.diagnostics_,
        seconds=seconds,
    )


def _with_source_rows(suspects: pd.Series, table: TrainingTable) -> pd.DataFrame:
    lines = suspects.index
    scores = pd.DataFrame({"source_line": lines, "outlier_score": suspects}, lines)
    clashing_names = {name: f"{name} (table)" for name in scores}
    rows = table.source.loc[lines].rename(columns=clashing_names)
    return pd.concat([scores, rows], axis=1)
