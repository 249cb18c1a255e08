"""Which rows are held out."""

import numpy as np
import pandas as pd

from rkhs_langevin.errors import InputError


def at_random(count: int, share: float, rng: np.random.Generator, classes: np.ndarray | None = None) -> np.ndarray:
    """A share of the rows, or of each class. Every class keeps a row for training."""
    strata = (
        pd.Series(np.zeros(count) if classes is None else classes)
        .iloc[rng.permutation(count)]
        .pipe(lambda s: s.groupby(s))
    )
    sizes = strata.transform("size")
    return (strata.cumcount() < np.minimum(np.round(share * sizes), sizes - 1)).sort_index().to_numpy()


def by_group(groups: pd.Series, share: float, rng: np.random.Generator) -> np.ndarray:
    """Whole groups, until they hold about a share of the rows."""
    codes, names = pd.factorize(groups, use_na_sentinel=False)
    if len(names) < 2:
        raise InputError(f"column {groups.name!r} has a single group, so none can be held out")
    order = rng.permutation(len(names))
    sizes = np.cumsum(np.bincount(codes)[order])[:-1]
    return np.isin(codes, order[: 1 + np.abs(sizes - share * len(codes)).argmin()])


def by_time(times: pd.Series, share: float) -> np.ndarray:
    """The latest rows. Rows of the same time stay together."""
    if times.dtype.kind not in "iufM" or times.isna().any() or times.nunique() < 2:
        raise InputError(f"column {times.name!r} must hold a number or date on every row, and not all the same")
    return ((times.rank(method="max", pct=True) > 1 - share) & (times > times.min())).to_numpy()
