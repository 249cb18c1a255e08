"""From a user's `backend`, `dtype`, `device` and `compile` to a backend."""

import numpy as np
from numpy.typing import DTypeLike

from rkhs_langevin.backends.base import Backend
from rkhs_langevin.backends.cpu.backend import NumpyBackend
from rkhs_langevin.errors import InputError, unknown


def make_backend(name: str, dtype: DTypeLike, device: str | None, compile: bool | None = None) -> Backend:
    """The backend of this `name`, if the other options go with it."""
    if dtype not in ("float32", "float64", np.float32, np.float64):
        raise InputError(f"dtype must be 'float32' or 'float64', not {dtype!r}")
    if compile not in (None, True, False):
        raise InputError(f"compile must be True, False or None, not {compile!r}")
    if name == "numpy":
        if device not in (None, "cpu"):
            raise InputError(f"device={device!r} needs backend='torch'")
        if compile is not None:
            raise InputError(f"compile={compile!r} needs backend='torch'")
        return NumpyBackend(dtype)
    if name != "torch":
        raise unknown("backend", name, ["numpy", "torch"])
    try:
        from rkhs_langevin.backends.torch.backend import TorchBackend
    except ModuleNotFoundError as error:
        raise InputError(f"backend='torch' needs the torch package: {error}") from None
    return TorchBackend(dtype, device, compile)
