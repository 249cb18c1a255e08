"""Whether all that the user's functions and objects refer to is as it was, apart from what the run itself changes."""

import json

import numpy as np

from rkhs_langevin.inference.fingerprints.dependencies import PathDigests, changed_paths, dependencies, lies_under
from rkhs_langevin.inference.fingerprints.functions import Parts


class UserObjects:
    """The user's part of a run.

    Attributes:
        digests: Of all that the objects referred to when the run began.
        state_paths: The paths at which running has changed something. They hold state, and not settings.
    """

    def __init__(self, objects: Parts) -> None:
        self.objects = objects
        self.digests = dependencies(objects)
        self.state_paths: set[str] = set()

    def start_from_now(self) -> None:
        """Take the digests again after a first call of the objects. What that call changed is state."""
        before = self.digests
        self.digests = dependencies(self.objects)
        self.state_paths = changed_paths(before, self.digests)
        for path in self.digests.keys() - before.keys():
            if lies_under(path, self.state_paths):  # such as a cache's first entry
                del self.digests[path]

    def record(self) -> np.ndarray:
        """The digests and the paths of all state so far, as JSON text in an array."""
        self.state_paths |= changed_paths(self.digests, dependencies(self.objects))
        text = json.dumps({"digests": self.digests, "state": sorted(self.state_paths)})
        return np.array(text.encode())

    def changed_since(self, record: np.ndarray) -> set[str]:
        """The paths of the settings that differ from those of an earlier run."""
        digests, state_paths = _parsed(record)
        return changed_paths(digests, self.digests) - state_paths

    def adopt(self, record: np.ndarray) -> None:
        """Count as state what an earlier run found to be so."""
        _, state_paths = _parsed(record)
        self.state_paths |= state_paths


def _parsed(record: np.ndarray) -> tuple[PathDigests, set[str]]:
    contents = json.loads(record.item())
    return contents["digests"], set(contents["state"])
