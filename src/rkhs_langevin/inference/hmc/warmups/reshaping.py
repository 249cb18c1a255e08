"""A further warm-up for a hard target with one basin: it learns coordinates in which the target is nearly Gaussian.

It starts afresh, where there seems to be most mass. A minimum may lie far from there, down a funnel's neck.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
from typing_extensions import override

from rkhs_langevin.inference.callback import Snapshot
from rkhs_langevin.inference.hmc.basins.lost import stuck
from rkhs_langevin.inference.hmc.proposals import MAX_TRANSITIONS, VariedTrajectories, transitions_to_forget
from rkhs_langevin.inference.hmc.reshaping.conditional import Conditional
from rkhs_langevin.inference.hmc.reshaping.fit import fit_layers, fit_moments
from rkhs_langevin.inference.hmc.reshaping.layer import Layer, Visits
from rkhs_langevin.inference.hmc.reshaping.marginals import Marginals
from rkhs_langevin.inference.hmc.reshaping.target import ReshapedTarget
from rkhs_langevin.inference.hmc.retries import MOST_HALVINGS
from rkhs_langevin.inference.hmc.scatter import weightiest
from rkhs_langevin.inference.hmc.tuning import QUARTER_TURN, AngleRule
from rkhs_langevin.inference.hmc.warmups.base import Setup, Stage, Warmup
from rkhs_langevin.storage.checkpoints import join_sections, section

# Of each round of moving and fitting. The first are short, since the chains are still on their way.
ROUND_WINDOWS = (1, 1, 2, 2, 4, 6, 10, 16)
FURTHER_WINDOWS = (24, 40)  # if the draws still show trouble; a large hierarchy needs so many visits
LAST_WINDOWS = 4  # in which only the step adapts
MOVING_GAIN = 1.0  # for a round of one window; longer ones adapt more slowly
FRESH_ANGLE = 0.3  # the least step after a fit, since a step shrinks quickly and grows slowly
STEPS_PER_WINDOW = 12  # of a trajectory, for each window of its round: long ones wait until the coordinates are good
ROUND_TRANSITIONS = 30  # at most, in a move of a round; the visits need not be independent
EDGE_SHARE = 0.05  # of proposals that leave the support, past which its edges shape the target
# A trajectory's length adapts to the share that stay in the support, as the step does to acceptance.
LENGTH_RULE = AngleRule(goal=0.4, smallest=1e-9, largest=np.inf)
LAYERS: dict[str, Callable[..., Layer]] = {kind.__name__: kind for kind in (Conditional, Marginals)}


class ReshapingWarmup(Warmup):
    """Its trajectories may be retried with shorter steps. `minimum` is the one that has been found, (modes,)."""

    target: ReshapedTarget  # from `scatter` on

    def __init__(self, setup: Setup, minimum: np.ndarray | None = None) -> None:
        super().__init__(setup)
        self.minimum = minimum
        self.ensemble.proposals = VariedTrajectories()
        self.full_length = QUARTER_TURN  # that the widest direction needs
        self.most_steps = np.inf
        self.is_extended = False

    @override
    def stages(self) -> list[Stage]:
        stages: list[Stage] = [
            self.scatter,
            *(partial(self.move_and_fit, windows) for windows in ROUND_WINDOWS),
            self.settle,
        ]
        if self.is_extended:
            stages += [*(partial(self.move_and_fit, windows) for windows in FURTHER_WINDOWS), self.settle]
        return stages

    @override
    def escalation(self, is_slow: bool) -> Self | None:
        """Itself, once, with further rounds."""
        if self.is_extended:
            return None
        self.is_extended = True
        return self

    def scatter(self) -> None:
        """Place the chains, in coordinates of the scale at which they could be."""
        setup = self.setup
        rng = self.ensemble.next_generator()
        scatter = weightiest(setup.target, self._finite_start(rng), self.minimum, len(setup.start), rng)
        self._reshape([Marginals.affine(scatter.centre[0], np.full(scatter.centre.size, scatter.radius))])
        self.ensemble.place(self.target.inverse(setup.start if setup.starts_differ else scatter.points))

    def move_and_fit(self, windows: int) -> None:
        """Fit new layers and a new metric to the later part of a stretch of moves."""
        self._limit_cost(STEPS_PER_WINDOW * windows, halvings=min(windows + 1, MOST_HALVINGS))
        window = self._run(windows * self.window, MOVING_GAIN / np.sqrt(windows))
        # One chain that is stuck in a neck would set every scale. But the user's own starts are never given up.
        is_stuck = stuck(window) & (not self.setup.starts_differ)
        self._replace(is_stuck)
        z = window.v[~is_stuck, window.v.shape[1] // 4 :].reshape(-1, window.v.shape[2])
        v = self.target.image(z).v
        if not (np.ptp(v, axis=0) > 0).all():  # nothing has moved yet
            return
        has_edges = window.left_support > EDGE_SHARE
        layers, visits = fit_layers(Visits(v, self.target.on_host.energy(v)[1]), has_edges)
        if not np.isfinite(np.square(visits).sum()):
            return
        metric, widest = fit_moments(visits, has_edges)
        now = self.target.image(self.ensemble.cold().v).v
        self._reshape(layers)
        self.ensemble.place(self.target.inverse(now))
        self.full_length = QUARTER_TURN * max(widest, 1)
        length = self.tuning.trajectory_length if has_edges else self.full_length
        angles = np.maximum(self.tuning.angles, FRESH_ANGLE)
        self.tuning = replace(self.tuning, metric=metric, angles=angles, trajectory_length=length)
        self._make_up_for_length(1 - window.left_support, most=ROUND_TRANSITIONS)

    def settle(self) -> None:
        """Tune the step to the last coordinates."""
        self._limit_cost(np.inf, MOST_HALVINGS)
        self._run(self.window, MOVING_GAIN)
        window = self._run(LAST_WINDOWS * self.window, MOVING_GAIN / LAST_WINDOWS)
        self._make_up_for_length(1 - window.left_support, most=MAX_TRANSITIONS)

    @override
    def _move(self, gain: float) -> np.ndarray:
        errors = super()._move(gain)
        length = LENGTH_RULE.adapted(np.array(self.tuning.trajectory_length), np.mean(errors != np.inf), gain)
        self._set_length(float(length))
        return errors

    def _limit_cost(self, most_steps: float, halvings: int) -> None:
        self.most_steps = most_steps
        self.tuning = replace(self.tuning, halvings=halvings)
        self._set_length(self.tuning.trajectory_length)

    def _set_length(self, wanted: float) -> None:
        length = min(wanted, self.full_length, self.most_steps * self.tuning.angles[0])
        self.tuning = replace(self.tuning, trajectory_length=length)

    def _make_up_for_length(self, inside: float, most: int) -> None:
        """Where edges keep trajectories short, a move takes several."""
        turn = QUARTER_TURN * self.tuning.trajectory_length / self.full_length
        transitions = transitions_to_forget(turn, inside) if inside < 1 - EDGE_SHARE else 1
        self.tuning = replace(self.tuning, transitions=min(transitions, most))

    def _reshape(self, layers: list[Layer]) -> None:
        self.target = ReshapedTarget(self.setup.target, layers)
        self.ensemble.aim_at(self.target)

    @override
    def attrs(self) -> dict[str, float]:
        return {**super().attrs(), "layers": len(self.target.layers)}

    @override
    def snapshot(self) -> Snapshot:
        layers = self.target.layers
        return {
            **super().snapshot(),
            **join_sections({f"layer {number}": vars(layer) for number, layer in enumerate(layers)}),
            "layer_kinds": [type(layer).__name__ for layer in layers],
            "full_length": self.full_length,
            "is_extended": self.is_extended,
        }

    @override
    def restore(self, saved: Snapshot) -> None:
        super().restore(saved)
        self.full_length = saved["full_length"]
        self.is_extended = saved["is_extended"]
        kinds = enumerate(saved["layer_kinds"])
        self._reshape([LAYERS[kind](**section(f"layer {number}", saved)) for number, kind in kinds])
