"""What a long run tells the outside: its progress, and its state when a checkpoint is due."""

from collections.abc import Callable
from typing import Any

from rkhs_langevin.backends.primitives import Function

# NumPy arrays and numbers, by name. "points" holds coefficients (points, modes) that the run has lately visited.
Snapshot = dict[str, Any]


class Callback:
    """The one that does nothing. `inference.monitor` has the one that draws a bar and writes checkpoints."""

    def restore(self) -> Snapshot | None:
        """The state to continue from, if there is one."""
        return None

    def update(self, done: int, total: int, snapshot: Callable[[], Snapshot], final: bool = False) -> None:
        """Hear that `done` of `total` units are done. `snapshot` is called only if the state is wanted."""

    def watching(self, scheme: Function) -> Function:
        """What to call in place of a `scheme`, so that a checkpoint can keep its latest step."""
        return scheme
