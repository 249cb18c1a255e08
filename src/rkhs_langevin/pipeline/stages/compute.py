"""What the sampling and minimising stages share: a device, threads, a progress bar and checkpoints."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Literal, TypedDict

from rkhs_langevin.backends.choice import make_backend
from rkhs_langevin.pipeline.sections.compute import ComputeConfig
from rkhs_langevin.pipeline.stages.task import Task

LOCK_RETRY_SECONDS = 0.2  # short beside any job, and long enough that waiting costs nothing


class ComputeArguments(TypedDict):
    """The keywords that `sample` and `minimize` have in common."""

    seed: int
    dtype: Literal["float64", "float32"]
    backend: Literal["numpy", "torch"]
    device: str | None
    compile: bool | None
    threads: int
    progress: bool
    checkpoint: Path
    checkpoint_every: float


@contextmanager
def computing(task: Task, config: ComputeConfig) -> Iterator[ComputeArguments]:
    """Hold a device while the chains run. Afterwards only the newest checkpoint is kept, to extend the run."""
    # Not an output of the rule, since Snakemake deletes those when a job fails or is killed.
    checkpoints = task.output.parent / "checkpoints" / task.output.stem
    with _held_device(config) as device:
        yield ComputeArguments(
            seed=config.seed,
            dtype=config.dtype,
            backend=config.backend,
            device=device,
            compile=config.compile,
            threads=task.threads,
            progress=True,
            checkpoint=checkpoints,
            checkpoint_every=task.checkpoint_seconds,
        )
    oldest_first = sorted(checkpoints.iterdir(), key=lambda path: path.stat().st_mtime_ns)
    for stale in oldest_first[:-1]:
        stale.unlink()


@contextmanager
def claim_device(devices: dict[str, str]) -> Iterator[str]:
    """Wait for one of `devices`, by UUID, that no other job holds. The system frees the lock if this job dies."""
    from filelock import FileLock, Timeout

    while True:
        for uuid, name in devices.items():
            lock = FileLock(Path(tempfile.gettempdir()) / f"rkhs-langevin-{uuid}.lock", mode=0o666)
            with suppress(Timeout):
                lock.acquire(blocking=False)
            if lock.is_locked:
                try:
                    yield name
                finally:
                    lock.release()
                return
        time.sleep(LOCK_RETRY_SECONDS)


def _held_device(config: ComputeConfig) -> AbstractContextManager[str | None]:
    if config.uses_gpu:
        return claim_device(_gpus(str(config.device)))
    return nullcontext(config.device)


def _gpus(device: str) -> dict[str, str]:
    """The devices that `device` allows, by UUID: their numbers differ between processes."""
    make_backend("torch", "float64", device)  # refuses a device that is absent
    import torch

    names = [f"cuda:{index}" for index in range(torch.cuda.device_count())] if device == "cuda" else [device]
    return {str(torch.cuda.get_device_properties(name).uuid): name for name in names}
