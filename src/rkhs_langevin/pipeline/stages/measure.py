"""The measure stage: the invariant measure from the chains, beside the laws that it should match."""

from typing import Literal

import numpy as np
import xarray as xr

from rkhs_langevin.inference.convergence import MEASURE_THRESHOLDS, Diagnostics, Verdict
from rkhs_langevin.inference.langevin.schemes import SCHEMES
from rkhs_langevin.measure.laws import Cloud, distances
from rkhs_langevin.pipeline.stages import measure_groups
from rkhs_langevin.pipeline.stages.measure_laws import known_laws, unconverged_reference
from rkhs_langevin.pipeline.stages.measure_predictions import predictions
from rkhs_langevin.pipeline.stages.plugins import resolve
from rkhs_langevin.pipeline.stages.setup import Setup
from rkhs_langevin.pipeline.stages.task import Task
from rkhs_langevin.storage.netcdf import json_attr, load
from rkhs_langevin.theory.bounds import Minimisers, analyse


def run(task: Task) -> None:
    """Write a `measure` file, and say on the console if the chains have not converged."""
    setup = Setup(task)
    chains = load(task.inputs["train"], "run")
    minimum = _load_optional(task, "minimum")
    reference = _load_optional(task, "reference")
    settings = json_attr(chains, "settings")
    is_fixed_step = "running" in chains

    x = chains["posterior"]["x"].to_numpy()
    sampled = Cloud.of_draws(x)
    loss = setup.problem.loss(x.astype(float))
    least_loss = _least_loss(loss, minimum)
    scheme = resolve(task.settings["scheme"], SCHEMES) if is_fixed_step else None
    laws, pi_source = known_laws(setup, settings, scheme, sampled, reference)

    quantities = measure_groups.quantities(x, loss, least_loss)
    groups = {
        "modes": measure_groups.modes(chains, sampled, laws),
        "marginals": measure_groups.marginals(sampled, laws),
        "expectations": measure_groups.expectations(setup.problem, quantities, laws, least_loss, reference),
        "trace": measure_groups.trace(setup.problem, chains, loss),
    }
    predicted, test_error = predictions(setup, x)
    verdict = _verdict(groups["modes"], groups["expectations"], loss, Diagnostics.from_attrs(chains.attrs))
    summary = {
        **verdict.attrs(),
        "complaints": verdict.complaints,
        "pi_source": pi_source,
        "distances": {name: distances(sampled, law) for name, law in laws.items()},
        "test_error": test_error,
        "seconds": float(chains.attrs["seconds"]),
    }
    theory = {}
    if minimum is not None and is_fixed_step:
        theory = analyse(setup.problem, settings, setup.config.gamma, _minimisers(minimum, least_loss))
    task.save(
        xr.DataTree.from_dict(groups | predicted),
        "measure",
        seed=settings["seed"],
        settings=settings,
        summary=summary,
        theory=theory,
        converged=int(verdict.converged),
    )
    if not verdict.converged:
        print(f"NOT CONVERGED: {task.inputs['train']}: {verdict.explained('Raise draws or thin.')}")
    if reference is not None and not reference.attrs["converged"]:
        print(f"NOT CONVERGED: {task.inputs['reference']}: {unconverged_reference(reference)}")


def _load_optional(task: Task, name: Literal["minimum", "reference"]) -> xr.DataTree | None:
    """None if the plan has no such job, or the job had nothing to compute."""
    if name not in task.inputs:
        return None
    tree = load(task.inputs[name])
    return None if "skipped" in tree.attrs else tree


def _least_loss(loss: np.ndarray, minimum: xr.DataTree | None) -> float:
    """The least L that the chains or the minimiser have seen."""
    if minimum is None:
        return float(loss.min())
    return float(min(loss.min(), minimum.attrs["least_loss"]))


def _minimisers(minimum: xr.DataTree, least_loss: float) -> Minimisers:
    best = minimum["x"].to_numpy()[0]
    return Minimisers(best, least_loss, minimum.attrs["minimiser_norm"])


def _verdict(modes: xr.Dataset, expectations: xr.Dataset, loss: np.ndarray, of_run: Diagnostics) -> Verdict:
    """By the ESS and R-hat that the page shows, of the diagnosed modes, ‖x‖² and L; and by the run's other figures.

    A constant L is left out, or it would pass for a stuck chain.
    """
    diagnosed_modes = modes.dropna("mode", subset=["ess"], how="all")
    names = ["squared_norm", "L"] if np.ptp(loss) > 0 else ["squared_norm"]
    quantities = expectations.sel(quantity=names)
    ess = np.concatenate([diagnosed_modes["ess"].to_numpy(), quantities["ess"].to_numpy()])
    rhat = np.concatenate([diagnosed_modes["rhat"].to_numpy(), quantities["rhat"].to_numpy()])
    return Verdict(of_run._replace(ess=float(ess.min()), rhat=float(rhat.max())), MEASURE_THRESHOLDS)
