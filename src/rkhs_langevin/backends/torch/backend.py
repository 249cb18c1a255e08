"""The torch backend: state and noise on the device, formulas fused, and launches amortised by CUDA graphs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
import torch
from numpy.typing import ArrayLike, DTypeLike
from torch import Tensor
from typing_extensions import override

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.base import Backend, Carry, Constants, Loop, Outputs
from rkhs_langevin.backends.primitives import Function
from rkhs_langevin.backends.torch.casts import as_array, as_tensor, typed_like
from rkhs_langevin.backends.torch.fusion import Fuser, repays_compiling
from rkhs_langevin.backends.torch.graphs import Replayed, ReplayedLoop, in_place
from rkhs_langevin.backends.torch.noise import DeviceBatches, DeviceNormals
from rkhs_langevin.backends.torch.recorder import Recorder
from rkhs_langevin.errors import InputError

SHORTEST_PADDED = 64  # a product with fewer columns is no quicker
# Random numbers made at a time. A larger block spreads the cost of each call, and takes more memory.
GPU_NOISE_BLOCK = 2**24
CPU_NOISE_BLOCK = 2**18


class TorchBackend(Backend):
    """Tensors on a CPU or a GPU. Only a GPU has a `recorder`, and so replays graphs."""

    draws_per_wait = 32  # enough to hide the wait, and few enough to keep the progress bar moving

    def __init__(self, dtype: DTypeLike, device: str | None, compile: bool | None = None) -> None:
        self.dtype = np.dtype(dtype)
        self.torch_dtype: torch.dtype = getattr(torch, self.dtype.name)
        self.device = _checked_device(device)
        self.on_gpu = self.device.type == "cuda"
        self.block_size = GPU_NOISE_BLOCK if self.on_gpu else CPU_NOISE_BLOCK
        self.recorder = Recorder(self.device) if self.on_gpu else None
        self.fuser = Fuser(self.device)
        self.compiles = compile  # None until `expect` decides
        if self.on_gpu and self.dtype == np.float32 and torch.backends.cuda.matmul.fp32_precision == "tf32":
            raise InputError(
                "TF32 products keep three digits, which biases the draws: use dtype='float64', or set "
                "torch.backends.cuda.matmul.fp32_precision = 'ieee'"
            )

    @override
    def put(self, values: ArrayLike, exact: bool = False) -> Array:
        return as_array(self._tensor(values, exact))

    @override
    def get(self, *arrays: Array) -> list[np.ndarray]:
        copies = [as_tensor(array).to("cpu", non_blocking=True) for array in arrays]
        if self.on_gpu:
            torch.cuda.current_stream(self.device).synchronize()
        return [copy.numpy() for copy in copies]

    @override
    def scalar(self, value: float, exact: bool = False) -> Array:
        return self.put(value, exact)

    @override
    def matrix(self, values: np.ndarray) -> Array:
        return self.put(values)

    @override
    def normals(self, seed: int, first_chain: int) -> DeviceNormals:
        return DeviceNormals(self._tensor(seed), self._tensor(first_chain), self.torch_dtype)

    @override
    def batches(self, seed: int, chains: range, batch_size: int, n_rows: int) -> DeviceBatches:
        return DeviceBatches(
            seed=self._tensor(seed),
            first_chain=self._tensor(chains.start),
            chains=len(chains),
            batch_size=batch_size,
            n_rows=n_rows,
        )

    @override
    def identity(self) -> list[object]:
        return [self.device.type, self.compiles]

    @override
    def padded_length(self, length: int, most: int) -> int:
        """A power of two, since each new shape is compiled and recorded anew."""
        least = max(length, SHORTEST_PADDED)
        power_of_two = 1 << (least - 1).bit_length()
        return min(most, power_of_two)

    @override
    def expect(self, steps: float, numbers: float) -> None:
        if self.compiles is None:
            self.compiles = repays_compiling(self.device, steps, numbers)

    @override
    @contextmanager
    def running(self) -> Iterator[None]:
        recording = self.recorder.running() if self.recorder else nullcontext()
        try:
            with recording:
                yield
        except torch.OutOfMemoryError as error:
            raise InputError(
                f"{self.device} ran out of memory. It holds the features, and a few numbers for each chain and row: "
                "lower chains (first_chain lets you run them in parts) or n_modes, "
                "set a small batch_size, or use float32"
            ) from error

    @override
    def fused(self, function: Function) -> Function:
        return self.fuser(function) if self.compiles else function

    @override
    def replayable(self, function: Function) -> Function:
        if self.recorder is None:
            return function
        return typed_like(function, Replayed(self.recorder, function))

    @override
    def looped(self, loop: Loop[Constants, Carry, Outputs]) -> Callable[..., Outputs]:
        if self.recorder is None:
            return self._fused_loop(loop)
        return ReplayedLoop(self.recorder, self._fused_loop(in_place(loop)))

    def _fused_loop(self, loop: Loop[Constants, Carry, Outputs]) -> Loop[Constants, Carry, Outputs]:
        return Loop(self.fused(loop.begin), self.fused(loop.repeat), self.fused(loop.finish))

    def _tensor(self, values: ArrayLike, exact: bool = False) -> Tensor:
        array = np.asarray(values, order="C")
        takes_working_precision = array.dtype.kind == "f" and not exact
        tensor = torch.tensor(array, dtype=self.torch_dtype if takes_working_precision else None, device="cpu")
        if self.on_gpu:
            # A copy from pinned memory does not wait for the device.
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)


def _checked_device(name: str | None) -> torch.device:
    """The device of this name, if it is present; by default a GPU if there is one."""
    if not name:
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = name.partition(":")
    index = index or "0"
    if kind not in ("cpu", "cuda") or not index.isdigit():
        raise InputError(f"device must be 'cpu', 'cuda' or 'cuda:N', not {name!r}")
    if kind == "cuda":
        n_gpus = torch.cuda.device_count()
        if int(index) >= n_gpus:
            raise InputError(f"device {name!r} is not available: torch sees {n_gpus} CUDA devices")
    return torch.device(name)
