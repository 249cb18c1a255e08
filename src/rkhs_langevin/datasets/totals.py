"""Rows of totals, which must not be learned from."""

import numpy as np
import pandas as pd

from rkhs_langevin.datasets.options import option
from rkhs_langevin.errors import InputError

_TOTAL = r"(?i)(?:(?:grand |sub-?)?totals?|sum|summe|gesamt|mean|average):?"
_MAYBE_TOTAL = r"(?i)\b(?:(?:sub)?totals?|sum|summe|gesamt)\b"  # as in "North total"; the numbers must bear it out
FEWEST_SUMMED = 3  # rows; 3 under 1 and 2 is no total
ROUNDING = 1e-3  # of a total that was added up before its rows were rounded


def refuse_labelled_total(cells: pd.DataFrame, as_written: list[str]) -> None:
    """Refuse a last row that calls itself a total, unless its label is a category of the rows above, or the user's."""
    last = cells.iloc[-1].str.strip()
    labels = last[last != ""].iloc[:1]
    for name, label in labels[labels.str.fullmatch(_TOTAL)].items():
        if name not in as_written and (cells[name].str.strip() == label).sum() == 1:
            raise _total_on(cells.index[-1])


def refuse_sums(frame: pd.DataFrame) -> None:
    """Refuse a row whose numbers add up the rows above it: a labelled one anywhere, or any last row."""
    numbers = frame.select_dtypes("number").to_numpy()
    labelled = np.zeros(len(frame), bool)
    for _, labels in frame.select_dtypes("str").items():
        distinct = labels.drop_duplicates()
        labelled |= labels.isin(distinct[distinct.str.contains(_MAYBE_TOTAL)]).to_numpy()
    if labelled.any():
        first = int(labelled.argmax())
        # Its other columns may hold means.
        if _sums_above(numbers, first).mean() >= 0.5:
            raise _total_on(frame.index[first])
    if len(frame) > FEWEST_SUMMED:
        sums = _sums_above(numbers, len(frame) - 1)
        if len(sums) > 1 and sums.all():
            raise _total_on(frame.index[-1])


def _sums_above(numbers: np.ndarray, row: int) -> np.ndarray:
    """For each number in a row, zero aside, whether it is the sum of several above it."""
    given = numbers[:, np.nan_to_num(numbers[row]) != 0]
    if not given.size:
        return np.zeros(1, bool)
    above = np.nan_to_num(given[:row])
    with np.errstate(over="ignore", invalid="ignore"):
        return np.isclose(above.sum(0), given[row], rtol=ROUNDING, atol=0) & ((above != 0).sum(0) > 1)


def _total_on(line: int) -> InputError:
    return InputError(f"line {line} looks like a row of totals: remove it, or give {option('skip_lines')} {line}")
