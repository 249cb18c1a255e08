"""The callback of `sample` and `minimize`: a progress bar, a clock and checkpoints."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import cast

from tqdm.auto import tqdm
from typing_extensions import override

from rkhs_langevin.backends.primitives import Function
from rkhs_langevin.inference.callback import Callback, Snapshot
from rkhs_langevin.inference.checkpoints import Checkpoints
from rkhs_langevin.inference.fingerprints.fingerprint import Fingerprint
from rkhs_langevin.storage.files import PathLike
from rkhs_langevin.validation import positive

QUIET_SECONDS = 1  # a quicker run shows no bar
TERMINAL_SECONDS = 0.5  # between redrawings
LOG_SECONDS = 10  # the same in a log, where each is a line that stays


class Monitor(Callback):
    """Draws the bar, and saves the state to `folder`, under the run's fingerprint, `every` so many seconds.

    `goal` is the most `unit`s that the run may take. A checkpoint that is past it is left for a longer run.
    """

    def __init__(
        self,
        progress: bool,
        unit: str,
        folder: PathLike | None,
        every: float,
        identify: Callable[[], Fingerprint],
        goal: int | None = None,
    ) -> None:
        interval = TERMINAL_SECONDS if progress and sys.stderr.isatty() else LOG_SECONDS
        self.bar = tqdm(unit=unit, mininterval=interval, delay=QUIET_SECONDS) if progress else None
        self.every = positive("checkpoint_every", every, or_zero=True)
        self.checkpoints = None if folder is None else Checkpoints(Path(folder).expanduser(), identify(), goal)
        self.began = time.monotonic()
        self.saved_at = self.began

    @property
    def seconds(self) -> float:
        """Time spent on the run, before any interruption too."""
        return time.monotonic() - self.began

    @override
    def watching(self, scheme: Function) -> Function:
        if self.checkpoints is None or self.checkpoints.fingerprint.scheme is None:
            return scheme
        return cast(Function, self.checkpoints.fingerprint.scheme)

    @override
    def restore(self) -> Snapshot | None:
        saved = self.checkpoints.read() if self.checkpoints else None
        if saved:
            self.began -= saved["seconds"]
        return saved

    @override
    def update(self, done: int, total: int, snapshot: Callable[[], Snapshot], final: bool = False) -> None:
        if self.bar is not None:
            self.bar.total = total
            self.bar.update(done - self.bar.n)
            if final:
                self.bar.close()
        if self.checkpoints and (final or time.monotonic() - self.saved_at >= self.every):
            self.checkpoints.write(done, {**snapshot(), "seconds": self.seconds})
            self.saved_at = time.monotonic()
