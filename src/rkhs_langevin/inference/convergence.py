"""The one meaning of "converged": a run's diagnostics meet thresholds, which the result states."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

TAIL_SHARE = 0.4  # of the ESS asked for; by default that is the 400 that Vehtari et al. (2021) ask of the tails
MOST_DIVERGENT = 1e-3  # of the transitions; the region that so few run into holds about as little of the mass
LEAST_BFMI = 0.3  # as Betancourt (2016) advises
MOST_IDENTITY_SCORE = 6.0  # standard errors, which the worst of a hundred skewed scores does not reach by chance
MOST_MISSED_WEIGHT = 0.01  # moves no probability by more than that

Attributes = Mapping[str, float] | Mapping[Hashable, float]  # xarray lets any name be a key


class Diagnostics(NamedTuple):
    """The worst figures over the quantities that were checked. One that does not apply to a run is None."""

    ess: float
    rhat: float
    tail_ess: float | None = None
    divergent_share: float | None = None  # of transitions whose energy blew up
    bfmi: float | None = None  # how well fresh velocities explore the energy; about 1 on a Gaussian
    identity_score: float | None = None  # the worst miss of E[∇βF] = 0 or E[(x − x̄)∇βF] = 1, in standard errors
    missed_weight: float | None = None  # of basins that the search found and the draws hardly visit

    @classmethod
    def from_attrs(cls, attrs: Attributes) -> Self:
        """Those that a result has stored."""
        return cls(**{name: attrs[name] for name in cls._fields if name in attrs})

    @classmethod
    def worst_of(cls, runs: Iterable[Self]) -> Self:
        """Each figure from the run in which it is worst."""
        worst = {}
        for name, figures in zip(cls._fields, zip(*runs, strict=True), strict=True):
            known = [figure for figure in figures if figure is not None]
            if known:
                worst[name] = float(np.min(known) if name in ("ess", "tail_ess", "bfmi") else np.max(known))
        return cls(**worst)


class Thresholds(NamedTuple):
    """The least ESS and the greatest R-hat that count as converged."""

    ess: float
    rhat: float

    @property
    def tail_ess(self) -> float:
        """The least ESS for the 5% and 95% quantiles."""
        return TAIL_SHARE * self.ess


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
    def from_attrs(cls, attrs: Attributes, unstated: Thresholds) -> Self:
        """The inverse of `attrs`. Files of format 1 state no thresholds, and were held to the `unstated` ones."""
        thresholds = Thresholds(attrs.get("target_ess", unstated.ess), attrs.get("target_rhat", unstated.rhat))
        return cls(Diagnostics.from_attrs(attrs), thresholds)

    @property
    def shortfalls(self) -> list[str]:
        """The complaints that more draws can mend."""
        found = self.diagnostics
        wanted = self.thresholds
        if math.isnan(found.ess) or math.isnan(found.rhat):
            return ["there are too few draws to tell"]
        if math.isinf(found.rhat):
            return ["a chain is stuck"]
        shortfalls = []
        if found.rhat > wanted.rhat:
            digits = 3 if round(found.rhat, 3) > wanted.rhat else 5
            shortfalls.append(f"R-hat is {found.rhat:.{digits}f}, above {wanted.rhat:g}")
        if found.ess < wanted.ess:
            shortfalls.append(f"ESS is {found.ess:.0f}, below {wanted.ess:.0f}")
        if found.tail_ess is not None and found.tail_ess < wanted.tail_ess:
            shortfalls.append(f"tail ESS is {found.tail_ess:.0f}, below {wanted.tail_ess:.0f}")
        return shortfalls

    @property
    def faults(self) -> list[str]:
        """The signs that the chains all miss a region, each with what to try."""
        found = self.diagnostics
        faults = []
        if found.divergent_share is not None and found.divergent_share > MOST_DIVERGENT:
            faults.append(
                f"{found.divergent_share:.1%} of the transitions diverged, so the chains cannot enter some narrow "
                "region (write a hierarchy in non-centred form, or declare bounds)"
            )
        if found.bfmi is not None and found.bfmi < LEAST_BFMI:
            faults.append(
                f"the energy mixes slowly, with a BFMI of {found.bfmi:.2f} (write a hierarchy in non-centred form, or "
                "lighten heavy tails)"
            )
        if found.identity_score is not None and found.identity_score > MOST_IDENTITY_SCORE:
            faults.append(
                f"the draws' gradients miss their known averages by {found.identity_score:.0f} standard errors, so "
                "some tail is not reached (check the gradient, or declare bounds if the density has an edge)"
            )
        if found.missed_weight is not None and found.missed_weight > MOST_MISSED_WEIGHT:
            faults.append(
                f"basins that seem to hold {found.missed_weight:.0%} of the mass have hardly any draws (try "
                "temper=True)"
            )
        return faults

    @property
    def complaints(self) -> list[str]:
        """Why the run has not converged; empty if it has."""
        return self.shortfalls + self.faults

    @property
    def converged(self) -> bool:
        """Whether every threshold is met."""
        return not self.complaints

    @property
    def figures(self) -> str:
        """ESS and R-hat beside their thresholds, for a message or a page."""
        return (
            f"ESS {self.diagnostics.ess:,.0f} (target {self.thresholds.ess:,.0f}) "
            f"and R-hat {self.diagnostics.rhat:.3f} (target {self.thresholds.rhat:g})"
        )

    def explained(self, lengthen: str = "") -> str:
        """Why it has not converged, and what to try. `lengthen` tells the reader how to get a longer run."""
        explanation = f"{'; '.join(self.complaints)}. It has {self.figures}."
        return f"{explanation} {lengthen}" if self.shortfalls and lengthen else explanation

    def attrs(self) -> dict[str, float]:
        """What a result stores."""
        figures = {name: float(figure) for name, figure in self.diagnostics._asdict().items() if figure is not None}
        return {
            "converged": int(self.converged),
            **figures,
            "target_ess": float(self.thresholds.ess),
            "target_rhat": float(self.thresholds.rhat),
        }
