"""A jump between basins: a point goes to the place that stands to another basin as it does to its own.

The map is affine, and the jump back inverts it. So a Metropolis test with its Jacobian makes the move exact, however
poor the Gaussians are, provided that the point is refused where it would not count as being in the new basin.
"""

import numpy as np

from rkhs_langevin.inference.hmc.basins.mixture import Basins
from rkhs_langevin.inference.hmc.target import Target
from rkhs_langevin.inference.hmc.transition import State, chosen

JUMPS = 3  # in a move; about one in three finds another basin and is accepted


def jump(target: Target, state: State, basins: Basins, rng: np.random.Generator) -> State:
    """The untempered chains after each has tried one jump."""
    backend = target.backend
    v, loss = backend.get(state.v, state.loss)
    here, standard = basins.locate(v)
    there = rng.choice(len(basins), len(v), p=basins.chances)
    on_device = backend.put(basins.points(there, standard))
    proposal = State(on_device, *target.evaluate(on_device, target.hyperparameters))
    proposed, proposed_loss = backend.get(proposal.v, proposal.loss)

    rise = proposed_loss - loss + np.vecdot(proposed - v, proposed + v) / 2
    log_factors = basins.log_volumes - np.log(basins.chances)
    passes = rise - log_factors[there] + log_factors[here] < rng.exponential(size=len(v))
    accepted = passes & np.isfinite(rise) & (there != here) & (basins.likeliest(proposed) == there)
    return chosen(backend.put(accepted), proposal, state)
