"""What a config holds: runs, which are made of the `sections`, and studies. config/README.md is generated from them.

Snakemake reads the config before every command, so nothing here may import a library slower than NumPy.
"""

from typing import Literal, Self, get_args

from pydantic import Field, model_validator

from rkhs_langevin.inference.scheme_names import SCHEME_NAMES
from rkhs_langevin.pipeline.sections.base import ConfigSection, RealNumber, Seed
from rkhs_langevin.pipeline.sections.compute import MinimizeConfig, ReferenceConfig
from rkhs_langevin.pipeline.sections.dataset import DatasetConfig, InputScaling, LearningTask
from rkhs_langevin.pipeline.sections.model import CONFIG_LOSSES, ModelConfig
from rkhs_langevin.pipeline.sections.spectrum import CLOSED_FORMS, UNIT_FAMILIES, SpectrumConfig
from rkhs_langevin.pipeline.sections.train import TrainConfig

# Each is the name of a module in `rkhs_langevin.studies`.
StudyName = Literal[
    "dimension_free",
    "moments",
    "ergodicity",
    "step_order",
    "galerkin",
    "gibbs",
    "minibatch",
    "theorems",
    "xu_equilibrium",
    "xu_gradients",
    "complexity",
    "second_order",
    "schemes",
]
STUDIES: tuple[StudyName, ...] = get_args(StudyName)

# By a loss's `target`. A loss of real targets serves any task.
TASK_OF_TARGET: dict[str, LearningTask] = {"label": "classification", "count": "counts"}


class RunConfig(ConfigSection):
    """One point of an experiment's sweep, with the defaults that depend on several sections filled in."""

    description: str = Field("", description="Shown in the report.")
    spectrum: SpectrumConfig = Field(default_factory=SpectrumConfig.model_construct)
    dataset: DatasetConfig = Field(default_factory=lambda: DatasetConfig.model_validate({}))
    model: ModelConfig = Field(default_factory=ModelConfig.model_construct)
    train: TrainConfig = Field(default_factory=TrainConfig.model_construct)
    minimize: MinimizeConfig = Field(default_factory=MinimizeConfig.model_construct)
    reference: ReferenceConfig = Field(default_factory=ReferenceConfig.model_construct)

    @model_validator(mode="after")
    def _sections_go_together(self) -> Self:
        if self.dataset.file and self.model_fields_set <= {"dataset", "description"}:
            self.model.kind = "auto"
        if self.model.kind == "auto":
            _check_automatic(self.dataset)
            return self
        self.dataset.task = _task(self.model.loss, self.dataset.task)
        _check_corruption(self.dataset)
        _check_model(self)
        self.dataset.scaling = self.dataset.scaling or _default_scaling(self)
        return self


class StudiesConfig(ConfigSection):
    """The numerical checks of the papers' claims."""

    run: list[StudyName] = Field(list(STUDIES), description="The studies to run.")
    effort: RealNumber = Field(
        1.0, ge=0.1, le=1000, description="Multiplies the chains; intervals shrink with its root."
    )
    seed: Seed = Field(0, description="For the noise and the batches.")
    schemes: list[str] = Field(
        ["semi_implicit", "postprocessed"],
        min_length=1,
        description="What `schemes` compares: names, or `file.py:function`.",
    )
    problem: str | None = Field(None, description="The experiment whose problem `schemes` uses; by default its own.")


def _check_automatic(dataset: DatasetConfig) -> None:
    if not dataset.file or dataset.outliers or dataset.label_noise or dataset.positive:
        raise ValueError("an automatic model needs `dataset.file`, without `outliers`, `label_noise` or `positive`")


def _task(loss: str, stated: LearningTask | None) -> LearningTask | None:
    """The task that the loss implies, else the one stated. Without either, the target's column will tell."""
    implied = TASK_OF_TARGET.get(CONFIG_LOSSES[loss].target) if loss in CONFIG_LOSSES else None
    if implied and stated and implied != stated:
        raise ValueError(f"`loss: {loss}` is for {implied}, and the dataset is for {stated}")
    return implied or stated


def _check_corruption(dataset: DatasetConfig) -> None:
    unsuitable = dataset.outliers if dataset.task == "classification" else dataset.label_noise
    if dataset.task and unsuitable:
        raise ValueError("`label_noise` is for classification, and `outliers` for the other tasks")


def _check_model(config: RunConfig) -> None:
    model = config.model
    scheme = config.train.scheme
    if not model.is_regularised and scheme in SCHEME_NAMES and scheme != "explicit":
        raise ValueError("`lam: 0` needs `scheme: explicit`, or `lam0` above 0")
    if model.kind != "kernel" and config.spectrum.family not in CLOSED_FORMS:
        raise ValueError(f"`kind: {model.kind}` needs a closed-form spectrum")


def _default_scaling(config: RunConfig) -> InputScaling:
    if config.model.kind == "network" or config.spectrum.family not in UNIT_FAMILIES:
        return "standard"
    return "none" if config.dataset.is_synthetic else "unit"  # synthetic inputs already lie in [0, 1]
