"""Ticks of a logarithmic axis, in plain text: matplotlib's own need the math parser, which is turned off."""

import math

from matplotlib import ticker
from matplotlib.axis import Axis

# An axis that spans few decades needs ticks between the powers of ten.
DECADES_FOR_POWERS = 2
DECADES_FOR_1_2_5 = 0.7
MOST_LOG_TICKS = 8  # more would crowd their labels
MOST_LINEAR_INTERVALS = 5
# Between these, a number is no longer written out than with a power of ten.
LEAST_WRITTEN_OUT = 1e-3
LEAST_WITH_POWER = 1e4

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def set_log_ticks(axis: Axis) -> None:
    """Choose and label the ticks for the axis's present range."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(_locator(decades=math.log10(high / low)))
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _position: log_label(value)))
    axis.set_minor_locator(ticker.NullLocator())


def log_label(value: float) -> str:
    """As 0.02, 10⁻⁵ or 2×10⁶."""
    if not value > 0:
        return ""
    if LEAST_WRITTEN_OUT <= value < LEAST_WITH_POWER:
        return f"{value:g}"
    power = math.floor(math.log10(value) + 1e-9)
    mantissa = value / 10.0**power
    power_of_ten = "10" + str(power).translate(_SUPERSCRIPTS)
    return f"{mantissa:g}×{power_of_ten}" if mantissa > 1.01 else power_of_ten  # 1, but for rounding


def _locator(decades: float) -> ticker.Locator:
    if decades > DECADES_FOR_POWERS:
        return ticker.LogLocator(subs=(1,), numticks=MOST_LOG_TICKS)
    if decades > DECADES_FOR_1_2_5:
        return ticker.LogLocator(subs=(1, 2, 5), numticks=MOST_LOG_TICKS)
    return ticker.MaxNLocator(MOST_LINEAR_INTERVALS)
