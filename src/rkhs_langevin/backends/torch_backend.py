"""The torch backend: state and noise on the device, launches amortised by CUDA graphs."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from rkhs_langevin.backends.base import Backend
from rkhs_langevin.backends.lanes import LANES
from rkhs_langevin.backends.noise import BLOCK, normal_pair, random_words
from rkhs_langevin.backends.primitives import Array
from rkhs_langevin.errors import InputError


class TorchBackend(Backend):
    def __init__(self, dtype: Any, device: str | None) -> None:
        self.dtype = np.dtype(dtype)
        self.torch_dtype = getattr(torch, self.dtype.name)
        self.device = _present(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        self.on_gpu = self.device.type == "cuda"
        self.block_size = 2**24 if self.on_gpu else 2**18
        if self.on_gpu and self.dtype == np.float32 and torch.backends.cuda.matmul.fp32_precision == "tf32":
            raise InputError(
                "TF32 products keep three digits, which biases the draws: use dtype='float64', or set "
                "torch.backends.cuda.matmul.fp32_precision = 'ieee'"
            )

    def put(self, values: Any, exact: bool = False) -> Array:
        array = np.asarray(values)
        tensor = torch.tensor(array, dtype=self.torch_dtype if array.dtype.kind == "f" and not exact else None)
        # A copy from pinned memory does not wait for the device.
        return tensor.pin_memory().to(self.device, non_blocking=True) if self.on_gpu else tensor.to(self.device)

    def get(self, array: Array) -> np.ndarray:
        return array.cpu().numpy()

    def normal(
        self, seed: int, stream: int, chains: range, step: Array, shape: tuple[int, int], substeps: int = 1
    ) -> Array:
        steps, modes = shape
        fine_step = step * substeps + self._range(0, steps * substeps).view(-1, 1, 1, 1)
        chain = self._range(chains.start, chains.stop).view(-1, 1, 1)
        counter = self._range(0, math.ceil(modes / BLOCK) * LANES).view(-1, LANES)
        a, b, c, d = (word.to(self.torch_dtype) for word in random_words(seed, int(stream), chain, fine_step, counter))
        normals = torch.stack([*normal_pair(a, b), *normal_pair(c, d)], dim=-2)
        return normals.view(steps, substeps, len(chains), -1)[..., :modes].sum(1) / math.sqrt(substeps)

    def multiplier(self, matrix: np.ndarray) -> Callable[[Array], Array]:
        on_device = self.put(np.ascontiguousarray(matrix))
        return lambda x: x @ on_device

    def replayable(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return _Graph(function, self.device) if self.on_gpu else function

    def _range(self, start: int, stop: int) -> Array:
        return torch.arange(start, stop, device=self.device)


def _present(name: str) -> Any:
    kind, _, index = name.partition(":")
    if kind not in ("cpu", "cuda") or not (index or "0").isdigit():
        raise InputError(f"device must be 'cpu', 'cuda' or 'cuda:N', not {name!r}")
    if kind == "cuda" and int(index or 0) >= (found := torch.cuda.device_count()):
        raise InputError(f"device {name!r} is not available: torch sees {found} CUDA devices")
    return torch.device(name)


class _Graph:
    """Runs a function plainly on its first call, records its kernels on the second, then replays them."""

    def __init__(self, function: Callable[..., Any], device: Any) -> None:
        self.function, self.device = function, device
        self.inputs: list[Array] | None = None
        self.graph: Any = None

    def __call__(self, *arrays: Array) -> tuple[Array, ...]:
        with torch.cuda.device(self.device):
            if self.inputs is None:
                self.inputs = [array.clone() for array in arrays]
                return tuple(self.function(*arrays))
            if self.graph is None:
                self._record(self.inputs)
            for slot, array in zip(self.inputs, arrays, strict=True):
                slot.copy_(array)
            self.graph.replay()
            return tuple(output.clone() for output in self.outputs)

    def _record(self, inputs: list[Array]) -> None:
        # cuBLAS sets up its workspace on a stream's first use, which must not happen while recording.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self.function(*inputs)
        torch.cuda.current_stream().wait_stream(stream)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, stream=stream):
            self.outputs = self.function(*inputs)
