"""Which columns a model should not learn from: the empty, the constant, ids and free text."""

import re

import pandas as pd

from rkhs_langevin.tables.kinds import Kind

FEWEST_IDS = 10  # distinct values; up to this many make a usable feature, whatever they are
ROWS_PER_CATEGORY = 2  # on average; with fewer, labels name rows and do not group them
ROWS_PER_ID = 3  # on average; an id may have a few rows, but fewer than this
# Holding rows out leaves gaps in a count, so it may start a little late and end at over half as many again.
LATEST_COUNT_START = 10
LONGEST_COUNT_STRETCH = 1.6
RISING_SHARE = 0.9  # of the steps from row to row, in a count that restarts now and then

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid)([\W_]|$)|^(index|idx|serial|rownames?|#|unnamed:? [01])$)|[a-z]I[Dd]$")
# These also name measurements, as in "air quality index", so the values must be a count as well.
_COUNTER_NAME = re.compile(r"(?i)(^|[\W_])(number|no|nr|num|key|code|index|idx|serial|row)\W*$|^(unnamed:? )?\d+$")


def why_uninformative(values: pd.Series) -> str | None:
    """The reason, if the column is the same on every row."""
    distinct = values.nunique()
    if distinct == 0:
        return "it is empty"
    if distinct == 1 and values.notna().all():
        return "it is constant"
    return None


def why_identifying(name: str, values: pd.Series, kind: Kind, trust_name: bool) -> str | None:
    """The reason, if the column only tells rows apart. Numbers count as ids only under a name that says so."""
    present = values.dropna()
    if kind == "category" and present.nunique() > max(FEWEST_IDS, len(present) / ROWS_PER_CATEGORY):
        return "it looks like an id or free text"
    if kind == "number" and trust_name and _are_id_numbers(name, present):
        return "it looks like an id"
    return None


def _are_id_numbers(name: str, numbers: pd.Series) -> bool:
    if (numbers % 1 != 0).any():
        return False
    distinct = numbers.nunique()
    if distinct <= FEWEST_IDS:
        return False
    if _ID_NAME.search(name) and distinct > len(numbers) / ROWS_PER_ID:
        return True
    return bool(_COUNTER_NAME.search(name)) and _is_count(numbers, distinct)


def _is_count(numbers: pd.Series, distinct: int) -> bool:
    """Whether whole numbers run 1, 2, 3 and so on: in order with a few restarts, or shuffled with no repeats."""
    dense = 0 <= numbers.min() <= LATEST_COUNT_START and numbers.max() <= LONGEST_COUNT_STRETCH * distinct
    rising = (numbers.astype(float).diff() > 0).mean() > RISING_SHARE
    return bool(dense and (rising or distinct == len(numbers)))
