"""From columns of cells to columns of floats, dates, durations or labels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rkhs_langevin.errors import InputError
from rkhs_langevin.tables import categories, dates, numbers
from rkhs_langevin.tables.cells import TextColumn, without_sentinels, without_words
from rkhs_langevin.tables.detection import detect_kind, require_kind
from rkhs_langevin.tables.kinds import Kind, kind_of
from rkhs_langevin.tables.messages import first_cell
from rkhs_langevin.tables.options import ReadOptions, option
from rkhs_langevin.tables.reading import ColumnReading, Reading


@dataclass
class ColumnParser:
    """Gives one table's columns their types. What `earlier` says is kept, and what is decided joins `reading`."""

    reading: Reading
    options: ReadOptions
    earlier: Reading  # of the training table; empty if this is that table
    class_column: str | None  # holds categories, whatever it looks like
    notes: list[str]

    def typed_frame(self, cells: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
        """What the cells stand for. `stored` has those that a workbook stores as numbers."""
        typed = {}
        texts = {}
        no_numbers = pd.Series(dtype=float)
        for name, values in cells.items():
            stored_numbers = stored[name].dropna() if name in stored else no_numbers
            if stored_numbers.size and stored_numbers.size == (values != "").sum():
                values = stored[name]  # nothing in it needs parsing
            if values.dtype != "str" and self._must_hold_categories(name):
                values = categories.as_text(values)
            if values.dtype == "str":
                texts[name] = TextColumn.of(values, stored_numbers, self.options.missing)
            else:
                typed[name] = _already_typed(values, self.options.missing, self.earlier.columns.get(name))
                self.reading.columns[name] = ColumnReading(kind_of(values))
        typed |= self._parsed(texts)
        return pd.DataFrame({name: typed[name].reindex(cells.index) for name in cells}, cells.index)

    def _must_hold_categories(self, name: str) -> bool:
        held_categories = name in self.earlier.columns and self.earlier.columns[name].kind == "category"
        return held_categories or name in self.options.text or name == self.class_column

    def _parsed(self, columns: dict[str, TextColumn]) -> dict[str, pd.Series]:
        """The values that are present in each column."""
        kinds = {name: self._kind(name, column) for name, column in columns.items()}

        def written_as(kind: Kind) -> list[pd.Series]:
            return [column.written for name, column in columns.items() if kinds[name] == kind]

        # These are settled for the table as a whole, so every kind must be known first.
        self.reading.decimal = self.options.decimal or self._decimal_mark(written_as("number"))
        stated_orders = dates.stated_orders(written_as("date"), self.options.dates)

        parsed = {}
        for name, column in columns.items():
            decided = ColumnReading(kinds[name])
            before = self.earlier.columns.get(name, ColumnReading(decided.kind))
            if decided.kind == "number":
                values, decided.unit = _numbers(column, self.reading.decimal or ".", before.unit)
                parsed[name] = without_sentinels(values, self.options.missing)
            elif decided.kind == "date":
                parsed[name], decided.orders = dates.parse_dates(column.values, stated_orders, before.orders)
            elif decided.kind == "duration":
                parsed[name] = dates.parse_durations(column.values)
            else:
                parsed[name], decided.words = self._labels(name, column)
            self.reading.columns[name] = decided
        return parsed

    def _kind(self, name: str, column: TextColumn) -> Kind:
        if name in self.earlier.columns:
            kind = self.earlier.columns[name].kind
            if kind != "category" and name in self.options.text:
                raise InputError(f"column {name!r} held {kind}s in training, so {option('text')} cannot apply")
            if kind == "number" and not column.plain:
                column.values = categories.truth_as_digits(column.values)
            require_kind(column, kind)
            return kind
        if self._must_hold_categories(name):
            return "category"
        return detect_kind(column, self.options, self.notes)

    def _decimal_mark(self, columns: list[pd.Series]) -> str | None:
        mark = numbers.proven_decimal(columns)
        # Another delimiter means that another program saved the table, so the earlier mark says nothing.
        if mark is None and self.reading.delimiter == self.earlier.delimiter:
            mark = self.earlier.decimal
        if mark is None:
            numbers.refuse_doubtful_marks(columns, self.reading.delimiter)
        return mark

    def _labels(self, name: str, column: TextColumn) -> tuple[pd.Series, list[str]]:
        """The labels, and the words among them that elsewhere mean a missing value."""
        if name in self.earlier.columns:
            words = self.earlier.columns[name].words
            return categories.without_markers(column.filled, words), words
        as_written = name in self.options.text
        words = categories.meant_words(column, as_written, self.notes)
        labels = categories.without_markers(column.filled, words)
        if not as_written:
            labels = categories.in_one_spelling(labels, self.notes)
        return labels, words


def _numbers(column: TextColumn, decimal: str, earlier_unit: str | None) -> tuple[pd.Series, str | None]:
    """The column's numbers, written and stored, and their unit."""
    if column.plain and decimal == "." and earlier_unit != "%":
        return numbers.plain_numbers(column.values), ""
    written = column.written
    parsed = numbers.parse_numbers(written, decimal)
    unit = numbers.common_unit(written, parsed, earlier_unit)
    if column.stored.empty:
        return parsed, unit
    large = column.stored[column.stored.abs() > 1]  # a workbook stores 7% as 0.07
    if large.size and numbers.are_percentages(written).any():
        raise InputError(
            f"{first_cell(column.values[large.index])} among percentages: write all its numbers in one unit"
        )
    return pd.concat([parsed, column.stored]), unit


def _already_typed(values: pd.Series, missing: list[str], before: ColumnReading | None) -> pd.Series:
    """A column that its file stores with a type, so that nothing is parsed."""
    if before and before.kind == "number" and values.dtype.kind == "b":
        values = values.astype(float)
    kind = kind_of(values)
    if kind == "category":
        return without_words(categories.as_text(values).dropna(), missing)
    if kind != "number":
        return values
    floats = without_sentinels(values.astype(float), missing)
    if before and before.unit == "%" and floats.abs().median() > 1:  # a workbook stores 7% as 0.07
        raise InputError(
            f"column {values.name!r} held percentages in training, and now holds numbers such as "
            f"{floats.abs().max():g}: write them with their % sign, as text"
        )
    infinite = floats.index[np.isinf(floats)]
    if infinite.size:
        raise InputError(
            f"row {infinite[0]}: column {values.name!r} holds an infinite value: correct it, or give "
            f"{option('skip_lines')} {infinite[0]}"
        )
    return floats
