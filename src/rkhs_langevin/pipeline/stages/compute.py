"""What the sampling and minimising stages share: a device, threads, a progress bar and checkpoints."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from rkhs_langevin.backends.choice import make_backend
from rkhs_langevin.pipeline.config import ComputeConfig
from rkhs_langevin.pipeline.stages.task import Task


@contextmanager
def computing(task: Task, config: ComputeConfig) -> Iterator[dict[str, Any]]:
    """Arguments for `sample` or `minimize`. Afterwards only the newest checkpoint is kept, to extend the run."""
    # Not an output of the rule, since Snakemake deletes those when a job fails or is killed.
    folder = task.output.parent / "checkpoints" / task.output.stem
    with ExitStack() as stack:
        device = config.device
        if device and device.startswith("cuda"):
            device = stack.enter_context(claim_device(_gpus(device)))
        chosen = {"seed": config.seed, "dtype": config.dtype, "backend": config.backend, "device": device}
        yield {
            **chosen,
            "compile": config.compile,
            "threads": task.threads,
            "progress": True,
            "checkpoint": folder,
            "checkpoint_every": task.checkpoint_seconds,
        }
    for stale in sorted(folder.iterdir(), key=lambda path: path.stat().st_mtime_ns)[:-1]:
        stale.unlink()


def _gpus(device: str) -> dict[str, str]:
    """The devices that `device` allows, by UUID: their numbers differ between processes."""
    make_backend("torch", "float64", device)  # refuses a device that is absent
    import torch

    names = [f"cuda:{index}" for index in range(torch.cuda.device_count())] if device == "cuda" else [device]
    return {str(torch.cuda.get_device_properties(name).uuid): name for name in names}


@contextmanager
def claim_device(devices: dict[str, str]) -> Iterator[str]:
    """Wait for one of `devices` that no other job holds. The system frees the lock if this job dies."""
    from filelock import FileLock, Timeout

    while True:
        for identity, name in devices.items():
            lock = FileLock(Path(tempfile.gettempdir()) / f"rkhs-langevin-{identity}.lock", mode=0o666)
            with suppress(Timeout):
                lock.acquire(blocking=False)
            if lock.is_locked:
                try:
                    yield name
                finally:
                    lock.release()
                return
        time.sleep(0.2)
