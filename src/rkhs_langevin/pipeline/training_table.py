"""What `fit` is asked to do, and its table made ready: the task, the features, and the rows to hold out."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from rkhs_langevin.errors import InputError
from rkhs_langevin.pipeline.sections.dataset import LearningTask
from rkhs_langevin.pipeline.targets import require_numbers, task_of
from rkhs_langevin.tables import splitting
from rkhs_langevin.tables.categories import as_text
from rkhs_langevin.tables.options import ReadOptions
from rkhs_langevin.tables.reader import read_training_table
from rkhs_langevin.tables.reading import Reading

FEWEST_TO_HOLD_OUT = 20  # rows; a share of fewer says nothing of the error, and the fit needs them all
# A larger table, if split at random, is fitted only once: a few held-out rows measure the error, and would add little.
MOST_ROWS_TO_REFIT = 50_000
HELD_OUT_OF_LARGE_TABLE = 2000
MOST_CLASS_CODES = 10  # this few whole numbers may well stand for classes, so a note says so


@dataclass(frozen=True, kw_only=True)
class FitRequest:
    """The arguments of `rkhs-langevin fit`."""

    table: Path
    target: str
    options: ReadOptions
    task: LearningTask | None  # None lets the target tell
    seed: int
    held_out_share: float
    group: str | None = None  # the column whose groups are held out whole
    time: str | None = None  # the column whose latest rows are held out
    device: str | None = None

    @property
    def splits_at_random(self) -> bool:
        """Whether no column decides which rows are held out."""
        return not (self.group or self.time)


@dataclass(frozen=True, kw_only=True)
class TrainingTable:
    """The rows that have a target, indexed by their source lines."""

    task: LearningTask
    features: pd.DataFrame
    y: pd.Series
    held_out: np.ndarray  # whether each row is
    notes: list[str]
    source: pd.DataFrame  # every row and column that was read
    reading: Reading


def prepare_table(request: FitRequest) -> TrainingTable:
    """Read the table, and refuse it if nothing can be learnt from it."""
    table = read_training_table(request.table, request.options, request.target, request.task)
    features, y, notes = table.split(request.target)
    task = request.task or task_of(y)
    if task == "classification":
        y = as_text(y)
    else:
        require_numbers(y, task)
        if request.task is None and _may_be_class_codes(y):
            notes.append(
                f"The target's {y.nunique()} values are read as quantities; if they are classes, give --task "
                "classification."
            )
    split_column = request.group or request.time
    if split_column:
        held_out = _split_by_column(request, table.column(split_column)[features.index])
    else:
        held_out = _split_at_random(request, y, task)
    if request.group in features:
        features = features.drop(columns=request.group)
    if len(features) < 2 or features.shape[1] == 0:
        raise InputError(f"{request.table} needs two rows or more, and a column besides the target")
    return TrainingTable(
        task=task, features=features, y=y, held_out=held_out, notes=notes, source=table.frame, reading=table.reading
    )


def describe_split(request: FitRequest, held_out: np.ndarray) -> str | None:
    """How many rows were held out, and how they were chosen; None if there are none."""
    if not held_out.any():
        return None
    count = f"{held_out.sum():,} rows"
    if request.group:
        return f"{count}, whole groups of {request.group!r}"
    if request.time:
        return f"{count}, the latest by {request.time!r}"
    return f"{count}, chosen at random"


def _may_be_class_codes(y: pd.Series) -> bool:
    return (y % 1 == 0).all() and y.nunique() <= MOST_CLASS_CODES


def _split_by_column(request: FitRequest, column: pd.Series) -> np.ndarray:
    if not request.held_out_share:
        return np.zeros(len(column), bool)
    if request.group:
        return splitting.by_group(column, request.held_out_share, np.random.default_rng(request.seed))
    return splitting.by_time(column, request.held_out_share)


def _split_at_random(request: FitRequest, y: pd.Series, task: LearningTask) -> np.ndarray:
    share = request.held_out_share
    if not share or len(y) < FEWEST_TO_HOLD_OUT:
        return np.zeros(len(y), bool)
    if len(y) > MOST_ROWS_TO_REFIT:
        share = min(share, HELD_OUT_OF_LARGE_TABLE / len(y))
    classes = y.to_numpy() if task == "classification" else None
    return splitting.at_random(len(y), share, np.random.default_rng(request.seed), classes)
