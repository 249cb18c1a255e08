"""What a table must hold to be learnt from, by `fit` and by the dataset stage alike."""

import pandas as pd

from rkhs_langevin.errors import InputError
from rkhs_langevin.pipeline.sections.dataset import LearningTask
from rkhs_langevin.tables.encoding import Encoder
from rkhs_langevin.tables.kinds import kind_of


def task_of(target: pd.Series) -> LearningTask:
    """The task that a column suggests. Counts are never guessed."""
    if kind_of(target) == "category" or target.nunique() == 2:
        return "classification"
    return "regression"


def require_numbers(target: pd.Series, task: LearningTask) -> None:
    """Refuse a target of words or dates."""
    if kind_of(target) != "number":
        raise InputError(f"column {target.name!r} holds no numbers, so it cannot be a target of {task}")


def require_columns(encoder: Encoder) -> None:
    """Refuse a table whose every column the encoder has set aside, and say why it has."""
    if not encoder.columns:
        raise InputError(f"no column is left to learn from. {' '.join(encoder.notes)}")
