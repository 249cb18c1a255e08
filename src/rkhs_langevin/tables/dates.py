"""Text cells as dates and durations."""

import pandas as pd

from rkhs_langevin.errors import InputError
from rkhs_langevin.tables.messages import first_cell, refuse_any
from rkhs_langevin.tables.options import option

LATEST_SHORT_YEAR = 2034  # so 55 is 1955: tables look back much further than they look ahead
LONGEST_SHORT_SPAN = 90  # years; two-digit years that seem further apart lie on both sides of that limit
MONTHS_IN_YEAR = 12
MOST_DAYS_IN_MONTH = 31

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = f"((?i:{'|'.join(_MONTHS)}))[a-zA-Z]*"
_YEAR = r"(\d{4}|\d{2})"
_TIME = r"((?:[ T]+\d{1,2}:\d{2}.*)?)"
_YEAR_FIRST = rf"\d{{4}}[/.-]\d{{1,2}}[/.-]\d{{1,2}}{_TIME}"
# By their order. These and the next capture three parts of a date, and then its time.
_NAMED_MONTH = {
    "dmy": rf"(\d{{1,2}})[ -]{_MONTH}[ ,-]+{_YEAR}{_TIME}",
    "mdy": rf"{_MONTH} (\d{{1,2}}),? {_YEAR}{_TIME}",
}
# By the mark between the parts. The order of these has to be worked out.
_ALL_DIGITS = {mark: rf"(\d{{1,2}})[{mark}](\d{{1,2}})[/.-]{_YEAR}{_TIME}" for mark in "/-."}

ANY_DATE = f"(?:{'|'.join([_YEAR_FIRST, *_NAMED_MONTH.values(), *_ALL_DIGITS.values()])})"
ANY_DURATION = r"(?:(?:-?\d+ days?,? \+?)?\d+:\d{2}:\d{2}(?:\.\d+)?|-?\d+ days?|\d{1,2}:[0-5]\d)"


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
    rewritten, orders = _rewritten(distinct, stated, earlier)
    dates = _timestamps(rewritten)
    refuse_any(distinct[dates.isna()], f"which is no date: correct it, or give {option('missing')}")
    positions, _ = pd.factorize(cells)  # in `distinct`, since both go by first appearance
    return dates.iloc[positions].set_axis(cells.index), orders


def parse_durations(cells: pd.Series) -> pd.Series:
    """Time spans from cells such as 2 days 01:00:00. 7:30 is hours and minutes."""
    with_seconds = cells.str.replace(r"^(\d+:\d+)$", r"\1:00", regex=True)
    durations = pd.to_timedelta(with_seconds, errors="coerce")
    refuse_any(cells[durations.isna()], f"which is no duration: correct it, or give {option('missing')}")
    return durations


def _rewritten(cells: pd.Series, stated: dict[str, str], earlier: dict[str, str]) -> tuple[pd.Series, dict[str, str]]:
    """Each cell as text that begins with the year, and the order that each mark was read in."""
    year_first = cells.str.fullmatch(_YEAR_FIRST)
    others = cells[~year_first]
    rewritten = [cells[year_first]]
    for order, pattern in _NAMED_MONTH.items():
        chosen = others[others.str.fullmatch(pattern)]
        if chosen.size:
            parts = _named(_parts(chosen, pattern), order)
            parts["m"] = parts["m"].str.lower().map(_MONTHS.index) + 1
            rewritten.append(_year_first(chosen, parts))
    orders = {}
    for mark, pattern in _ALL_DIGITS.items():
        chosen = others[others.str.fullmatch(pattern)]
        if chosen.size:
            parts = _parts(chosen, pattern)
            found = _order(chosen, parts, mark, settled=stated.get(mark) or earlier.get(mark))
            rewritten.append(_year_first(chosen, _named(parts, found or "dmy")))
            if found:
                orders[mark] = found
    return pd.concat(rewritten).reindex(cells.index), orders


def _parts(cells: pd.Series, pattern: str) -> pd.DataFrame:
    return cells.str.extract(f"^{pattern}$").fillna("")


def _named(parts: pd.DataFrame, order: str) -> pd.DataFrame:
    """The parts under the names "d", "m", "y" and "time"."""
    return parts.set_axis([*order, "time"], axis=1)


def _order(cells: pd.Series, parts: pd.DataFrame, mark: str, settled: str | None) -> str | None:
    """The order of day, month and year; None if every possible one gives the same dates."""
    numbers = parts[[0, 1, 2]].astype(int)
    if settled:
        orders = [settled]
    elif mark == "-" and (parts[0].str.len() == 2).all():
        orders = ["dmy", "mdy", "ymd"]  # 23-01-05 may be a shortened 2023-01-05
    else:
        orders = ["dmy", "mdy"]
    misfits = {order: cells[_out_of_range(numbers, order)] for order in orders}
    possible = [order for order in orders if misfits[order].empty]
    if not possible:
        nearest = min(orders, key=lambda order: misfits[order].size)
        remedy = f"correct it, or give another order as {option('dates')}" if settled else "correct it"
        raise InputError(f"{first_cell(misfits[nearest])}, which does not fit the order {nearest}: {remedy}")
    if len(possible) == 1 or mark == ".":  # no country writes the month first with dots
        return possible[0]
    doubtful = cells if "ymd" in possible else cells[numbers[0] != numbers[1]]
    choices = " or ".join(possible)
    refuse_any(doubtful, f"where the order of day, month and year is open: give {option('dates')} {choices}")
    return None


def _out_of_range(numbers: pd.DataFrame, order: str) -> pd.Series:
    months = numbers[order.index("m")]
    days = numbers[order.index("d")]
    return (months > MONTHS_IN_YEAR) | (days > MOST_DAYS_IN_MONTH)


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
    days = parsed(left.str.replace("[ T].*", "", regex=True), "ISO8601")
    left = left[days.notna()]
    return dates.fillna(parsed(left, "mixed")).dt.tz_localize(None)
