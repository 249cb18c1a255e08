"""From a model file and a table to a table of predictions: what `rkhs-langevin predict` runs."""

import numpy as np
import pandas as pd

from rkhs_langevin.datasets.encoding import as_text
from rkhs_langevin.datasets.options import ReadOptions
from rkhs_langevin.datasets.tables import read_table
from rkhs_langevin.estimators.classifier import LangevinClassifier
from rkhs_langevin.estimators.storage import estimator_from
from rkhs_langevin.files import PathLike
from rkhs_langevin.store import json_attr, load


def predict_table(
    model_file: PathLike, path: PathLike, options: ReadOptions, level: float, device: str | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each of the table's rows, in order; and notes on how the table was read."""
    tree = load(model_file, "model")
    model, target = (estimator_from(tree), json_attr(tree, "summary")["target"] if "summary" in tree.attrs else "")
    model.set_params(device=device)
    classifies, columns = isinstance(model, LangevinClassifier), model.encoder_.columns
    kinds = {column.name: column.kind for column in columns} | {target: "category" if classifies else "number"}
    table = read_table(path, options, expect=kinds, kinds=kinds)
    frame, notes = table.frame, table.notes
    if not hasattr(model, "feature_names_in_"):  # fitted on an array, whose columns are x0, x1, …
        model.feature_names_in_ = np.array([f"x{i}" for i in range(model.n_features_in_)], object)
    if classifies:
        probabilities = model.predict_proba(frame)
        result = {"prediction": model.classes_[probabilities.argmax(1)]}
        result |= {
            f"probability_{label}": column for label, column in zip(model.classes_, probabilities.T, strict=True)
        }
    else:
        summary = model.predict_summary(frame, [level])
        result = {"prediction": summary.mean, "std": summary.std, "lower": summary.low[0], "upper": summary.high[0]}
    if target in frame:
        known, result["outlier_score"] = frame[target].notna().to_numpy(), np.full(len(frame), np.nan)
        if known.any():
            given = frame[target][known]
            result["outlier_score"][known] = model.outlier_scores(frame[known], as_text(given) if classifies else given)
    for column in columns:
        if gaps := int(frame[column.name].isna().sum()):
            notes.append(f"Column {column.name!r} is missing on {gaps:,} of the rows.")
        if column.levels and (new := int((~as_text(frame[column.name].dropna()).isin(column.levels)).sum())):
            notes.append(
                f"Column {column.name!r} holds a category that the model does not know on {new:,} of the rows."
            )
    return pd.DataFrame(result), notes
