"""Text cells as dates and durations."""

import pandas as pd

from rkhs_langevin.errors import InputError
from rkhs_langevin.tables.cells import first_cell
from rkhs_langevin.tables.options import option

LATEST_SHORT_YEAR = 2034  # so 55 is 1955: tables look back much further than they look ahead
LONGEST_SHORT_SPAN = 90  # years; two-digit years that seem further apart lie on both sides of that limit

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = f"((?i:{'|'.join(_MONTHS)}))[a-zA-Z]*"
_YEAR = r"(\d{4}|\d{2})"
_TIME = r"((?:[ T]+\d{1,2}:\d{2}.*)?)"
_YEAR_FIRST = rf"\d{{4}}[/.-]\d{{1,2}}[/.-]\d{{1,2}}{_TIME}"
_NAMED_MONTH = {
    "dmy": rf"(\d{{1,2}})[ -]{_MONTH}[ ,-]+{_YEAR}{_TIME}",
    "mdy": rf"{_MONTH} (\d{{1,2}}),? {_YEAR}{_TIME}",
}
# By the mark between the parts. The order of these has to be worked out.
_ALL_DIGITS = {mark: rf"(\d{{1,2}})[{mark}](\d{{1,2}})[/.-]{_YEAR}{_TIME}" for mark in "/-."}

DATE = f"(?:{'|'.join([_YEAR_FIRST, *_NAMED_MONTH.values(), *_ALL_DIGITS.values()])})"
DURATION = r"(?:(?:-?\d+ days?,? \+?)?\d+:\d{2}:\d{2}(?:\.\d+)?|-?\d+ days?|\d{1,2}:[0-5]\d)"


def stated_orders(columns: list[pd.Series], order: str | None) -> dict[str, str]:
    """The user's order, by mark. Beside 12/25/2023, "mdy" is not meant for 03.04.2024, which has the day first."""
    if order is None:
        return {}
    undotted = f"{_ALL_DIGITS['/']}|{_ALL_DIGITS['-']}"
    if any(cells.str.fullmatch(f"(?:{undotted})").any() for cells in columns):
        return dict.fromkeys("/-", order)
    return {".": order}


def parse_dates(cells: pd.Series, stated: dict[str, str], earlier: dict[str, str]) -> tuple[pd.Series, dict[str, str]]:
    """The dates, and the order that each mark was read in. `earlier` orders hold unless others are `stated`."""
    distinct = cells.drop_duplicates()
    year_first = distinct.str.fullmatch(_YEAR_FIRST)
    others = distinct[~year_first]
    rewritten = [distinct[year_first]]
    orders = {}
    for order, pattern in _NAMED_MONTH.items():
        chosen = others[others.str.fullmatch(pattern)]
        if chosen.size:
            parts = _parts(chosen, pattern).set_axis([*order, "time"], axis=1)
            parts["m"] = parts["m"].str.lower().map(_MONTHS.index) + 1
            rewritten.append(_year_first(chosen, parts))
    for mark, pattern in _ALL_DIGITS.items():
        chosen = others[others.str.fullmatch(pattern)]
        if chosen.size:
            parts = _parts(chosen, pattern)
            found = _order(chosen, parts, mark, stated.get(mark), earlier.get(mark))
            rewritten.append(_year_first(chosen, parts.set_axis([*(found or "dmy"), "time"], axis=1)))
            if found:
                orders[mark] = found
    dates = _timestamps(pd.concat(rewritten).reindex(distinct.index))
    wrong = distinct[dates.isna()]
    if wrong.size:
        raise InputError(f"{first_cell(wrong)}, which is no date: correct it, or give {option('missing')}")
    return dates.iloc[pd.factorize(cells)[0]].set_axis(cells.index), orders


def parse_durations(cells: pd.Series) -> pd.Series:
    durations = pd.to_timedelta(cells.str.replace(r"^(\d+:\d+)$", r"\1:00", regex=True), errors="coerce")
    wrong = cells[durations.isna()]
    if wrong.size:
        raise InputError(f"{first_cell(wrong)}, which is no duration: correct it, or give {option('missing')}")
    return durations


def _parts(cells: pd.Series, pattern: str) -> pd.DataFrame:
    return cells.str.extract(f"^{pattern}$").fillna("")


def _order(cells: pd.Series, parts: pd.DataFrame, mark: str, stated: str | None, earlier: str | None) -> str | None:
    """The order of day, month and year; None if every possible one gives the same dates."""
    numbers = parts[[0, 1, 2]].astype(int)
    orders = ["dmy", "mdy"]
    if mark == "-" and (parts[0].str.len() == 2).all():
        orders.append("ymd")  # 23-01-05 may be a shortened 2023-01-05
    if settled := stated or earlier:
        orders = [settled]
    misfits = {order: cells[(numbers[order.index("m")] > 12) | (numbers[order.index("d")] > 31)] for order in orders}
    possible = [order for order in orders if misfits[order].empty]
    if not possible:
        nearest = min(orders, key=lambda order: misfits[order].size)
        remedy = f"correct it, or give another order as {option('dates')}" if settled else "correct it"
        raise InputError(f"{first_cell(misfits[nearest])}, which does not fit the order {nearest}: {remedy}")
    if len(possible) == 1 or mark == ".":  # no country writes the month first with dots
        return possible[0]
    doubtful = cells if "ymd" in possible else cells[numbers[0] != numbers[1]]
    if doubtful.size:
        raise InputError(
            f"{first_cell(doubtful)}, where the order of day, month and year is open: "
            f"give {option('dates')} {' or '.join(possible)}"
        )
    return None


def _year_first(cells: pd.Series, parts: pd.DataFrame) -> pd.Series:
    years = parts["y"].astype(int)
    short = parts["y"].str.len() <= 2
    years = years.mask(short, LATEST_SHORT_YEAR - (LATEST_SHORT_YEAR - years) % 100)
    if years[short].max() - years[short].min() > LONGEST_SHORT_SPAN:
        earliest = cells[years == years[short].min()]
        raise InputError(f"{first_cell(earliest)}, where the century is open: write the years with four digits")
    return years.astype("str").str.zfill(4) + "-" + parts["m"].astype("str") + "-" + parts["d"] + parts["time"]


def _timestamps(text: pd.Series) -> pd.Series:
    """In UTC, from text that begins with the year."""

    def parsed(cells: pd.Series, layout: str) -> pd.Series:
        return pd.to_datetime(cells, format=layout, errors="coerce", utc=True).dt.as_unit("us")

    dates = parsed(text, "ISO8601")
    # The lenient parser knows times such as 3:15 PM. It would also take 13 for a day, so it only gets real days.
    left = text[dates.isna()]
    left = left[parsed(left.str.replace("[ T].*", "", regex=True), "ISO8601").notna()]
    return dates.fillna(parsed(left, "mixed")).dt.tz_localize(None)
