"""Digests of all that some objects refer to, each under the path of names that leads to it."""

from collections import deque
from collections.abc import Callable, Collection

from rkhs_langevin.inference.fingerprints.functions import IMPORTED, Parts
from rkhs_langevin.inference.fingerprints.labels import digest
from rkhs_langevin.inference.fingerprints.objects import describe

Digests = dict[str, str]
SEPARATOR = " → "
MAX_DEPTH = 64  # references in a row; further than any chain of helpers, and it ends a long linked list
MAX_NAME_LENGTH = 80  # a cache's key can be a whole array's bytes
MAX_NAMED = 256  # parts of one object; more share one path, so that a large cache keeps a checkpoint small


def dependencies(roots: Parts, enters: Callable[[str, object], bool] = lambda path, value: True) -> Digests:
    """`enters` may keep the walk out of an object. Breadth first, so a path is the shortest that there is."""
    digests: Digests = {}
    # The objects are held too, so that a temporary one cannot pass its id to another.
    first_met: dict[int, tuple[object, str, str]] = {}
    pending = deque((name, value, 0) for name, value in roots.items())

    def note(path: str, label: str) -> None:
        digests[path] = digest(digests.get(path, "") + label)

    while pending:
        path, value, depth = pending.popleft()
        if depth > MAX_DEPTH or not enters(path, value):
            continue
        if id(value) in first_met:
            _, label, first_path = first_met[id(value)]
            note(path, label + first_path)
            continue
        label, parts = describe(value)
        names = sorted(parts, key=str)
        label = digest(label + repr([name for name in names if not str(name).startswith(IMPORTED)]))
        note(path, label)
        if not isinstance(value, tuple):  # Python shares equal tuples as it sees fit
            first_met[id(value)] = (value, label, path if parts else "")
        for name in names:
            step = _shortened(str(name)) if len(names) <= MAX_NAMED else f"one of {len(names)} items"
            pending.append((f"{path}{SEPARATOR}{step}", parts[name], depth + 1))
    return digests


def _shortened(name: str) -> str:
    return name if len(name) <= MAX_NAME_LENGTH else digest(name)


def changed_paths(before: Digests, after: Digests) -> set[str]:
    """Paths of both with another value. One that comes or goes also changes its parent, which lists its parts."""
    return {path for path in before.keys() & after.keys() if before[path] != after[path]}


def lies_under(path: str, ancestors: Collection[str]) -> bool:
    steps = path.split(SEPARATOR)
    return any(SEPARATOR.join(steps[:count]) in ancestors for count in range(1, len(steps)))
