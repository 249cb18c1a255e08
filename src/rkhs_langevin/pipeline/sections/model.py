"""The config's `model` section."""

from typing import Literal, Self

from pydantic import Field, model_validator

from rkhs_langevin.likelihoods import losses
from rkhs_langevin.pipeline.sections.base import ConfigSection, RealNumber, WholeNumber, field_names

LOSS_KEYS = {"scale", "df"}  # the keys that fill a built-in loss's fields
# A loss with any other field is left out, since a config could not set it.
CONFIG_LOSSES = {name: loss for name, loss in sorted(losses.BY_NAME.items()) if field_names(loss) <= LOSS_KEYS}

OUTPUT_DECAY = 0.6  # of a network's output weights: just over ½, since the paper needs aₘ = o(m^(−½))


def _losses_with(key: str) -> str:
    return ", ".join(name for name, loss in CONFIG_LOSSES.items() if key in field_names(loss))


class ModelConfig(ConfigSection):
    """The predictor, its loss, and the weights of the regulariser and of the temperature."""

    kind: Literal["kernel", "network", "tensor", "objective", "auto"] = Field(
        "kernel", description="`auto` learns every setting, and is the default for an experiment with only a table."
    )
    loss: str = Field("squared", description=f"One of {', '.join(CONFIG_LOSSES)}; or `file.py:name` of a Loss.")
    scale: RealNumber = Field(1.0, gt=0, description=f"c of the losses {_losses_with('scale')}.")
    df: RealNumber = Field(4.0, gt=0, description=f"ν of {_losses_with('df')}.")
    gamma: RealNumber = Field(0.0, ge=0, description="γ: features are μ^(γ/2) f.")
    lam: RealNumber = Field(1e-3, ge=0, description="λ.")
    lam0: RealNumber = Field(0.0, ge=0, description="The extra ridge λ₀.")
    beta: RealNumber | None = Field(None, gt=0, description="β; by default the number of training rows, or 1.")
    width: WholeNumber = Field(32, ge=1, le=65_536, description="Neurons of a network.")
    output_scale: RealNumber = Field(4.0, gt=0, description=f"A network's aₘ is ± this times m^(−{OUTPUT_DECAY}).")
    rank: WholeNumber = Field(2, ge=1, le=1000, description="Terms of a tensor model.")
    objective: str | None = Field(None, description="For `objective`: `file.py:function`, from a Spectrum to a Model.")

    @property
    def is_regularised(self) -> bool:
        """Whether F has a ridge, which gives it a minimum and makes π proper."""
        return bool(self.lam or self.lam0)

    @model_validator(mode="after")
    def _objective_goes_with_its_kind(self) -> Self:
        if self.objective and "kind" not in self.model_fields_set:
            self.kind = "objective"
        if (self.kind == "objective") != (self.objective is not None):
            raise ValueError("`objective` and `kind: objective` go together")
        return self
