"""Gradient Langevin dynamics in a reproducing kernel Hilbert space."""

from importlib import import_module
from typing import TYPE_CHECKING

from rkhs_langevin._version import __version__ as __version__

# Names load on first use, so that importing the package does not wait for Numba or scikit-learn.
_MODULES = {
    "primitives": "backends.primitives",
    "losses": "likelihoods.losses",
    "bases": "spectra.bases",
    "kernels": "spectra.kernels",
}
_NAMES = {
    "InverseProblem": "bayesian.inverse",
    "ConvergenceWarning": "errors",
    "DivergenceError": "errors",
    "InputError": "errors",
    "LangevinClassifier": "estimators.classifier",
    "LangevinRegressor": "estimators.regressor",
    "load_estimator": "estimators.storage",
    "save_estimator": "estimators.storage",
    "Minimum": "inference.minimize",
    "minimize": "inference.minimize",
    "sample": "inference.sample",
    "to_arviz": "measure.arviz_groups",
    "Model": "models.base",
    "DiagonalModel": "models.diagonal",
    "GridModel": "models.grid",
    "LinearModel": "models.linear",
    "NetworkModel": "models.network",
    "Objective": "models.objective",
    "TorchObjective": "models.objective",
    "Problem": "models.problem",
    "TensorModel": "models.tensor",
    "nystrom": "spectra.nystrom",
    "Spectrum": "spectra.spectrum",
    "load": "storage.netcdf",
    "save": "storage.netcdf",
    "Table": "tables.reader",
    "read_table": "tables.reader",
}

if TYPE_CHECKING:  # the same names, for type checkers and editors
    from rkhs_langevin.backends import primitives as primitives
    from rkhs_langevin.bayesian.inverse import InverseProblem as InverseProblem
    from rkhs_langevin.errors import ConvergenceWarning as ConvergenceWarning
    from rkhs_langevin.errors import DivergenceError as DivergenceError
    from rkhs_langevin.errors import InputError as InputError
    from rkhs_langevin.estimators.classifier import LangevinClassifier as LangevinClassifier
    from rkhs_langevin.estimators.regressor import LangevinRegressor as LangevinRegressor
    from rkhs_langevin.estimators.storage import load_estimator as load_estimator
    from rkhs_langevin.estimators.storage import save_estimator as save_estimator
    from rkhs_langevin.inference.minimize import Minimum as Minimum
    from rkhs_langevin.inference.minimize import minimize as minimize
    from rkhs_langevin.inference.sample import sample as sample
    from rkhs_langevin.likelihoods import losses as losses
    from rkhs_langevin.measure.arviz_groups import to_arviz as to_arviz
    from rkhs_langevin.models.base import Model as Model
    from rkhs_langevin.models.diagonal import DiagonalModel as DiagonalModel
    from rkhs_langevin.models.grid import GridModel as GridModel
    from rkhs_langevin.models.linear import LinearModel as LinearModel
    from rkhs_langevin.models.network import NetworkModel as NetworkModel
    from rkhs_langevin.models.objective import Objective as Objective
    from rkhs_langevin.models.objective import TorchObjective as TorchObjective
    from rkhs_langevin.models.problem import Problem as Problem
    from rkhs_langevin.models.tensor import TensorModel as TensorModel
    from rkhs_langevin.spectra import bases as bases
    from rkhs_langevin.spectra import kernels as kernels
    from rkhs_langevin.spectra.nystrom import nystrom as nystrom
    from rkhs_langevin.spectra.spectrum import Spectrum as Spectrum
    from rkhs_langevin.storage.netcdf import load as load
    from rkhs_langevin.storage.netcdf import save as save
    from rkhs_langevin.tables.reader import Table as Table
    from rkhs_langevin.tables.reader import read_table as read_table
else:
    __all__ = sorted([*_MODULES, *_NAMES])

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return import_module(f"{__name__}.{_MODULES[name]}")
        if name in _NAMES:
            return getattr(import_module(f"{__name__}.{_NAMES[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
