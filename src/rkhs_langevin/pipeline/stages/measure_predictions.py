"""For the measure stage: what the draws predict, in the target's own units."""

from typing import TypeVar

import numpy as np
import xarray as xr

from rkhs_langevin.measure.prediction import held_out_error, predictive
from rkhs_langevin.pipeline import synthetic
from rkhs_langevin.pipeline.stages.setup import Setup

CURVE_POINTS = 200  # enough for a chart's line to look smooth

Targets = TypeVar("Targets", np.ndarray, xr.Dataset)


def predictions(setup: Setup, draws: np.ndarray) -> tuple[dict[str, xr.Dataset], dict[str, float]]:
    """The groups `curve`, if there is one input, and `test`, if rows are held out; and the error on those rows."""
    groups: dict[str, xr.Dataset] = {}
    data = setup.data
    if data is None:
        return groups, {}
    if data.sizes["input"] == 1:
        groups["curve"] = _curve(setup, data, draws)
    test = data["test"].to_numpy()
    if not test.any():
        return groups, {}
    model = setup.model_at(data["inputs"].to_numpy()[test])
    held_out = _in_target_units(predictive(model, draws, "row"), data)
    held_out["y"] = ("row", _in_target_units(data["y"].to_numpy()[test], data))
    groups["test"] = held_out
    return groups, held_out_error(data.attrs["task"], model.loss, held_out["mean"].to_numpy(), held_out["y"].to_numpy())


def _curve(setup: Setup, data: xr.DataTree, draws: np.ndarray) -> xr.Dataset:
    """The prediction across the range of the one input, beside the truth if that is known."""
    inputs = data["inputs"].to_numpy()
    grid = np.linspace(inputs.min(), inputs.max(), CURVE_POINTS)[:, None]
    curve = _in_target_units(predictive(setup.model_at(grid), draws, "point"), data)
    unscaled_grid = grid * data["width"].to_numpy() + data["centre"].to_numpy()
    curve["input"] = ("point", unscaled_grid[:, 0])
    if "truth" in data:
        curve["truth"] = ("point", synthetic.response(data.attrs["task"], unscaled_grid))
    return curve


def _in_target_units(values: Targets, data: xr.DataTree) -> Targets:
    return values * data.attrs["y_width"] + data.attrs["y_centre"]
