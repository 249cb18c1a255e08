"""Xu et al.: the equilibrium in finite dimension.

Explicit GLD runs in a double well in one and two dimensions, where the stationary solution of the Fokker–Planck
equation, exp(−βF), and the spectral gap of the transition kernel are both known by quadrature.
"""

import numpy as np

from rkhs_langevin.charts.chart import Series
from rkhs_langevin.inference.langevin.schemes import SCHEMES
from rkhs_langevin.measure import quadrature
from rkhs_langevin.studies.findings import Findings, estimate, exponent, guide, log_slope, measured
from rkhs_langevin.studies.lab import Lab, double_well, minimiser

BETA, ETA, LAM = 8.0, 0.02, 0.1
ETAS = 2.0 ** -np.arange(3, 7)


def run(lab: Lab) -> Findings:
    found = Findings()
    for dimension in (1, 2):
        _density(lab, found, dimension)
    _ergodicity(lab, found)
    _order(lab, found)
    return found


def _density(lab: Lab, found: Findings, dimension: int) -> None:
    problem, bins = double_well(dimension, LAM), 40 if dimension == 1 else 16
    x = lab.run(problem, BETA, ETA, lab.chains(32), 100, 8000, 8000, scheme="explicit").draws
    law = quadrature.gibbs_on_grid(problem, BETA, quadrature.covering_axes(problem, BETA, x[0]))
    edges = list(np.linspace(-2.5 * np.sqrt(law.variance), 2.5 * np.sqrt(law.variance), bins + 1).T)
    fine = quadrature.gibbs_on_grid(
        problem, BETA, [np.interp(np.arange(8 * bins) / 8 + 1 / 16, np.arange(bins + 1), edge) for edge in edges]
    )
    expected = np.histogramdd(fine.points, edges, weights=fine.weights)[0].ravel()
    counted = np.array([np.histogramdd(path, edges)[0].ravel() / len(path) for path in x])
    filled = expected > 0.05 * expected.max()
    slope = estimate(lambda mean: log_slope(expected[filled], mean[filled]), counted)
    found.rate(f"Sampled density against exp(−βF), d = {dimension}", "Xu Eq. A.1", 1, slope, better=0)
    offset = estimate(float, (x[..., 0].mean(1) - law.mean[0]) / np.sqrt(law.variance[0]))
    found.equality(f"Sampled mean less that of π, in sd, d = {dimension}", "Xu Eq. A.1", 0, offset)
    if dimension == 1:
        centres, width = (edges[0][1:] + edges[0][:-1]) / 2, np.diff(edges[0])
        series = [
            measured("GLD", centres, counted / width, "dots"),
            Series("exp(−βF)", centres, expected / width, "dashed"),
        ]
        found.chart(
            "density", "The equilibrium in one dimension", "The dots lie on the Gibbs density.", "x", "density", series
        )
    else:
        series = [
            Series("cells", expected[filled], counted.mean(0)[filled], "dots"),
            guide("equal", np.sort(expected[filled]), 1, expected[filled].min()),
        ]
        found.chart(
            "density_2d",
            "The equilibrium in two dimensions",
            "Each cell gets the share that π gives it.",
            "mass under π",
            "share of draws",
            series,
            "xy",
        )


def _ergodicity(lab: Lab, found: Findings) -> None:
    problem, eta = double_well(1, LAM), 0.1
    well = np.abs(minimiser(problem))
    axes = quadrature.covering_axes(problem, BETA, np.array([well, -well]))
    _, gap = quadrature.scheme_on_grid(problem, BETA, SCHEMES["explicit"], eta, axes)  # type: ignore[misc]
    thin, groups = round(0.1 / gap / eta), lab.chains(16)
    times = eta * thin * np.arange(1, 21)
    x = lab.run(problem, BETA, eta, 6000 * groups, 0, times[-1], len(times), scheme="explicit", start=well).draws
    means = x.reshape(groups, -1, len(times)).mean(1)  # zero under the invariant law, by symmetry
    rate = estimate(lambda mean: -np.polyfit(times[4:], np.log(mean[4:]), 1)[0], means)
    found.equality("Rate at which E[Xₖ] settles, against the kernel's spectral gap", "Xu Lemma 4.1", gap, rate)
    series = [
        measured("GLD", times, means, "dots"),
        Series("exp(−gap·t)", times, means[:, 4].mean() * np.exp(gap * (times[4] - times)), "dashed"),
    ]
    found.chart(
        "xu_ergodicity",
        "Geometric ergodicity",
        "From one well, the mean settles at the rate of the gap.",
        "time ηk",
        "E[X]",
        series,
        "y",
    )


def _order(lab: Lab, found: Findings) -> None:
    problem, beta = double_well(1, LAM), 200.0  # cold, so that coupled chains stay in the same well

    def objective(x: np.ndarray) -> np.ndarray:
        return problem.loss(x) + x**2 @ problem.precision / 2

    well = minimiser(problem)
    changes = lab.step_differences(
        problem,
        beta,
        ETAS,
        lambda run: objective(run.draws).mean(1),
        lab.chains(32),
        8,
        1000,
        2000,
        scheme="explicit",
        start=well,
    )
    found.rate("Bias of E[F] against η", "Xu Lemma 4.2", 1, exponent(ETAS, changes))
    series = [measured("GLD", ETAS, changes), guide("slope 1", ETAS, 1, 0.7 * changes[:, 0].mean())]
    found.chart(
        "xu_order",
        "First order in η",
        "In finite dimension the bias is proportional to η.",
        "η",
        "change in E[F] on halving η",
        series,
        "xy",
    )
