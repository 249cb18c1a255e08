"""Which rows are held out. Each function returns a mask (rows,) that is true for them."""

import numpy as np
import pandas as pd

from rkhs_langevin.errors import InputError


def at_random(count: int, share: float, rng: np.random.Generator, classes: np.ndarray | None = None) -> np.ndarray:
    """A share of the rows, or of each class. Every class keeps a row for training."""
    labels = pd.Series(np.zeros(count) if classes is None else classes)
    shuffled = labels.iloc[rng.permutation(count)]
    by_class = shuffled.groupby(shuffled)
    sizes = by_class.transform("size")
    quotas = np.minimum(np.round(share * sizes), sizes - 1)
    held_out = by_class.cumcount() < quotas
    return held_out.sort_index().to_numpy()


def by_group(groups: pd.Series, share: float, rng: np.random.Generator) -> np.ndarray:
    """Whole groups, until they hold about a share of the rows."""
    codes, names = pd.factorize(groups, use_na_sentinel=False)
    if len(names) < 2:
        raise InputError(f"column {groups.name!r} has a single group, so none can be held out")
    order = rng.permutation(len(names))
    running_rows = np.cumsum(np.bincount(codes)[order])[:-1]  # the last group is always left for training
    taken = 1 + np.abs(running_rows - share * len(codes)).argmin()
    return np.isin(codes, order[:taken])


def by_time(times: pd.Series, share: float) -> np.ndarray:
    """The latest rows. Rows of the same time stay together."""
    if times.dtype.kind not in "iufM" or times.isna().any() or times.nunique() < 2:
        raise InputError(f"column {times.name!r} must hold a number or date on every row, and not all the same")
    late = times.rank(method="max", pct=True) > 1 - share
    return (late & (times > times.min())).to_numpy()  # the earliest are always left for training
