"""The wording that the reader's errors and notes share."""

import pandas as pd

from rkhs_langevin.errors import InputError

LONGEST_QUOTE = 60  # characters: enough to recognise a cell, which may hold pages of text


def quoted(text: str) -> str:
    """The beginning of a text, in quotes."""
    return repr(text[:LONGEST_QUOTE])


def counted(count: int, noun: str) -> str:
    """Such as "1 row" and "1,200 rows"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def first_cell(cells: pd.Series) -> str:
    """Where the first of some cells is, and what it holds. They are named by their column and indexed by line."""
    return f"line {cells.index[0]}: column {cells.name!r} holds {quoted(cells.iloc[0])}"


def refuse_any(cells: pd.Series, complaint: str) -> None:
    """If there are any such cells, raise an error that points at the first."""
    if cells.size:
        raise InputError(f"{first_cell(cells)}, {complaint}")
