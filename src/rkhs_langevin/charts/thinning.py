"""Which points of a long series are drawn."""

import numpy as np

MOST_POINTS = 400  # about what a chart's width resolves; more would only make the page larger


def evenly_spaced(count: int) -> np.ndarray:
    """Indices under `count`: all of them, or `MOST_POINTS` at equal distances."""
    return _distinct(np.linspace(0, count - 1, MOST_POINTS))


def log_spaced(count: int) -> np.ndarray:
    """As `evenly_spaced`, for a logarithmic axis of index + 1."""
    if count <= MOST_POINTS:
        return evenly_spaced(count)
    return _distinct(np.geomspace(1, count, MOST_POINTS) - 1)


def _distinct(places: np.ndarray) -> np.ndarray:
    return np.unique(places.round().astype(int))
