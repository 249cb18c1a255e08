"""Series that many charts have: means over chains, and lines to compare them with."""

import numpy as np
from numpy.typing import ArrayLike

from rkhs_langevin.charts.chart import GREY, Series, SeriesStyle

BAR_ERRORS = 2  # standard errors on each side, which is about 95%
LOWEST_BAR_RATIO = 10  # a bar stops this many times under its mean, since a logarithmic axis has no zero
# Factors that move a guide off the data, so that neither hides the other.
BELOW_DATA = 0.7
ABOVE_DATA = 1.4


def chain_means(
    label: str, x: ArrayLike, by_chain: np.ndarray, *, style: SeriesStyle = "marked", colour: int | None = None
) -> Series:
    """The size of the mean of `by_chain` (chains, points), with error bars."""
    mean = np.abs(by_chain.mean(0))
    error = BAR_ERRORS * by_chain.std(0, ddof=1) / np.sqrt(len(by_chain))
    low = np.maximum(mean - error, mean / LOWEST_BAR_RATIO)
    return Series(label, x, mean, style=style, low=low, high=mean + error, colour=colour)


def dashed(label: str, x: ArrayLike, y: ArrayLike, *, colour: int | None = GREY) -> Series:
    """What the data are compared with: a bound, an exact law or the truth."""
    return Series(label, x, y, style="dashed", colour=colour)


def slope_guide(label: str, x: np.ndarray, *, slope: float, height: float) -> Series:
    """A line that is straight on logarithmic axes, and has this `height` at the first x."""
    return dashed(label, x, abs(height) * (x / x[0]) ** slope)
