"""Which checkpoint a run may resume. `storage.checkpoints` reads and writes the files."""

import math
import uuid
import warnings
from pathlib import Path

from rkhs_langevin.errors import InputError
from rkhs_langevin.inference.callback import Snapshot
from rkhs_langevin.inference.fingerprints.fingerprint import Fingerprint
from rkhs_langevin.inference.fingerprints.scheme_steps import SchemeHasMemoryError
from rkhs_langevin.storage.checkpoints import (
    NamedArrays,
    open_checkpoint,
    section,
    verified_progress,
    with_numbers,
    write_checkpoint,
)


class Checkpoints:
    """The files of a folder that have one run's key. A run overwrites only a file that it began or resumed.

    `goal` is the furthest that the run may go, if it has such a limit.
    """

    def __init__(self, folder: Path, fingerprint: Fingerprint, goal: int | None) -> None:
        self.fingerprint = fingerprint
        self.goal = math.inf if goal is None else goal
        self.path = folder / f"{fingerprint.key}-{uuid.uuid4().hex[:8]}.checkpoint"

    def write(self, done: int, snapshot: Snapshot) -> None:
        """Save the run's state, with what will show whether a later run is the same one."""
        write_checkpoint(self.path, done, {"run": snapshot, "fingerprint": self.fingerprint.record(snapshot)})

    def read(self) -> Snapshot | None:
        """The furthest state that this run can continue from. Its file becomes this run's own."""
        self.fingerprint.forget_pilot_run()
        refusals = []
        for path in self._candidates():
            with open_checkpoint(path) as arrays:
                record = section("fingerprint", arrays)
                mismatch = self._mismatch(path, record)
                if mismatch is None:
                    self.fingerprint.adopt(record)
                    self.path = path
                    return with_numbers(section("run", arrays))
            refusals.append(f"{path} is not resumed: {mismatch}")
        if refusals:
            warnings.warn(f"{refusals[0]}. This run starts afresh, with a checkpoint of its own.", stacklevel=2)
        return None

    def _candidates(self) -> list[Path]:
        """The files with this run's key that are not past its goal, the furthest first."""
        paths = self.path.parent.glob(f"{self.fingerprint.key}-*.checkpoint")
        progress = {path: verified_progress(path) for path in paths}
        within_goal = [path for path, done in progress.items() if done <= self.goal]
        return sorted(within_goal, key=lambda path: progress[path], reverse=True)

    def _mismatch(self, path: Path, record: NamedArrays) -> str | None:
        try:
            return self.fingerprint.mismatch(record)
        except SchemeHasMemoryError as error:
            raise InputError(
                f"{path} cannot be resumed: the scheme no longer takes the step that it took then, and it keeps "
                f"state between steps ({error}), which a checkpoint does not hold. Delete the file to start over"
            ) from None
