"""The torch backend: state and noise on the device, formulas fused, and launches amortised by CUDA graphs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rkhs_langevin.backends.base import Backend, Loop
from rkhs_langevin.backends.torch.fusion import Fuser, repays_compiling
from rkhs_langevin.backends.torch.graphs import Recorder, Replayed, ReplayedLoop, in_place
from rkhs_langevin.backends.torch.noise import DeviceBatches, DeviceNormals
from rkhs_langevin.errors import InputError

SHORTEST_PADDED = 64  # a product with fewer columns is no quicker


class TorchBackend(Backend):
    draws_per_wait = 32  # enough to hide the wait, and few enough to keep the progress bar moving

    def __init__(self, dtype: Any, device: str | None, compile: bool | None = None) -> None:
        self.dtype = np.dtype(dtype)
        self.torch_dtype = getattr(torch, self.dtype.name)
        self.device = _present(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        self.on_gpu = self.device.type == "cuda"
        self.block_size = 2**24 if self.on_gpu else 2**18
        self.recorder = Recorder(self.device) if self.on_gpu else None
        self.fuser = Fuser(self.device)
        self.compiles = compile  # None until `expect` decides
        if self.on_gpu and self.dtype == np.float32 and torch.backends.cuda.matmul.fp32_precision == "tf32":
            raise InputError(
                "TF32 products keep three digits, which biases the draws: use dtype='float64', or set "
                "torch.backends.cuda.matmul.fp32_precision = 'ieee'"
            )

    def put(self, values: Any, exact: bool = False) -> Tensor:
        array = np.asarray(values, order="C")
        dtype = self.torch_dtype if array.dtype.kind == "f" and not exact else None
        tensor = torch.tensor(array, dtype=dtype, device="cpu")
        # A copy from pinned memory does not wait for the device.
        return tensor.pin_memory().to(self.device, non_blocking=True) if self.on_gpu else tensor.to(self.device)

    def get(self, *arrays: Tensor) -> list[np.ndarray]:
        copies = [array.to("cpu", non_blocking=True) for array in arrays]
        if self.on_gpu:
            torch.cuda.current_stream(self.device).synchronize()
        return [copy.numpy() for copy in copies]

    def scalar(self, value: float, exact: bool = False) -> Tensor:
        return self.put(value, exact)

    def matrix(self, values: np.ndarray) -> Tensor:
        return self.put(values)

    def normals(self, seed: int, first_chain: int) -> DeviceNormals:
        return DeviceNormals(self.put(seed), self.put(first_chain), self.torch_dtype)

    def batches(self, seed: int, chains: range, batch_size: int, n_rows: int) -> DeviceBatches:
        return DeviceBatches(self.put(seed), self.put(chains.start), len(chains), batch_size, n_rows)

    def identity(self) -> list[object]:
        return [self.device.type, self.compiles]

    def padded_length(self, length: int, most: int) -> int:
        """A power of two, since each new shape is compiled and recorded anew."""
        return min(most, 1 << (max(length, SHORTEST_PADDED) - 1).bit_length())

    def expect(self, steps: float, numbers: float) -> None:
        if self.compiles is None:
            self.compiles = repays_compiling(self.device, steps, numbers)

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            with self.recorder.running() if self.recorder else nullcontext():
                yield
        except torch.OutOfMemoryError as error:
            raise InputError(
                f"{self.device} ran out of memory. It holds the features, and a few numbers for each chain and row: "
                "lower chains (first_chain lets you run them in parts) or n_modes, "
                "set a small batch_size, or use float32"
            ) from error

    def fused(self, function: Any) -> Any:
        return self.fuser(function) if self.compiles else function

    def replayable(self, function: Any) -> Any:
        return Replayed(self.recorder, function) if self.recorder else function

    def looped(self, loop: Loop) -> Callable[..., Any]:
        loop = in_place(loop) if self.recorder else loop
        loop = Loop(self.fused(loop.begin), self.fused(loop.repeat), self.fused(loop.finish))
        return ReplayedLoop(self.recorder, loop) if self.recorder else loop


def _present(name: str) -> torch.device:
    kind, _, index = name.partition(":")
    if kind not in ("cpu", "cuda") or not (index or "0").isdigit():
        raise InputError(f"device must be 'cpu', 'cuda' or 'cuda:N', not {name!r}")
    if kind == "cuda" and int(index or 0) >= (found := torch.cuda.device_count()):
        raise InputError(f"device {name!r} is not available: torch sees {found} CUDA devices")
    return torch.device(name)
