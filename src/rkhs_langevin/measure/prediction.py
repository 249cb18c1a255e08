"""Predictive means and bands from draws, and errors on held-out rows."""

import numpy as np
import xarray as xr

from rkhs_langevin.likelihoods.loss import Loss
from rkhs_langevin.models.rows import RowModel

BAND_LEVEL = 0.9  # as the charts' captions say
MOST_PREDICTIVE_DRAWS = 1000  # leave 50 beyond each end of the band
# Many rows get fewer draws, so that all the responses fit in memory.
MOST_RESPONSES = 10**8
FEWEST_PREDICTIVE_DRAWS = 10
DRAWS_AT_A_TIME = 16  # bounds the memory of a model that holds several numbers for each draw and row


def predictive(model: RowModel, draws: np.ndarray, dimension: str) -> xr.Dataset:
    """The mean and central band of the response at the model's rows, from evenly spaced `draws` (..., modes)."""
    points = draws.reshape(-1, draws.shape[-1]).astype(float)
    count = min(len(points), MOST_PREDICTIVE_DRAWS, FEWEST_PREDICTIVE_DRAWS + MOST_RESPONSES // model.n_rows)
    points = points[np.linspace(0, len(points) - 1, count).astype(int)]
    blocks = (points[start : start + DRAWS_AT_A_TIME] for start in range(0, count, DRAWS_AT_A_TIME))
    responses = np.concatenate([model.loss.response(model.predict(block)) for block in blocks])
    low, high = np.quantile(responses, [(1 - BAND_LEVEL) / 2, (1 + BAND_LEVEL) / 2], axis=0)
    return xr.Dataset({"mean": (dimension, responses.mean(0)), "low": (dimension, low), "high": (dimension, high)})


def held_out_error(task: str, loss: Loss, predicted: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """Accuracy for classification, where y is ±1; otherwise RMSE and MAE."""
    if task == "classification":
        boundary = 0.5 if loss.target == "label" else 0.0  # a loss for labels predicts the chance of +1; others, y
        return {"accuracy": float(np.mean((predicted > boundary) == (y > 0)))}
    errors = predicted - y
    return {"RMSE": float(np.sqrt(np.mean(errors**2))), "MAE": float(np.mean(np.abs(errors)))}
