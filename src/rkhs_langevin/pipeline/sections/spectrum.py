"""The config's `spectrum` section."""

from typing import Literal, Self, get_args

from pydantic import Field, model_validator

from rkhs_langevin.limits import MAX_LANDMARKS, MAX_MODES
from rkhs_langevin.pipeline.sections.base import ConfigSection, RealNumber, Seed, WholeNumber

UnitFamily = Literal["power_law", "brownian_motion", "brownian_bridge", "periodic_matern"]  # of inputs in [0, 1]
ClosedFormFamily = Literal[UnitFamily, "gaussian"]
UNIT_FAMILIES: tuple[str, ...] = get_args(UnitFamily)
CLOSED_FORMS: tuple[str, ...] = get_args(ClosedFormFamily)

UNIT_LENGTH_SCALE = 0.2  # short enough for a function to rise and fall within [0, 1]


class SpectrumConfig(ConfigSection):
    """The kernel, and how many of its modes are kept."""

    family: Literal[ClosedFormFamily, "matern", "rbf", "linear", "custom"] = Field(
        "power_law", description="The first five have closed forms; the others use Nyström's method."
    )
    n_modes: WholeNumber = Field(32, ge=1, le=MAX_MODES, description="Modes kept; for a tensor model, in each factor.")
    decay: RealNumber = Field(2.0, gt=1, description="p of `power_law`, and of a network's per-neuron eigenvalues.")
    length_scale: RealNumber | None = Field(
        None, gt=0, description=f"By default {UNIT_LENGTH_SCALE} on [0, 1], else √(number of inputs)."
    )
    nu: RealNumber = Field(1.5, gt=0, le=20, description="Smoothness of the Matérn kernels.")
    kernel: str | None = Field(None, description="For `custom`: `file.py:function`, taking two arrays of inputs.")
    landmarks: WholeNumber | None = Field(None, ge=1, le=MAX_LANDMARKS, description="Rows for Nyström's method.")
    rescale: RealNumber | None = Field(
        None, gt=1, description="Keep the basis and give the eigenvalues this decay (§2.3)."
    )
    seed: Seed = Field(0, description="Chooses the landmarks.")

    @model_validator(mode="after")
    def _kernel_goes_with_custom(self) -> Self:
        if (self.family == "custom") != (self.kernel is not None):
            raise ValueError("`kernel` and `family: custom` go together")
        return self
