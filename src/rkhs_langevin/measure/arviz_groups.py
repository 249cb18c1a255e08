"""`rl.to_arviz`: a run with the further groups that ArviZ knows, in the type that the installed ArviZ takes."""

from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy import linalg

from rkhs_langevin.bayesian.inverse import InverseProblem
from rkhs_langevin.bayesian.misfit import Misfit
from rkhs_langevin.errors import InputError
from rkhs_langevin.likelihoods.loss import Likelihood
from rkhs_langevin.likelihoods.losses import Squared
from rkhs_langevin.limits import MAX_SEED, require_memory
from rkhs_langevin.models.bounded import Bounds
from rkhs_langevin.models.grid import GridModel
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.models.rows import RowModel
from rkhs_langevin.storage.netcdf import json_attr
from rkhs_langevin.validation import whole

PRIOR_DRAWS = 1000
ARRAYS_BY_ROW = 4  # of one number for each draw and row, that are held at once


class _Observed(NamedTuple):
    """The data (rows,); and for each draw (chain, draw, rows), their log likelihood and a simulation of them."""

    y: np.ndarray
    log_likelihood: np.ndarray
    simulated: np.ndarray | None


def to_arviz(run: xr.DataTree, problem: Problem | None = None, *, seed: int = 0) -> xr.DataTree:
    """A run for ArviZ's `summary`, `loo`, `plot_trace`, `plot_energy` and the rest, in version 0.23 or 1.

    With the `problem`, it gains the groups `prior`; and `observed_data`, `log_likelihood` and `posterior_predictive`,
    each with a variable `y`, if the problem has data. A row's log likelihood is its share of −βL: normalised for the
    squared loss, for an inverse problem, and for a `Likelihood` with β = rows and no weights. Only those can simulate
    data. Under correlated noise it is conditional on the other rows, as `loo` needs.

    Args:
        run: From `rl.sample` or `rl.load`. It is left as it is.
        problem: The one that was sampled. An inverse problem is solved again for each draw.
        seed: For the draws from the prior, and the simulated data.

    Returns:
        A tree; or an `InferenceData`, if ArviZ is installed and older than version 1.
    """
    groups = {name: group.to_dataset() for name, group in run.children.items() if name not in ("running", "trace")}
    if "posterior" not in groups:
        raise InputError("to_arviz takes a run of rl.sample, and this has no posterior group")
    if problem is not None:
        rng = np.random.default_rng(whole("seed", seed, 0, MAX_SEED))
        groups |= _groups_of(problem, groups, json_attr(run, "settings")["beta"], rng)
    tree = xr.DataTree.from_dict({"/": xr.Dataset(attrs=run.attrs), **groups})
    if find_spec("arviz") is None:
        return tree
    import arviz

    return arviz.InferenceData(attrs=tree.attrs, **groups) if arviz.__version__.startswith("0.") else tree


def _groups_of(
    problem: Problem, groups: dict[str, xr.Dataset], beta: float, rng: np.random.Generator
) -> dict[str, xr.Dataset]:
    posterior = groups["posterior"]
    x = posterior["x"].to_numpy().astype(float)
    if x.shape[2] != problem.n_modes:
        raise InputError(
            f"the run has {x.shape[2]} modes and the problem {problem.n_modes}: pass the one that was sampled"
        )
    added = {}
    if problem.precision.min() > 0:  # or the prior is not a distribution
        added["prior"] = _prior(problem, beta, groups.get("constant_data"), rng)
    observed = None
    if isinstance(problem, InverseProblem):
        observed = _of_inverse_problem(problem, x, rng)
    elif isinstance(problem.model, RowModel | GridModel):
        observed = _of_rows(problem.model, beta, x, rng)
    if observed is None:
        return added
    coords = {"chain": posterior["chain"], "draw": posterior["draw"], "row": np.arange(len(observed.y))}
    added["observed_data"] = xr.Dataset({"y": ("row", observed.y)}, {"row": coords["row"]})
    added["log_likelihood"] = xr.Dataset({"y": (tuple(coords), observed.log_likelihood)}, coords)
    if observed.simulated is not None:
        added["posterior_predictive"] = xr.Dataset({"y": (tuple(coords), observed.simulated)}, coords)
    return added


def _prior(problem: Problem, beta: float, limits: xr.Dataset | None, rng: np.random.Generator) -> xr.Dataset:
    prior_sd = (beta * problem.precision) ** -0.5
    x = prior_sd * rng.standard_normal((1, PRIOR_DRAWS, problem.n_modes))
    if limits is not None:
        x, _ = Bounds((limits["lower"], limits["upper"]), prior_sd).confined(x)
    coords = {"chain": [0], "draw": np.arange(PRIOR_DRAWS), "mode": np.arange(problem.n_modes)}
    return xr.Dataset({"x": (tuple(coords), x), **problem.derived(x)}, coords)


def _of_rows(model: RowModel | GridModel, beta: float, x: np.ndarray, rng: np.random.Generator) -> _Observed:
    _require_room(x, len(model.y))
    loss = model.loss
    u = np.stack([model.predict(chain) for chain in x], axis=-3)
    powers = beta / len(model.y) * (model.weights if isinstance(model, RowModel) else np.ones(len(model.y)))
    if type(loss) is Squared and powers.min() > 0:  # its power is the noise's precision
        log_likelihood = np.log(powers / (2 * np.pi)) / 2 - powers * loss(u, model.y)
        return _Observed(model.y, log_likelihood, u + rng.standard_normal(u.shape) / np.sqrt(powers))
    if isinstance(loss, Likelihood) and np.allclose(powers, 1):
        return _Observed(model.y, loss.log_density(u, model.y), loss.draw(u, rng))
    return _Observed(model.y, -powers * loss(u, model.y), None)


def _of_inverse_problem(problem: InverseProblem, x: np.ndarray, rng: np.random.Generator) -> _Observed:
    _require_room(x, len(problem.data))
    model = problem.model
    assert isinstance(model, Misfit | RowModel)
    residuals = np.stack([model.residuals(c) if isinstance(model, Misfit) else model.predict(c) - model.y for c in x])
    noisy = residuals + rng.standard_normal(residuals.shape)
    whitener = problem.whitener
    if whitener.ndim == 1:
        precisions = whitener**2
        slopes = residuals * whitener
        errors = noisy / whitener
    else:
        precisions = (whitener**2).sum(0)
        slopes = residuals @ whitener
        errors = noisy @ linalg.inv(whitener).T
    log_likelihood = (np.log(precisions / (2 * np.pi)) - slopes**2 / precisions) / 2
    return _Observed(problem.data, log_likelihood, problem.data + errors)


def _require_room(x: np.ndarray, rows: int) -> None:
    size = ARRAYS_BY_ROW * x[..., 0].nbytes * rows
    require_memory(size, "the log likelihoods", "thin the run first, as by run.isel(draw=slice(None, None, 10))")
