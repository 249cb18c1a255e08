"""The measure stage: the invariant measure from the chains, beside the laws that it should match."""

from typing import Any

import numpy as np
import xarray as xr
from scipy import special

from rkhs_langevin.inference.convergence import MEASURE_THRESHOLDS, Diagnostics, Verdict
from rkhs_langevin.inference.langevin.schemes import SCHEMES, Scheme
from rkhs_langevin.measure import estimates, exact, quadrature
from rkhs_langevin.measure.laws import MAX_DENSE_MODES, Cloud, Gaussian, Law, distances
from rkhs_langevin.measure.prediction import held_out_error, predictive
from rkhs_langevin.pipeline import synthetic
from rkhs_langevin.pipeline.stages.plugins import resolve
from rkhs_langevin.pipeline.stages.setup import Setup
from rkhs_langevin.pipeline.stages.task import Task
from rkhs_langevin.storage.netcdf import json_attr, load
from rkhs_langevin.theory.bounds import Minimisers, analyse

QUANTITIES = ["L", "squared_norm", "phi"]
QUANTILES = [0.05, 0.25, 0.5, 0.75, 0.95]


def run(task: Task) -> None:
    setup, chains = Setup(task), load(task.inputs["train"], "run")
    problem, settings, x = setup.problem, json_attr(chains, "settings"), chains["posterior"]["x"].values
    minimum, reference = (_optional(task, name) for name in ("minimum", "reference"))
    loss = problem.loss(x.astype(float))
    least = float(min(loss.min(), minimum.attrs["least_loss"] if minimum else np.inf))
    sampled, scheme = Cloud.of_draws(x), task.settings["scheme"]
    laws, source = _laws(setup, settings, resolve(scheme, SCHEMES) if "running" in chains else None, sampled, reference)
    groups = {
        "modes": _modes(chains, sampled, laws),
        "marginals": _marginals(sampled, laws),
        "expectations": _expectations(setup, _quantities(x, loss, least), laws, least, reference),
        "trace": _trace(setup, chains, loss),
    }
    diagnosed = [groups["modes"].dropna("mode", subset=["ess"], how="all"), groups["expectations"].isel(quantity=[1])]
    diagnosed += [groups["expectations"].isel(quantity=[0])] * bool(np.ptp(loss) > 0)
    ess, rhat = (np.concatenate([part[name].values for part in diagnosed]) for name in ("ess", "rhat"))
    verdict = Verdict(Diagnostics(float(ess.min()), float(rhat.max())), MEASURE_THRESHOLDS)
    summary: dict[str, Any] = {
        **verdict.attrs(),
        "complaints": verdict.complaints,
        "pi_source": source,
        "distances": {name: distances(sampled, law) for name, law in laws.items()},
        "test_error": _predict(setup, x, groups),
        "seconds": float(chains.attrs["seconds"]),
    }
    theory = {}
    if minimum and "running" in chains:
        minimisers = Minimisers(minimum["x"].values[0], least, minimum.attrs["minimiser_norm"])
        theory = analyse(problem, settings, setup.config.gamma, minimisers)
    results = {"settings": settings, "summary": summary, "theory": theory, "converged": int(not summary["complaints"])}
    task.save(xr.DataTree.from_dict(groups), "measure", settings["seed"], **results)
    if summary["complaints"]:
        print(f"NOT CONVERGED: {task.inputs['train']}: {'; '.join(summary['complaints'])}")


def _optional(task: Task, name: str) -> Any:
    tree = load(task.inputs[name]) if name in task.inputs else None
    return None if tree is None or "skipped" in tree.attrs else tree


def _laws(
    setup: Setup, settings: dict[str, Any], scheme: Any, sampled: Cloud, reference: Any
) -> tuple[dict[str, Law], str]:
    """π and the scheme's own law, where known; and where π comes from."""
    problem, beta, eta, batch_size = setup.problem, setup.beta, settings["step_size"], settings["batch_size"]
    laws: dict[str, Any] = {}
    if exact.has_closed_form(problem):
        laws["pi"], source = exact.gibbs_law(problem, beta), "closed form"
        plain_batches = not settings["svrg_period"] and settings["scheme"] in ("semi_implicit", "explicit")
        if scheme and problem.n_modes <= MAX_DENSE_MODES and (not batch_size or plain_batches):
            laws["scheme"] = exact.scheme_law(problem, beta, scheme, eta, batch_size)
    elif problem.n_modes <= 2 and not problem.model.stochastic:
        axes = quadrature.covering_axes(problem, beta, sampled.points)
        laws["pi"], source = quadrature.gibbs_on_grid(problem, beta, axes), "quadrature"
        if isinstance(scheme, Scheme) and not batch_size:
            laws["scheme"] = (quadrature.scheme_on_grid(problem, beta, scheme, eta, axes) or [None])[0]
    elif reference and reference.attrs["converged"]:
        laws["pi"] = Cloud.of_draws(reference["posterior"]["x"].values)
        source = f"exact sampler, ESS {reference.attrs['ess']:,.0f}"
    else:
        source = "unknown: the exact sampler did not converge within reference.max_steps" if reference else "unknown"
    return {name: law for name, law in laws.items() if law is not None}, source


def _modes(chains: xr.DataTree, sampled: Cloud, laws: dict[str, Law]) -> xr.Dataset:
    x = chains["posterior"]["x"].values
    by_chain = (
        [chains["running"][name].values for name in ("mean", "variance")]
        if "running" in chains
        else [x.mean(1), x.var(1)]
    )
    modes, chosen = estimates.pooled_moments(*by_chain), estimates.diagnosed_modes(x.shape[2])
    modes.update(estimates.summarise(x[..., chosen], "mode")[["ess", "rhat"]].assign_coords(mode=chosen))
    modes["quantiles"] = ("quantile", "mode"), np.quantile(sampled.points, QUANTILES, axis=0)
    for name, law in laws.items():
        modes[f"{name}_mean"], modes[f"{name}_variance"] = ("mode", law.mean), ("mode", law.variance)
    return modes.assign_coords(quantile=QUANTILES)


def _marginals(sampled: Cloud, laws: dict[str, Law]) -> xr.Dataset:
    """Densities of the first modes, in 40 bins."""
    low, high = np.quantile(sampled.points[:, :4], [0.0005, 0.9995], axis=0)
    edges = np.linspace(low, high, 41).T
    densities = {
        name: (("mode", "bin"), [np.diff(law.cdf(mode, at)) / (np.diff(at) + 1e-300) for mode, at in enumerate(edges)])
        for name, law in {"sampled": sampled, **laws}.items()
    }
    return xr.Dataset({"centre": (("mode", "bin"), (edges[:, 1:] + edges[:, :-1]) / 2), **densities})


def _quantities(x: np.ndarray, loss: np.ndarray, least: float) -> np.ndarray:
    return np.stack([loss, np.vecdot(x, x), special.expit(loss - least) - 0.5], -1)


def _expectations(setup: Setup, values: np.ndarray, laws: dict[str, Law], least: float, reference: Any) -> xr.Dataset:
    table = estimates.summarise(values, "quantity").assign_coords(quantity=QUANTITIES)
    for name, law in laws.items():
        points, weights = law.weighted_points()
        under = _quantities(points, setup.problem.loss(points), least)
        mean, error = weights @ under, np.zeros(3)
        if isinstance(law, Gaussian):
            mean[:2] = exact.expected_loss(setup.problem, law), law.mean @ law.mean + law.variance.sum()
            error[2] = under[:, 2].std() / np.sqrt(len(under))
        elif setup.problem.n_modes > 2:
            by_chain = under.reshape(reference["posterior"].sizes["chain"], -1, 3)
            error = estimates.summarise(by_chain, "quantity")["error"].values
        table[name], table[f"{name}_error"] = ("quantity", mean), ("quantity", error)
    return table


def _trace(setup: Setup, chains: xr.DataTree, loss: np.ndarray) -> xr.Dataset:
    """L at each draw of the first chains, and its mean over all chains on the way from the start."""
    trace = xr.Dataset({"loss": (("chain", "draw"), loss[:4])})
    if "trace" in chains:
        approach = setup.problem.loss(chains["trace"]["x"].values.astype(float))
        trace["approach"] = xr.DataArray(approach.mean(0), chains["trace"]["gradients"].coords)
    return trace


def _predict(setup: Setup, x: np.ndarray, groups: dict[str, xr.Dataset]) -> dict[str, float]:
    """Adds the predictions to `groups`, in the target's own units, and returns the test error."""
    if (data := setup.data) is None:
        return {}
    inputs, test, task = data["inputs"].values, data["test"].values, data.attrs["task"]
    centre, width = data.attrs["y_centre"], data.attrs["y_width"]
    if inputs.shape[1] == 1:
        grid = np.linspace(inputs.min(), inputs.max(), 200)[:, None]
        curve = groups["curve"] = predictive(setup.model_at(grid), x, "point") * width + centre
        curve["input"] = "point", (grid * data["width"].values + data["centre"].values)[:, 0]
        if "truth" in data:
            link = {"classification": special.expit, "counts": np.exp}.get(task, np.asarray)
            curve["truth"] = "point", link(synthetic.latent(task, curve["input"].values[:, None]))
    if not test.any():
        return {}
    model = setup.model_at(inputs[test])
    held_out = groups["test"] = predictive(model, x, "row") * width + centre
    held_out["y"] = "row", data["y"].values[test] * width + centre
    return held_out_error(task, model.loss, held_out["mean"].values, held_out["y"].values)
