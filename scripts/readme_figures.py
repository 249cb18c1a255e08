"""Draws the README's two figures into docs/. Run the workflow first."""

from pathlib import Path

import numpy as np

import rkhs_langevin as rl
from rkhs_langevin.charts.chart import Chart, Series
from rkhs_langevin.report.drawing import render

study = rl.load("data/derived/studies/dimension_free.nc")
charts = [Chart.from_dataset(study["charts/dimension_free"])]

rng = np.random.default_rng(0)
z = np.concatenate([rng.uniform(0, 4, 110), rng.uniform(6.5, 9, 70)])
y = np.sin(1.5 * z) + 0.2 * rng.standard_normal(len(z)) + (rng.random(len(z)) < 0.2) * rng.uniform(2, 5, len(z))
model, grid = rl.LangevinRegressor(random_state=0).fit(z[:, None], y), np.linspace(0, 10, 300)[:, None]
flagged = model.outlier_scores_ > 0.5
series = [
    Series("rows", z[~flagged], y[~flagged], "dots", colour=-1),
    Series("flagged as outliers", z[flagged], y[flagged], "crosses", colour=1),
    Series("fit and 90% interval", grid[:, 0], model.predict(grid), "line", *model.predict_interval(grid), colour=0),
    Series("truth", grid[:, 0], np.sin(1.5 * grid[:, 0]), "dashed", colour=6),
]
charts.append(Chart("robust_fit", "", "", "input", "target", series))

for chart in charts:
    Path(f"docs/{chart.name}.png").write_bytes(render(chart, ("png",))[0])
