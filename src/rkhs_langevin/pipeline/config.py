"""The config's keys, defaults and meanings. config/README.md is generated from them."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from rkhs_langevin.limits import MAX_CHAINS, MAX_LANDMARKS, MAX_MODES, MAX_ROWS, MAX_SEED, MAX_STEPS
from rkhs_langevin.tables.options import ReadOptions

UNIT_FAMILIES = ("power_law", "brownian_motion", "brownian_bridge", "periodic_matern")
CLOSED_FORMS = (*UNIT_FAMILIES, "gaussian")
SYNTHETIC = ("regression", "classification", "counts")
SCHEMES = ("semi_implicit", "explicit", "postprocessed", "hmc", "preconditioned")
LABEL_LOSSES = ("logistic", "probit", "savage", "sigmoid")
SCALED_LOSSES = ("pseudo_huber", "welsch", "tukey", "student_t")
LOSSES = ("squared", "poisson", *LABEL_LOSSES, *SCALED_LOSSES)
STUDIES = (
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
)


FLAG_WORDS = ("true", "false", "yes", "no", "on", "off")


def _not_a_flag(value: object) -> object:
    if isinstance(value, bool) or str(value).lower() in FLAG_WORDS:
        raise ValueError("should be a number, not true or false")
    return value


def _whole(value: object) -> object:
    """Values arrive as text. Pydantic reads plain digits, and this reads 0x1F and 1e4."""
    if isinstance(value, str) and value.startswith(("0x", "0b")):
        return int(value, 0)
    if isinstance(value, str) and "e" in value.lower() and value[0].isdigit():
        return float(value)
    return _not_a_flag(value)


Number = Annotated[float, BeforeValidator(_not_a_flag)]
Count = Annotated[int, BeforeValidator(_whole)]
Seed = Annotated[Count, Field(ge=0, le=MAX_SEED)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class SpectrumConfig(Section):
    family: Literal[
        "power_law",
        "brownian_motion",
        "brownian_bridge",
        "periodic_matern",
        "gaussian",
        "matern",
        "rbf",
        "linear",
        "custom",
    ] = Field("power_law", description="The first five have closed forms; the others use Nyström's method.")
    n_modes: Count = Field(32, ge=1, le=MAX_MODES, description="Modes kept; for a tensor model, in each factor.")
    decay: Number = Field(2.0, gt=1, description="p of `power_law`, and of a network's per-neuron eigenvalues.")
    length_scale: Number | None = Field(None, gt=0, description="By default 0.2 on [0, 1], else √(number of inputs).")
    nu: Number = Field(1.5, gt=0, le=20, description="Smoothness of the Matérn kernels.")
    kernel: str | None = Field(None, description="For `custom`: `file.py:function`, taking two arrays of inputs.")
    landmarks: Count | None = Field(None, ge=1, le=MAX_LANDMARKS, description="Rows for Nyström's method.")
    rescale: Number | None = Field(None, gt=1, description="Keep the basis and give the eigenvalues this decay (§2.3).")
    seed: Seed = Field(0, description="Chooses the landmarks.")

    @model_validator(mode="after")
    def _kernel_goes_with_custom(self) -> Self:
        if (self.family == "custom") != (self.kernel is not None):
            raise ValueError("`kernel` and `family: custom` go together")
        return self


class DatasetConfig(Section, ReadOptions):
    kind: (
        Literal["regression", "classification", "counts", "breast_cancer", "diabetes", "iris", "wine", "digits"] | None
    ) = Field(
        None,
        description="Synthetic (the first three; `regression` unless `file` is given) or one of scikit-learn's tables.",
    )
    file: str | None = Field(None, description="A table in data/raw/: CSV, TSV, Parquet or xlsx.")
    target: str | None = Field(None, description="The column of `file` to predict.")
    task: Literal["regression", "classification", "counts"] | None = Field(
        None, description="What a table's target is; by default the loss or the column tells."
    )
    positive: str | None = Field(None, description="The class that becomes +1; by default the later of two.")
    rows: Count = Field(256, ge=2, le=MAX_ROWS, description="Synthetic rows, test rows included.")
    dimension: Count = Field(1, ge=1, le=1000, description="Synthetic inputs.")
    noise: Number = Field(0.2, ge=0, description="The sd of synthetic regression noise.")
    outliers: Number = Field(0.0, ge=0, lt=1, description="Share of training targets moved by 3 to 6 sd.")
    label_noise: Number = Field(0.0, ge=0, lt=1, description="Share of training labels flipped.")
    test_share: Number = Field(0.25, ge=0, lt=1, description="Share of rows held out.")
    scaling: Literal["standard", "unit", "none"] | None = Field(
        None, description="Of the inputs, fitted on training rows; by default what the spectrum needs."
    )
    seed: Seed = Field(0, description="For the data, the split and the corruption.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.file and self.kind:
            raise ValueError("give `kind` or `file`, not both")
        if (self.file is None) != (self.target is None):
            raise ValueError("`file` and `target` go together")
        self.kind = self.kind or (None if self.file else "regression")
        if self.kind in SYNTHETIC:
            self.task = self.kind  # type: ignore[assignment]
        elif self.kind:
            self.task = "regression" if self.kind == "diabetes" else "classification"
        return self


class ModelConfig(Section):
    kind: Literal["kernel", "network", "tensor", "objective", "auto"] = Field(
        "kernel", description="`auto` learns every setting, and is the default for an experiment with only a table."
    )
    loss: str = Field("squared", description=f"One of {', '.join(LOSSES)}; or `file.py:name` of a Loss.")
    scale: Number = Field(1.0, gt=0, description=f"c of the losses {', '.join(SCALED_LOSSES)}.")
    df: Number = Field(4.0, gt=0, description="ν of student_t.")
    gamma: Number = Field(0.0, ge=0, description="γ: features are μ^(γ/2) f.")
    lam: Number = Field(1e-3, ge=0, description="λ.")
    lam0: Number = Field(0.0, ge=0, description="The extra ridge λ₀.")
    beta: Number | None = Field(None, gt=0, description="β; by default the number of training rows, or 1.")
    width: Count = Field(32, ge=1, le=65_536, description="Neurons of a network.")
    output_scale: Number = Field(4.0, gt=0, description="A network's aₘ is ± this times m^(−0.6).")
    rank: Count = Field(2, ge=1, le=1000, description="Terms of a tensor model.")
    objective: str | None = Field(None, description="For `objective`: `file.py:function`, from a Spectrum to a Model.")

    @model_validator(mode="after")
    def _objective_goes_with_its_kind(self) -> Self:
        if self.objective and "kind" not in self.model_fields_set:
            self.kind = "objective"
        if (self.kind == "objective") != (self.objective is not None):
            raise ValueError("`objective` and `kind: objective` go together")
        return self


class ComputeConfig(Section):
    seed: Seed = Field(0, description="For the noise and the batches.")
    dtype: Literal["float64", "float32"] = Field("float64", description="Working precision.")
    backend: Literal["numpy", "torch"] = Field("numpy", description="Array library.")
    device: str | None = Field(
        None, pattern=r"^(cpu|cuda(:\d+)?)$", description="For torch: `cpu`, or `cuda` (the default)."
    )
    compile: bool | None = Field(
        None, description="For torch: whether to fuse the step; by default, if the run is long enough to repay that."
    )
    threads: Count | None = Field(None, ge=1, le=1024, description="Of each job; by default from its size.")
    checkpoint_seconds: Number = Field(300.0, ge=0, description="Time between checkpoints.")

    @model_validator(mode="after")
    def _device_needs_torch(self) -> Self:
        if self.backend == "torch":
            self.device = self.device or "cuda"
        elif self.device not in (None, "cpu"):
            raise ValueError(f"`device: {self.device}` needs `backend: torch`")
        elif self.compile is not None:
            raise ValueError("`compile` needs `backend: torch`")
        return self


class TrainConfig(ComputeConfig):
    algorithm: Literal["gld", "sgld", "svrg"] = Field(
        "gld", description="The gradient: full, minibatch or variance-reduced."
    )
    scheme: str = Field("semi_implicit", description=f"One of {', '.join(SCHEMES)}; or `file.py:function`.")
    step_size: Number | None = Field(None, gt=0, description="η; by default a stable one for the batch size.")
    batch_size: Count | None = Field(None, ge=1, le=MAX_ROWS, description="For sgld and svrg; by default up to 32.")
    svrg_period: Count | None = Field(None, ge=1, le=MAX_STEPS, description="By default rows / batch_size.")
    chains: Count = Field(16, ge=1, le=MAX_CHAINS, description="Chains in all.")
    warmup: Count | None = Field(
        None, ge=0, le=MAX_STEPS, description="Steps left out; by default 1,000, or 48 moves of hmc."
    )
    draws: Count | None = Field(
        None, ge=1, le=MAX_STEPS, description="Of each chain; by default 1,000, or hmc's targets."
    )
    thin: Count = Field(1, ge=1, le=MAX_STEPS, description="Steps between draws.")
    jobs: Count = Field(1, ge=1, le=1000, description="Jobs that the chains are split over.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        needed = {"hmc": "gld", "preconditioned": "sgld"}.get(self.scheme, self.algorithm)
        if self.algorithm != needed:
            raise ValueError(f"`scheme: {self.scheme}` needs `algorithm: {needed}`")
        if self.scheme == "hmc" and self.step_size:
            raise ValueError("`scheme: hmc` tunes its own `step_size`")
        if self.jobs > self.chains:
            raise ValueError("`jobs` must not exceed `chains`")
        if self.jobs > 1 and self.scheme in ("hmc", "preconditioned") and not self.draws:
            raise ValueError("splitting this scheme over `jobs` needs a fixed number of `draws`")
        # What an algorithm does not use must not rerun it.
        self.batch_size = None if self.algorithm == "gld" else self.batch_size
        self.svrg_period = self.svrg_period if self.algorithm == "svrg" else None
        return self


class MinimizeConfig(ComputeConfig):
    chains: Count = Field(24, ge=2, le=MAX_CHAINS, description="Annealed chains.")
    patience: Count = Field(4, ge=1, le=10**6, description="Rounds without improvement that end the search.")
    max_rounds: Count = Field(20, ge=1, le=10**6, description="The budget.")


class ReferenceConfig(ComputeConfig):
    max_steps: Count = Field(20_000, ge=0, le=MAX_STEPS, description="The exact sampler's budget; 0 to go without.")
    temper: bool | None = Field(None, description="Whether to temper; by default, if the chains disagree.")


class RunConfig(Section):
    """One point of an experiment's sweep."""

    description: str = Field("", description="Shown in the report.")
    spectrum: SpectrumConfig = Field(default_factory=SpectrumConfig.model_construct)
    dataset: DatasetConfig = Field(default_factory=lambda: DatasetConfig.model_validate({}))
    model: ModelConfig = Field(default_factory=ModelConfig.model_construct)
    train: TrainConfig = Field(default_factory=TrainConfig.model_construct)
    minimize: MinimizeConfig = Field(default_factory=MinimizeConfig.model_construct)
    reference: ReferenceConfig = Field(default_factory=ReferenceConfig.model_construct)

    @model_validator(mode="after")
    def _settle(self) -> Self:
        model, dataset = self.model, self.dataset
        if dataset.file and self.model_fields_set <= {"dataset", "description"}:
            model.kind = "auto"
        if model.kind == "auto":
            if not dataset.file or dataset.outliers or dataset.label_noise or dataset.positive:
                raise ValueError(
                    "an automatic model needs `dataset.file`, without `outliers`, `label_noise` or `positive`"
                )
            return self
        implied = "classification" if model.loss in LABEL_LOSSES else "counts" if model.loss == "poisson" else None
        if implied and (dataset.task or implied) != implied:
            raise ValueError(f"`loss: {model.loss}` is for {implied}, and the dataset is for {dataset.task}")
        dataset.task = dataset.task or implied  # type: ignore[assignment]
        if dataset.task and (dataset.outliers if dataset.task == "classification" else dataset.label_noise):
            raise ValueError("`label_noise` is for classification, and `outliers` for the other tasks")
        if model.lam == model.lam0 == 0 and self.train.scheme in SCHEMES and self.train.scheme != "explicit":
            raise ValueError("`lam: 0` needs `scheme: explicit`, or `lam0` above 0")
        if model.kind in ("tensor", "objective", "network") and self.spectrum.family not in CLOSED_FORMS:
            raise ValueError(f"`kind: {model.kind}` needs a closed-form spectrum")
        on_unit = self.spectrum.family in UNIT_FAMILIES and model.kind != "network"
        needed = ("none" if dataset.kind in SYNTHETIC else "unit") if on_unit else "standard"
        dataset.scaling = dataset.scaling or needed  # type: ignore[assignment]
        return self


class StudiesConfig(Section):
    run: list[Literal[STUDIES]] = Field(list(STUDIES), description="The studies to run.")  # type: ignore[valid-type]
    effort: Number = Field(1.0, ge=0.1, le=1000, description="Multiplies the chains; intervals shrink with its root.")
    seed: Seed = Field(0, description="For the noise and the batches.")
    schemes: list[str] = Field(
        ["semi_implicit", "postprocessed"],
        min_length=1,
        description="What `schemes` compares: names, or `file.py:function`.",
    )
    problem: str | None = Field(None, description="The experiment whose problem `schemes` uses; by default its own.")
