"""The spectra stage, and reading its file back as a `Spectrum`."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import xarray as xr

from rkhs_langevin.pipeline.sections.base import configured
from rkhs_langevin.pipeline.sections.spectrum import UNIT_FAMILIES, UNIT_LENGTH_SCALE, SpectrumConfig
from rkhs_langevin.pipeline.stages.plugins import load_plugin
from rkhs_langevin.pipeline.stages.task import Task
from rkhs_langevin.spectra import bases, kernels
from rkhs_langevin.spectra.landmark_basis import LandmarkBasis
from rkhs_langevin.spectra.nystrom import nystrom
from rkhs_langevin.spectra.spectrum import Spectrum
from rkhs_langevin.storage.netcdf import json_attr, load

FAMILY_CLASSES: dict[str, type] = {
    **bases.BY_NAME,
    "matern": kernels.Matern,
    "rbf": kernels.RBF,
    "linear": kernels.Linear,
}


def run(task: Task) -> None:
    """Write a `spectrum` file."""
    config = SpectrumConfig.model_validate(task.settings["spectrum"])
    spectrum = _compute(config, task)
    if config.rescale:
        spectrum = spectrum.rescaled(config.rescale)
    result = xr.Dataset({"eigenvalues": ("mode", spectrum.eigenvalues)})
    if isinstance(spectrum.basis, LandmarkBasis):
        result["landmarks"] = (("landmark", "input"), spectrum.basis.landmarks)
        result["coefficients"] = (("landmark", "mode"), spectrum.basis.coefficients)
    task.save(
        result,
        "spectrum",
        seed=config.seed,
        dimension=spectrum.dimension,
        trace=spectrum.trace,
        decay_exponent=spectrum.decay_exponent,
        truncated_mass=spectrum.truncated_mass,
    )


def load_spectrum(path: str) -> Spectrum:
    """The file holds the numbers, and the kernel is made again from its settings."""
    tree = load(path, "spectrum")
    config = SpectrumConfig.model_validate(json_attr(tree, "config")["spectrum"])
    dimension = int(tree.attrs["dimension"])
    eigenvalues = tree["eigenvalues"].to_numpy()
    trace = float(tree.attrs["trace"])
    kernel = _kernel(config, dimension)
    if isinstance(kernel, bases.ClosedForm):
        return replace(kernel.spectrum(config.n_modes, dimension), eigenvalues=eigenvalues, trace=trace)
    basis = LandmarkBasis(kernel, tree["landmarks"].to_numpy(), tree["coefficients"].to_numpy())
    return Spectrum(eigenvalues, basis, dimension, trace)


def _compute(config: SpectrumConfig, task: Task) -> Spectrum:
    if "dimension" in task.settings:
        inputs = None  # a closed form needs none
        dimension = task.settings["dimension"]
    else:
        data = load(task.inputs["dataset"], "dataset")
        inputs = data["inputs"].to_numpy()[~data["test"].to_numpy()]
        dimension = inputs.shape[1]
    kernel = _kernel(config, dimension)
    if isinstance(kernel, bases.ClosedForm):
        return kernel.spectrum(config.n_modes, dimension)
    return nystrom(kernel, inputs, config.n_modes, n_landmarks=config.landmarks, seed=config.seed)


def _kernel(
    config: SpectrumConfig, dimension: int
) -> bases.ClosedForm | Callable[[np.ndarray, np.ndarray], np.ndarray]:
    if config.kernel:
        return load_plugin(config.kernel)
    # Standardised inputs lie about √dimension apart.
    default_length = UNIT_LENGTH_SCALE if config.family in UNIT_FAMILIES else math.sqrt(dimension)
    values = config.model_dump() | {"length_scale": config.length_scale or default_length}
    return configured(FAMILY_CLASSES[config.family], values)
