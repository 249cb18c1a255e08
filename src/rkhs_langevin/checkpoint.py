"""Progress bars, and checkpoints that only the run that wrote them can use."""

import hashlib
import inspect
import sys
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from rkhs_langevin import __version__
from rkhs_langevin.backends.compiler import source_digest
from rkhs_langevin.checks import positive
from rkhs_langevin.dynamics.watcher import Snapshot, Watcher
from rkhs_langevin.errors import InputError
from rkhs_langevin.files import PathLike, replacing
from rkhs_langevin.models.problem import Problem


def fingerprint(problem: Problem, *settings: Any) -> str:
    """A hash of the data, the settings and the code."""
    parts: list[Any] = [__version__, source_digest(), problem.precision, *problem.model.identity(), *settings]
    if not problem.model.built_in:
        # A user's function can read data that we cannot see, so its answers stand in for them.
        probe = np.random.default_rng(0).standard_normal((2, problem.n_modes)) / np.sqrt(1 + problem.precision)
        problem.model.reseed(0, 0, 0)
        with np.errstate(all="ignore"):
            parts += [np.asarray(answer, np.float32) for answer in problem.model.value_and_grad(probe)]
    digest = hashlib.sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        digest.update(repr((part.shape, part.dtype)).encode() if is_array else _describe(part).encode())
        digest.update(np.ascontiguousarray(part).data if is_array else b"\0")
    return digest.hexdigest()[:24]


def _describe(part: Any) -> str:
    if not callable(part):
        return repr(part)
    with suppress(OSError, TypeError):
        return inspect.getsource(part)
    code = getattr(part, "__code__", None)
    return repr((code.co_code, code.co_consts, code.co_names) if code else type(part))


class RunWatcher(Watcher):
    """Draws the bar, and saves the state to `folder`, under the run's fingerprint, every so many seconds."""

    def __init__(
        self, progress: bool, unit: str, folder: PathLike | None, every: float, identify: Callable[[], str]
    ) -> None:
        self.bar = tqdm(unit=unit, mininterval=0.5 if sys.stderr.isatty() else 10, delay=1) if progress else None
        self.path = None if folder is None else Path(folder) / f"{identify()}.checkpoint"
        self.every = positive("checkpoint_every", every, or_zero=True)
        self.began = self.saved_at = time.monotonic()

    @property
    def seconds(self) -> float:
        """Time spent on the run, before any interruption too."""
        return time.monotonic() - self.began

    def restore(self) -> Snapshot | None:
        if self.path is None or not self.path.exists():
            return None
        try:
            with self.path.open("rb") as file, np.load(file) as archive:
                saved = {name: array if array.ndim else array.item() for name, array in archive.items()}
        except (zipfile.BadZipFile, ValueError, EOFError) as error:
            raise InputError(f"{self.path} is damaged ({error}): delete it to start over") from None
        self.began -= saved["seconds"]
        return saved

    def update(self, done: int, total: int, snapshot: Callable[[], Snapshot], final: bool = False) -> None:
        if self.bar is not None:
            self.bar.total = total
            self.bar.update(done - self.bar.n)
            if final:
                self.bar.close()
        if self.path is not None and (final or time.monotonic() - self.saved_at >= self.every):
            with replacing(self.path) as partial, partial.open("wb") as file:
                np.savez(file, **snapshot(), seconds=self.seconds)
            self.saved_at = time.monotonic()
