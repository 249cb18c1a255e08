"""A problem as the sampler gets it: free of its bounds, and with its solves counted."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from rkhs_langevin.bayesian.inverse import InverseProblem
from rkhs_langevin.bayesian.misfit import Misfit
from rkhs_langevin.bayesian.solves import Solves
from rkhs_langevin.errors import InputError
from rkhs_langevin.limits import MAX_STEPS
from rkhs_langevin.models.bounded import BoundedModel, Bounds
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.validation import whole

DEFAULT_SOLVES = 1_000_000  # three hours, at a hundredth of a second each


class Prepared:
    """The arguments are those of `sample`.

    Attributes:
        problem: The user's, in free coordinates if it has bounds.
        counted: The same, with its calls to a forward map counted in `solves`.
    """

    def __init__(
        self,
        original: Problem,
        beta: float,
        scheme: str | Callable[..., object],
        bounds: tuple[ArrayLike, ArrayLike] | None,
        max_solves: int | None,
        to_targets: bool,
    ) -> None:
        if scheme != "hmc" and (bounds is not None or max_solves is not None):
            raise InputError("only scheme='hmc' takes bounds or max_solves")
        self.original = original
        self.beta = beta
        self.bounds = None if bounds is None else _bounds_of(original, beta, bounds)
        self.problem = original.with_model(BoundedModel(original.model, self.bounds)) if self.bounds else original
        self.counted = self.problem
        self.solves = None
        if isinstance(original.model, Misfit) and scheme == "hmc":
            self.solves = Solves(_budget(max_solves, to_targets))
            self.counted = original.with_model(original.model.for_run(self.solves))
        elif max_solves is not None and not isinstance(original, InverseProblem):
            raise InputError("max_solves is for an InverseProblem: use max_steps")

    def start(self, init: ArrayLike | None, chains: int) -> np.ndarray:
        """In the sampler's coordinates."""
        start = self.original.start(init, chains)
        if self.bounds is None:
            return start
        return self.bounds.freed(self.bounds.just_inside(start) if init is None else start)

    def check_gradient(self, start: np.ndarray) -> None:
        """Near this start (modes,), and within any bounds."""
        if self.bounds is None:
            self.original.check_gradient(start, self.beta)
            return
        x = self.coefficients(start)
        self.original.check_gradient(x, self.beta, room=np.minimum(x - self.bounds.lower, self.bounds.upper - x))

    def coefficients(self, points: np.ndarray) -> np.ndarray:
        """x at the sampler's points."""
        return self.bounds.confined(points)[0] if self.bounds else points


def _bounds_of(problem: Problem, beta: float, limits: tuple[ArrayLike, ArrayLike]) -> Bounds:
    if isinstance(problem, InverseProblem):
        raise InputError("an InverseProblem takes no bounds: let its forward map transform the field, as by exp")
    problem.require_prior("scheme='hmc'")
    return Bounds(limits, (beta * problem.precision) ** -0.5)


def _budget(max_solves: int | None, to_targets: bool) -> float:
    if max_solves is not None:
        return whole("max_solves", max_solves, 1, MAX_STEPS)
    return DEFAULT_SOLVES if to_targets else math.inf
