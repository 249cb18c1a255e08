"""The datasets stage: rows, a split, and scaling fitted on the training rows."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
import xarray as xr

from rkhs_langevin.errors import InputError, unknown
from rkhs_langevin.limits import require_memory
from rkhs_langevin.pipeline import synthetic
from rkhs_langevin.pipeline.sections.dataset import DatasetConfig, InputScaling, LearningTask
from rkhs_langevin.pipeline.stages.task import Task
from rkhs_langevin.pipeline.targets import require_columns, require_numbers, task_of
from rkhs_langevin.tables import splitting
from rkhs_langevin.tables.categories import as_text, positions_among
from rkhs_langevin.tables.encoding import ColumnWarning, Encoder
from rkhs_langevin.tables.reader import read_training_table

BYTES_PER_SYNTHETIC_INPUT = 40.0  # a float64, and the temporary arrays that the truth takes


@dataclass(frozen=True, kw_only=True)
class _UnscaledRows:
    task: LearningTask
    inputs: np.ndarray
    y: np.ndarray
    test: np.ndarray  # whether each row is held out
    notes: list[str]


class _Rescaling(NamedTuple):
    centre: np.ndarray
    width: np.ndarray

    def apply(self, values: np.ndarray) -> np.ndarray:
        return (values - self.centre) / self.width


def run(task: Task) -> None:
    """Write a `dataset` file."""
    config = DatasetConfig.model_validate(task.settings["dataset"])
    rng = np.random.default_rng(config.seed)
    rows = _generate(config, rng) if config.is_synthetic else _read(config, task.inputs.get("table"), rng)
    train = ~rows.test

    input_scaling = _fit_rescaling(rows.inputs[train], config.scaling)
    # A table's regression target is standardised too, so that one λ and loss scale suit any units.
    standardise_y = rows.task == "regression" and not config.is_synthetic
    y_scaling = _fit_rescaling(rows.y[train], "standard" if standardise_y else "none")

    y = y_scaling.apply(rows.y)
    corrupted = np.zeros(len(y), bool)
    y[train], corrupted[train] = synthetic.corrupt(rows.task, y[train], config.outliers or config.label_noise, rng)

    data = xr.Dataset(
        {
            "inputs": (("row", "input"), input_scaling.apply(rows.inputs)),
            "y": ("row", y),
            "test": ("row", rows.test),
            "corrupted": ("row", corrupted),
            "centre": ("input", input_scaling.centre),
            "width": ("input", input_scaling.width),
        }
    )
    if config.is_synthetic:
        data["truth"] = ("row", synthetic.latent(rows.task, rows.inputs))
    task.save(
        data,
        "dataset",
        seed=config.seed,
        task=rows.task,
        notes=rows.notes,
        y_centre=float(y_scaling.centre),
        y_width=float(y_scaling.width),
    )


def _generate(config: DatasetConfig, rng: np.random.Generator) -> _UnscaledRows:
    size = BYTES_PER_SYNTHETIC_INPUT * config.rows * config.dimension
    require_memory(size, "the dataset", "lower rows or dimension")
    task = cast(LearningTask, config.kind)
    inputs = rng.random((config.rows, config.dimension))
    y = synthetic.draw_targets(task, inputs, config.noise, rng)
    return _UnscaledRows(task=task, inputs=inputs, y=y, test=_test_rows(task, y, config.test_share, rng), notes=[])


def _read(config: DatasetConfig, path: str | None, rng: np.random.Generator) -> _UnscaledRows:
    frame, target, notes = _table(config, path)
    task = config.task or task_of(target)
    if task == "classification":
        positive = _positive_class(target, config.positive)
        notes.append(f"Class {positive!r} is +1.")
        y = np.where(as_text(target) == positive, 1.0, -1.0)
    else:
        require_numbers(target, task)
        y = target.to_numpy(float)
    test = _test_rows(task, y, config.test_share, rng)
    with warnings.catch_warnings(action="ignore", category=ColumnWarning):  # the notes say so
        encoder = Encoder.fit(frame[~test])
        inputs = encoder.transform(frame)
    require_columns(encoder)
    return _UnscaledRows(task=task, inputs=inputs, y=y, test=test, notes=notes + encoder.notes)


def _table(config: DatasetConfig, path: str | None) -> tuple[pd.DataFrame, pd.Series, list[str]]:
    """The features, the target and the notes of the user's file; without one, of scikit-learn's table."""
    if path is None:
        from sklearn import datasets

        load = getattr(datasets, f"load_{config.kind}")
        frame, target = load(return_X_y=True, as_frame=True)
        return frame, target, []
    column = str(config.target)
    return read_training_table(path, config, column, config.task).split(column)


def _positive_class(target: pd.Series, wanted: str | None) -> str:
    """The class that becomes +1, as the table spells it."""
    classes = list(as_text(target.drop_duplicates().sort_values()))
    if len(classes) == 1:
        raise InputError(f"the target has one class, {classes[0]!r}")
    if wanted is None and len(classes) > 2:
        raise InputError(
            f"the target has {len(classes)} classes: name one as `positive`, or use `model: {{kind: auto}}`"
        )
    (position,) = positions_among(pd.Series([wanted or classes[-1]]), classes)
    if position < 0:
        raise unknown("class", wanted, classes)
    return classes[position]


def _test_rows(task: LearningTask, y: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    classes = y if task == "classification" else None
    return splitting.at_random(len(y), share, rng, classes)


def _fit_rescaling(values: np.ndarray, scaling: InputScaling | None) -> _Rescaling:
    if scaling == "none":
        return _Rescaling(np.zeros(values.shape[1:]), np.ones(values.shape[1:]))
    if scaling == "unit":
        centre = values.min(0)
        width = np.ptp(values, axis=0)
    else:
        centre = values.mean(0)
        width = values.std(0)
    return _Rescaling(centre, np.where(width > 0, width, 1))
