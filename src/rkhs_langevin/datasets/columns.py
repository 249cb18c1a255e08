"""Columns of text cells as numbers, dates or categories. Nothing ambiguous is guessed."""

import numpy as np
import pandas as pd

from rkhs_langevin.datasets.options import ReadOptions, option
from rkhs_langevin.errors import InputError

MISSING = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "?"}
MISSING_NUMBER = {"-", "--", "–", "—", ".", "none", "missing"}  # as categories, these may be meant

_SPACES = " \u00a0\u202f'’"
_CURRENCY = "$€£¥"


def _number_pattern(decimal: str, group: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}})+)"
    digits = rf"(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?"
    return rf"[+−-]?(?:[{_CURRENCY}] ?-?)?{digits}(?:[ \xa0]?[%{_CURRENCY}])?"


NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
ANY_NUMBER = f"(?:{NUMBER['.']}|{NUMBER[',']})"
_TIME = r"(?:[ T]+\d{1,2}:\d{2}.*)?"
DAY_AND_MONTH = rf"(\d{{1,2}})[/.-](\d{{1,2}})[/.-](?:\d{{4}}|\d{{2}}){_TIME}"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_NAMED_MONTH = rf"(?:\d{{1,2}}[ -]{_MONTH}[ ,-]+|{_MONTH} \d{{1,2}},? )\d{{2,4}}"
DATE = rf"(?:(?:\d{{4}}[/.-]\d{{1,2}}[/.-]\d{{1,2}}|{_NAMED_MONTH}){_TIME}|{DAY_AND_MONTH})"


def without_missing(cells: pd.Series, options: ReadOptions) -> pd.Series:
    cells = cells.str.strip()
    return cells.mask(cells.str.lower().isin(MISSING | {word.lower() for word in options.missing}))


def typed_columns(
    columns: dict[str, pd.Series], options: ReadOptions, delimiter: str, kinds: dict[str, str]
) -> dict[str, pd.Series]:
    """The cells' index is their line. `kinds` fixes what some columns must be."""
    cells = {name: without_missing(column, options) for name, column in columns.items()}
    values = {name: column[~column.str.lower().isin(MISSING_NUMBER)].dropna() for name, column in cells.items()}
    kinds = {name: _kind(name, values[name], "category" if name in options.text else kinds.get(name)) for name in cells}
    numeric = {name: values[name] for name in cells if kinds[name] == "number"}
    decimal = options.decimal or _decimal_mark(numeric, delimiter)
    for name, kind in kinds.items():
        if kind != "category":
            parsed = _numbers(name, values[name], decimal) if kind == "number" else _dates(name, values[name], options)
            cells[name] = parsed.reindex(cells[name].index)
    return cells


def _at(name: str, cells: pd.Series) -> str:
    return f"line {cells.index[0]}: column {name!r} holds {cells.iloc[0][:60]!r}"


def _kind(name: str, cells: pd.Series, required: str | None) -> str:
    if required == "category" or cells.empty:
        return required or "number"
    for kind, pattern in (("number", ANY_NUMBER), ("date", DATE)):
        if required not in (None, kind):
            continue
        fits = cells.str.fullmatch(pattern)
        if fits.all():
            return kind
        if required or fits.mean() >= 0.5 or (cells[fits].nunique() >= 5 and cells[~fits].nunique() <= 3):
            remedies = f"{option('missing')} if it means a missing value, {option('skip_lines')} to leave the line out"
            others = "" if required else f", {option('text')} or {option('drop')} if the column is no {kind}"
            raise InputError(f"{_at(name, cells[~fits])} among {kind}s: correct it, or give {remedies}{others}")
    return "category"


def _decimal_mark(columns: dict[str, pd.Series], delimiter: str) -> str:
    """The mark that some number in the file proves, as 1,5 or 1,234.5 do and 1,234 does not."""
    for mark, other in (".,", ",."):
        if any(not cells.str.fullmatch(NUMBER[other]).all() for cells in columns.values()):
            return mark
    for name, cells in columns.items():
        if (doubtful := cells[cells.str.contains("[.,]" if delimiter == ";" else ",")]).size:
            raise InputError(f"{_at(name, doubtful)}, where the mark may be decimal or not: give {option('decimal')}")
    return "."


def _numbers(name: str, cells: pd.Series, decimal: str) -> pd.Series:
    if (wrong := cells[~cells.str.fullmatch(NUMBER[decimal])]).size:
        raise InputError(f"{_at(name, wrong)}, but the decimal mark is {decimal!r}: write all numbers one way")
    plain = cells
    if decimal == "," or cells.str.contains(r"[^\d.eE+-]").any():
        plain = cells.str.replace("−", "-").str.replace(rf"[^\d{decimal}eE+-]", "", regex=True).str.replace(",", ".")
    numbers = plain.astype("float64[pyarrow]").astype(float) / np.where(cells.str.endswith("%"), 100, 1)
    if (wrong := cells[np.isinf(numbers)]).size:
        raise InputError(f"{_at(name, wrong)}, which is too large to be a finite number")
    return numbers


def _dates(name: str, cells: pd.Series, options: ReadOptions) -> pd.Series:
    loose = cells.str.fullmatch(DAY_AND_MONTH)
    first, second = cells[loose].str.extract(DAY_AND_MONTH).astype(int).to_numpy().T
    order = options.dates or ("dmy" if (first > 12).any() else "mdy" if (second > 12).any() else None)
    if order is None and (doubtful := cells[loose][first != second]).size:
        raise InputError(f"{_at(name, doubtful)}, where day or month may come first: give {option('dates')} dmy or mdy")
    if (wrong := cells[loose][(second if order == "dmy" else first) > 12]).size:
        raise InputError(f"{_at(name, wrong)}, which does not fit the order {order}")
    parts = (
        pd.to_datetime(cells[rows], format="mixed", dayfirst=dayfirst, errors="coerce", utc=True).dt.as_unit("us")
        for rows, dayfirst in ((loose, order == "dmy"), (~loose, False))
    )
    dates = pd.concat(parts).reindex(cells.index).dt.tz_localize(None)
    if (wrong := cells[dates.isna()]).size:
        raise InputError(f"{_at(name, wrong)}, which is no date")
    return dates
