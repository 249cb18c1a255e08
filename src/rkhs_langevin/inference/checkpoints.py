"""Checkpoints that only the run that wrote them can use."""

import math
import uuid
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from rkhs_langevin.errors import InputError
from rkhs_langevin.inference.callback import Snapshot
from rkhs_langevin.inference.fingerprints.fingerprint import Fingerprint, SchemeHasMemoryError, prefixed, section
from rkhs_langevin.storage.checksums import DamagedFileError, append_checksum, verify_checksum
from rkhs_langevin.storage.files import replacing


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
