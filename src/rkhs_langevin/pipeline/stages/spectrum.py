"""The spectra stage, and reading its file back as a `Spectrum`."""

from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from rkhs_langevin.pipeline.config import UNIT_FAMILIES, SpectrumConfig
from rkhs_langevin.pipeline.stages.plugins import load_plugin
from rkhs_langevin.pipeline.stages.task import Task
from rkhs_langevin.spectra import bases as closed_form
from rkhs_langevin.spectra import kernels
from rkhs_langevin.spectra.landmarks import LandmarkBasis, nystrom
from rkhs_langevin.spectra.spectrum import Spectrum
from rkhs_langevin.storage.netcdf import json_attr, load

KERNELS = {"matern": kernels.Matern, "rbf": kernels.RBF, "linear": kernels.Linear}


def configured(kind: Any, values: dict[str, Any]) -> Any:
    """An instance of a dataclass, from those of `values` that it has fields for."""
    return kind(
        **{
            field.name: values[field.name]
            for field in (fields(kind) if is_dataclass(kind) else ())
            if field.name in values
        }
    )


def _kernel(config: SpectrumConfig, dimension: int) -> Any:
    if config.kernel:
        return load_plugin(config.kernel)
    length_scale = config.length_scale or (0.2 if config.family in UNIT_FAMILIES else float(np.sqrt(dimension)))
    return configured(
        {**closed_form.BY_NAME, **KERNELS}[config.family], {**config.model_dump(), "length_scale": length_scale}
    )


def run(task: Task) -> None:
    config, dimension = (SpectrumConfig.model_validate(task.settings["spectrum"]), task.settings.get("dimension"))
    if dimension is None:
        data = load(task.inputs["dataset"], "dataset")
        inputs = data["inputs"].values[~data["test"].values]
        dimension = inputs.shape[1]
    if isinstance(kernel := _kernel(config, dimension), closed_form.ClosedForm):
        spectrum = kernel.spectrum(config.n_modes, dimension)
    else:
        spectrum = nystrom(kernel, inputs, config.n_modes, n_landmarks=config.landmarks, seed=config.seed)
    if config.rescale:
        spectrum = spectrum.rescaled(config.rescale)
    result = xr.Dataset({"eigenvalues": ("mode", spectrum.eigenvalues)})
    if isinstance(spectrum.basis, LandmarkBasis):
        result["landmarks"] = ("landmark", "input"), spectrum.basis.landmarks
        result["coefficients"] = ("landmark", "mode"), spectrum.basis.coefficients
    measures = {name: getattr(spectrum, name) for name in ("dimension", "trace", "decay_exponent", "truncated_mass")}
    task.save(result, "spectrum", config.seed, **measures)


def load_spectrum(path: str) -> Spectrum:
    tree = load(path, "spectrum")
    config, dimension = (
        SpectrumConfig.model_validate(json_attr(tree, "config")["spectrum"]),
        int(tree.attrs["dimension"]),
    )
    eigenvalues, trace = tree["eigenvalues"].values, float(tree.attrs["trace"])
    if isinstance(kernel := _kernel(config, dimension), closed_form.ClosedForm):
        return replace(kernel.spectrum(config.n_modes, dimension), eigenvalues=eigenvalues, trace=trace)
    return Spectrum(
        eigenvalues, LandmarkBasis(kernel, tree["landmarks"].values, tree["coefficients"].values), dimension, trace
    )
