"""The step that a user's scheme last took before a checkpoint was written, and whether it still takes it."""

import copy
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from rkhs_langevin.backends.arrays import Array, namespace
from rkhs_langevin.backends.base import Backend
from rkhs_langevin.errors import InputError
from rkhs_langevin.inference.fingerprints.answers import agree
from rkhs_langevin.inference.fingerprints.dependencies import changed_paths, dependencies
from rkhs_langevin.inference.langevin.schemes import StepFunction
from rkhs_langevin.storage.checkpoints import NamedArrays


class SchemeHasMemoryError(InputError):
    """A scheme failed to repeat its step, and trying has changed it. The argument is the path that changed."""


class RecordedScheme:
    """A user's scheme that remembers its latest step.

    A scheme may carry something from step to step, such as the last noise, so extra calls would change the run.
    """

    def __init__(self, scheme: StepFunction, backend: Backend) -> None:
        self.scheme = scheme
        self.backend = backend
        self.latest: dict[str, Array | float] = {}

    def __call__(self, x: Array, gradient: Callable[[Array], Array], noise: Array, eta: float, d: Array) -> Array:
        """Take the scheme's step, and keep its arguments, each gradient that it asked for, and its result."""
        step: dict[str, Array | float] = {"x": _copy(x), "noise": _copy(noise), "eta": eta, "d": d}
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

    def latest_step(self) -> NamedArrays:
        """What it kept, as arrays on the host; nothing before the first step."""
        return {name: _on_host(value, self.backend) for name, value in self.latest.items()}


def scheme_steps_alike(scheme: StepFunction, backend: Backend, recorded: NamedArrays) -> bool:
    """Whether it repeats a recorded step. A copy tries first, so that a scheme with a memory can still start afresh."""
    before = dependencies({"scheme": scheme})
    trial = scheme
    with suppress(Exception):  # it holds a lock or an open file
        trial = copy.deepcopy(scheme)
    if _same_step(recorded, _replayed(trial, backend, recorded)):
        if trial is not scheme:
            _replayed(scheme, backend, recorded)  # fills its caches, as the first run did
        return True
    touched = changed_paths(before, dependencies({"scheme": scheme}))
    if touched:
        raise SchemeHasMemoryError(min(touched, key=len))
    return False


def _replayed(scheme: StepFunction, backend: Backend, recorded: NamedArrays) -> NamedArrays:
    """The step that the scheme takes now from the recorded arguments, with the gradients that it was given then."""
    calls = 0

    def given(name: str) -> Array:
        return backend.put(recorded[name].copy(), exact=True)

    def gradient(point: Array) -> Array:
        nonlocal calls
        name = f"gradient {calls}"
        calls += 1
        return given(name) if name in recorded else 0 * point

    again = RecordedScheme(scheme, backend)
    with np.errstate(all="ignore"):
        again(x=given("x"), gradient=gradient, noise=given("noise"), eta=float(recorded["eta"]), d=given("d"))
    return again.latest_step()


def _same_step(first: NamedArrays, second: NamedArrays) -> bool:
    if first.keys() != second.keys():
        return False
    if not all(agree(first[name], second[name]) for name in first if name != "result"):
        return False
    # A move is short beside x, and a small change in it adds up over many steps.
    return agree(first["result"] - first["x"], second["result"] - first["x"])


def _copy(array: Array) -> Array:
    """A scheme may work in place."""
    xp = namespace(array)
    return np.array(array) if xp is np else xp.clone(array)


def _on_host(value: Array | float, backend: Backend) -> np.ndarray:
    if isinstance(value, float | np.ndarray):
        return np.asarray(value)
    return backend.get(value)[0]
