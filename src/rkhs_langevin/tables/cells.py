"""What the parsers of text cells share: which cells are missing, and how a message points at one."""

import math
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

MISSING = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "?"}  # in lower case
MISSING_NUMBER = {"-", "--", "–", "—", ".", "none", "missing"}  # as categories, these may be meant
UNSAVED_FORMULA = "#UNSAVED FORMULA"  # stands in for a workbook's cell that was never calculated

FLOAT32_ROUNDING = 6e-8  # a sentinel such as -999.9 is only this near to itself when stored in single precision


def first_cell(cells: pd.Series) -> str:
    """The cells are named by their column and indexed by their line."""
    return f"line {cells.index[0]}: column {cells.name!r} holds {cells.iloc[0][:60]!r}"


def without_words(cells: pd.Series, missing: Sequence[str]) -> pd.Series:
    """The cells that hold something other than the user's words for a missing value. -999.0 is also -999."""
    if not missing:
        return cells
    patterns = [re.escape(word.strip().lower()) for word in missing]
    patterns += [f"{number:.0f}([.,]0+)?" for number in _sentinels(missing) if number.is_integer()]
    return cells[~cells.str.lower().str.fullmatch("|".join(patterns))]


def without_sentinels(numbers: pd.Series, missing: Sequence[str]) -> pd.Series:
    """NaN in place of the numbers that the user says mean a missing value."""
    for sentinel in _sentinels(missing):
        tolerance = 0.0 if sentinel.is_integer() else FLOAT32_ROUNDING
        numbers = numbers.mask(np.isclose(numbers, sentinel, rtol=tolerance, atol=0))
    return numbers


def _sentinels(missing: Sequence[str]) -> list[float]:
    numbers = []
    for word in missing:
        try:
            number = float(word.replace(",", "."))
        except ValueError:
            continue
        if math.isfinite(number):
            numbers.append(number)
    return numbers
