"""What a long run tells the outside: its progress, and its state when a checkpoint is due."""

from collections.abc import Callable
from typing import Any

Snapshot = dict[str, Any]  # NumPy arrays and numbers


class Watcher:
    """The silent one. `rkhs_langevin.checkpoint` has the one that draws a bar and writes files."""

    def restore(self) -> Snapshot | None:
        return None

    def update(self, done: int, total: int, snapshot: Callable[[], Snapshot], final: bool = False) -> None:
        pass
