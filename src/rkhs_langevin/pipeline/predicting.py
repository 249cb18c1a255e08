"""From a model file and a table to a table of predictions: what `rkhs-langevin predict` runs."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

from rkhs_langevin.estimators.classifier import LangevinClassifier
from rkhs_langevin.estimators.regressor import LangevinRegressor
from rkhs_langevin.estimators.storage import load_estimator
from rkhs_langevin.storage.files import PathLike
from rkhs_langevin.tables.categories import positions_among
from rkhs_langevin.tables.cells import MISSING
from rkhs_langevin.tables.encoding import ColumnWarning, Encoder
from rkhs_langevin.tables.messages import quoted
from rkhs_langevin.tables.options import ReadOptions
from rkhs_langevin.tables.reader import read_table
from rkhs_langevin.tables.reading import ColumnReading, Reading


def predict_table(
    model_file: PathLike, path: PathLike, options: ReadOptions, level: float, device: str | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each of the table's rows, in order; and notes on how the table was read."""
    model = load_estimator(model_file).set_params(device=device)
    model.by_name_ = True  # in a file, even the columns of an array go by their names: x0, x1 and so on
    table = read_table(path, options, like=_reading(model))
    with warnings.catch_warnings(action="ignore", category=ColumnWarning):  # the notes say so
        columns = _predictions(model, table.frame, level)
        target = model.reading_.target
        if target in table.frame:
            columns["outlier_score"] = _outlier_scores(model, table.frame, table.frame[target])
    return pd.DataFrame(columns), table.notes + _notes_on_gaps(model.encoder_, table.frame)


def _reading(model: LangevinClassifier | LangevinRegressor) -> Reading:
    """How the training table was read. For a model fitted in Python, only its encoder can tell."""
    columns = {}
    for column in model.encoder_.columns:
        words = [level for level in column.levels if level.lower() in MISSING]
        columns[column.name] = ColumnReading(column.kind, words=words)
    return replace(model.reading_, columns=columns | model.reading_.columns)


def _predictions(
    model: LangevinClassifier | LangevinRegressor, frame: pd.DataFrame, level: float
) -> dict[str, np.ndarray]:
    if isinstance(model, LangevinRegressor):
        summary = model.predict_summary(frame, [level])
        return {"prediction": summary.mean, "std": summary.std, "lower": summary.low[0], "upper": summary.high[0]}
    probabilities = model.predict_proba(frame)
    columns = {"prediction": model.classes_[probabilities.argmax(1)]}
    for label, probability in zip(model.classes_, probabilities.T, strict=True):
        columns[f"probability_{label}"] = probability
    return columns


def _outlier_scores(
    model: LangevinClassifier | LangevinRegressor, frame: pd.DataFrame, target: pd.Series
) -> np.ndarray:
    """NaN for the rows without a target."""
    known = target.notna().to_numpy()
    scores = np.full(len(frame), np.nan)
    if not known.any():
        return scores
    given = target[known]
    if isinstance(model, LangevinClassifier):
        positions = positions_among(given, list(model.classes_))
        given = np.where(positions < 0, "", model.classes_[positions])  # no class is empty
    scores[known] = model.outlier_scores(frame[known], given)
    return scores


def _notes_on_gaps(encoder: Encoder, frame: pd.DataFrame) -> list[str]:
    notes = []
    for column in encoder.columns:
        present = frame[column.name].dropna()
        missing = len(frame) - len(present)
        if missing:
            notes.append(f"Column {column.name!r} is missing on {missing:,} of the rows.")
        if column.kind != "category":
            continue
        new = present[positions_among(present, column.levels) < 0]
        if new.size:
            notes.append(
                f"Column {column.name!r} holds a category that the model does not know on {new.size:,} of the rows, "
                f"such as {quoted(new.iloc[0])} on line {new.index[0]}."
            )
    return notes
