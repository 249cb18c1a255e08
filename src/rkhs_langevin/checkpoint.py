"""Progress bars, and checkpoints that only the run that wrote them can use."""

import math
import sys
import time
import uuid
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from rkhs_langevin.checks import positive
from rkhs_langevin.checksums import DamagedFileError, append_checksum, verify_checksum
from rkhs_langevin.dynamics.schemes import StepFunction
from rkhs_langevin.dynamics.watcher import Snapshot, Watcher
from rkhs_langevin.errors import InputError
from rkhs_langevin.files import PathLike, replacing
from rkhs_langevin.fingerprints.fingerprint import Fingerprint, SchemeHasMemoryError, prefixed, section


class RunWatcher(Watcher):
    """Draws the bar, and saves the state to `folder`, under the run's fingerprint, every so many seconds.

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
        self.bar = tqdm(unit=unit, mininterval=0.5 if sys.stderr.isatty() else 10, delay=1) if progress else None
        self.every = positive("checkpoint_every", every, or_zero=True)
        self.checkpoints = None if folder is None else Checkpoints(Path(folder).expanduser(), identify(), goal)
        self.began = time.monotonic()
        self.saved_at = self.began

    @property
    def seconds(self) -> float:
        """Time spent on the run, before any interruption too."""
        return time.monotonic() - self.began

    def watching(self, scheme: StepFunction) -> StepFunction:
        """The scheme to run in place of `scheme`, so that a checkpoint can keep its latest step."""
        if self.checkpoints is None:
            return scheme
        return self.checkpoints.fingerprint.scheme or scheme

    def restore(self) -> Snapshot | None:
        saved = self.checkpoints.read() if self.checkpoints else None
        if saved:
            self.began -= saved["seconds"]
        return saved

    def update(self, done: int, total: int, snapshot: Callable[[], Snapshot], final: bool = False) -> None:
        if self.bar is not None:
            self.bar.total = total
            self.bar.update(done - self.bar.n)
            if final:
                self.bar.close()
        if self.checkpoints and (final or time.monotonic() - self.saved_at >= self.every):
            self.checkpoints.write(done, {**snapshot(), "seconds": self.seconds})
            self.saved_at = time.monotonic()


class Checkpoints:
    """The files of a folder that have one run's key. A run overwrites only a file that it began or resumed."""

    def __init__(self, folder: Path, fingerprint: Fingerprint, goal: int | None) -> None:
        self.fingerprint = fingerprint
        self.goal = math.inf if goal is None else goal
        self.path = folder / f"{fingerprint.key}-{uuid.uuid4().hex[:8]}.checkpoint"

    def write(self, done: int, snapshot: Snapshot) -> None:
        arrays: dict[str, Any] = {"done": done}
        arrays |= prefixed("run", snapshot)
        arrays |= prefixed("fingerprint", self.fingerprint.record(snapshot))
        with replacing(self.path) as partial:
            with partial.open("wb") as file:
                np.savez(file, **arrays)
            append_checksum(partial)

    def read(self) -> Snapshot | None:
        """The furthest state that this run can continue from."""
        if self.fingerprint.scheme:
            self.fingerprint.scheme.latest = {}  # a pilot run's step is no part of this run
        progress = {path: _progress(path) for path in self.path.parent.glob(f"{self.fingerprint.key}-*.checkpoint")}
        within_goal = [path for path in progress if progress[path] <= self.goal]
        refusals = []
        for path in sorted(within_goal, key=progress.__getitem__, reverse=True):
            with np.load(path) as archive:
                if mismatch := self._mismatch(path, section("fingerprint", archive)):
                    refusals.append(f"{path} is not resumed: {mismatch}")
                    continue
                self.path = path
                return {name: array if array.ndim else array.item() for name, array in section("run", archive).items()}
        if refusals:
            warnings.warn(f"{refusals[0]}. This run starts afresh, with a checkpoint of its own.", stacklevel=2)
        return None

    def _mismatch(self, path: Path, record: dict[str, np.ndarray]) -> str | None:
        try:
            return self.fingerprint.mismatch(record)
        except SchemeHasMemoryError as error:
            raise InputError(
                f"{path} cannot be resumed: the scheme no longer takes the step that it took then, and it keeps "
                f"state between steps ({error}), which a checkpoint does not hold. Delete the file to start over"
            ) from None


def _progress(path: Path) -> int:
    try:
        intact = verify_checksum(path)
    except DamagedFileError:
        intact = False
    if not intact:
        raise DamagedFileError(f"{path} is damaged: delete it to start over")
    with np.load(path) as archive:
        return int(archive["done"])
