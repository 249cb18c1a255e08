"""What a study finds: its claims, each judged against a measurement, and its charts."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from rkhs_langevin.charts.chart import Chart
from rkhs_langevin.studies.intervals import Estimate

# In an exponent, or as a share of a bound or value. A slope over a finite range is only near its limit.
CLAIM_TOLERANCE = 0.1

Better = Literal["higher", "lower", "neither"]  # the side on which a measurement beats the prediction


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A prediction, beside its measurement."""

    text: str
    source: str  # where the papers make it
    predicted: float
    measured: Estimate
    better: Better
    tolerance: float
    is_slope: bool = False
    exact: float = np.nan  # an exact law's value on the same grid

    @property
    def verdict(self) -> Literal["holds", "loose", "contradicted", "inconclusive"]:
        """By the rules in docs/papers.md."""
        excess = self.measured.value - self.predicted
        if abs(excess) <= self.tolerance:
            return "holds"
        if self.better == "higher" and excess > self.tolerance:
            return "loose"
        if self.better == "lower" and excess < -self.tolerance:
            return "loose"
        all_above = self.measured.low - self.predicted > self.tolerance
        all_below = self.measured.high - self.predicted < -self.tolerance
        return "contradicted" if all_above or all_below else "inconclusive"

    def row(self) -> dict[str, str | float]:
        """As a study's file stores it."""
        return {
            "claim": self.text,
            "source": self.source,
            "predicted": float(self.predicted),
            "measured": self.measured.value,
            "low": self.measured.low,
            "high": self.measured.high,
            "verdict": self.verdict,
            "exact": self.exact,
            "is_slope": int(self.is_slope),
        }


@dataclass
class Findings:
    """Claims and charts, in the order of the page."""

    claims: list[Claim] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)

    def rate(
        self, text: str, *, source: str, predicted: float, measured: Estimate, better: Better, exact: float = np.nan
    ) -> None:
        """Claim an exponent, which is judged by its difference from the prediction."""
        claim = Claim(
            text=text,
            source=source,
            predicted=predicted,
            measured=measured,
            better=better,
            tolerance=CLAIM_TOLERANCE,
            is_slope=True,
            exact=exact,
        )
        self.claims.append(claim)

    def bound(
        self,
        text: str,
        *,
        source: str,
        predicted: float,
        measured: Estimate,
        better: Better = "lower",
        margin: float = CLAIM_TOLERANCE,
    ) -> None:
        """Claim an upper bound, or a lower one if higher is `better`. `margin` is a share of the bound."""
        tolerance = margin * abs(predicted)
        self.claims.append(
            Claim(text=text, source=source, predicted=predicted, measured=measured, better=better, tolerance=tolerance)
        )

    def equality(self, text: str, *, source: str, predicted: float, measured: Estimate) -> None:
        """Claim a value. The tolerance is relative to it, unless it is zero."""
        tolerance = CLAIM_TOLERANCE * (abs(predicted) or 1)
        claim = Claim(
            text=text, source=source, predicted=predicted, measured=measured, better="neither", tolerance=tolerance
        )
        self.claims.append(claim)

    def table(self) -> pd.DataFrame:
        """A row for each claim."""
        return pd.DataFrame([claim.row() for claim in self.claims])

    def to_tree(self) -> xr.DataTree:
        """The groups of a study's file."""
        claims = xr.Dataset({name: ("row", np.array(list(column))) for name, column in self.table().items()})
        charts = {f"charts/{chart.name}": chart.to_dataset() for chart in self.charts}
        return xr.DataTree.from_dict({"claims": claims, **charts})
