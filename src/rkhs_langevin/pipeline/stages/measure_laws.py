"""For the measure stage: π, and the law that the scheme itself converges to, by the best method that applies."""

from typing import NamedTuple, TypedDict

import xarray as xr

from rkhs_langevin.inference.convergence import SAMPLE_THRESHOLDS, Verdict
from rkhs_langevin.inference.langevin.schemes import Scheme, StepFunction
from rkhs_langevin.measure import exact, quadrature
from rkhs_langevin.measure.laws import MAX_DENSE_MODES, Cloud, Law
from rkhs_langevin.pipeline.stages.setup import Setup

MOST_QUADRATURE_MODES = 2  # a grid's points grow exponentially with the modes
# With these, a batch's error enters the step once, which is what the closed form allows for.
SCHEMES_WITH_BATCH_LAW = ("semi_implicit", "explicit")


class StepSettings(TypedDict):
    """Those of a run's stored settings that decide its scheme's law."""

    scheme: str
    step_size: float
    batch_size: int | None
    svrg_period: int | None


class KnownLaws(NamedTuple):
    """The laws "pi" and "scheme", where they are known; and where π comes from, in words."""

    laws: dict[str, Law]
    pi_source: str


def known_laws(
    setup: Setup, settings: StepSettings, scheme: StepFunction | None, sampled: Cloud, reference: xr.DataTree | None
) -> KnownLaws:
    """In closed form, else by quadrature, else from the `reference` run. `scheme` is None unless it is fixed-step."""
    problem = setup.problem
    if exact.has_closed_form(problem):
        return KnownLaws(_in_closed_form(setup, settings, scheme), "closed form")
    if problem.n_modes <= MOST_QUADRATURE_MODES and not problem.model.stochastic:
        return KnownLaws(_by_quadrature(setup, settings, scheme, sampled), "quadrature")
    if reference is None:
        return KnownLaws({}, "unknown")
    if not reference.attrs["converged"]:
        return KnownLaws({}, f"unknown, since the exact sampler did not converge: {unconverged_reference(reference)}")
    pi = Cloud.of_draws(reference["posterior"]["x"].to_numpy())
    return KnownLaws({"pi": pi}, f"exact sampler, ESS {reference.attrs['ess']:,.0f}")


def unconverged_reference(reference: xr.DataTree) -> str:
    """Why it did not converge, and what to try."""
    return Verdict.from_attrs(reference.attrs, SAMPLE_THRESHOLDS).explained("Raise reference.max_steps.")


def _in_closed_form(setup: Setup, settings: StepSettings, scheme: StepFunction | None) -> dict[str, Law]:
    problem = setup.problem
    laws: dict[str, Law] = {"pi": exact.gibbs_law(problem, setup.beta)}
    if scheme is None or problem.n_modes > MAX_DENSE_MODES:
        return laws
    batch_size = settings["batch_size"]
    if batch_size and (settings["svrg_period"] or settings["scheme"] not in SCHEMES_WITH_BATCH_LAW):
        return laws
    stationary = exact.scheme_law(problem, setup.beta, scheme, settings["step_size"], batch_size)
    if stationary is not None:
        laws["scheme"] = stationary
    return laws


def _by_quadrature(setup: Setup, settings: StepSettings, scheme: StepFunction | None, sampled: Cloud) -> dict[str, Law]:
    problem = setup.problem
    axes = quadrature.covering_axes(problem, setup.beta, sampled.points)
    laws: dict[str, Law] = {"pi": quadrature.gibbs_on_grid(problem, setup.beta, axes)}
    if not isinstance(scheme, Scheme) or settings["batch_size"]:
        return laws
    law_and_gap = quadrature.scheme_on_grid(problem, setup.beta, scheme, settings["step_size"], axes)
    if law_and_gap is not None:
        laws["scheme"] = law_and_gap[0]
    return laws
