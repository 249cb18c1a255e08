"""A run's identity, in three layers.

1. The key hashes the settings, the data and this package's code. It names the checkpoint.
2. The user's functions and objects are followed to all that they refer to. What the run itself changes there,
   such as a counter or a cache, is state and not a setting, and is left out.
3. What cannot be seen that way, such as a file that a function reads, shows in the answers that they give.
"""

import copy
import json
import sys
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from rkhs_langevin._version import __version__
from rkhs_langevin.backends.base import Backend
from rkhs_langevin.backends.cpu.compiler import source_digest
from rkhs_langevin.errors import InputError
from rkhs_langevin.inference.callback import Snapshot
from rkhs_langevin.inference.fingerprints import answers
from rkhs_langevin.inference.fingerprints.answers import Arrays
from rkhs_langevin.inference.fingerprints.dependencies import changed_paths, dependencies, lies_under
from rkhs_langevin.inference.fingerprints.functions import Parts
from rkhs_langevin.inference.fingerprints.labels import digest, is_plain
from rkhs_langevin.inference.fingerprints.objects import origin_of
from rkhs_langevin.inference.fingerprints.origins import Origin
from rkhs_langevin.inference.langevin.schemes import Scheme, StepFunction
from rkhs_langevin.models.problem import Problem


class Fingerprint:
    def __init__(self, problem: Problem, backend: Backend, settings: object, scheme: object = None) -> None:
        self.problem = problem
        self.backend = backend
        self.users_objects: Parts = {}
        self.scheme: answers.RecordedScheme | None = None
        if callable(scheme) and not isinstance(scheme, Scheme):
            self.scheme = answers.RecordedScheme(scheme, backend)
        roots: Parts = {
            "code": (__version__, source_digest(), sys.version_info[:2]),
            "settings": [settings, backend.identity()],
            "problem": [type(problem), problem.precision],
            "model": problem.model,
            "scheme": scheme,
        }
        ours = dependencies(roots, self._belongs_in_key)
        names = [getattr(value, "__qualname__", type(value).__qualname__) for value in self.users_objects.values()]
        self.key = digest(repr((ours, names)))
        self.asks_model = any(path.startswith("model") for path in self.users_objects)

        # What differs after one call of the model is state.
        untouched = dependencies(self.users_objects)
        self.digests = untouched
        if self.asks_model:
            answers.ask_model(problem, answers.fixed_points(problem))  # brings on its imports and caches
            self.digests = dependencies(self.users_objects)
        self.state_paths = changed_paths(untouched, self.digests)
        for path in self.digests.keys() - untouched.keys():
            if lies_under(path, self.state_paths):
                del self.digests[path]

    def _belongs_in_key(self, path: str, value: object) -> bool:
        """Data and this package's objects do. Anything else is set aside as the user's."""
        if is_plain(value) or type(value) in (dict, list, tuple) or origin_of(value) is Origin.PACKAGE:
            return True
        if isinstance(value, np.ndarray | np.generic):
            return True
        name = f"{path} ({len(self.users_objects)})" if path in self.users_objects else path
        self.users_objects[name] = value
        return False

    def record(self, snapshot: Snapshot) -> Arrays:
        """What a checkpoint keeps for `mismatch`."""
        record: Arrays = {}
        if self.asks_model:
            visited = answers.visited_points(snapshot)
            points = np.concatenate([answers.fixed_points(self.problem), visited])
            record |= prefixed("model", answers.ask_model(self.problem, points))
        if self.scheme:
            record |= prefixed("scheme", self.scheme.latest_step())
        self.state_paths |= changed_paths(self.digests, dependencies(self.users_objects))
        references = json.dumps({"digests": self.digests, "state": sorted(self.state_paths)})
        return {**record, "references": np.array(references.encode())}

    def mismatch(self, record: Mapping[str, np.ndarray]) -> str | None:
        """How the user's code differs from that of a checkpoint with the same key. If in no way, it is adopted."""
        references = json.loads(record["references"].item())
        state_paths = set(references["state"])
        if changed := changed_paths(references["digests"], self.digests) - state_paths:
            return f"{min(changed, key=len)} has changed"
        if self.asks_model and not answers.model_answers_alike(self.problem, section("model", record)):
            return "the model no longer gives the values that it gave then"
        if self.scheme:
            step = section("scheme", record)
            if step and not self._steps_alike(self.scheme.scheme, step):
                return "the scheme no longer takes the step that it took then"
            self.scheme.latest = dict(step)
        self.state_paths |= state_paths
        return None

    def _steps_alike(self, scheme: StepFunction, step: Arrays) -> bool:
        """Tries a copy first, so that a scheme with a memory is left fit to start afresh."""
        before = dependencies({"scheme": scheme})
        trial = scheme
        with suppress(Exception):  # it holds a lock or an open file
            trial = copy.deepcopy(scheme)
        if answers.scheme_steps_alike(trial, self.backend, step):
            if trial is not scheme:
                answers.scheme_steps_alike(scheme, self.backend, step)  # fills its caches, as the first run did
            return True
        if touched := changed_paths(before, dependencies({"scheme": scheme})):
            raise SchemeHasMemoryError(min(touched, key=len))
        return False


class SchemeHasMemoryError(InputError):
    """A scheme failed to repeat its step, and trying has changed it. The argument is the path that changed."""


def prefixed(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def section(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    """The inverse of `prefixed`."""
    start = f"{prefix}."
    return {name.removeprefix(start): arrays[name] for name in arrays if name.startswith(start)}
