"""What a user's model and scheme answered when a checkpoint was written, and whether they still do."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rkhs_langevin.backends.arrays import Array, namespace
from rkhs_langevin.backends.base import Backend
from rkhs_langevin.inference.callback import Snapshot
from rkhs_langevin.inference.fingerprints.objects import origin_of
from rkhs_langevin.inference.fingerprints.origins import Origin
from rkhs_langevin.inference.langevin.schemes import StepFunction
from rkhs_langevin.models.problem import Problem

Arrays = dict[str, np.ndarray]
VISITED_POINTS = 8  # fewer than a run has chains by default, so that asking costs less than one step
TOLERANCE = 1e-6  # of an answer's size: above the noise of a threaded sum or an iterative solver


def agree(first: np.ndarray, second: np.ndarray) -> bool:
    if first.shape != second.shape:
        return False
    size = np.abs(first[np.isfinite(first)]).max(initial=0)
    return bool(np.allclose(first, second, rtol=0, atol=TOLERANCE * size, equal_nan=True))


def fixed_points(problem: Problem) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((2, problem.n_modes)) / np.sqrt(1 + problem.precision)


def visited_points(snapshot: Snapshot) -> np.ndarray:
    """A few points of the run so far: a change matters most where the chains are."""
    return np.array(snapshot["points"][:VISITED_POINTS], float)


def ask_model(problem: Problem, points: np.ndarray) -> Arrays:
    problem.model.reseed(0, 0, 0)
    with np.errstate(all="ignore"):
        values, gradients = problem.model.value_and_grad(points.copy())
        answers = {"points": points, "values": np.array(values, float), "gradients": np.array(gradients, float)}
        if origin_of(type(problem.model).grad) is Origin.USER:  # the fixed-step schemes call this one
            answers["own gradients"] = np.array(problem.model.grad(points.copy()), float)
    return answers


def model_answers_alike(problem: Problem, recorded: Mapping[str, np.ndarray]) -> bool:
    answers = ask_model(problem, recorded["points"])
    # Point by point, so that a large answer at one does not hide a change at another.
    return all(all(map(agree, recorded[name], answers[name])) for name in answers)


class RecordedScheme:
    """A user's scheme that remembers its latest step.

    A scheme may carry something from step to step, such as the last noise, so extra calls would change the run.
    """

    def __init__(self, scheme: StepFunction, backend: Backend) -> None:
        self.scheme = scheme
        self.backend = backend
        self.latest: dict[str, Any] = {}

    def __call__(self, x: Array, gradient: Callable[[Array], Array], noise: Array, eta: float, d: Array) -> Array:
        step = {"x": _copy(x), "noise": _copy(noise), "eta": eta, "d": d}
        calls = 0

        def recorded_gradient(point: Array) -> Array:
            nonlocal calls
            step[f"point {calls}"] = _copy(point)
            result = gradient(point)
            step[f"gradient {calls}"] = _copy(result)
            calls += 1
            return result

        result = self.scheme(x, recorded_gradient, noise, eta, d)
        step["result"] = _copy(result)
        self.latest = step
        return result

    def latest_step(self) -> Arrays:
        return {name: _on_host(value, self.backend) for name, value in self.latest.items()}


def scheme_steps_alike(scheme: StepFunction, backend: Backend, recorded: Mapping[str, np.ndarray]) -> bool:
    """Takes the recorded step again, with the gradients that it was given then."""
    calls = 0

    def gradient(point: Array) -> Array:
        nonlocal calls
        answer = recorded.get(f"gradient {calls}")
        calls += 1
        return 0 * point if answer is None else backend.put(answer.copy(), exact=True)

    given = {name: backend.put(recorded[name].copy(), exact=True) for name in ("x", "noise", "d")}
    again = RecordedScheme(scheme, backend)
    with np.errstate(all="ignore"):
        again(gradient=gradient, eta=float(recorded["eta"]), **given)
    step = again.latest_step()
    return step.keys() == recorded.keys() and all(_same_move(name, recorded, step) for name in step)


def _same_move(name: str, first: Mapping[str, np.ndarray], second: Mapping[str, np.ndarray]) -> bool:
    if name != "result":
        return agree(first[name], second[name])
    # A step is short beside x, and a small change in it adds up over many steps.
    return agree(first[name] - first["x"], second[name] - first["x"])


def _copy(array: Array) -> Array:
    """A scheme may work in place."""
    return np.array(array) if namespace(array) is np else array.clone()


def _on_host(value: Any, backend: Backend) -> np.ndarray:
    return np.asarray(value) if isinstance(value, float | np.ndarray) else backend.get(value)[0]
