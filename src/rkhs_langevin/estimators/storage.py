"""A fitted estimator as a netCDF file: numbers and JSON, with no pickle. docs/formats.md describes it."""

from dataclasses import asdict, fields
from numbers import Integral
from typing import Any, TypedDict

import numpy as np
import xarray as xr
from sklearn.utils.validation import check_is_fitted

from rkhs_langevin.estimators.base import FittedParameters, LangevinEstimator
from rkhs_langevin.estimators.classifier import LangevinClassifier
from rkhs_langevin.estimators.regressor import LangevinRegressor
from rkhs_langevin.estimators.scaling import Scaler
from rkhs_langevin.inference.convergence import ESTIMATOR_THRESHOLDS, Verdict
from rkhs_langevin.inference.propagation.latent import LatentFunction
from rkhs_langevin.inference.propagation.observations.counts import PoissonCounts
from rkhs_langevin.inference.propagation.observations.labels import NoisyLabels
from rkhs_langevin.inference.propagation.observations.residuals import ResidualModel
from rkhs_langevin.inference.propagation.prior import MaternPrior
from rkhs_langevin.spectra.landmark_basis import LandmarkBasis
from rkhs_langevin.storage.files import PathLike
from rkhs_langevin.storage.netcdf import json_attr, load, save
from rkhs_langevin.tables.encoding import Encoder
from rkhs_langevin.tables.reading import ColumnReading, Reading

STORED_ESTIMATORS = {kind._stored_name: kind for kind in (LangevinRegressor, LangevinClassifier)}
STORED_PREDICTIVES = {kind.stored_name: kind for kind in (ResidualModel, NoisyLabels, PoissonCounts)}
# Numbers and vectors, each stored under its own name if the estimator has it.
STORED_ATTRIBUTES = ("n_features_in_", "feature_names_in_", "classes_", "y_centre_", "y_width_", "sharpness_")

LatentRecord = tuple[str, dict[str, float], dict[str, float]]  # its predictive's name and fields, and its verdict


class InputsRecord(TypedDict):
    """How new inputs are matched and read."""

    names: list[str]
    by_name: bool
    reading: dict[str, Any]
    gap_weights: list[float]


class EstimatorRecord(TypedDict):
    """The file's JSON attribute `estimator`: all but the large arrays."""

    type: str
    parameters: FittedParameters
    fitted: dict[str, Any]
    encoder: dict[str, Any]
    inputs: InputsRecord  # not in format 1
    latents: list[LatentRecord]


def save_estimator(
    estimator: LangevinRegressor | LangevinClassifier,
    path: PathLike,
    groups: dict[str, xr.Dataset] | None = None,
    **attrs: object,
) -> None:
    """Write all that prediction needs to a [`model` file](formats.md), whole or not at all.

    The file holds scaled training inputs, by default up to 2,000 rows, so share it as you would the data.

    Args:
        estimator: A fitted one. Its parameters are saved as they were at the fit, without `device`, and with
            `random_state` only if that is a whole number.
        path: The netCDF file to write or replace.
        groups: Datasets of your own to store beside the model, by name.
        **attrs: [Attributes of your own](formats.md#attributes).
    """
    check_is_fitted(estimator)
    groups = dict(groups or {})
    groups["scaler"] = xr.Dataset({name: ("feature", values) for name, values in vars(estimator.scaler_).items()})
    groups["training"] = xr.Dataset({"outlier_score": ("row", estimator.outlier_scores_)})
    for index, latent in enumerate(estimator.latents_):
        groups[f"latents/{index}"] = _latent_arrays(latent)
    save(xr.DataTree.from_dict(groups), path, "model", estimator=_record_of(estimator), **attrs)


def load_estimator(path: PathLike) -> LangevinRegressor | LangevinClassifier:
    """Read a model file. It holds no pickle, so reading it runs no code.

    Args:
        path: A file that `save_estimator` or `rkhs-langevin fit` wrote, in this version or an earlier one.

    Returns:
        The fitted estimator, which predicts as the saved one did. Its `device` is None.

    Raises:
        InputError: If the file is missing or damaged, holds no model, or needs a later version.
    """
    tree = load(path, "model")
    record: EstimatorRecord = json_attr(tree, "estimator")
    estimator = STORED_ESTIMATORS[record["type"]](**record["parameters"])
    estimator.fitted_parameters_ = record["parameters"]
    for name in STORED_ATTRIBUTES:
        if name in record["fitted"]:
            setattr(estimator, name, _restored(record["fitted"][name]))
    inputs = record["inputs"] if "inputs" in record else _inputs_of_format_1(tree, record)
    estimator.column_names_ = inputs["names"]
    estimator.by_name_ = inputs["by_name"]
    estimator.reading_ = Reading.from_dict(inputs["reading"])
    estimator.gap_weights_ = np.array(inputs["gap_weights"])
    estimator.encoder_ = Encoder.from_dict(record["encoder"])
    estimator.scaler_ = Scaler(**{field.name: np.asarray(tree["scaler"][field.name]) for field in fields(Scaler)})
    estimator.outlier_scores_ = np.asarray(tree["training"]["outlier_score"])
    estimator.latents_ = [
        _latent_from(tree[f"latents/{index}"].to_dataset(), latent) for index, latent in enumerate(record["latents"])
    ]
    return estimator


def _record_of(estimator: LangevinEstimator) -> EstimatorRecord:
    present = [name for name in STORED_ATTRIBUTES if hasattr(estimator, name)]
    return EstimatorRecord(
        type=estimator._stored_name,
        parameters=_storable(estimator.fitted_parameters_),
        fitted={name: np.asarray(getattr(estimator, name)).tolist() for name in present},
        encoder=asdict(estimator.encoder_),
        inputs=InputsRecord(
            names=estimator.column_names_,
            by_name=estimator.by_name_,
            reading=asdict(estimator.reading_),
            gap_weights=estimator.gap_weights_.tolist(),
        ),
        latents=[_latent_record(latent) for latent in estimator.latents_],
    )


def _storable(parameters: FittedParameters) -> FittedParameters:
    """JSON takes neither NumPy's integers nor a generator."""
    n_modes = parameters["n_modes"]
    seed = parameters["random_state"]
    return FittedParameters(
        loss=parameters["loss"],
        n_modes=None if n_modes is None else int(n_modes),
        random_state=int(seed) if isinstance(seed, Integral) else None,
    )


def _restored(value: object) -> object:
    """A list as the array that it was; scikit-learn keeps text in arrays of objects."""
    if not isinstance(value, list):
        return value
    return np.array(value, object if isinstance(value[0], str) else None)


def _latent_record(latent: LatentFunction) -> LatentRecord:
    verdict = {name: float(value) for name, value in latent.verdict.attrs().items()}
    return latent.predictive.stored_name, asdict(latent.predictive), verdict


def _latent_arrays(latent: LatentFunction) -> xr.Dataset:
    arrays = {
        "length_scales": ("feature", latent.prior.length_scales),
        "landmarks": (("landmark", "feature"), latent.basis.landmarks),
        "coefficients": (("landmark", "mode"), latent.basis.coefficients),
        "draws": (("draw", "mode"), latent.draws),
    }
    return xr.Dataset(arrays, attrs={"amplitude": latent.prior.amplitude})


def _latent_from(arrays: xr.Dataset, record: LatentRecord) -> LatentFunction:
    predictive_name, predictive_fields, verdict = record
    prior = MaternPrior(float(arrays.attrs["amplitude"]), arrays["length_scales"].values)
    return LatentFunction(
        prior=prior,
        basis=LandmarkBasis(prior, arrays["landmarks"].values, arrays["coefficients"].values),
        draws=arrays["draws"].values,
        verdict=Verdict.from_attrs(verdict, unstated=ESTIMATOR_THRESHOLDS),
        predictive=STORED_PREDICTIVES[predictive_name](**predictive_fields),
    )


def _inputs_of_format_1(tree: xr.DataTree, record: EstimatorRecord) -> InputsRecord:
    """Format 1 has no record of its inputs. With this one, such a model predicts as it did."""
    fitted = record["fitted"]
    array_names = [f"x{index}" for index in range(fitted["n_features_in_"])]
    reading = Reading()
    if "summary" in tree.attrs:
        summary = json_attr(tree, "summary")
        reading.has_header = not any(note.startswith("No header") for note in summary["notes"])
        reading.target = summary["target"]
        reading.columns[summary["target"]] = ColumnReading("category" if "classes_" in fitted else "number")
    return InputsRecord(
        names=fitted.get("feature_names_in_", array_names),
        by_name="feature_names_in_" in fitted,
        reading=asdict(reading),
        gap_weights=[0.0] * len(record["encoder"]["columns"]),  # unknown values added no variance
    )
