"""The one meaning of "converged": the worst quantity's ESS and R-hat meet thresholds, which the result states."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self


class Diagnostics(NamedTuple):
    """The least effective sample size, and the greatest R-hat, over the quantities that were checked."""

    ess: float
    rhat: float


class Thresholds(NamedTuple):
    """The least ESS and the greatest R-hat that count as converged."""

    ess: float
    rhat: float


# The default of `sample`: every mean is known to 3% of its sd.
SAMPLE_THRESHOLDS = Thresholds(ess=1000, rhat=1.01)
# For a workflow's chains, whose length the config fixes: what Vehtari et al. (2021) ask before draws are used at all.
MEASURE_THRESHOLDS = Thresholds(ess=400, rhat=1.01)
# For the estimators: Monte Carlo error then adds under 1% to a prediction's variance.
ESTIMATOR_THRESHOLDS = Thresholds(ess=150, rhat=1.1)


@dataclass(frozen=True)
class Verdict:
    """Whether a run converged, with the figures and the thresholds that decide it."""

    diagnostics: Diagnostics
    thresholds: Thresholds

    @classmethod
    def from_attrs(cls, attrs: Mapping[str, float], unstated: Thresholds) -> Self:
        """The inverse of `attrs`. Files of format 1 state no thresholds, and were held to the `unstated` ones."""
        thresholds = Thresholds(attrs.get("target_ess", unstated.ess), attrs.get("target_rhat", unstated.rhat))
        return cls(Diagnostics(attrs["ess"], attrs["rhat"]), thresholds)

    @property
    def complaints(self) -> list[str]:
        """Why the run has not converged; empty if it has."""
        ess, rhat = self.diagnostics
        if math.isnan(ess) or math.isnan(rhat):
            return ["there are too few draws to tell"]
        if math.isinf(rhat):
            return ["a chain is stuck"]
        complaints = []
        if rhat > self.thresholds.rhat:
            complaints.append(f"R-hat is {rhat:.3f}, above {self.thresholds.rhat:g}")
        if ess < self.thresholds.ess:
            complaints.append(f"ESS is {ess:.0f}, below {self.thresholds.ess:.0f}")
        return complaints

    @property
    def converged(self) -> bool:
        """Whether both thresholds are met."""
        return not self.complaints

    @property
    def figures(self) -> str:
        """The diagnostics beside their thresholds, for a message or a page."""
        return (
            f"ESS {self.diagnostics.ess:,.0f} (target {self.thresholds.ess:,.0f}) "
            f"and R-hat {self.diagnostics.rhat:.3f} (target {self.thresholds.rhat:g})"
        )

    def attrs(self) -> dict[str, float]:
        """What a result stores."""
        return {
            "converged": int(self.converged),
            "ess": float(self.diagnostics.ess),
            "rhat": float(self.diagnostics.rhat),
            "target_ess": float(self.thresholds.ess),
            "target_rhat": float(self.thresholds.rhat),
        }
