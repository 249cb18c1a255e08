"""The config's `minimize` and `reference` sections, and the keys that they share with `train`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from rkhs_langevin.limits import MAX_CHAINS, MAX_ROUNDS, MAX_STEPS, MAX_THREADS
from rkhs_langevin.pipeline.sections.base import ConfigSection, RealNumber, Seed, WholeNumber


class ComputeConfig(ConfigSection):
    """Where and how a job's chains run."""

    seed: Seed = Field(0, description="For the noise and the batches.")
    dtype: Literal["float64", "float32"] = Field("float64", description="Working precision.")
    backend: Literal["numpy", "torch"] = Field("numpy", description="Array library.")
    device: str | None = Field(
        None, pattern=r"^(cpu|cuda(:\d+)?)$", description="For torch: `cpu`, or `cuda` (the default)."
    )
    compile: bool | None = Field(
        None, description="For torch: whether to fuse the step; by default, if the run is long enough to repay that."
    )
    threads: WholeNumber | None = Field(
        None, ge=1, le=MAX_THREADS, description="Of each job; by default from its size."
    )
    checkpoint_seconds: RealNumber = Field(300.0, ge=0, description="Time between checkpoints.")

    @property
    def uses_gpu(self) -> bool:
        """Whether its jobs need a GPU to themselves."""
        return self.device is not None and self.device.startswith("cuda")

    @model_validator(mode="after")
    def _device_needs_torch(self) -> Self:
        if self.backend == "torch":
            self.device = self.device or "cuda"
        elif self.uses_gpu:
            raise ValueError(f"`device: {self.device}` needs `backend: torch`")
        elif self.compile is not None:
            raise ValueError("`compile` needs `backend: torch`")
        return self


class MinimizeConfig(ComputeConfig):
    """The search for the global minimum of F."""

    chains: WholeNumber = Field(24, ge=2, le=MAX_CHAINS, description="Annealed chains.")
    patience: WholeNumber = Field(4, ge=1, le=MAX_ROUNDS, description="Rounds without improvement that end the search.")
    max_rounds: WholeNumber = Field(20, ge=1, le=MAX_ROUNDS, description="The budget.")


class ReferenceConfig(ComputeConfig):
    """The exact sampler's run, which stands for π where no formula gives it."""

    max_steps: WholeNumber = Field(
        20_000, ge=0, le=MAX_STEPS, description="The exact sampler's budget; 0 to go without."
    )
    temper: bool | None = Field(None, description="Whether to temper; by default, if the chains disagree.")
