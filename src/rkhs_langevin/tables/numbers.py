"""Text cells as numbers."""

import numpy as np
import pandas as pd

from rkhs_langevin.errors import InputError
from rkhs_langevin.tables.messages import first_cell, refuse_any
from rkhs_langevin.tables.options import option

_GROUP_MARKS = " \u00a0\u202f'’"  # between thousands, whichever the decimal mark is
_CURRENCY = "$€£¥"
_FULL_WIDTH = "０１２３４５６７８９．，－＋％"  # as East Asian keyboards type them
_TO_ASCII = str.maketrans(_FULL_WIDTH, "0123456789.,-+%")


def _pattern(decimal: str, group: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group}{_GROUP_MARKS}]\d{{3}})+)"
    digits = rf"(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"
    amount = rf"(?:[{_CURRENCY}] ?-?)?{digits}(?:[ \xa0]?[%{_CURRENCY}])?"
    return rf"(?:[+−-]?{amount}|\({amount}\)|{amount}-)"  # accountants write −2 as (2) or 2-


_BY_DECIMAL_MARK = {".": _pattern(decimal=".", group=","), ",": _pattern(decimal=",", group=".")}
ANY_NUMBER = f"(?:{'|'.join(_BY_DECIMAL_MARK.values())})"
# As programs write numbers: finite, and never a code.
PLAIN_NUMBER = r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][+-]\d{1,2})?"


def with_ascii_digits(cells: pd.Series) -> pd.Series:
    """The cells, with numbers such as ０．５ as 0.5. Other text is left alone."""
    if cells.str.isascii().all():
        return cells
    wide = cells[cells.str.fullmatch(rf"[{_FULL_WIDTH}\d.,+%-]+")]
    return cells.mask(cells.index.isin(wide.index), wide.str.translate(_TO_ASCII))


def proven_decimal(columns: list[pd.Series]) -> str | None:
    """The mark that some number proves, as 1,5 and 1,234.5 do and 1,234 does not."""

    def all_fit(mark: str) -> bool:
        return all(cells.str.fullmatch(_BY_DECIMAL_MARK[mark]).all() for cells in columns)

    if not all_fit(","):
        return "."
    if not all_fit("."):
        return ","
    return None


def refuse_doubtful_marks(columns: list[pd.Series], delimiter: str) -> None:
    """For tables that prove no decimal mark. Semicolons come from places where 1.234 may be a thousand."""
    marks = "[.,]" if delimiter == ";" else ","
    for cells in columns:
        doubtful = cells[cells.str.contains(marks)]
        refuse_any(doubtful, f"where the mark may be decimal or not: give {option('decimal')}")


def plain_numbers(cells: pd.Series) -> pd.Series:
    """Floats from cells that hold nothing but a sign, digits, a point and an exponent."""
    return cells.astype("float64[pyarrow]").astype(float)


def parse_numbers(cells: pd.Series, decimal: str) -> pd.Series:
    """Floats from numbers as people write them. 7% is 0.07."""
    wrong = cells[~cells.str.fullmatch(_BY_DECIMAL_MARK[decimal])]
    refuse_any(wrong, f"but the decimal mark is {decimal!r}: write all numbers one way")
    if decimal == "." and not cells.str.contains(r"[^\d.eE+-]|-$").any():
        numbers = plain_numbers(cells)
    else:
        sign_first = cells.str.replace("−", "-").str.replace(r"^\((.*)\)$|^(.*)-$", r"-\1\2", regex=True)
        plain = sign_first.str.replace(rf"[^\d{decimal}eE+-]", "", regex=True).str.replace(",", ".")
        refuse_any(cells[plain.str.match("[+-]-")], "which has two signs: correct it")
        numbers = plain_numbers(plain) / np.where(are_percentages(cells), 100, 1)
    refuse_any(cells[np.isinf(numbers)], "which is too large to be a finite number")
    return numbers


def are_percentages(cells: pd.Series) -> pd.Series:
    """Which cells have a percent sign."""
    return cells.str.contains("%", regex=False)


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
    odd = cells[~are_percentages(cells)] if unit == "%" else signed[signs != unit]
    if odd.size:
        raise InputError(f"{first_cell(odd)} beside {signed.iloc[0]!r}: write all its numbers in one unit")
    if earlier is not None and _units_clash(unit, earlier):
        before = f"the sign {earlier}" if earlier else "no sign"
        raise InputError(f"{first_cell(cells)}, but in training its numbers had {before}: write them the same way")
    return unit


def _units_clash(first: str, second: str) -> bool:
    if first == second:
        return False
    both_have_signs = bool(first and second)
    return both_have_signs or "%" in (first, second)
