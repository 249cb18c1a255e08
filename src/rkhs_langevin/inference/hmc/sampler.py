"""`scheme="hmc"`: warm up, freeze the tuning, and draw."""

import math

import numpy as np
import xarray as xr
from typing_extensions import override

from rkhs_langevin.errors import InputError
from rkhs_langevin.inference.callback import Callback, Snapshot
from rkhs_langevin.inference.convergence import Verdict
from rkhs_langevin.inference.hmc import basins
from rkhs_langevin.inference.hmc.draws import Draws
from rkhs_langevin.inference.hmc.ensemble import Ensemble
from rkhs_langevin.inference.hmc.proposals import CrankNicolson, Trajectories
from rkhs_langevin.inference.hmc.target import Target
from rkhs_langevin.inference.hmc.warmup import GradientFreeWarmup, Warmup
from rkhs_langevin.inference.request import Outcome, Request, Sampler

DEFAULT_MOVES = 48  # of warm-up: eight to a window, in which the step settles
TYPICAL_DRAWS = 200  # that a run needs to meet its default targets
TYPICAL_TRAJECTORY = 6  # steps


class HamiltonianSampler(Sampler):
    """What the exact and the minibatch sampler share: all that follows the choice of a warm-up."""

    unit = "draw"

    def __init__(self, request: Request) -> None:
        request.problem.require_prior(f"scheme={request.scheme!r}")
        self.request = request
        self.moves = DEFAULT_MOVES if request.warmup is None else request.warmup
        self.goal = request.draws
        self.expected_steps = TYPICAL_TRAJECTORY * (self.moves + (request.draws or TYPICAL_DRAWS) * request.thin)
        self.stored_points = request.draws or 0

    def warm_up_and_draw(self, warmup: Warmup, callback: Callback) -> tuple[Draws, Verdict | None]:
        """The draws; and their verdict, if the run was to reach targets."""
        request = self.request
        ensemble = warmup.ensemble
        draws = Draws(ensemble, request.thin, request.thresholds)

        def snapshot() -> Snapshot:
            return {**warmup.snapshot(), **ensemble.snapshot(), **draws.snapshot()}

        def progress(drawn: int, wanted: int) -> None:
            callback.update(drawn, wanted, snapshot)

        saved = callback.restore()
        if saved and saved["drawn"] <= (request.draws or math.inf):
            warmup.restore(saved)
            ensemble.restore(saved)
            draws.restore(saved)
        verdict = None
        with np.errstate(all="ignore"):  # proposals that overflow are rejected and counted
            for _ in warmup.run():
                progress(0, request.draws or draws.next_check)
            if request.draws:
                draws.extend(warmup.tuning, request.draws, progress)
            else:
                verdict = draws.extend_until_converged(warmup.tuning, progress, warmup.steps + request.max_steps)
        callback.update(draws.count, draws.count, snapshot, final=True)
        return draws, verdict

    def outcome(self, warmup: Warmup, draws: Draws, verdict: Verdict | None, rows_per_step: int) -> Outcome:
        """The draws, with what the run tuned and spent."""
        tuning = warmup.tuning
        tally = warmup.ensemble.tally
        attrs = {
            "step_size": float(tuning.angles[0]),
            "path_length": float(tuning.trajectory_length),
            "warmup": self.moves,
            "draws": draws.count,
            "steps": tally.steps,
            "gradients": tally.steps * rows_per_step,
            "rank": len(tuning.metric.curvatures),
            "rungs": len(tuning.ladder),
            "not_finite": tally.not_finite,
        }
        outcome = Outcome(draws.x, attrs)
        if verdict:
            outcome.attrs |= verdict.attrs()
        if verdict and not verdict.converged:
            outcome.warnings.append(
                f"{self.request.scheme} did not converge within its budget: after {draws.count} draws, it has "
                f"{verdict.figures}. Raise max_steps."
            )
        return outcome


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
        warmup = self._choose_warmup(start)
        draws, verdict = self.warm_up_and_draw(warmup, callback)
        outcome = self.outcome(warmup, draws, verdict, rows_per_step=max(self.request.problem.model.n_rows, 1))
        by_draw = ("chain", "draw")
        statistics = {"loss": (by_draw, draws.loss), "acceptance_rate": (by_draw, draws.acceptance)}
        outcome.groups["sample_stats"] = xr.Dataset(statistics)
        return outcome

    def _choose_warmup(self, start: np.ndarray) -> Warmup:
        """Whether the model is convex, and whether it has a gradient, matter only here."""
        request = self.request
        model = request.problem.model
        target = Target(request.problem, request.beta, request.backend)
        temper = request.temper
        find_lost = basins.negligible
        if model.convex:  # it has one basin, so there is no other to look for
            temper = bool(temper)
            find_lost = basins.stuck
        if model.has_gradient:
            ensemble = Ensemble(target, Trajectories(), request.seed, request.chains)
            return Warmup(ensemble, start, self.moves, temper, find_lost)
        ensemble = Ensemble(target, CrankNicolson(), request.seed, request.chains)
        return GradientFreeWarmup(ensemble, start, self.moves, temper, basins.none_lost)
