"""From typed columns to a numeric matrix, with every choice made on the training rows."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from rkhs_langevin.errors import InputError

MAX_LEVELS = 30
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|index|idx|serial)([\W_]|$)|^(rownames?|row|no\.?|nr\.?|#|unnamed.*)$)|[a-z]I[Dd]$"
)
_COUNTER_NAME = re.compile(r"(?i)(^|[\W_])(number|no|nr|num|key|code)\W*$|^\d+$")


@dataclass
class Column:
    name: str
    kind: str  # "number", "date" or "category"
    fill: float = 0.0  # the median, for missing values
    flagged: bool = False  # whether being missing is a feature too
    levels: list[str] = field(default_factory=list)

    @property
    def width(self) -> int:
        return len(self.levels) if self.kind == "category" else 1 + self.flagged


def kind_of(values: pd.Series) -> str:
    values = values.infer_objects()
    return "date" if values.dtype.kind == "M" else "number" if values.dtype.kind in "iuf" else "category"


def as_text(values: pd.Series) -> pd.Series:
    """Categories as text, such that 1 and 1.0, or TRUE and True, are one."""
    text = values.astype("str").str.strip().str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    return text.mask(text.str.lower().isin(["true", "false"]), text.str.capitalize())


def _as_numbers(values: pd.Series, name: str, kind: str) -> np.ndarray:
    if (found := kind_of(values)) != kind and values.notna().any():
        raise InputError(f"column {name!r} held {kind}s in training, and now holds a {found}")
    if found == "date":
        values = (pd.to_datetime(values, utc=True) - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    numbers = values.to_numpy(float, na_value=np.nan)
    if np.isinf(numbers).any():
        raise InputError(f"column {name!r} holds an infinite value")
    return numbers


@dataclass
class Encoder:
    columns: list[Column]
    notes: list[str]

    @classmethod
    def fit(cls, frame: pd.DataFrame, find_ids: bool = True) -> "Encoder":
        encoder = cls([], [])
        for name in frame:
            values, kind = frame[name], kind_of(frame[name])
            if reason := _useless(name, values, kind, find_ids and frame.shape[1] > 1):
                encoder.notes.append(f"Set aside column {name!r}: {reason}.")
            elif kind == "category":
                encoder._add_category(name, as_text(values))
            else:
                encoder._add_number(name, kind, _as_numbers(values, name, kind))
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
        """A category not seen in training, or missing, marks none of its column's levels."""
        if absent := [column.name for column in self.columns if column.name not in frame]:
            raise InputError(f"the table lacks the column{'s' * (len(absent) > 1)} {', '.join(map(repr, absent))}")
        parts = [np.empty((len(frame), 0))]
        for column in self.columns:
            if column.kind == "category":
                codes = pd.Index(column.levels).get_indexer(as_text(frame[column.name]))
                parts.append(codes[:, None] == np.arange(len(column.levels)))
            else:
                numbers = _as_numbers(frame[column.name], column.name, column.kind)
                gaps = np.isnan(numbers)
                parts.append(np.column_stack([np.where(gaps, column.fill, numbers), gaps][: column.width]))
        return np.hstack(parts, dtype=float)

    def _add_number(self, name: str, kind: str, numbers: np.ndarray) -> None:
        gaps = int(np.isnan(numbers).sum())
        self.columns.append(
            Column(name, kind, float(np.nanmedian(numbers)), flagged=gaps >= max(3, 0.02 * len(numbers)))
        )
        if gaps:
            self.notes.append(f"Imputed {gaps:,} missing value{'s' * (gaps > 1)} of {name!r} with its median.")

    def _add_category(self, name: str, text: pd.Series) -> None:
        counts = text.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        self.columns.append(Column(name, "category", levels=sorted(counts.index[:MAX_LEVELS])))
        if len(counts) > MAX_LEVELS:
            self.notes.append(f"Kept the {MAX_LEVELS} commonest of the {len(counts):,} categories of {name!r}.")
        if gaps := int(text.isna().sum()):
            self.notes.append(f"Treated {gaps:,} missing value{'s' * (gaps > 1)} of {name!r} as a category.")


def _useless(name: str, values: pd.Series, kind: str, find_ids: bool) -> str | None:
    present = values.dropna()
    distinct = present.nunique()
    if distinct == 0 or (distinct == 1 and len(present) == len(values)):
        return "it is constant" if distinct else "it is empty"
    if kind == "category":
        return "it looks like an id or free text" if distinct > max(10, len(present) / 2) else None
    if find_ids and kind == "number" and distinct > 10 and (present % 1 == 0).all():
        # A gapless count is an id under a name such as "Sample Number", and a measurement under "year".
        counts_up = present.min() <= 1 and present.max() <= 1.6 * distinct and (present.diff() > 0).mean() > 0.9
        if (_ID_NAME.search(name) and distinct > len(present) / 3) or (_COUNTER_NAME.search(name) and counts_up):
            return "it looks like an id"
    return None
