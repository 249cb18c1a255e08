"""What an estimator's `device` means: NumPy without one, and torch with one."""

from typing import Literal

from rkhs_langevin.backends.base import Backend
from rkhs_langevin.backends.choice import make_backend


def library_for(device: str | None) -> Literal["numpy", "torch"]:
    """The array library, as `sample` names it."""
    return "numpy" if device is None else "torch"


def backend_on(device: str | None) -> Backend:
    """That library's backend, in float64."""
    return make_backend(library_for(device), "float64", device)
