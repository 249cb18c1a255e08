"""From typed columns to a numeric matrix, with every choice made on the training rows."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from rkhs_langevin.errors import InputError
from rkhs_langevin.tables.categories import as_text, positions_among
from rkhs_langevin.tables.cells import without_sentinels
from rkhs_langevin.tables.kinds import Kind, kind_of, native
from rkhs_langevin.tables.messages import counted
from rkhs_langevin.tables.screening import why_identifying, why_uninformative

MAX_LEVELS = 30  # of one column: each is a feature, and the rarer ones have the fewest rows to learn from
# Fewer gaps than either of these are too few to learn what a gap means.
FEWEST_GAPS = 3
LEAST_GAP_SHARE = 0.02


class ColumnWarning(UserWarning):
    """A column was set aside, or holds categories that the model does not know."""


@dataclass
class EncodedColumn:
    """How one column becomes features."""

    name: str
    kind: Kind
    fill: float = 0.0  # the median, for missing values
    flagged: bool = False  # whether training had gaps enough to learn from; for a number, a gap is then a feature too
    levels: list[str] = field(default_factory=list)

    @property
    def indicators(self) -> list[bool]:
        """For each of its features, whether it is a 0/1 mark, and not a measurement."""
        if self.kind == "category":
            return [True] * len(self.levels)
        return [False, True] if self.flagged else [False]

    @property
    def width(self) -> int:
        """The number of its features."""
        return len(self.indicators)


@dataclass
class Encoder:
    """The columns that a model learns from, and notes on what was set aside or filled in."""

    columns: list[EncodedColumn]
    notes: list[str]

    @classmethod
    def fit(cls, frame: pd.DataFrame, find_ids: bool = True) -> Self:
        """Choose the columns and their features. `find_ids` lets a name, such as "id", set numbers aside."""
        encoder = cls([], [])
        trust_names = find_ids and frame.shape[1] > 1
        for name in frame:
            values = native(frame[name])
            kind = kind_of(values)
            uninformative = why_uninformative(values)
            reason = uninformative or why_identifying(name, values, kind, trust_names)
            if reason:
                note = f"Set aside column {name!r}: {reason}."
                encoder.notes.append(note)
                if not uninformative:  # only this is a judgement, which may be wrong
                    warnings.warn(note, ColumnWarning, stacklevel=2)
            elif kind == "category":
                encoder._add_category(name, as_text(values))
            else:
                encoder._add_number(name, kind, _as_numbers(values, kind))
        return encoder

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`."""
        return cls([EncodedColumn(**column) for column in saved["columns"]], saved["notes"])

    @property
    def owners(self) -> np.ndarray:
        """For each feature, the position in `columns` of the column it comes from."""
        return np.repeat(np.arange(len(self.columns)), [column.width for column in self.columns])

    @property
    def indicators(self) -> np.ndarray:
        """Which features are 0/1 marks, and not measurements."""
        return np.array([is_mark for column in self.columns for is_mark in column.indicators], bool)

    def transform(self, frame: pd.DataFrame) -> np.ndarray:
        """The features (rows, features) alone."""
        return self.encode(frame)[0]

    def encode(self, frame: pd.DataFrame, missing: Sequence[str] = ()) -> tuple[np.ndarray, np.ndarray]:
        """The features (rows, features), and where a value is unknown (rows, columns).

        A category that is missing, or none of its column's levels, is unknown and marks no level.
        `missing` holds the user's numbers for a missing value.
        """
        absent = [repr(column.name) for column in self.columns if column.name not in frame]
        if absent:
            noun = "column" if len(absent) == 1 else "columns"
            raise InputError(f"the table lacks the {noun} {', '.join(absent)}")
        blocks = [np.empty((len(frame), 0))]
        gaps = np.empty((len(frame), len(self.columns)), bool)
        for index, column in enumerate(self.columns):
            if column.kind == "category":
                features, unknown = _category_features(column, frame[column.name])
            else:
                features, unknown = _number_features(column, frame[column.name], missing)
            blocks.append(features)
            gaps[:, index] = unknown
        return np.hstack(blocks, dtype=float), gaps

    def _add_number(self, name: str, kind: Kind, numbers: np.ndarray) -> None:
        gaps = int(np.isnan(numbers).sum())
        median = float(np.nanmedian(numbers))
        self.columns.append(EncodedColumn(name, kind, fill=median, flagged=_are_common(gaps, len(numbers))))
        if gaps:
            self.notes.append(f"Imputed {counted(gaps, 'missing value')} of {name!r} with its median.")

    def _add_category(self, name: str, text: pd.Series) -> None:
        counts = text.value_counts().sort_index().sort_values(ascending=False, kind="stable")  # ties go by label
        kept = counts.iloc[:MAX_LEVELS]
        without_level = len(text) - int(kept.sum())
        flagged = _are_common(without_level, len(text))
        self.columns.append(EncodedColumn(name, "category", flagged=flagged, levels=sorted(kept.index)))
        if len(counts) > MAX_LEVELS:
            self.notes.append(f"Kept the {MAX_LEVELS} commonest of the {len(counts):,} categories of {name!r}.")
        gaps = int(text.isna().sum())
        if gaps:
            self.notes.append(f"Treated {counted(gaps, 'missing value')} of {name!r} as a category.")


def _are_common(gaps: int, rows: int) -> bool:
    return gaps >= max(FEWEST_GAPS, LEAST_GAP_SHARE * rows)


def _category_features(column: EncodedColumn, values: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """A mark for each level (rows, levels), and which rows have none."""
    positions = positions_among(values, column.levels)
    unknown = positions < 0
    new = values[unknown].dropna()
    if new.size and len(column.levels) < MAX_LEVELS:  # a full list leaves out some that training had
        message = f"Column {column.name!r} holds {str(new.iloc[0])!r}, which the model does not know."
        warnings.warn(message, ColumnWarning, stacklevel=3)
    return positions[:, None] == np.arange(len(column.levels)), unknown


def _number_features(column: EncodedColumn, values: pd.Series, missing: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The numbers with their gaps filled (rows, 1 or 2), and which rows are gaps."""
    numbers = _as_numbers(values, column.kind)
    if missing and column.kind == "number":
        numbers = without_sentinels(pd.Series(numbers), missing).to_numpy()
    unknown = np.isnan(numbers)
    features = [np.where(unknown, column.fill, numbers)]
    if column.flagged:
        features.append(unknown)
    return np.column_stack(features), unknown


def _as_numbers(values: pd.Series, kind: Kind) -> np.ndarray:
    """Floats, with NaN for gaps. Dates and durations are in days."""
    if values.isna().all():
        return np.full(len(values), np.nan)
    values = native(values)
    found = kind_of(values)
    truth_for_numbers = kind == "number" and values.dtype.kind == "b"
    if found != kind and not truth_for_numbers:
        raise InputError(f"column {values.name!r} held {kind}s in training, and now holds a {found}")
    if found == "date":
        # Nanoseconds reach only from 1677 to 2262, and tables hold dates such as 9999-12-31.
        in_utc = pd.to_datetime(values, utc=True).dt.tz_localize(None).dt.as_unit("us")
        values = in_utc - np.datetime64(0, "us")
    if found in ("date", "duration"):
        return values.to_numpy() / np.timedelta64(1, "D")
    numbers = values.to_numpy(float, na_value=np.nan)
    if np.isinf(numbers).any():
        raise InputError(f"column {values.name!r} holds an infinite value")
    return numbers
