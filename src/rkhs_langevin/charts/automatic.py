"""Charts of a model that was fitted to a table."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from rkhs_langevin.charts.chart import Chart, Series
from rkhs_langevin.charts.series import dashed

CHARTED_COLUMNS = 20  # each makes the chart taller, and the last ones matter least


def relevance_chart(relevance: Mapping[str, float]) -> Chart:
    """From each column's share, the greatest first."""
    names = list(relevance)[:CHARTED_COLUMNS]
    shares = [relevance[name] for name in names]
    return Chart(
        name="relevance",
        title="Relevance",
        caption=(
            "Each column's share of the distance between rows, as the model measures it. Near zero, the "
            "prediction barely changes with it."
        ),
        x_label="share",
        y_label="",
        series=[Series("share", shares, range(len(names)), style="dots", low=0, high=shares)],
        categories=names,
    )


def held_out_chart(rows: xr.Dataset) -> Chart:
    """From the group `held_out` of a classifier's file, or of a regressor's."""
    return _held_out_labels(rows) if "given" in rows else _held_out_values(rows)


def _held_out_labels(rows: xr.Dataset) -> Chart:
    return Chart(
        name="held_out",
        title="Held-out rows",
        caption="The probability given to each held-out row's label. The sooner the curve reaches 1, the better.",
        x_label="share of rows",
        y_label="probability of the label",
        series=[Series("rows", np.linspace(0, 1, rows.sizes["row"]), rows["given"], style="dots")],
    )


def _held_out_values(rows: xr.Dataset) -> Chart:
    predicted = rows["predicted"]
    ends = [float(predicted.min()), float(predicted.max())]
    return Chart(
        name="held_out",
        title="Held-out rows",
        caption="About nine bars in ten should cross the diagonal. Dots far from it are likely outliers.",
        x_label="observed",
        y_label="predicted, with 90% interval",
        series=[
            Series("prediction", rows["observed"], predicted, style="dots", low=rows["low"], high=rows["high"]),
            dashed("exact", ends, ends),
        ],
    )


def calibration_chart(levels: xr.Dataset, task: str) -> Chart:
    """From the group `calibration` of a model's file."""
    return Chart(
        name="calibration",
        title="Calibration",
        caption=(
            "Stated probabilities should match how often things happen. Outliers among the held-out rows pull the "
            "curve down."
        ),
        x_label="stated probability" if task == "classification" else "interval's level",
        y_label="observed share",
        series=[
            Series("held-out rows", levels["stated"], levels["observed"], style="marked"),
            dashed("calibrated", [0, 1], [0, 1]),
        ],
    )
