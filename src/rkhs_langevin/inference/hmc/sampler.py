"""`scheme="hmc"`: set the run up, and report on it."""

import math
from dataclasses import replace

import numpy as np
import xarray as xr
from typing_extensions import override

from rkhs_langevin.bayesian.solves import OutOfSolvesError
from rkhs_langevin.errors import InputError
from rkhs_langevin.inference.callback import Callback
from rkhs_langevin.inference.convergence import MOST_DIVERGENT, Verdict
from rkhs_langevin.inference.diagnostics import TOO_FEW
from rkhs_langevin.inference.hmc.ensemble import Ensemble
from rkhs_langevin.inference.hmc.proposals import Trajectories
from rkhs_langevin.inference.hmc.run import Run
from rkhs_langevin.inference.hmc.target import Target
from rkhs_langevin.inference.hmc.warmups.base import WINDOWS, Setup
from rkhs_langevin.inference.hmc.warmups.gradient_free import GradientFreeWarmup
from rkhs_langevin.inference.hmc.warmups.opening import OpeningWarmup
from rkhs_langevin.inference.hmc.warmups.patient import PatientWarmup
from rkhs_langevin.inference.hmc.warmups.reshaping import ReshapingWarmup
from rkhs_langevin.inference.hmc.warmups.settling import SettlingWarmup
from rkhs_langevin.inference.request import Outcome, Request, Sampler

DEFAULT_MOVES = 48  # of warm-up: eight to a window, in which the step settles
TYPICAL_DRAWS = 200  # that a run needs to meet its default targets
TYPICAL_TRAJECTORY = 4  # steps
WARMUPS = {kind.__name__: kind for kind in (SettlingWarmup, GradientFreeWarmup, PatientWarmup, ReshapingWarmup)}


class HamiltonianSampler(Sampler):
    """What the exact and the minibatch sampler share."""

    unit = "draw"

    def __init__(self, request: Request) -> None:
        request.problem.require_prior(f"scheme={request.scheme!r}")
        self.request = request
        self.moves = DEFAULT_MOVES if request.warmup is None else request.warmup
        self.window = math.ceil(self.moves / WINDOWS)
        self.goal = request.draws
        self.expected_steps = TYPICAL_TRAJECTORY * (self.moves + (request.draws or TYPICAL_DRAWS) * request.thin)
        self.stored_points = request.draws or 0

    def outcome(self, run: Run, verdict: Verdict, rows_per_step: int) -> Outcome:
        """The draws, with what the run tuned and spent."""
        tally = run.ensemble.tally
        attrs = {
            **run.warmup.attrs(),
            "warmup": self.moves,
            "draws": run.draws.count,
            "steps": tally.steps,
            "gradients": tally.steps * rows_per_step,
            "not_finite": tally.not_finite,
        }
        remedy = "Raise draws or thin." if self.request.draws else "Raise max_steps, or thin."
        return Outcome(np.ascontiguousarray(run.draws["x"]), attrs, verdict, remedy)


class ExactSampler(HamiltonianSampler):
    """HMC with an accept test; pCN for a model without a gradient."""

    def __init__(self, request: Request) -> None:
        if request.batch_size:
            raise InputError(
                "a batch_size gives biased draws, so it needs a scheme chosen for it: 'preconditioned' for large n, "
                "or 'semi_implicit', 'postprocessed' or 'explicit'"
            )
        if request.step_size:
            raise InputError("hmc tunes its own step: leave step_size out, or choose a fixed-step scheme")
        super().__init__(request)

    @override
    def run(self, start: np.ndarray, callback: Callback) -> Outcome:
        request = self.request
        setup = self._setup(start)
        run = Run(request, OpeningWarmup(setup), lambda name: WARMUPS[name](setup), callback)
        try:
            outcome = self._with_statistics(run, run.finish())
        except OutOfSolvesError:
            outcome = self._cut_short(run, start)
        if request.solves:
            outcome.attrs |= request.solves.attrs()
            outcome.warnings += self._failed_solves(run)
        return outcome

    def _setup(self, start: np.ndarray) -> Setup:
        request = self.request
        model = request.problem.model
        target = Target(request.problem, request.beta, request.backend)
        return Setup(
            target=target,
            ensemble=Ensemble(target, Trajectories(), request.seed, request.chains),
            start=start / target.prior_sd,
            window=self.window,
            # A convex model has one basin, so there is no other to look for.
            temper=bool(request.temper) if model.convex else request.temper,
            searches=not model.convex and request.temper is not False,
            by_differences=model.by_differences,
        )

    def _with_statistics(self, run: Run, verdict: Verdict) -> Outcome:
        request = self.request
        draws = run.draws
        outcome = self.outcome(run, verdict, rows_per_step=max(request.problem.model.n_rows, 1))
        diverging = draws["diverged"] > 0
        statistics = {
            "acceptance_rate": draws["accepted"],
            "diverging": diverging if run.ensemble.proposals.follows_gradient else np.zeros_like(diverging),
            **{name: draws[name] for name in ("loss", "energy", "step_size", "n_steps")},
        }
        variables = {name: (("chain", "draw"), values) for name, values in statistics.items()}
        outcome.groups["sample_stats"] = xr.Dataset(variables)
        return outcome

    def _cut_short(self, run: Run, start: np.ndarray) -> Outcome:
        """What there is when the solves run out: the draws so far, or else the start."""
        if run.draws.count:
            outcome = self._with_statistics(run, run.verdict())
        else:
            outcome = Outcome(start[:, None], {"draws": 0}, Verdict(TOO_FEW, self.request.thresholds))
        if outcome.verdict.converged:  # so there would be no other warning
            outcome.warnings.append(f"the solves ran out after {run.draws.count:,} draws: raise max_solves for more")
        return replace(outcome, remedy="Its solves ran out: raise max_solves.")

    def _failed_solves(self, run: Run) -> list[str]:
        """Failures far from the posterior, as in the search for basins, change nothing."""
        solves = self.request.solves
        if not solves or not solves.failed or not run.draws.count:
            return []
        share = run.draws["left_support"].mean()
        if share <= MOST_DIVERGENT:
            return []
        return [
            f"the solver failed at {share:.1%} of the proposals, and in {solves.share_failed:.1%} of all solves (last: "
            f"{solves.last_failure}). The draws are from the posterior cut off where it fails, which may move them far."
        ]
