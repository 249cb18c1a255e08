"""For the measure stage: the groups of its file that describe the draws, each beside the known laws."""

import numpy as np
import xarray as xr
from scipy import special

from rkhs_langevin.measure import estimates, exact
from rkhs_langevin.measure.laws import Cloud, GaussianLaw, Law
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.pipeline.stages.measure_laws import MOST_QUADRATURE_MODES

QUANTITY_NAMES = ["L", "squared_norm", "phi"]
MODE_QUANTILES = [0.05, 0.25, 0.5, 0.75, 0.95]
MARGINAL_MODES = 4  # the leading ones; a page has room for only a few
MARGINAL_BINS = 40  # more would show finer shape, and more noise
MARGINAL_RANGE = [0.0005, 0.9995]  # quantiles, so that one far draw does not stretch the bins
STORED_LOSS_TRACES = 4  # chains; a chart shows only a few, and more would swell the file


def modes(chains: xr.DataTree, sampled: Cloud, laws: dict[str, Law]) -> xr.Dataset:
    """Each mode's moments and quantiles, and the ESS and R-hat of a spread of modes."""
    x = chains["posterior"]["x"].to_numpy()
    if "running" in chains:  # over every step, and not only the draws
        table = estimates.pooled_moments(chains["running"]["mean"].to_numpy(), chains["running"]["variance"].to_numpy())
    else:
        table = estimates.pooled_moments(x.mean(1), x.var(1))
    diagnosed = estimates.diagnosed_modes(x.shape[2])
    diagnostics = estimates.summarise(x[..., diagnosed], "mode")[["ess", "rhat"]]
    table.update(diagnostics.assign_coords(mode=diagnosed))
    table["quantiles"] = (("quantile", "mode"), np.quantile(sampled.points, MODE_QUANTILES, axis=0))
    for name, law in laws.items():
        table[f"{name}_mean"] = ("mode", law.mean)
        table[f"{name}_variance"] = ("mode", law.variance)
    return table.assign_coords(quantile=MODE_QUANTILES)


def marginals(sampled: Cloud, laws: dict[str, Law]) -> xr.Dataset:
    """Histograms of the leading modes, as densities."""
    low, high = np.quantile(sampled.points[:, :MARGINAL_MODES], MARGINAL_RANGE, axis=0)
    edges = np.linspace(low, high, MARGINAL_BINS + 1).T
    table = xr.Dataset({"centre": (("mode", "bin"), (edges[:, 1:] + edges[:, :-1]) / 2)})
    for name, law in {"sampled": sampled, **laws}.items():
        densities = [_density(law, mode, mode_edges) for mode, mode_edges in enumerate(edges)]
        table[name] = (("mode", "bin"), densities)
    return table


def quantities(x: np.ndarray, loss: np.ndarray, least_loss: float) -> np.ndarray:
    """L, ‖x‖² and the bounded test function φ at each point, along a new last axis."""
    phi = special.expit(loss - least_loss) - 0.5
    return np.stack([loss, np.vecdot(x, x), phi], -1)


def expectations(
    problem: Problem, at_draws: np.ndarray, laws: dict[str, Law], least_loss: float, reference: xr.DataTree | None
) -> xr.Dataset:
    """The mean of each of the `quantities` and its error, over the draws and under each law."""
    table = estimates.summarise(at_draws, "quantity").assign_coords(quantity=QUANTITY_NAMES)
    for name, law in laws.items():
        mean, error = _expected_under(law, problem, least_loss, reference)
        table[name] = ("quantity", mean)
        table[f"{name}_error"] = ("quantity", error)
    return table


def trace(problem: Problem, chains: xr.DataTree, loss: np.ndarray) -> xr.Dataset:
    """L at each draw of the first chains, and its mean over all chains on the way from the start."""
    table = xr.Dataset({"loss": (("chain", "draw"), loss[:STORED_LOSS_TRACES])})
    if "trace" in chains:
        approach = problem.loss(chains["trace"]["x"].to_numpy().astype(float))
        table["approach"] = xr.DataArray(approach.mean(0), chains["trace"]["gradients"].coords)
    return table


def _density(law: Law, mode: int, edges: np.ndarray) -> np.ndarray:
    return np.diff(law.cdf(mode, edges)) / (np.diff(edges) + 1e-300)


def _expected_under(
    law: Law, problem: Problem, least_loss: float, reference: xr.DataTree | None
) -> tuple[np.ndarray, np.ndarray]:
    """The quantities' means, and their Monte Carlo errors."""
    points, weights = law.weighted_points()
    values = quantities(points, problem.loss(points), least_loss)
    mean = weights @ values
    if isinstance(law, GaussianLaw):  # only φ has no closed form
        expected_loss = exact.expected_loss(problem, law)
        expected_squared_norm = law.mean @ law.mean + law.variance.sum()
        phi_error = values[:, -1].std() / np.sqrt(len(values))
        return np.array([expected_loss, expected_squared_norm, mean[-1]]), np.array([0, 0, phi_error])
    if reference is None or problem.n_modes <= MOST_QUADRATURE_MODES:  # the points are a grid, and not draws
        return mean, np.zeros_like(mean)
    by_chain = values.reshape(reference["posterior"].sizes["chain"], -1, len(QUANTITY_NAMES))
    return mean, estimates.summarise(by_chain, "quantity")["error"].to_numpy()
