"""Charts of what an experiment's runs predict. `measures` holds the measure file of each run, by the run's name."""

import numpy as np
import xarray as xr

from rkhs_langevin.charts.chart import BLACK, GREY, Chart, Series
from rkhs_langevin.charts.series import dashed
from rkhs_langevin.charts.thinning import evenly_spaced


def prediction_charts(dataset: xr.DataTree, measures: dict[str, xr.DataTree]) -> list[Chart]:
    """With one input, every run's curve; otherwise the first run's test rows, if there are any."""
    name, first = next(iter(measures.items()))
    if "curve" in first:
        return [_curve_chart(dataset, measures)]
    if "test" not in first:
        return []
    test = first["test"].to_dataset()
    test = test.isel(row=evenly_spaced(test.sizes["row"])).sortby("mean")
    if _has_labels(dataset):
        return [_scores_chart(name, test)]
    return [_predicted_against_observed(name, test)]


def _has_labels(dataset: xr.DataTree) -> bool:
    return dataset.attrs["task"] == "classification"


def _scores_chart(name: str, test: xr.Dataset) -> Chart:
    series = []
    for label in (1, -1):
        ranks = np.flatnonzero(test["y"].values == label)
        rows = test.isel(row=ranks)
        series.append(
            Series(f"true label {label:+d}", ranks, rows["mean"], style="dots", low=rows["low"], high=rows["high"])
        )
    return Chart(
        name="fit",
        title="Held-out predictions",
        caption=(
            f"Each test row's score under {name}, with its 90% band. The colours should part, and errors should "
            "have long bars."
        ),
        x_label="test rows, by score",
        y_label="score for +1",
        series=series,
    )


def _predicted_against_observed(name: str, test: xr.Dataset) -> Chart:
    observed = test["y"].values
    ends = [observed.min(), observed.max()]
    return Chart(
        name="fit",
        title="Held-out predictions",
        caption=(
            f"Test rows under {name}. They should lie along the diagonal; the bars are 90% bands of the function, "
            "without the noise."
        ),
        x_label="observed",
        y_label="predicted",
        series=[
            Series("prediction", observed, test["mean"], style="dots", low=test["low"], high=test["high"]),
            dashed("exact", ends, ends),
        ],
    )


def _curve_chart(dataset: xr.DataTree, measures: dict[str, xr.DataTree]) -> Chart:
    series = _training_rows(dataset)
    for name, measure in measures.items():
        curve = measure["curve"].to_dataset()
        series.append(Series(name, curve["input"], curve["mean"], low=curve["low"], high=curve["high"]))
    if "truth" in curve:  # the same in every run
        series.append(dashed("truth", curve["input"], curve["truth"], colour=BLACK))
    return Chart(
        name="fit",
        title="Data and fit",
        caption=(
            "The predictive mean with the 90% band of the function. It should follow the bulk of the rows, and "
            "widen where they are few."
        ),
        x_label="input",
        y_label="probability of +1" if _has_labels(dataset) else "target",
        series=series,
    )


def _training_rows(dataset: xr.DataTree) -> list[Series]:
    """In the data's own units, with labels at 0 and 1."""
    rows = dataset.to_dataset()
    train = rows.isel(row=~rows["test"].values)
    train = train.isel(row=evenly_spaced(train.sizes["row"]))
    inputs = (train["inputs"] * train["width"] + train["centre"]).values[:, 0]
    if _has_labels(dataset):
        y = (train["y"].values + 1) / 2
    else:
        y = train["y"].values * dataset.attrs["y_width"] + dataset.attrs["y_centre"]
    corrupted = train["corrupted"].values
    series = [Series("training rows", inputs[~corrupted], y[~corrupted], style="dots", colour=GREY)]
    if corrupted.any():
        series.append(Series("corrupted rows", inputs[corrupted], y[corrupted], style="crosses", colour=GREY))
    return series
