"""Gradient Langevin dynamics in a reproducing kernel Hilbert space."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that importing the package does not wait for Numba or scikit-learn.
_MODULES = {
    "losses": "models.losses",
    "kernels": "spectra.kernels",
    "bases": "spectra.closed_form",
    "primitives": "backends.primitives",
}
_NAMES = {
    "ConvergenceWarning": "errors",
    "DivergenceError": "errors",
    "InputError": "errors",
    "Model": "models.base",
    "LinearModel": "models.linear",
    "DiagonalModel": "models.diagonal",
    "GridModel": "models.grid",
    "NetworkModel": "models.network",
    "TensorModel": "models.tensor",
    "Objective": "models.objective",
    "TorchObjective": "models.objective",
    "Problem": "models.problem",
    "InverseProblem": "models.inverse",
    "Spectrum": "spectra.spectrum",
    "nystrom": "spectra.landmarks",
    "sample": "sampling.sample",
    "minimize": "minimizing",
    "save": "store",
    "load": "store",
    "LangevinRegressor": "estimators.regressor",
    "LangevinClassifier": "estimators.classifier",
    "save_estimator": "estimators.storage",
    "load_estimator": "estimators.storage",
    "read_table": "datasets.tables",
}
__all__ = sorted([*_MODULES, *_NAMES])


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{_MODULES[name]}")
    if name in _NAMES:
        return getattr(import_module(f"{__name__}.{_NAMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
