"""Xu et al.: the equilibrium in finite dimension.

Explicit GLD runs in a double well in one and two dimensions, where the stationary solution of the Fokker–Planck
equation, exp(−βF), and the spectral gap of the transition kernel are both known by quadrature.
"""

from typing import NamedTuple

import numpy as np

from rkhs_langevin.charts.chart import Chart, Series
from rkhs_langevin.charts.series import BELOW_DATA, chain_means, dashed, slope_guide
from rkhs_langevin.inference.langevin.schemes import SCHEMES
from rkhs_langevin.measure import quadrature
from rkhs_langevin.measure.laws import Cloud
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.studies.findings import Findings
from rkhs_langevin.studies.intervals import decay_rate, estimate, exponent, log_slope
from rkhs_langevin.studies.lab import Lab, halving_changes
from rkhs_langevin.studies.problems import double_well, minimiser

LAM = 0.1  # weak, so that the ridge does not merge the wells
BETA = 8.0  # warm, so that chains cross between them often
CHAINS = 32

# The density.
DENSITY_ETA = 0.02  # short, so that the step's bias is under the tolerance
DENSITY_WARMUP = 100
DENSITY_DRAWS = 8000  # one in each unit of time
BINS_BY_DIMENSION = {1: 40, 2: 16}  # on each axis; fewer in two dimensions, so that each cell still fills
HISTOGRAM_REACH = 2.5  # in sd of π
NODES_PER_BIN = 8  # for the mass that π gives to it
LEAST_CELL_MASS = 0.05  # of the fullest cell's; emptier ones have too noisy a logarithm

# The rate of settling.
SETTLING_ETA = 0.1  # long, so that the grid resolves the kernel
GROUPS = 16  # of chains; each gives one curve of E[X]
GROUP_CHAINS = 6000  # many, since E[X] is small beside the spread of X
SETTLING_DRAWS = 20
SETTLING_INTERVAL = 0.1  # between draws, in relaxation times 1/gap
TRANSIENT_DRAWS = 4  # are not fitted, since faster eigenfunctions still show in them

# The order in η.
ORDER_ETAS = 2.0 ** -np.arange(3, 7)
ORDER_BETA = 200.0  # cold, so that coupled chains stay in the same well
ORDER_WARMUP = 8
ORDER_DURATION = 1000
ORDER_DRAWS = 2000


class _Histogram(NamedTuple):
    """Draws and π, in the same cells."""

    edges: list[np.ndarray]  # of each axis
    expected: np.ndarray  # (cells,): the mass under π
    counted: np.ndarray  # (chains, cells): the share of draws

    @property
    def filled(self) -> np.ndarray:
        return self.expected > LEAST_CELL_MASS * self.expected.max()


def run(lab: Lab) -> Findings:
    """The density, the rate at which it is reached, and the order of its bias."""
    found = Findings()
    found.charts.append(_density_chart(_density_is_gibbs(lab, found, dimension=1)))
    found.charts.append(_cells_chart(_density_is_gibbs(lab, found, dimension=2)))
    found.charts.append(_mean_settles_at_the_gap(lab, found))
    found.charts.append(_order_chart(_bias_is_first_order(lab, found)))
    return found


def _density_is_gibbs(lab: Lab, found: Findings, dimension: int) -> _Histogram:
    """The slope of log density against −βF shows a wrong temperature, and the mean a biased gradient."""
    problem = double_well(dimension, lam=LAM)
    x = lab.run(
        problem,
        beta=BETA,
        eta=DENSITY_ETA,
        chains=lab.chains(CHAINS),
        warmup=DENSITY_WARMUP,
        duration=DENSITY_DRAWS,
        draws=DENSITY_DRAWS,
        scheme="explicit",
    ).draws
    law = quadrature.gibbs_on_grid(problem, BETA, quadrature.covering_axes(problem, BETA, near=x[0]))
    histogram = _histogram(problem, law, x)
    filled = histogram.filled
    found.rate(
        f"Sampled density against exp(−βF), d = {dimension}",
        source="Xu Eq. A.1",
        predicted=1,
        measured=estimate(lambda mean: log_slope(histogram.expected[filled], mean[filled]), histogram.counted),
        better="neither",
    )
    found.equality(
        f"Sampled mean less that of π, in sd, d = {dimension}",
        source="Xu Eq. A.1",
        predicted=0,
        measured=estimate(float, (x[..., 0].mean(1) - law.mean[0]) / np.sqrt(law.variance[0])),
    )
    return histogram


def _histogram(problem: Problem, law: Cloud, x: np.ndarray) -> _Histogram:
    bins = BINS_BY_DIMENSION[problem.n_modes]
    reach = HISTOGRAM_REACH * np.sqrt(law.variance)
    edges = list(np.linspace(-reach, reach, bins + 1).T)
    midpoints = (np.arange(NODES_PER_BIN * bins) + 0.5) / NODES_PER_BIN  # in bins from the first edge
    fine = quadrature.gibbs_on_grid(problem, BETA, [np.interp(midpoints, np.arange(bins + 1), edge) for edge in edges])
    expected = np.histogramdd(fine.points, edges, weights=fine.weights)[0].ravel()
    counted = np.array([np.histogramdd(path, edges)[0].ravel() / len(path) for path in x])
    return _Histogram(edges, expected, counted)


def _mean_settles_at_the_gap(lab: Lab, found: Findings) -> Chart:
    problem = double_well(1, lam=LAM)
    well = np.abs(minimiser(problem))
    axes = quadrature.covering_axes(problem, BETA, near=np.array([well, -well]))
    on_grid = quadrature.scheme_on_grid(problem, BETA, SCHEMES["explicit"], SETTLING_ETA, axes)
    assert on_grid is not None
    thin = round(SETTLING_INTERVAL / on_grid.gap / SETTLING_ETA)
    times = SETTLING_ETA * thin * np.arange(1, SETTLING_DRAWS + 1)
    groups = lab.chains(GROUPS)
    x = lab.run(
        problem,
        beta=BETA,
        eta=SETTLING_ETA,
        chains=GROUP_CHAINS * groups,
        duration=times[-1],
        draws=SETTLING_DRAWS,
        scheme="explicit",
        start=well,
    ).draws
    means = x.reshape(groups, -1, SETTLING_DRAWS).mean(1)  # zero under the invariant law, by symmetry
    found.equality(
        "Rate at which E[Xₖ] settles, against the kernel's spectral gap",
        source="Xu Lemma 4.1",
        predicted=on_grid.gap,
        measured=decay_rate(times, means, skipped=TRANSIENT_DRAWS),
    )
    return _settling_chart(times, means, on_grid.gap)


def _bias_is_first_order(lab: Lab, found: Findings) -> np.ndarray:
    problem = double_well(1, lam=LAM)
    well = minimiser(problem)

    def mean_objective(eta: float, substeps: int) -> np.ndarray:
        draws = lab.run(
            problem,
            beta=ORDER_BETA,
            eta=eta,
            chains=lab.chains(CHAINS),
            warmup=ORDER_WARMUP,
            duration=ORDER_DURATION,
            draws=ORDER_DRAWS,
            scheme="explicit",
            start=well,
            substeps=substeps,
        ).draws
        return problem.value(draws).mean(1)

    changes = halving_changes(mean_objective, ORDER_ETAS)
    found.rate(
        "Bias of E[F] against η",
        source="Xu Lemma 4.2",
        predicted=1,
        measured=exponent(ORDER_ETAS, changes),
        better="higher",
    )
    return changes


def _density_chart(histogram: _Histogram) -> Chart:
    edges = histogram.edges[0]
    centres = (edges[1:] + edges[:-1]) / 2
    widths = np.diff(edges)
    return Chart(
        name="density",
        title="The equilibrium in one dimension",
        caption="The dots lie on the Gibbs density.",
        x_label="x",
        y_label="density",
        series=[
            chain_means("GLD", centres, histogram.counted / widths, style="dots"),
            dashed("exp(−βF)", centres, histogram.expected / widths, colour=None),
        ],
    )


def _cells_chart(histogram: _Histogram) -> Chart:
    expected = histogram.expected[histogram.filled]
    return Chart(
        name="density_2d",
        title="The equilibrium in two dimensions",
        caption="Each cell gets the share that π gives it.",
        x_label="mass under π",
        y_label="share of draws",
        series=[
            Series("cells", expected, histogram.counted.mean(0)[histogram.filled], style="dots"),
            slope_guide("equal", np.sort(expected), slope=1, height=expected.min()),
        ],
        log="xy",
    )


def _settling_chart(times: np.ndarray, means: np.ndarray, gap: float) -> Chart:
    predicted = means[:, TRANSIENT_DRAWS].mean() * np.exp(gap * (times[TRANSIENT_DRAWS] - times))
    return Chart(
        name="xu_ergodicity",
        title="Geometric ergodicity",
        caption="From one well, the mean settles at the rate of the gap.",
        x_label="time ηk",
        y_label="E[X]",
        series=[chain_means("GLD", times, means, style="dots"), dashed("exp(−gap·t)", times, predicted, colour=None)],
        log="y",
    )


def _order_chart(changes: np.ndarray) -> Chart:
    guide = slope_guide("slope 1", ORDER_ETAS, slope=1, height=BELOW_DATA * changes[:, 0].mean())
    return Chart(
        name="xu_order",
        title="First order in η",
        caption="In finite dimension the bias is proportional to η.",
        x_label="η",
        y_label="change in E[F] on halving η",
        series=[chain_means("GLD", ORDER_ETAS, changes), guide],
        log="xy",
    )
