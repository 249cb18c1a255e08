"""What a warm-up is: a list of stages, with moves that adapt the step."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from rkhs_langevin.errors import InputError
from rkhs_langevin.inference.callback import Snapshot
from rkhs_langevin.inference.hmc.basins.lost import Window
from rkhs_langevin.inference.hmc.ensemble import Ensemble
from rkhs_langevin.inference.hmc.scatter import scattered
from rkhs_langevin.inference.hmc.target import Target
from rkhs_langevin.inference.hmc.transition import acceptance
from rkhs_langevin.inference.hmc.tuning import Tuning

WINDOWS = 6  # that the user's `warmup` is split into; an easy target takes only one, and a hard one adds more
MOST_WINDOW_STEPS = 20_000  # for each rung; they cut a stage short on a target that defeats it
FIRST_ANGLE = 0.5  # three steps to a quarter turn, which suits a target that is not far from Gaussian

Stage = Callable[[], None]


@dataclass(frozen=True)
class Setup:
    """What all of a run's warm-ups share."""

    target: Target  # the problem's own
    ensemble: Ensemble
    start: np.ndarray  # (chains, modes), in v
    window: int  # moves
    temper: bool | None  # None leaves it to the warm-up
    searches: bool  # for other basins
    by_differences: bool = False  # whether the target's gradient costs a value for each mode

    @property
    def starts_differ(self) -> bool:
        """Whether the user gave each chain its own."""
        return bool((self.start != self.start[0]).any())


class Warmup(ABC):
    """It continues from the `tuning` that the last one left."""

    def __init__(self, setup: Setup, tuning: Tuning | None = None) -> None:
        self.setup = setup
        self.ensemble = setup.ensemble
        self.window = setup.window
        self.tuning = tuning or Tuning.untuned(setup.start.shape[1], FIRST_ANGLE)
        self.stages_done = 0
        self.steps = 0  # that the run had taken after those stages

    @abstractmethod
    def stages(self) -> list[Stage]:
        """In order."""

    def successor(self) -> "Warmup | None":
        """The one that must follow before anything is drawn."""
        return None

    def escalation(self, is_slow: bool) -> "Warmup | None":
        """The one to go on to if the draws show trouble: slow mixing, or only some fault."""
        return None

    def run(self) -> Iterator[None]:
        """Run the stages that remain, and pause after each so that a checkpoint can be saved."""
        for stage in self.stages()[self.stages_done :]:
            stage()
            self.stages_done += 1
            self.steps = self.ensemble.tally.steps
            yield

    def attrs(self) -> dict[str, float]:
        """What a result says of the tuning."""
        return {
            "step_size": float(self.tuning.angles[0]),
            "path_length": float(self.tuning.trajectory_length),
            "rank": len(self.tuning.metric.curvatures),
            "rungs": len(self.tuning.ladder),
            "basins": len(self.tuning.basins) if self.tuning.basins else 1,
            "halvings": self.tuning.halvings,
        }

    def snapshot(self) -> Snapshot:
        """What a checkpoint keeps."""
        progress = {"warmup": type(self).__name__, "stages_done": self.stages_done, "warmup_steps": self.steps}
        return {**self.tuning.snapshot(), **progress}

    def restore(self, saved: Snapshot) -> None:
        """Continue from a `snapshot`."""
        self.tuning = Tuning.restored(saved)
        self.stages_done = saved["stages_done"]
        self.steps = saved["warmup_steps"]

    def _finite_start(self, rng: np.random.Generator) -> np.ndarray:
        """The first chain's start (1, modes). The default one is moved, if the objective is not finite there."""
        setup = self.setup
        starts = setup.start if setup.starts_differ else setup.start[:1]
        infinite = np.flatnonzero(~np.isfinite(setup.target.value(starts)))
        if not len(infinite):
            return starts[:1]
        if starts.any():
            chain = self.ensemble.chains[infinite[0]]
            raise InputError(f"the objective is not finite at the start of chain {chain}: pass another init")
        candidates = scattered(setup.target, starts, len(setup.start), rng)
        energies = setup.target.value(candidates)
        if not np.isfinite(energies.min()):
            raise InputError("the objective is not finite at zero, nor at any point that was tried: pass an init")
        return candidates[[energies.argmin()]]

    def _replace(self, is_lost: np.ndarray) -> None:
        """Put copies of the other chains in place of these."""
        if is_lost.any() and not is_lost.all():
            rows = np.arange(len(is_lost))
            rows[is_lost] = np.resize(rows[~is_lost], is_lost.sum())
            self.ensemble.reorder(rows)

    def _move(self, gain: float) -> np.ndarray:
        """One move, after which each rung's angle adapts. Returns the cold chains' energy errors."""
        errors = self.ensemble.move(self.tuning)
        rule = self.ensemble.proposals.angle_rule
        # A trajectory that leaves the support would do so with any step, and so says nothing of this one. pCN has no
        # length but its step.
        telling = (errors != np.inf) | (not self.ensemble.proposals.follows_gradient)
        counts = telling.sum((0, 2))
        rates = np.where(counts, acceptance(errors).sum((0, 2)) / np.maximum(counts, 1), rule.goal)
        self.tuning = replace(self.tuning, angles=rule.adapted(self.tuning.angles, rates, gain))
        return errors[:, 0]

    def _run(self, moves: int, gain: float) -> Window:
        visited = [self.ensemble.cold()]
        accepted = np.zeros(len(self.ensemble.chains))
        left_support = 0.0
        last_step = self.ensemble.tally.steps + MOST_WINDOW_STEPS * len(self.tuning.ladder)
        while len(visited) <= moves and self.ensemble.tally.steps < last_step:
            errors = self._move(gain)
            accepted += acceptance(errors).mean(0)
            left_support += np.mean(errors == np.inf)
            visited.append(self.ensemble.cold())
        made = max(len(visited) - 1, 1)
        v = np.stack([state.v for state in visited], 1, dtype=float)
        loss = np.stack([state.loss for state in visited], 1)
        return Window(v, loss, accepted / made, left_support / made)
