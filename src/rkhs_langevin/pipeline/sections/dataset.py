"""The config's `dataset` section."""

from typing import Literal, Self, get_args

from pydantic import Field, model_validator

from rkhs_langevin.limits import MAX_ROWS
from rkhs_langevin.pipeline.sections.base import ConfigSection, RealNumber, Seed, WholeNumber
from rkhs_langevin.tables.options import ReadOptions

LearningTask = Literal["regression", "classification", "counts"]
LEARNING_TASKS: tuple[LearningTask, ...] = get_args(LearningTask)
InputScaling = Literal["standard", "unit", "none"]


class DatasetConfig(ConfigSection, ReadOptions):
    """Where the rows come from, and how they are split, scaled and corrupted."""

    kind: Literal[LearningTask, "breast_cancer", "diabetes", "iris", "wine", "digits"] | None = Field(
        None,
        description="Synthetic (the first three; `regression` unless `file` is given) or one of scikit-learn's tables.",
    )
    file: str | None = Field(None, description="A table in data/raw/: CSV, TSV, Parquet or xlsx.")
    target: str | None = Field(None, description="The column of `file` to predict.")
    task: LearningTask | None = Field(
        None, description="What a table's target is; by default the loss or the column tells."
    )
    positive: str | None = Field(None, description="The class that becomes +1; by default the later of two.")
    rows: WholeNumber = Field(256, ge=2, le=MAX_ROWS, description="Synthetic rows, test rows included.")
    dimension: WholeNumber = Field(1, ge=1, le=1000, description="Synthetic inputs.")
    noise: RealNumber = Field(0.2, ge=0, description="The sd of synthetic regression noise.")
    outliers: RealNumber = Field(0.0, ge=0, lt=1, description="Share of training targets moved by 3 to 6 sd.")
    label_noise: RealNumber = Field(0.0, ge=0, lt=1, description="Share of training labels flipped.")
    test_share: RealNumber = Field(0.25, ge=0, lt=1, description="Share of rows held out.")
    scaling: InputScaling | None = Field(
        None, description="Of the inputs, fitted on training rows; by default what the spectrum needs."
    )
    seed: Seed = Field(0, description="For the data, the split and the corruption.")

    @property
    def is_synthetic(self) -> bool:
        """Whether the rows are generated. Such a kind is named for its task."""
        return self.kind in LEARNING_TASKS

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.file and self.kind:
            raise ValueError("give `kind` or `file`, not both")
        if (self.file is None) != (self.target is None):
            raise ValueError("`file` and `target` go together")
        if not self.file:
            self.kind = self.kind or "regression"
            self.task = _task_of_kind(self.kind)
        return self


def _task_of_kind(kind: str) -> LearningTask:
    for task in LEARNING_TASKS:
        if kind == task:
            return task
    return "regression" if kind == "diabetes" else "classification"
