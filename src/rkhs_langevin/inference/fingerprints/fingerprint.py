"""A run's identity, in the three layers that this folder's docstring describes."""

import sys

import numpy as np

from rkhs_langevin._version import __version__
from rkhs_langevin.backends.base import Backend
from rkhs_langevin.backends.cpu.compiler import source_digest
from rkhs_langevin.inference.callback import Snapshot
from rkhs_langevin.inference.fingerprints.answers import ask_model, fixed_points, model_answers_alike, visited_points
from rkhs_langevin.inference.fingerprints.dependencies import PathDigests, dependencies
from rkhs_langevin.inference.fingerprints.functions import Parts
from rkhs_langevin.inference.fingerprints.labels import digest, is_plain, qualified_name
from rkhs_langevin.inference.fingerprints.origins import Origin, origin_of
from rkhs_langevin.inference.fingerprints.scheme_steps import RecordedScheme, scheme_steps_alike
from rkhs_langevin.inference.fingerprints.user_objects import UserObjects
from rkhs_langevin.inference.langevin.schemes import Scheme
from rkhs_langevin.models.problem import Problem
from rkhs_langevin.storage.checkpoints import NamedArrays, join_sections, section


class Fingerprint:
    """Names a run's checkpoints, and says whether one of that name was written by the same run.

    Attributes:
        key: The digest of all that is not the user's code.
        scheme: What the run must call in place of a user's scheme; None if it has a built-in one.
    """

    def __init__(self, problem: Problem, backend: Backend, settings: object, scheme: object = None) -> None:
        self.problem = problem
        self.backend = backend
        self.scheme: RecordedScheme | None = None
        if callable(scheme) and not isinstance(scheme, Scheme):
            self.scheme = RecordedScheme(scheme, backend)
        roots: Parts = {
            "code": (__version__, source_digest(), sys.version_info[:2]),
            "settings": [settings, backend.identity()],
            "problem": [type(problem), problem.precision],
            "model": problem.model,
            "scheme": scheme,
        }
        digests, set_aside = _walk_up_to_user_objects(roots)
        names = [qualified_name(value) for value in set_aside.values()]
        self.key = digest(repr((digests, names)))
        self.user_objects = UserObjects(set_aside)
        self.has_user_model = any(path.startswith("model") for path in set_aside)
        if self.has_user_model:
            ask_model(problem, fixed_points(problem))  # brings on its imports and caches
            self.user_objects.start_from_now()

    def record(self, snapshot: Snapshot) -> NamedArrays:
        """What a checkpoint keeps for `mismatch`."""
        sections = {}
        if self.has_user_model:
            points = np.concatenate([fixed_points(self.problem), visited_points(snapshot)])
            sections["model"] = ask_model(self.problem, points)
        if self.scheme:
            sections["scheme"] = self.scheme.latest_step()
        return {**join_sections(sections), "references": self.user_objects.record()}

    def mismatch(self, record: NamedArrays) -> str | None:
        """How the user's code differs from that of a checkpoint with the same key; None if in no way."""
        changed = self.user_objects.changed_since(record["references"])
        if changed:
            return f"{min(changed, key=len)} has changed"
        if self.has_user_model and not model_answers_alike(self.problem, section("model", record)):
            return "the model no longer gives the values that it gave then"
        step = section("scheme", record)
        if self.scheme and step and not scheme_steps_alike(self.scheme.scheme, self.backend, step):
            return "the scheme no longer takes the step that it took then"
        return None

    def adopt(self, record: NamedArrays) -> None:
        """Carry what the record of a resumed checkpoint knows into this run's own records."""
        self.user_objects.adopt(record["references"])
        if self.scheme:
            self.scheme.latest = dict(section("scheme", record))

    def forget_pilot_run(self) -> None:
        """Drop any step that the scheme has taken so far, which is no part of this run."""
        if self.scheme:
            self.scheme.latest = {}


def _walk_up_to_user_objects(roots: Parts) -> tuple[PathDigests, Parts]:
    """Digests of the data and of this package's objects; and, by path, all else, which counts as the user's."""
    set_aside: Parts = {}

    def enters(path: str, value: object) -> bool:
        if _is_data(value) or origin_of(value) is Origin.PACKAGE:
            return True
        if path in set_aside:  # the items of a large container share a path
            path = f"{path} ({len(set_aside)})"
        set_aside[path] = value
        return False

    return dependencies(roots, enters), set_aside


def _is_data(value: object) -> bool:
    return is_plain(value) or type(value) in (dict, list, tuple) or isinstance(value, np.ndarray | np.generic)
