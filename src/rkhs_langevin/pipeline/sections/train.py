"""The config's `train` section."""

from typing import Literal, Self

from pydantic import Field, model_validator

from rkhs_langevin.inference.scheme_names import ADAPTIVE_SCHEMES, SCHEME_NAMES
from rkhs_langevin.limits import MAX_CHAINS, MAX_ROWS, MAX_STEPS
from rkhs_langevin.pipeline.sections.base import RealNumber, WholeNumber
from rkhs_langevin.pipeline.sections.compute import ComputeConfig

DEFAULT_BATCH_SIZE = 32  # larger batches have less noise, and smaller ones make a step cheaper
REQUIRED_ALGORITHM = {"hmc": "gld", "preconditioned": "sgld"}  # a fixed-step scheme takes any


class TrainConfig(ComputeConfig):
    """The chains whose invariant measure the experiment studies."""

    algorithm: Literal["gld", "sgld", "svrg"] = Field(
        "gld", description="The gradient: full, minibatch or variance-reduced."
    )
    scheme: str = Field("semi_implicit", description=f"One of {', '.join(SCHEME_NAMES)}; or `file.py:function`.")
    step_size: RealNumber | None = Field(None, gt=0, description="η; by default a stable one for the batch size.")
    batch_size: WholeNumber | None = Field(
        None, ge=1, le=MAX_ROWS, description=f"For sgld and svrg; by default up to {DEFAULT_BATCH_SIZE}."
    )
    svrg_period: WholeNumber | None = Field(None, ge=1, le=MAX_STEPS, description="By default rows / batch_size.")
    chains: WholeNumber = Field(16, ge=1, le=MAX_CHAINS, description="Chains in all.")
    warmup: WholeNumber | None = Field(
        None, ge=0, le=MAX_STEPS, description="Steps left out; by default 1,000, or 48 moves of hmc."
    )
    draws: WholeNumber | None = Field(
        None, ge=1, le=MAX_STEPS, description="Of each chain; by default 1,000, or hmc's targets."
    )
    thin: WholeNumber = Field(1, ge=1, le=MAX_STEPS, description="Steps between draws.")
    jobs: WholeNumber = Field(1, ge=1, le=1000, description="Jobs that the chains are split over.")

    @model_validator(mode="after")
    def _keys_go_together(self) -> Self:
        required = REQUIRED_ALGORITHM.get(self.scheme, self.algorithm)
        if self.algorithm != required:
            raise ValueError(f"`scheme: {self.scheme}` needs `algorithm: {required}`")
        if self.scheme == "hmc" and self.step_size:
            raise ValueError("`scheme: hmc` tunes its own `step_size`")
        if self.jobs > self.chains:
            raise ValueError("`jobs` must not exceed `chains`")
        if self.jobs > 1 and self.scheme in ADAPTIVE_SCHEMES and not self.draws:
            raise ValueError("splitting this scheme over `jobs` needs a fixed number of `draws`")
        return self

    @model_validator(mode="after")
    def _forget_unused_keys(self) -> Self:
        """A key that the algorithm does not use must not rerun it."""
        if self.algorithm == "gld":
            self.batch_size = None
        if self.algorithm != "svrg":
            self.svrg_period = None
        return self
