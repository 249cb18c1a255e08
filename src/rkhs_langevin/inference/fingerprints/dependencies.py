"""Digests of all that some objects refer to, each under the path of names that leads to it."""

from collections import deque
from collections.abc import Callable, Collection
from typing import NamedTuple

from rkhs_langevin.inference.fingerprints.functions import IMPORT_PREFIX, Parts
from rkhs_langevin.inference.fingerprints.labels import digest
from rkhs_langevin.inference.fingerprints.objects import describe

PathDigests = dict[str, str]
PATH_SEPARATOR = " → "
MAX_REFERENCE_DEPTH = 64  # further than any chain of calls, and it ends a long linked list
MAX_PART_NAME_LENGTH = 80  # a cache's key can be a whole array's bytes
MAX_NAMED_PARTS = 256  # of one object; more share one path, so that a large cache keeps a checkpoint small


class _Visited(NamedTuple):
    value: object  # held, so that a temporary object cannot pass its id to another
    reference: str  # stands for it wherever it is met again


def dependencies(roots: Parts, enters: Callable[[str, object], bool] = lambda path, value: True) -> PathDigests:
    """Walk breadth first, so that a path is the shortest that there is. `enters` may keep the walk out of an object."""
    digests: PathDigests = {}
    visited: dict[int, _Visited] = {}
    pending = deque((name, value, 0) for name, value in roots.items())

    def note(path: str, label: str) -> None:
        digests[path] = digest(digests.get(path, "") + label)  # several objects may share a path

    while pending:
        path, value, depth = pending.popleft()
        if depth > MAX_REFERENCE_DEPTH or not enters(path, value):
            continue
        if id(value) in visited:
            note(path, visited[id(value)].reference)
            continue
        label, parts = describe(value)
        names = sorted(parts, key=str)
        label = _with_part_names(label, names)
        note(path, label)
        if not isinstance(value, tuple):  # Python shares equal tuples as it sees fit
            visited[id(value)] = _Visited(value, label + path if parts else label)
        for name in names:
            pending.append((_path_of_part(path, str(name), len(names)), parts[name], depth + 1))
    return digests


def changed_paths(before: PathDigests, after: PathDigests) -> set[str]:
    """Paths of both with another value. One that comes or goes also changes its parent, which lists its parts."""
    return {path for path in before.keys() & after.keys() if before[path] != after[path]}


def lies_under(path: str, ancestors: Collection[str]) -> bool:
    """Whether the path leads through one of `ancestors`."""
    names = path.split(PATH_SEPARATOR)
    return any(PATH_SEPARATOR.join(names[:count]) in ancestors for count in range(1, len(names)))


def _with_part_names(label: str, names: list[str]) -> str:
    """A module that a function imports is left out, since it is a part only once something has imported it."""
    lasting = [name for name in names if not str(name).startswith(IMPORT_PREFIX)]
    return digest(label + repr(lasting))


def _path_of_part(parent: str, name: str, part_count: int) -> str:
    if part_count > MAX_NAMED_PARTS:
        name = f"one of {part_count} items"
    elif len(name) > MAX_PART_NAME_LENGTH:
        name = digest(name)
    return parent + PATH_SEPARATOR + name
