"""What a user's model answered when a checkpoint was written, and whether it still does."""

import numpy as np

from rkhs_langevin.inference.callback import Snapshot
from rkhs_langevin.inference.fingerprints.origins import Origin, origin_of
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.storage.checkpoints import NamedArrays

FIXED_POINTS = 2  # more than one, so that the model gets a batch as it does in a run
VISITED_POINTS = 8  # fewer than a run has chains by default, so that asking costs less than one step
ANSWER_TOLERANCE = 1e-6  # of an answer's size: above the noise of a threaded sum or an iterative solver


def agree(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two answers are the same but for rounding."""
    if first.shape != second.shape:
        return False
    size = np.abs(first[np.isfinite(first)]).max(initial=0)
    return bool(np.allclose(first, second, rtol=0, atol=ANSWER_TOLERANCE * size, equal_nan=True))


def fixed_points(problem: Problem) -> np.ndarray:
    """Points near the origin that are the same in every run of a problem."""
    noise = np.random.default_rng(0).standard_normal((FIXED_POINTS, problem.n_modes))
    return noise / np.sqrt(1 + problem.precision)


def visited_points(snapshot: Snapshot) -> np.ndarray:
    """A few points of the run so far: a change matters most where the chains are."""
    return np.array(snapshot["points"][:VISITED_POINTS], float)


def ask_model(problem: Problem, points: np.ndarray) -> NamedArrays:
    """The points, with the model's values and gradients there."""
    model = problem.model
    model.reseed(0, 0, 0)  # so that a stochastic model answers alike each time
    answers = {"points": points}
    with np.errstate(all="ignore"):
        values, gradients = model.value_and_grad(points.copy())
        answers["values"] = np.array(values, float)
        answers["gradients"] = np.array(gradients, float)
        if origin_of(type(model).grad) is Origin.USER:  # the fixed-step schemes call this one
            answers["own gradients"] = np.array(model.grad(points.copy()), float)
    return answers


def model_answers_alike(problem: Problem, recorded: NamedArrays) -> bool:
    """Whether the model repeats what `ask_model` recorded."""
    for name, answers in ask_model(problem, recorded["points"]).items():
        # Point by point, so that a large answer at one does not hide a change at another.
        if not all(map(agree, recorded[name], answers)):
            return False
    return True
