"""A fitted estimator as a netCDF file: numbers and JSON, with no pickle."""

from dataclasses import asdict, fields
from numbers import Integral
from typing import Any

import numpy as np
import xarray as xr
from sklearn.utils.validation import check_is_fitted

from rkhs_langevin.estimators.classifier import LangevinClassifier
from rkhs_langevin.estimators.latent import Latent
from rkhs_langevin.estimators.regressor import LangevinRegressor
from rkhs_langevin.estimators.scaling import Scaler
from rkhs_langevin.inference.propagation.observations import Counts, Errors, Labels
from rkhs_langevin.inference.propagation.prior import Prior
from rkhs_langevin.spectra.landmarks import LandmarkBasis
from rkhs_langevin.storage.files import PathLike
from rkhs_langevin.storage.netcdf import json_attr, load, save
from rkhs_langevin.tables.encoding import Encoder
from rkhs_langevin.tables.reading import ColumnReading, Reading

ESTIMATORS = {"regressor": LangevinRegressor, "classifier": LangevinClassifier}
OUTCOMES = {"errors": Errors, "labels": Labels, "counts": Counts}
PLAIN = ("n_features_in_", "feature_names_in_", "classes_", "y_centre_", "y_width_", "sharpness_")


def _name(table: dict[str, Any], instance: Any) -> str:
    return next(name for name, kind in table.items() if isinstance(instance, kind))


def save_estimator(estimator: Any, path: PathLike, groups: dict[str, xr.Dataset] | None = None, **attrs: Any) -> None:
    """Write all that prediction needs. That includes up to 2,000 scaled training inputs, the landmarks."""
    check_is_fitted(estimator)
    groups = {
        **(groups or {}),
        "scaler": xr.Dataset({name: ("feature", values) for name, values in vars(estimator.scaler_).items()}),
        "training": xr.Dataset({"outlier_score": ("row", estimator.outlier_scores_)}),
    }
    for index, latent in enumerate(estimator.latents_):
        groups[f"latents/{index}"] = xr.Dataset(
            {
                "length_scales": ("feature", latent.prior.length_scales),
                "landmarks": (("landmark", "feature"), latent.basis.landmarks),
                "coefficients": (("landmark", "mode"), latent.basis.coefficients),
                "draws": (("draw", "mode"), latent.draws),
            },
            attrs={"amplitude": latent.prior.amplitude},
        )
    parameters = estimator.fitted_parameters_
    seed = parameters["random_state"]
    described = {
        "type": _name(ESTIMATORS, estimator),
        "parameters": {
            "loss": parameters["loss"],
            "n_modes": parameters["n_modes"] and int(parameters["n_modes"]),
            "random_state": int(seed) if isinstance(seed, Integral) else None,
        },
        "fitted": {name: np.asarray(getattr(estimator, name)).tolist() for name in PLAIN if hasattr(estimator, name)},
        "encoder": asdict(estimator.encoder_),
        "inputs": {
            "names": estimator.column_names_,
            "by_name": estimator.by_name_,
            "reading": asdict(estimator.reading_),
            "gap_weights": estimator.gap_weights_.tolist(),
        },
        "latents": [
            [_name(OUTCOMES, latent.outcome), asdict(latent.outcome), latent.diagnostics]
            for latent in estimator.latents_
        ],
    }
    save(xr.DataTree.from_dict(groups), path, "model", estimator=described, **attrs)


def load_estimator(path: PathLike) -> Any:
    return estimator_from(load(path, "model"))


def _inputs_of_format_1(tree: xr.DataTree, described: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has no record of its inputs. With this one, such a model predicts as it did."""
    fitted = described["fitted"]
    positions = [f"x{index}" for index in range(fitted["n_features_in_"])]
    reading = Reading()
    if "summary" in tree.attrs:
        summary = json_attr(tree, "summary")
        reading.has_header = not any(note.startswith("No header") for note in summary["notes"])
        reading.target = summary["target"]
        reading.columns[reading.target] = ColumnReading("category" if "classes_" in fitted else "number")
    return {
        "names": fitted.get("feature_names_in_", positions),
        "by_name": "feature_names_in_" in fitted,
        "reading": asdict(reading),
        "gap_weights": [0.0] * len(described["encoder"]["columns"]),  # unknown values added no variance
    }


def estimator_from(tree: xr.DataTree) -> Any:
    described = json_attr(tree, "estimator")
    inputs = described["inputs"] if "inputs" in described else _inputs_of_format_1(tree, described)
    estimator = ESTIMATORS[described["type"]](**described["parameters"])
    estimator.fitted_parameters_ = described["parameters"]
    estimator.column_names_ = inputs["names"]
    estimator.by_name_ = inputs["by_name"]
    estimator.reading_ = Reading.from_dict(inputs["reading"])
    estimator.gap_weights_ = np.array(inputs["gap_weights"])
    for name, value in described["fitted"].items():
        if name in PLAIN:
            setattr(
                estimator,
                name,
                np.array(value, object if isinstance(value[0], str) else None) if isinstance(value, list) else value,
            )
    estimator.encoder_, estimator.outlier_scores_ = (
        Encoder.from_dict(described["encoder"]),
        tree["training"]["outlier_score"].values,
    )
    estimator.scaler_ = Scaler(*(tree["scaler"][field.name].values for field in fields(Scaler)))
    estimator.latents_ = []
    for index, (outcome, values, diagnostics) in enumerate(described["latents"]):
        group = tree[f"latents/{index}"]
        prior = Prior(float(group.attrs["amplitude"]), group["length_scales"].values)
        basis = LandmarkBasis(prior, group["landmarks"].values, group["coefficients"].values)
        estimator.latents_.append(Latent(prior, OUTCOMES[outcome](**values), basis, group["draws"].values, diagnostics))
    return estimator
