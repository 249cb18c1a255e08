"""Which cells of a column are missing, and which hold values."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from rkhs_langevin.errors import InputError
from rkhs_langevin.tables.numbers import PLAIN_NUMBER, with_ascii_digits

MISSING = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "?"}  # in lower case
MISSING_NUMBER = {"-", "--", "–", "—", ".", "none", "missing"}  # as categories, these may be meant
UNSAVED_FORMULA = "#UNSAVED FORMULA"  # stands in for a workbook's cell that was never calculated
FLOAT32_ROUNDING = 6e-8  # a sentinel such as -999.9 is only this near to itself when stored in single precision


@dataclass
class TextColumn:
    """A column of text without its missing cells. Its series are named by the column and indexed by line."""

    filled: pd.Series  # the cells that are neither empty nor one of the user's words for a missing value
    values: pd.Series  # of those, the ones that no common word for a missing value explains
    stored: pd.Series  # of those, the numbers that a workbook stores as numbers, which are never parsed
    plain: bool  # whether all are plain numbers, as in most columns, which then skip most checks

    @classmethod
    def of(cls, cells: pd.Series, stored: pd.Series, missing: list[str]) -> Self:
        """Sort a column's cells. `missing` holds the user's words for a missing value."""
        if not missing and stored.empty and cells.str.fullmatch(PLAIN_NUMBER).all():
            return cls(filled=cells, values=cells, stored=stored, plain=True)
        cells = cells.dropna().str.strip()
        filled = without_words(cells[cells != ""], missing)
        unsaved = filled[filled == UNSAVED_FORMULA]
        if unsaved.size:
            raise InputError(
                f"line {unsaved.index[0]}: column {cells.name!r} holds a formula with no saved value: open the "
                "workbook in a spreadsheet program and save it"
            )
        is_marker = filled.str.lower().isin(MISSING | MISSING_NUMBER)
        values = with_ascii_digits(filled[~is_marker])
        if stored.size:
            return cls(filled, values, stored[stored.index.isin(values.index)], plain=False)
        plain = values.size > 0 and bool(values.str.fullmatch(PLAIN_NUMBER).all())
        return cls(filled, values, stored, plain)

    @property
    def written(self) -> pd.Series:
        """The values that have to be parsed."""
        return self.values.drop(self.stored.index) if self.stored.size else self.values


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
    """Those of the words that are numbers, such as -999."""
    numbers = []
    for word in missing:
        try:
            number = float(word.replace(",", "."))
        except ValueError:
            continue
        if math.isfinite(number):
            numbers.append(number)
    return numbers
