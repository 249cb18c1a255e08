"""What warm-up asks about where its chains are: which are lost, and whether the rest share a basin."""

from typing import NamedTuple

import numpy as np

from rkhs_langevin.inference.diagnostics import worst_diagnostics
from rkhs_langevin.inference.hmc.basins.mixture import Basins
from rkhs_langevin.inference.hmc.metric import Metric

WATCHED_DIRECTIONS = 64  # the first modes, and the metric's stiffest directions: the data act on these
STUCK_SHARE = 0.2  # of the median chain's acceptance
HOPELESS_LOG_WEIGHT = 30  # so far down that the crudeness of the estimate cannot matter
DISAGREEMENT = 1.4  # an R-hat that a short window does not reach by chance
FEWEST_TO_COMPARE = 4  # chains; fewer may all have fallen into one basin


class Window(NamedTuple):
    """The cold chains over a stretch of moves, from its start to its end."""

    v: np.ndarray  # (chains, moves + 1, modes)
    loss: np.ndarray  # βL, (chains, moves + 1)
    acceptance: np.ndarray  # (chains,)
    left_support: float  # the share of the proposals

    def along(self, metric: Metric) -> np.ndarray:
        """v along the metric's stiffest directions."""
        return self.v @ metric.basis[-WATCHED_DIRECTIONS:].T


def stuck(window: Window) -> np.ndarray:
    """The chains that hardly move."""
    return window.acceptance < STUCK_SHARE * np.median(window.acceptance)


def negligible(window: Window, metric: Metric) -> np.ndarray:
    """Chains whose basin would weigh nothing beside the best one, even if it held the prior's whole mass."""
    v = window.v[:, -1]
    loss = window.loss[:, -1]
    narrowness = np.log1p(metric.curvatures).sum() / 2
    return loss > (loss + np.vecdot(v, v) / 2).min() + narrowness + HOPELESS_LOG_WEIGHT


def share_a_basin(window: Window, metric: Metric) -> bool:
    """Whether the chains agree with one another."""
    if len(window.v) < FEWEST_TO_COMPARE:
        return False
    quantities = [window.v[..., :WATCHED_DIRECTIONS], window.along(metric)]
    if np.ptp(window.loss) > 0:
        quantities.append(window.loss[..., None])
    return worst_diagnostics(np.concatenate(quantities, 2)).rhat < DISAGREEMENT


def jumps_succeed(window: Window, basins: Basins) -> bool:
    """Whether every chain has either changed its basin, or stayed in the one that they visit most."""
    index = basins.likeliest(window.v.reshape(-1, window.v.shape[2])).reshape(window.loss.shape)
    commonest = np.bincount(index.ravel()).argmax()
    return bool(((np.ptp(index, axis=1) > 0) | (index[:, 0] == commonest)).all())
