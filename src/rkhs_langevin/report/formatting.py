"""Numbers as a page shows them."""

import math

# Between these, a float is written whole, with commas: four digits would show no decimals, and more are hard to count.
LEAST_WHOLE = 1e3
LEAST_WITH_EXPONENT = 1e7
MOST_DIGITS = 12  # of a value with its error; beyond these, rounding shows


def shown(value: object) -> str:
    """The text of a table's cell. None is a dash."""
    if value is None:
        return "–"
    if isinstance(value, float):
        return _float_text(value).replace("-", "−")
    if type(value) is int:  # not a bool
        return f"{value:,}"
    return str(value)


def with_error(value: float, error: float) -> str:
    """The value to the second digit of its error."""
    if not 0 < error < math.inf:
        return shown(float(value))
    leading_place = math.floor(math.log10(abs(value) + error))
    error_place = math.floor(math.log10(error))
    digits = min(MOST_DIGITS, max(1, 2 + leading_place - error_place))
    return f"{value:.{digits}g} ± {error:.2g}".replace("-", "−")


def _float_text(value: float) -> str:
    if math.isnan(value):
        return "unknown"
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if LEAST_WHOLE <= abs(value) < LEAST_WITH_EXPONENT:
        return f"{value:,.0f}"
    return f"{value:.4g}"
