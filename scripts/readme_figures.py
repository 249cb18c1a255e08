"""Draws the README's two figures into docs/. Run the workflow first."""

from pathlib import Path

import numpy as np

import rkhs_langevin as rl
from rkhs_langevin.charts.chart import BLACK, GREY, Chart, Series
from rkhs_langevin.charts.series import dashed
from rkhs_langevin.report.drawing import render

NOISE = 0.2
OUTLIER_SHARE = 0.2
FLAGGED_SCORE = 0.5  # more likely an outlier than not


def dimension_free_chart():
    study = rl.load("data/derived/studies/dimension_free.nc")
    return Chart.from_dataset(study["charts/dimension_free"])


def truth(z):
    return np.sin(1.5 * z)


def corrupted_wave():
    """The inputs leave a gap, where the interval should widen, and the outliers all lie above the wave."""
    rng = np.random.default_rng(0)
    z = np.concatenate([rng.uniform(0, 4, 110), rng.uniform(6.5, 9, 70)])
    y = truth(z) + NOISE * rng.standard_normal(len(z))
    is_outlier = rng.random(len(z)) < OUTLIER_SHARE
    return z, y + is_outlier * rng.uniform(2, 5, len(z))


def robust_fit_chart():
    z, y = corrupted_wave()
    model = rl.LangevinRegressor(random_state=0).fit(z[:, None], y)
    flagged = model.outlier_scores_ > FLAGGED_SCORE
    grid = np.linspace(0, 10, 300)
    mean = model.predict(grid[:, None])
    low, high = model.predict_interval(grid[:, None])
    series = [
        Series("rows", z[~flagged], y[~flagged], style="dots", colour=GREY),
        Series("flagged as outliers", z[flagged], y[flagged], style="crosses", colour=1),
        Series("fit and 90% interval", grid, mean, low=low, high=high, colour=0),
        dashed("truth", grid, truth(grid), colour=BLACK),
    ]
    return Chart(name="robust_fit", title="", caption="", x_label="input", y_label="target", series=series)


if __name__ == "__main__":
    for chart in (dimension_free_chart(), robust_fit_chart()):
        Path(f"docs/{chart.name}.png").write_bytes(render(chart, ("png",))[0])
