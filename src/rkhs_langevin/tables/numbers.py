"""Text cells as numbers."""

import numpy as np
import pandas as pd

from rkhs_langevin.errors import InputError
from rkhs_langevin.tables.cells import first_cell
from rkhs_langevin.tables.options import option

_SPACES = " \u00a0\u202f'’"
_CURRENCY = "$€£¥"
_FULL_WIDTH = "０１２３４５６７８９．，－＋％"  # as East Asian keyboards type them
_TO_ASCII = str.maketrans(_FULL_WIDTH, "0123456789.,-+%")


def _pattern(decimal: str, group: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}})+)"
    digits = rf"(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"
    amount = rf"(?:[{_CURRENCY}] ?-?)?{digits}(?:[ \xa0]?[%{_CURRENCY}])?"
    return rf"(?:[+−-]?{amount}|\({amount}\)|{amount}-)"  # accountants write −2 as (2) or 2-


NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
ANY_NUMBER = f"(?:{NUMBER['.']}|{NUMBER[',']})"
PLAIN = r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][+-]\d{1,2})?"  # as programs write numbers: finite, and never a code


def with_ascii_digits(cells: pd.Series) -> pd.Series:
    if cells.str.isascii().all():
        return cells
    wide = cells[cells.str.fullmatch(rf"[{_FULL_WIDTH}\d.,+%-]+")]
    return cells.mask(cells.index.isin(wide.index), wide.str.translate(_TO_ASCII))


def proven_decimal(columns: list[pd.Series]) -> str | None:
    """The mark that some number proves, as 1,5 and 1,234.5 do and 1,234 does not."""
    for mark, other in (".,", ",."):
        if any(not cells.str.fullmatch(NUMBER[other]).all() for cells in columns):
            return mark
    return None


def refuse_doubtful_marks(columns: list[pd.Series], delimiter: str) -> None:
    """For tables that prove no decimal mark. Semicolons come from places where 1.234 may be a thousand."""
    marks = "[.,]" if delimiter == ";" else ","
    for cells in columns:
        doubtful = cells[cells.str.contains(marks)]
        if doubtful.size:
            raise InputError(f"{first_cell(doubtful)}, where the mark may be decimal or not: give {option('decimal')}")


def parse_numbers(cells: pd.Series, decimal: str) -> pd.Series:
    wrong = cells[~cells.str.fullmatch(NUMBER[decimal])]
    if wrong.size:
        raise InputError(f"{first_cell(wrong)}, but the decimal mark is {decimal!r}: write all numbers one way")
    if decimal == "." and not cells.str.contains(r"[^\d.eE+-]|-$").any():
        numbers = plain_numbers(cells)
    else:
        signed = cells.str.replace("−", "-").str.replace(r"^\((.*)\)$|^(.*)-$", r"-\1\2", regex=True)
        plain = signed.str.replace(rf"[^\d{decimal}eE+-]", "", regex=True).str.replace(",", ".")
        twice = cells[plain.str.match("[+-]-")]
        if twice.size:
            raise InputError(f"{first_cell(twice)}, which has two signs: correct it")
        numbers = plain_numbers(plain) / np.where(cells.str.contains("%", regex=False), 100, 1)
    wrong = cells[np.isinf(numbers)]
    if wrong.size:
        raise InputError(f"{first_cell(wrong)}, which is too large to be a finite number")
    return numbers


def common_unit(cells: pd.Series, numbers: pd.Series, earlier: str | None) -> str | None:
    """The percent or currency sign of a column, which must agree with itself and with the `earlier` table's.

    A bare number may stand among prices. Among percentages it may not, as 7 could be 7% or 700%.
    """
    cells = cells[numbers != 0]  # zero is the same in any unit
    if cells.empty:
        return earlier
    signed = cells[cells.str.contains(f"[%{_CURRENCY}]")]
    signs = signed.str.replace(f"[^%{_CURRENCY}]", "", regex=True)
    unit = signs.iloc[0] if signs.size else ""
    odd = cells[~cells.str.contains("%", regex=False)] if unit == "%" else signed[signs != unit]
    if odd.size:
        raise InputError(f"{first_cell(odd)} beside {signed.iloc[0]!r}: write all its numbers in one unit")
    if earlier is not None and unit != earlier and ("%" in (unit, earlier) or (unit and earlier)):
        before = f"the sign {earlier}" if earlier else "no sign"
        raise InputError(f"{first_cell(cells)}, but in training its numbers had {before}: write them the same way")
    return unit


def plain_numbers(plain: pd.Series) -> pd.Series:
    return plain.astype("float64[pyarrow]").astype(float)
