"""`torch.compile` of our formulas, for the runs that are long enough to repay it."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import torch

from rkhs_langevin.backends.primitives import Function
from rkhs_langevin.backends.torch.casts import typed_like

InductorOptions = dict[str, str | int | bool | Callable[..., object]]

COMPILE_SECONDS = 15.0  # with an empty cache; afterwards it takes a fifth of this
# torch refuses to compile a function for more than eight kinds of input, and a sweep has many more.
MOST_VARIANTS = 10_000
INDUCTOR_OPTIONS: dict[str, InductorOptions] = {
    # Kernels chosen by timing them would sum in an order that differs between processes.
    "cpu": {"deterministic": True},
    # Unrolled, a sum over a batch of up to 64 rows reads whole cache lines, and takes half the time.
    "cuda": {"deterministic": True, "unroll_reductions_threshold": 65},
}


class Saving(NamedTuple):
    """The seconds that fusing saves in one step."""

    fixed: float  # on launches
    per_number: float  # on passes through memory


# From the steps benchmarks, with and without compiling: on an H100, and on two cores.
SAVINGS = {
    "cuda": Saving(fixed=6e-5, per_number=7e-11),
    "cpu": Saving(fixed=2e-5, per_number=6e-9),
}


def repays_compiling(device: torch.device, steps: float, numbers: float) -> bool:
    """Decided from the run's size alone, never from a clock or the cache, so that a seed always gives the same bits."""
    saving = SAVINGS[device.type]
    return steps * (saving.fixed + saving.per_number * numbers) > COMPILE_SECONDS


class Fuser:
    """Compiles the functions of one run. Where that fails, as without a C++ compiler, they all run as they are."""

    def __init__(self, device: torch.device) -> None:
        self.options = INDUCTOR_OPTIONS[device.type]
        self.failed = False

    def __call__(self, function: Function) -> Function:
        """`function`, to be compiled at its first call."""
        from torch._dynamo.exc import TorchDynamoException  # takes seconds to import

        compiled = self._compiled(function)

        def fused(*arguments: object) -> object:
            if not self.failed:
                try:
                    return compiled(*arguments)
                except TorchDynamoException as error:
                    self.failed = True
                    message = f"torch could not compile, so this run is slower: {_cause_of(error)}"
                    warnings.warn(message, RuntimeWarning, stacklevel=2)
            return function(*arguments)

        return typed_like(function, fused)

    def _compiled(self, function: Callable[..., object]) -> Callable[..., object]:
        from torch._dynamo import config

        # torch would advise TF32, which biases the draws, and remark that it leaves an FFT unfused.
        warnings.filterwarnings("ignore", "TensorFloat32 tensor cores|Torchinductor does not support code generation")
        compiled = torch.compile(function, fullgraph=True, dynamic=False, options=self.options)
        with_raised_limits = config.patch(recompile_limit=MOST_VARIANTS, accumulated_recompile_limit=MOST_VARIANTS)
        return with_raised_limits(compiled)


def _cause_of(error: Exception) -> str:
    """The first line of the error that torch has wrapped, or of its own."""
    inner = getattr(error, "inner_exception", error)
    return str(inner).strip().splitlines()[0]
