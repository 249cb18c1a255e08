"""A predictor's kernel and a loss's, joined into a model's compiled gradient."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rkhs_langevin.backends.caches import Cache
from rkhs_langevin.backends.cpu.interface import (
    Formula,
    GradientKernel,
    KernelData,
    LossKernel,
    compile_gradient,
    compile_loss,
)
from rkhs_langevin.backends.cpu.products import aligned_zeros
from rkhs_langevin.backends.threads import in_shares

FEW_CHAINS = 4  # up to here, reading the data takes longer than the arithmetic on them


class Workload(NamedTuple):
    """What a kernel is laid out for."""

    dtype: np.dtype
    batch_size: int | None
    few_chains: bool


class Layout(NamedTuple):
    """A predictor's kernel, with its data as that kernel reads them."""

    function: Callable[..., None]  # a `GradientKernel`, not yet compiled
    arrays: dict[str, np.ndarray]  # fields of `KernelData`
    scratch_shape: tuple[int, int]
    work: float  # multiply-adds, or their equal in time, for one chain's gradient
    shares_pass: bool = False  # whether chains share a pass over the data, and so are best taken many at a time


class CompiledGradient(NamedTuple):
    """All that a compiled loop needs to take a model's gradient."""

    function: GradientKernel
    loss: LossKernel
    data: KernelData
    layout: Layout

    def __call__(
        self, x: np.ndarray, rows: np.ndarray | None, parameters: np.ndarray | None, with_value: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """L, which is empty unless asked for, and ∇L. `parameters` of the loss are (chains, parameters), if given."""
        batches = np.empty((len(x), 0), np.int32) if rows is None else rows
        values = np.zeros(len(x) if with_value else 0)
        gradient = np.empty_like(x)

        def run(share: slice) -> None:
            data = self.data if parameters is None else self.data._replace(loss_parameters=parameters[share])
            scratch = aligned_zeros(self.layout.scratch_shape, x.dtype)
            self.function(self.loss, data, x[share], batches[share], gradient[share], values[share], scratch)

        in_shares(run, len(x), self.layout.work * len(x))
        return values, gradient


@dataclass
class CompiledModel:
    """Compiles the gradient of mean w·ℓ(u, y) once for each workload."""

    layout: Callable[[Workload], Layout]
    value: Formula
    slope: Formula
    parameters: tuple[float, ...]
    y: np.ndarray
    weights: np.ndarray
    gradients: Cache[CompiledGradient] = field(default_factory=Cache)

    def gradient(self, dtype: np.dtype, batch_size: int | None, chains: int) -> CompiledGradient:
        """The gradient for so many chains at a time. Without a `batch_size`, it is the full one."""
        workload = Workload(dtype, batch_size, chains <= FEW_CHAINS)
        return self.gradients.get(workload, lambda: self._compile(workload))

    def _compile(self, workload: Workload) -> CompiledGradient:
        dtype = workload.dtype
        layout = self.layout(workload)
        as_given = KernelData(self.y, self.weights, **layout.arrays)
        data = KernelData._make(np.require(array, dtype, ["C", "W"]) for array in as_given)
        return CompiledGradient(
            function=compile_gradient(layout.function, dtype),
            loss=compile_loss(self.value, self.slope, len(self.parameters), dtype),
            data=data._replace(loss_parameters=np.array([self.parameters], float)),
            layout=layout,
        )
