"""What warm-up asks about where its chains are: which are lost, and whether the rest share a basin."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rkhs_langevin.inference.diagnostics import worst_diagnostics
from rkhs_langevin.inference.hmc.metric import Metric

WATCHED_DIRECTIONS = 64  # the first modes, and the metric's stiffest directions: the data act on these
STUCK_SHARE = 0.2  # of the median chain's acceptance
NEGLIGIBLE_LOG_WEIGHT = 30  # so far down that the crudeness of the estimate cannot matter
DISAGREEMENT = 1.4  # an R-hat that a short window does not reach by chance
FEWEST_TO_COMPARE = 4  # chains; fewer may all have fallen into one basin


class Window(NamedTuple):
    """The cold chains over a stretch of moves, from its start to its end."""

    v: np.ndarray  # (chains, moves + 1, modes)
    loss: np.ndarray  # βL, (chains, moves + 1)
    acceptance: np.ndarray  # (chains,)

    def along(self, metric: Metric) -> np.ndarray:
        """v along the metric's stiffest directions."""
        return self.v @ metric.basis[-WATCHED_DIRECTIONS:].T


FindLost = Callable[[Window, Metric], np.ndarray]  # which chains to replace by copies of the others


def stuck(window: Window, metric: Metric) -> np.ndarray:
    """For a convex model, whose one basin every chain is in: those that hardly move."""
    return window.acceptance < STUCK_SHARE * np.median(window.acceptance)


def negligible(window: Window, metric: Metric) -> np.ndarray:
    """Chains whose basin would weigh nothing beside the best one, even if it held the prior's whole mass."""
    v = window.v[:, -1]
    loss = window.loss[:, -1]
    narrowness = np.log1p(metric.curvatures).sum() / 2
    return loss > (loss + np.vecdot(v, v) / 2).min() + narrowness + NEGLIGIBLE_LOG_WEIGHT


def none_lost(window: Window, metric: Metric) -> np.ndarray:
    """For a model without a gradient: without curvature, the best basin's width is unknown."""
    return np.zeros(len(window.v), bool)


def share_a_basin(window: Window, metric: Metric) -> bool:
    """Whether the chains agree with one another."""
    if len(window.v) < FEWEST_TO_COMPARE:
        return False
    quantities = [window.v[..., :WATCHED_DIRECTIONS], window.along(metric)]
    if np.ptp(window.loss) > 0:
        quantities.append(window.loss[..., None])
    return worst_diagnostics(np.concatenate(quantities, 2), with_ess=False).rhat < DISAGREEMENT
