"""The draws that a run has kept, and the verdict on them."""

import numpy as np

from rkhs_langevin.inference.callback import Snapshot
from rkhs_langevin.inference.convergence import MOST_DIVERGENT, Diagnostics
from rkhs_langevin.inference.diagnostics import FEWEST_DRAWS, worst_diagnostics
from rkhs_langevin.inference.hmc import health
from rkhs_langevin.inference.hmc.blocks import TOTALS, Block
from rkhs_langevin.inference.hmc.target import Target
from rkhs_langevin.inference.hmc.tuning import Tuning
from rkhs_langevin.storage.checkpoints import join_sections, section

WEIGHED_DRAWS = 2000  # that are assigned to basins: enough to see one that should hold 1% of them


class Draws:
    """The cold chains' draws and their statistics, each (chains, draws, ...) and looked up by name.

    The counts in `TOTALS` are kept as shares of a draw's transitions, apart from the steps.
    """

    def __init__(self) -> None:
        self.columns: dict[str, np.ndarray] = {}
        self.count = 0

    def __getitem__(self, name: str) -> np.ndarray:
        return self.columns[name][:, : self.count]

    def add(self, block: Block, target: Target, tuning: Tuning, thin: int, capacity: int) -> None:
        """Keep this block. Room is made for `capacity` draws in all."""
        v, loss, gradient = block.state
        x, data_loss = target.unwrapped(v.reshape(-1, v.shape[2]), loss.reshape(-1))
        totals = dict(zip(TOTALS, block.totals, strict=True))
        transitions = thin * tuning.transitions
        points = health.watched(v, tuning.metric)
        new = {
            "x": x.reshape(v.shape).astype(target.backend.dtype, copy=False),
            "loss": data_loss.reshape(loss.shape) / target.beta,
            "energy": loss + np.vecdot(v, v) / 2 + block.kinetic_energy,
            "step_size": block.angle,
            "n_steps": totals.pop("n_steps").astype(int),
            **{name: total / transitions for name, total in totals.items()},
            "watched_points": points,
            "watched_gradients": points + health.watched(gradient, tuning.metric),
        }
        for name, values in new.items():
            self._with_room(name, values, capacity)[:, self.count : self.count + len(v)] = values.swapaxes(0, 1)
        self.count += len(v)

    def diagnostics(self, target: Target, tuning: Tuning, follows_gradient: bool) -> Diagnostics:
        """All that apply. Those of the dynamics need trajectories that follow the true gradient."""
        found = worst_diagnostics(self["x"])
        if follows_gradient:
            found = found._replace(divergent_share=float(self["diverged"].mean()))
        if self.count < FEWEST_DRAWS:
            return found
        if follows_gradient:
            found = found._replace(bfmi=health.bfmi(self["energy"]))
        # The identities do not hold where the density has an edge.
        if follows_gradient and self["left_support"].mean() <= MOST_DIVERGENT:
            score = health.identity_score(self["watched_points"], self["watched_gradients"])
            found = found._replace(identity_score=score)
        if tuning.basins and len(tuning.basins) > 1:
            stride = max(1, self["loss"].size // WEIGHED_DRAWS)
            v = self["x"][:, :: min(stride, self.count)].reshape(-1, len(target.prior_sd)) / target.prior_sd
            found = found._replace(missed_weight=tuning.basins.missed_weight(v))
        return found

    def snapshot(self) -> Snapshot:
        """What a checkpoint keeps."""
        return {**join_sections({"draws": {name: self[name] for name in self.columns}}), "drawn": self.count}

    def restore(self, saved: Snapshot) -> None:
        """Continue from a `snapshot`."""
        self.columns = section("draws", saved)
        self.count = saved["drawn"]

    def _with_room(self, name: str, like: np.ndarray, capacity: int) -> np.ndarray:
        column = self.columns.get(name)
        if column is None or column.shape[1] < capacity:
            larger = np.empty((like.shape[1], capacity, *like.shape[2:]), like.dtype)
            if column is not None:
                larger[:, : self.count] = column[:, : self.count]
            self.columns[name] = larger
        return self.columns[name]
