"""From typed columns to a numeric matrix, with every choice made on the training rows."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from rkhs_langevin.errors import InputError
from rkhs_langevin.tables.categories import as_text, positions_among
from rkhs_langevin.tables.cells import without_sentinels
from rkhs_langevin.tables.kinds import kind_of, native

MAX_LEVELS = 30
FEWEST_IDS = 10  # distinct values; up to this many make a usable feature, whatever they are
# Fewer gaps than either of these are too few to learn what a gap means.
FEWEST_GAPS = 3
LEAST_GAP_SHARE = 0.02

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid)([\W_]|$)|^(index|idx|serial|rownames?|#|unnamed:? [01])$)|[a-z]I[Dd]$")
# These also name measurements, as in "air quality index", so the values must be a count as well.
_COUNTER_NAME = re.compile(r"(?i)(^|[\W_])(number|no|nr|num|key|code|index|idx|serial|row)\W*$|^(unnamed:? )?\d+$")


class ColumnWarning(UserWarning):
    """A column was set aside, or holds categories that the model does not know."""


@dataclass
class Column:
    name: str
    kind: str  # "number", "date", "duration" or "category"
    fill: float = 0.0  # the median, for missing values
    flagged: bool = False  # whether training had gaps enough to learn from; for a number, a gap is then a feature too
    levels: list[str] = field(default_factory=list)

    @property
    def width(self) -> int:
        return len(self.levels) if self.kind == "category" else 1 + self.flagged


@dataclass
class Encoder:
    columns: list[Column]
    notes: list[str]

    @classmethod
    def fit(cls, frame: pd.DataFrame, find_ids: bool = True) -> "Encoder":
        encoder = cls([], [])
        for name in frame:
            values = native(frame[name])
            kind = kind_of(values)
            if reason := _without_information(values):
                encoder.notes.append(f"Set aside column {name!r}: {reason}.")
            elif reason := _identifying(name, values, kind, find_ids and frame.shape[1] > 1):
                encoder.notes.append(f"Set aside column {name!r}: {reason}.")
                warnings.warn(encoder.notes[-1], ColumnWarning, stacklevel=2)
            elif kind == "category":
                encoder._add_category(name, as_text(values))
            else:
                encoder._add_number(name, kind, _as_numbers(values, kind))
        return encoder

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Encoder":
        return cls([Column(**column) for column in saved["columns"]], saved["notes"])

    @property
    def owners(self) -> np.ndarray:
        """For each feature, the position in `columns` of the column it comes from."""
        return np.repeat(np.arange(len(self.columns)), [column.width for column in self.columns])

    @property
    def indicators(self) -> np.ndarray:
        """Which features are 0/1 marks, and not measurements."""
        return np.array([i > 0 or c.kind == "category" for c in self.columns for i in range(c.width)], bool)

    def transform(self, frame: pd.DataFrame) -> np.ndarray:
        return self.encode(frame)[0]

    def encode(self, frame: pd.DataFrame, missing: Sequence[str] = ()) -> tuple[np.ndarray, np.ndarray]:
        """The features (rows, features), and where a value is unknown (rows, columns).

        A category that is missing, or none of its column's levels, is unknown and marks no level.
        `missing` holds the user's numbers for a missing value.
        """
        if absent := [column.name for column in self.columns if column.name not in frame]:
            raise InputError(f"the table lacks the column{'s' * (len(absent) > 1)} {', '.join(map(repr, absent))}")
        parts = [np.empty((len(frame), 0))]
        gaps = np.empty((len(frame), len(self.columns)), bool)
        for index, column in enumerate(self.columns):
            values = frame[column.name]
            if column.kind == "category":
                codes = positions_among(values, column.levels)
                gaps[:, index] = codes < 0
                parts.append(codes[:, None] == np.arange(len(column.levels)))
                _warn_of_new_categories(column, values[codes < 0].dropna())
            else:
                numbers = _as_numbers(values, column.kind)
                if missing and column.kind == "number":
                    numbers = without_sentinels(pd.Series(numbers), missing).to_numpy()
                gaps[:, index] = np.isnan(numbers)
                filled = np.where(gaps[:, index], column.fill, numbers)
                parts.append(np.column_stack([filled, gaps[:, index]][: column.width]))
        return np.hstack(parts, dtype=float), gaps

    def _add_number(self, name: str, kind: str, numbers: np.ndarray) -> None:
        gaps = int(np.isnan(numbers).sum())
        self.columns.append(Column(name, kind, float(np.nanmedian(numbers)), _are_common(gaps, len(numbers))))
        if gaps:
            self.notes.append(f"Imputed {gaps:,} missing value{'s' * (gaps > 1)} of {name!r} with its median.")

    def _add_category(self, name: str, text: pd.Series) -> None:
        counts = text.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        kept = counts.iloc[:MAX_LEVELS]
        flagged = _are_common(len(text) - int(kept.sum()), len(text))
        self.columns.append(Column(name, "category", flagged=flagged, levels=sorted(kept.index)))
        if len(counts) > MAX_LEVELS:
            self.notes.append(f"Kept the {MAX_LEVELS} commonest of the {len(counts):,} categories of {name!r}.")
        if gaps := int(text.isna().sum()):
            self.notes.append(f"Treated {gaps:,} missing value{'s' * (gaps > 1)} of {name!r} as a category.")


def _are_common(gaps: int, rows: int) -> bool:
    return gaps >= max(FEWEST_GAPS, LEAST_GAP_SHARE * rows)


def _as_numbers(values: pd.Series, kind: str) -> np.ndarray:
    """Dates and durations in days."""
    if values.isna().all():
        return np.full(len(values), np.nan)
    values = native(values)
    found = kind_of(values)
    if found != kind and not (kind == "number" and values.dtype.kind == "b"):
        raise InputError(f"column {values.name!r} held {kind}s in training, and now holds a {found}")
    if found == "date":
        # Nanoseconds reach only from 1677 to 2262, and tables hold dates such as 9999-12-31.
        values = pd.to_datetime(values, utc=True).dt.tz_localize(None).dt.as_unit("us") - np.datetime64(0, "us")
    if found in ("date", "duration"):
        return values.to_numpy() / np.timedelta64(1, "D")
    numbers = values.to_numpy(float, na_value=np.nan)
    if np.isinf(numbers).any():
        raise InputError(f"column {values.name!r} holds an infinite value")
    return numbers


def _warn_of_new_categories(column: Column, unknown: pd.Series) -> None:
    if unknown.size and len(column.levels) < MAX_LEVELS:  # a full list leaves out some that training had
        message = f"Column {column.name!r} holds {str(unknown.iloc[0])!r}, which the model does not know."
        warnings.warn(message, ColumnWarning, stacklevel=3)


def _without_information(values: pd.Series) -> str | None:
    distinct = values.nunique()
    if distinct == 0:
        return "it is empty"
    if distinct == 1 and values.notna().all():
        return "it is constant"
    return None


def _identifying(name: str, values: pd.Series, kind: str, find_ids: bool) -> str | None:
    present = values.dropna()
    if kind == "category":
        return "it looks like an id or free text" if present.nunique() > max(FEWEST_IDS, len(present) / 2) else None
    if not find_ids or kind != "number" or (present % 1 != 0).any() or present.nunique() <= FEWEST_IDS:
        return None
    rarely_repeats = present.nunique() > len(present) / 3  # an id may have a few rows
    if (_ID_NAME.search(name) and rarely_repeats) or (_COUNTER_NAME.search(name) and _is_count(present)):
        return "it looks like an id"
    return None


def _is_count(numbers: pd.Series) -> bool:
    """Whether whole numbers run 1, 2, 3 and so on: in order with a few restarts, or shuffled with no repeats."""
    distinct = numbers.nunique()
    # Holding rows out leaves gaps, so the count may start a little late and end at over half as many again.
    dense = 0 <= numbers.min() <= FEWEST_IDS and numbers.max() <= 1.6 * distinct
    rising = (numbers.astype(float).diff() > 0).mean() > 0.9
    return bool(dense and (rising or distinct == len(numbers)))
