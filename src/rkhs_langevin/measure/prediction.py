"""Predictive means and bands from draws, and errors on held-out rows."""

import numpy as np
import xarray as xr

from rkhs_langevin.likelihoods import losses
from rkhs_langevin.models.rows import RowModel

BAND = 0.9


def predictive(model: RowModel, draws: np.ndarray, dimension: str) -> xr.Dataset:
    """The mean and central band of the response at the model's rows, from up to 1,000 draws."""
    points = draws.reshape(-1, draws.shape[-1]).astype(float)
    points = points[np.linspace(0, len(points) - 1, min(len(points), 1000, 10 + 10**8 // model.n_rows)).astype(int)]
    values = np.concatenate([model.loss.response(model.predict(points[i : i + 16])) for i in range(0, len(points), 16)])
    low, high = np.quantile(values, [(1 - BAND) / 2, (1 + BAND) / 2], axis=0)
    return xr.Dataset({"mean": (dimension, values.mean(0)), "low": (dimension, low), "high": (dimension, high)})


def held_out_error(task: str, loss: losses.Loss, predicted: np.ndarray, y: np.ndarray) -> dict[str, float]:
    if task == "classification":
        return {"accuracy": float(np.mean((predicted > 0.5 * (loss.target == "label")) == (y > 0)))}
    return {"RMSE": float(np.sqrt(np.mean((predicted - y) ** 2))), "MAE": float(np.mean(np.abs(predicted - y)))}
