"""Measurements with intervals, and the verdicts computed from them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from rkhs_langevin.charts.chart import Chart, Series

TOLERANCE = 0.1


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def estimate(statistic: Callable[[np.ndarray], Any], by_chain: np.ndarray) -> Estimate:
    """A statistic of the mean over independent chains (the first axis), with a 95% bootstrap interval."""
    count = len(by_chain)
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), 200) / count
    with np.errstate(all="ignore"):
        value = float(statistic(by_chain.mean(0)))
        resampled = [statistic(mean) for mean in np.tensordot(weights, by_chain, 1)]
        half = special.stdtrit(count - 1, 0.975) * np.std(resampled) * np.sqrt(count / (count - 1))
    return Estimate(value, value - half, value + half)


def log_slope(x: Any, y: Any) -> float:
    """The exponent in |y| ∝ x^exponent, by least squares."""
    centred = np.log(x) - np.log(x).mean()
    return float(centred @ np.log(np.abs(y)) / (centred @ centred))


def exponent(x: Any, by_chain: np.ndarray) -> Estimate:
    return estimate(lambda y: log_slope(x, y), by_chain)


class Claim(NamedTuple):
    """`better` is +1 if a higher value beats the prediction, −1 if a lower one does, and 0 for an equality."""

    claim: str
    source: str
    predicted: float
    measured: Estimate
    better: int
    tolerance: float
    is_slope: bool = False
    exact: float = np.nan  # an exact law's value on the same grid

    @property
    def verdict(self) -> str:
        value, low, high = (end - self.predicted for end in self.measured)
        if abs(value) <= self.tolerance:
            return "holds"
        if self.better * value > self.tolerance:
            return "loose"
        return "contradicted" if low > self.tolerance or high < -self.tolerance else "inconclusive"


@dataclass
class Findings:
    claims: list[Claim] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)

    def rate(
        self, claim: str, source: str, predicted: float, measured: Estimate, better: int = 1, exact: float = np.nan
    ) -> None:
        self.claims.append(Claim(claim, source, predicted, measured, better, TOLERANCE, True, exact))

    def bound(
        self, claim: str, source: str, predicted: float, measured: Estimate, better: int = -1, share: float = TOLERANCE
    ) -> None:
        """An upper bound, or with `better` = +1 a lower one."""
        self.claims.append(Claim(claim, source, predicted, measured, better, share * abs(predicted)))

    def equality(self, claim: str, source: str, predicted: float, measured: Estimate) -> None:
        self.claims.append(Claim(claim, source, predicted, measured, 0, TOLERANCE * (abs(predicted) or 1)))

    def chart(self, *arguments: Any, **options: Any) -> None:
        self.charts.append(Chart(*arguments, **options))

    def table(self) -> pd.DataFrame:
        rows = [
            (c.claim, c.source, float(c.predicted), *c.measured, c.verdict, c.exact, int(c.is_slope))
            for c in self.claims
        ]
        return pd.DataFrame(
            rows, columns=["claim", "source", "predicted", "measured", "low", "high", "verdict", "exact", "is_slope"]
        )

    def to_tree(self) -> xr.DataTree:
        claims = xr.Dataset({name: ("row", np.array(list(column))) for name, column in self.table().items()})
        return xr.DataTree.from_dict(
            {"claims": claims, **{f"charts/{chart.name}": chart.to_dataset() for chart in self.charts}}
        )


def measured(label: str, x: Any, by_chain: np.ndarray, style: str = "marked", colour: int | None = None) -> Series:
    """The size of the mean over chains, with bars of two standard errors."""
    mean, error = np.abs(by_chain.mean(0)), 2 * by_chain.std(0, ddof=1) / np.sqrt(len(by_chain))
    return Series(label, x, mean, style, np.maximum(mean - error, mean / 10), mean + error, colour)


def guide(label: str, x: Any, power: float, through: float) -> Series:
    """A grey line of this slope on logarithmic axes, starting at the height `through`."""
    return Series(label, x, abs(through) * (np.asarray(x) / x[0]) ** power, "dashed", colour=-1)
