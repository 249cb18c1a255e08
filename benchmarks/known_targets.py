"""What a target with a known answer is, and how a run on one is judged."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats

import rkhs_langevin as rl

TRUE_DRAWS = 1_000_000
TAIL = 0.02  # the mass on each side that is checked
# An estimate is wrong if it is off by both of these.
RELATIVE_ERROR = 0.05  # of the sd for a mean; of the value for a second moment or a tail's mass
STANDARD_ERRORS = 4


@dataclass
class Known:
    """`truth(rng, count)` gives about `count` independent draws of the `checked` coordinates."""

    problem: rl.Problem
    truth: Callable
    checked: list
    settings: dict = field(default_factory=dict)  # of rl.sample
    variable: str = "x"
    near_gaussian: bool = False


class Judged(NamedTuple):
    converged: bool
    wrong: bool
    scores: np.ndarray  # each estimate's error, in standard errors
    seconds: float
    attrs: dict


def under_wide_prior(energy, draw, modes, prior_sd, checked=None, near_gaussian=False, **settings):
    """The density exp(−energy) times a prior. `draw(rng, count)` samples the first factor, and the prior thins that."""
    checked = sorted({0, 1 % modes, modes - 1}) if checked is None else checked

    def truth(rng, count):
        kept = []
        block = min(count, 4_000_000 // modes)
        for _ in range(min(count // block, 25)):
            x = draw(rng, block)
            kept.append(x[rng.exponential(size=len(x)) > ((x / prior_sd) ** 2).sum(1) / 2][:, checked])
        return np.concatenate(kept)

    problem = rl.Problem(rl.Objective(energy), np.full(modes, prior_sd**2), lam=1.0)
    return Known(problem, truth, checked, {"beta": 1.0, **settings}, near_gaussian=near_gaussian)


def draws_on_grid(rng, grid, log_density, count):
    """From a density in one dimension that is known on a fine, even grid."""
    weights = np.exp(log_density - log_density.max())
    return rng.choice(grid, count, p=weights / weights.sum()) + (grid[1] - grid[0]) * (rng.random(count) - 0.5)


class Answer:
    """The means, second moments about the true means, and tail masses of the checked coordinates."""

    def __init__(self, known):
        true = known.truth(np.random.default_rng(12345), TRUE_DRAWS)
        self.centre = true.mean(0)
        self.low, self.high = np.quantile(true, [TAIL, 1 - TAIL], axis=0)
        quantities = self.quantities(true)
        self.value = quantities.mean(0)
        self.sd = quantities.std(0)
        self.error = self.sd / np.sqrt(len(true))
        self.size = np.concatenate([true.std(0), self.value[len(self.centre) :]])

    def quantities(self, x):
        return np.concatenate([x - self.centre, (x - self.centre) ** 2, x < self.low, x > self.high], axis=-1)

    def compare(self, draws):
        """Whether the draws are wrong, and their scores."""
        quantities = self.quantities(draws)
        ess = array_stats.ess(quantities, chain_axis=0, draw_axis=1, method="mean")
        standard_error = np.hypot(np.maximum(self.sd, quantities.std((0, 1))) / np.sqrt(ess), self.error)
        errors = quantities.mean((0, 1)) - self.value
        scores = errors / standard_error
        return bool(((abs(errors) > RELATIVE_ERROR * self.size) & (abs(scores) > STANDARD_ERRORS)).any()), scores


def judge(known, answer, seed):
    began = time.perf_counter()
    with warnings.catch_warnings(action="ignore", category=rl.ConvergenceWarning):
        run = rl.sample(known.problem, seed=seed, **known.settings)
    seconds = time.perf_counter() - began
    with np.errstate(all="ignore"):
        wrong, scores = answer.compare(run["posterior"][known.variable].values[..., known.checked])
    return Judged(bool(run.attrs["converged"]), wrong, scores, seconds, dict(run.attrs))
