"""Rows of totals, which must not be learned from."""

import numpy as np
import pandas as pd

from rkhs_langevin.errors import InputError
from rkhs_langevin.tables.options import option

_TOTAL = r"(?i)(?:(?:grand |sub-?)?totals?|sum|summe|gesamt):?"
_MEAN = r"(?i)(?:mean|average):?"  # also a rating, so the numbers must bear it out
_MAYBE_TOTAL = r"(?i)\b(?:(?:sub)?totals?|sum|summe|gesamt)\b"  # as in "North total"; the numbers must bear it out
FEWEST_SUMMED = 3  # rows; 3 under 1 and 2 is no total
TOTAL_ROUNDING = 1e-3  # of a total that was added up before its rows were rounded
MOST_CHECKED = 10  # rows with one label; this many are never all sums by chance
NEAR_THE_MEAN = 0.1  # standard deviations, which allows for a mean that was rounded


def refuse_labelled_total(cells: pd.DataFrame, as_written: list[str]) -> None:
    """Refuse a last row that calls itself a total, unless its label is a category of the rows above, or the user's."""
    last = cells.iloc[-1].str.strip()
    first_filled = last[last != ""].iloc[:1]
    for name, label in first_filled[first_filled.str.fullmatch(_TOTAL)].items():
        if name not in as_written and (cells[name].str.strip() == label).sum() == 1:
            raise _total_on(cells.index[-1])


def refuse_sums(frame: pd.DataFrame) -> None:
    """Refuse a row whose numbers sum up the other rows: a labelled one anywhere, or any last row."""
    numbers = frame.select_dtypes(float).to_numpy()
    for _, labels in frame.select_dtypes("str").items():
        distinct = labels.drop_duplicates()
        suspects = distinct[distinct.str.contains(_MAYBE_TOTAL)]
        if suspects.size and _label_marks_totals(numbers, labels.isin(suspects), labels == suspects.iloc[0]):
            raise _total_on(suspects.index[0])
        if labels.iloc[-1:].str.fullmatch(_MEAN).all() and _is_mean(numbers[-1], numbers[:-1]):
            raise _total_on(frame.index[-1])
    if len(frame) > FEWEST_SUMMED:
        sums = _which_are_sums(numbers[-1], numbers[:-1])
        if len(sums) > 1 and sums.all():
            raise _total_on(frame.index[-1])


def _label_marks_totals(numbers: np.ndarray, suspect: pd.Series, labelled: pd.Series) -> bool:
    """Whether each `labelled` row sums its section, or all rows that are not `suspect`. A category's rows do not."""
    ordinary = ~suspect.to_numpy()
    section = np.cumsum(~ordinary)  # a total ends one section and begins the next
    for row in np.flatnonzero(labelled)[:MOST_CHECKED]:
        own_section = ordinary & (section == section[row] - 1)
        shares = (_which_are_sums(numbers[row], numbers[group]).mean() for group in (own_section, ordinary))
        if not any(share >= 1 / 2 for share in shares):  # its other columns may hold means
            return False
    return True


def _which_are_sums(row: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each number in a row, whether it is the sum of several others. Zero under zeros tells nothing."""
    summed = np.nan_to_num(others)
    telling = ~np.isnan(row) & ((row != 0) | summed.any(0))
    if not telling.any():
        return np.zeros(1, bool)
    with np.errstate(over="ignore", invalid="ignore"):
        equal = np.isclose(summed.sum(0), row, rtol=TOTAL_ROUNDING, atol=0)
    of_several = (summed != 0).sum(0) > 1
    return (equal & of_several)[telling]


def _is_mean(row: np.ndarray, others: np.ndarray) -> bool:
    given = ~np.isnan(row)
    if not given.any():
        return False
    columns = pd.DataFrame(others[:, given])
    distances = (columns.mean() - row[given]).abs()
    return bool((distances <= NEAR_THE_MEAN * columns.std()).all())


def _total_on(line: int) -> InputError:
    return InputError(f"line {line} looks like a row of totals: remove it, or give {option('skip_lines')} {line}")
