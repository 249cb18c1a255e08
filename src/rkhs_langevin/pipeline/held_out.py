"""How well a fitted estimator predicts rows that it has not seen: its errors, and the data for the report's charts."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from rkhs_langevin.estimators.classifier import LangevinClassifier
from rkhs_langevin.estimators.regressor import LangevinRegressor

CALIBRATION_LEVELS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
REPORTED_LEVEL = 0.9  # of the intervals whose coverage is printed and whose ends are drawn
BINS_PER_PROBABILITY = 7.999  # eight bins, the last of which also holds a probability of exactly 1
MOST_CHARTED_ROWS = 500  # more would crowd the chart and swell the model file


class HeldOutScores(NamedTuple):
    """The errors by name, and the groups `held_out` and `calibration` of the model file."""

    errors: dict[str, float]
    groups: dict[str, xr.Dataset]


def score_held_out(
    model: LangevinClassifier | LangevinRegressor, features: pd.DataFrame, y: pd.Series, training_y: pd.Series
) -> HeldOutScores:
    """The model's errors on these rows, beside those of a constant guess made from `training_y`."""
    if isinstance(model, LangevinClassifier):
        return _score_classes(model, features, y, commonest=training_y.mode().iloc[0])
    return _score_values(model, features, y.to_numpy(float), training_mean=training_y.mean())


def _score_values(
    model: LangevinRegressor, features: pd.DataFrame, y: np.ndarray, training_mean: float
) -> HeldOutScores:
    levels = np.array(CALIBRATION_LEVELS)
    reported = CALIBRATION_LEVELS.index(REPORTED_LEVEL)
    prediction = model.predict_summary(features, levels)
    residuals = prediction.mean - y
    coverage = ((prediction.low <= y) & (y <= prediction.high)).mean(1)
    errors = {
        "RMSE": _root_mean_square(residuals),
        "median absolute error": float(np.median(np.abs(residuals))),
        "RMSE of the training mean": _root_mean_square(training_mean - y),
        f"coverage of {REPORTED_LEVEL:.0%} intervals": float(coverage[reported]),
    }
    rows = _charted_rows(
        observed=y, predicted=prediction.mean, low=prediction.low[reported], high=prediction.high[reported]
    )
    return HeldOutScores(errors, {"held_out": rows, "calibration": _calibration(levels, coverage)})


def _score_classes(model: LangevinClassifier, features: pd.DataFrame, y: pd.Series, commonest: str) -> HeldOutScores:
    probabilities = model.predict_proba(features)
    is_label = y.to_numpy()[:, None] == model.classes_
    is_right = is_label[np.arange(len(y)), probabilities.argmax(1)]
    label_probability = (probabilities * is_label).sum(1)
    errors = {
        "accuracy": float(is_right.mean()),
        "accuracy of the commonest class": float((y == commonest).mean()),
        "log-loss": float(-np.log(np.maximum(label_probability, 1e-15)).mean()),
    }
    rows = _charted_rows(given=np.sort(label_probability))
    calibration = _binned_calibration(probabilities.ravel(), is_label.ravel())
    return HeldOutScores(errors, {"held_out": rows, "calibration": calibration})


def _root_mean_square(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _charted_rows(**columns: np.ndarray) -> xr.Dataset:
    rows = xr.Dataset({name: ("row", column) for name, column in columns.items()})
    stride = 1 + rows.sizes["row"] // MOST_CHARTED_ROWS
    return rows.thin(row=stride)


def _binned_calibration(stated: np.ndarray, happened: np.ndarray) -> xr.Dataset:
    bins = (BINS_PER_PROBABILITY * stated) // 1
    means = pd.DataFrame({"stated": stated, "observed": happened}).groupby(bins).mean()
    return _calibration(means["stated"].to_numpy(), means["observed"].to_numpy())


def _calibration(stated: np.ndarray, observed: np.ndarray) -> xr.Dataset:
    return xr.Dataset({"stated": ("level", stated), "observed": ("level", observed)})
