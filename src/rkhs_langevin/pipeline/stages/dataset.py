"""The datasets stage: rows, a split, and scaling fitted on the training rows."""

import warnings

import numpy as np
import pandas as pd
import xarray as xr

from rkhs_langevin.errors import InputError, unknown
from rkhs_langevin.limits import require_memory
from rkhs_langevin.pipeline import synthetic
from rkhs_langevin.pipeline.config import SYNTHETIC, DatasetConfig
from rkhs_langevin.pipeline.stages.task import Task
from rkhs_langevin.tables import splitting
from rkhs_langevin.tables.categories import as_text, positions_among
from rkhs_langevin.tables.encoding import ColumnWarning, Encoder
from rkhs_langevin.tables.kinds import kind_of
from rkhs_langevin.tables.tables import read_training_table


def run(task: Task) -> None:
    config = DatasetConfig.model_validate(task.settings["dataset"])
    rng = np.random.default_rng(config.seed)
    notes: list[str] = []
    if config.kind in SYNTHETIC:
        require_memory(40.0 * config.rows * config.dimension, "the dataset", "lower rows or dimension")
        kind = str(config.kind)
        inputs, y = synthetic.generate(kind, config.rows, config.dimension, config.noise, rng)
    else:
        frame, target, notes = _table(config, task.inputs.get("table"))
        kind = config.task or (
            "classification" if kind_of(target) == "category" or target.nunique() == 2 else "regression"
        )
        y = _numeric_target(target, kind, config.positive, notes)
    test = splitting.at_random(len(y), config.test_share, rng, y if kind == "classification" else None)
    if config.kind not in SYNTHETIC:
        with warnings.catch_warnings(action="ignore", category=ColumnWarning):  # the notes say so
            encoder = Encoder.fit(frame[~test])
            inputs = encoder.transform(frame)
        notes = notes + encoder.notes
        if not encoder.columns:
            raise InputError(f"no column is left to learn from. {' '.join(encoder.notes)}")
    centre, width = _scaling(inputs[~test], config.scaling)
    # A table's regression target is standardised too, so that one λ and loss scale suit any units.
    standardise = kind == "regression" and config.kind not in SYNTHETIC
    y_centre, y_width = _scaling(y[~test], "standard" if standardise else "none")
    y, corrupted = (y - y_centre) / y_width, np.zeros(len(y), bool)
    y[~test], corrupted[~test] = synthetic.corrupt(kind, y[~test], config.outliers or config.label_noise, rng)
    data = xr.Dataset(
        {
            "inputs": (("row", "input"), (inputs - centre) / width),
            "y": ("row", y),
            "test": ("row", test),
            "corrupted": ("row", corrupted),
            "centre": ("input", centre),
            "width": ("input", width),
        }
    )
    if config.kind in SYNTHETIC:
        data["truth"] = "row", synthetic.latent(kind, inputs)
    task.save(data, "dataset", config.seed, task=kind, notes=notes, y_centre=float(y_centre), y_width=float(y_width))


def _table(config: DatasetConfig, path: str | None) -> tuple[pd.DataFrame, pd.Series, list[str]]:
    if path is None:
        from sklearn import datasets

        frame, target = getattr(datasets, f"load_{config.kind}")(return_X_y=True, as_frame=True)
        return frame, target, []
    return read_training_table(path, config, str(config.target), config.task).split(str(config.target))


def _numeric_target(target: pd.Series, kind: str, positive: str | None, notes: list[str]) -> np.ndarray:
    if kind != "classification":
        if kind_of(target) != "number":
            raise InputError(f"column {target.name!r} holds no numbers, so it cannot be a target of {kind}")
        return target.to_numpy(float)
    labels = as_text(target)
    classes = list(as_text(target.drop_duplicates().sort_values()))
    if len(classes) == 1:
        raise InputError(f"the target has one class, {classes[0]!r}")
    if positive is None and len(classes) > 2:
        raise InputError(
            f"the target has {len(classes)} classes: name one as `positive`, or use `model: {{kind: auto}}`"
        )
    (position,) = positions_among(pd.Series([positive or classes[-1]]), classes)
    if position < 0:
        raise unknown("class", positive, classes)
    positive = classes[position]
    notes.append(f"Class {positive!r} is +1.")
    return np.where(labels == positive, 1.0, -1.0)


def _scaling(values: np.ndarray, scaling: str | None) -> tuple[np.ndarray, np.ndarray]:
    if scaling == "none":
        return np.zeros(values.shape[1:]), np.ones(values.shape[1:])
    centre, width = (values.min(0), np.ptp(values, axis=0)) if scaling == "unit" else (values.mean(0), values.std(0))
    return centre, np.where(width > 0, width, 1)
