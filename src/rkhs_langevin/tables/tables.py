"""The one table reader: CSV, TSV, Parquet and xlsx. Columns come back as floats, dates, durations or text."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from rkhs_langevin.errors import InputError, unknown
from rkhs_langevin.storage.files import PathLike
from rkhs_langevin.tables.categories import as_text
from rkhs_langevin.tables.cells import without_sentinels, without_words
from rkhs_langevin.tables.columns import TextColumn, typed_columns
from rkhs_langevin.tables.kinds import kind_of, native
from rkhs_langevin.tables.layout import lay_out
from rkhs_langevin.tables.options import ReadOptions, checked_options, option
from rkhs_langevin.tables.reading import ColumnReading, Reading
from rkhs_langevin.tables.records import text_records
from rkhs_langevin.tables.totals import refuse_labelled_total, refuse_sums
from rkhs_langevin.tables.workbook import workbook_records

PARQUET = (".parquet", ".pq")
WORKBOOK = (".xlsx", ".xlsm")


@dataclass
class Table:
    frame: pd.DataFrame  # indexed by source line
    notes: list[str]
    reading: Reading = field(default_factory=Reading)

    def column(self, name: str) -> pd.Series:
        if name not in self.frame:
            raise unknown("column", name, self.frame.columns)
        return self.frame[name]

    def split(self, target: str) -> tuple[pd.DataFrame, pd.Series, list[str]]:
        """The other columns, the target and the notes, for the rows that have a target."""
        known = self.column(target).notna()
        if not known.any():
            raise InputError(f"column {target!r} is empty")
        notes = list(self.notes)
        gaps = int((~known).sum())
        if gaps:
            notes.append(f"Left out {gaps:,} row{'s' * (gaps > 1)} without a target.")
        return self.frame[known].drop(columns=target), self.frame[target][known], notes


def read_table(
    path: PathLike,
    options: ReadOptions | None = None,
    *,
    expect: Iterable[str] = (),
    like: Reading | None = None,
    **keywords: object,
) -> Table:
    """Read a table, or say which line or column is in doubt and which option settles it.

    keywords: the reading options, such as `decimal=","` or `missing=[-999]`. They override `options`.
    expect: column names, which help to find the header and the sheet.
    like: the `reading` of an earlier table. Only its columns are read, as they were then, and blank rows are kept.
    """
    given = options.model_dump(include=set(ReadOptions.model_fields)) if options else {}
    return _read(Path(path), checked_options(given | keywords), set(expect), like)


def read_training_table(path: PathLike, options: ReadOptions, target: str, task: str | None) -> Table:
    """A table with a target. A stated task says whether digits in the target are classes or quantities."""
    if task not in (None, "classification"):
        options = options.model_copy(update={"numbers": [*options.numbers, target]})
    table = _read(Path(path), options, {target}, classes=target if task == "classification" else None)
    if target in table.frame and target not in options.text and "NA" in table.reading.columns[target].words:
        raise InputError(
            f"{path}: column {target!r} holds NA, which may be a class or a missing target: give "
            f"{option('text')} {target} or {option('missing')} NA"
        )
    return table


def _read(
    path: Path, options: ReadOptions, expect: set[str], like: Reading | None = None, classes: str | None = None
) -> Table:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if like:
        expect = expect | set(like.columns)
        options = options.model_copy(update={"missing": [*like.missing, *options.missing]})
    table = Table(pd.DataFrame(), [], Reading(missing=options.missing))
    try:
        stored = _load(table, path, options, expect, like)
        if like:
            renamed = _training_names(table.frame.columns, like)
            table.frame = table.frame.rename(columns=renamed)
            stored = stored.rename(columns=renamed)
        for name in (*options.text, *options.numbers, *options.drop):
            table.column(name)
        wanted = [name for name in table.frame if name not in options.drop and (like is None or name in like.columns)]
        table.frame = table.frame[wanted]
        _type(table, stored, options, like or Reading(), classes)
        if like is None and path.suffix.lower() not in PARQUET:
            refuse_sums(table.frame)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return table


def _load(table: Table, path: Path, options: ReadOptions, expect: set[str], like: Reading | None) -> pd.DataFrame:
    """Fill `table` with the file's cells. Returns those of them that a workbook stores as numbers."""
    stored = pd.DataFrame()
    if path.suffix.lower() in PARQUET:
        table.frame = _parquet(path, options)
        return stored
    if path.suffix.lower() in WORKBOOK:
        records, stored = workbook_records(path, options, expect)
    else:
        records, table.reading.delimiter = text_records(path, options)
    layout = lay_out(records, options, expect, like, table.notes)
    if like is None:
        refuse_labelled_total(layout.cells, options.text)
    elif not layout.has_header:
        _require_same_positions(len(layout.positions), like)
    table.frame = layout.cells
    table.reading.has_header = layout.has_header
    table.reading.width = len(layout.positions)
    if stored.empty:
        return stored
    return stored.loc[layout.cells.index, list(layout.positions.values())].set_axis(list(layout.positions), axis=1)


def _training_names(names: pd.Index, like: Reading) -> dict[str, str]:
    """For each training column that is absent, the one name that differs from it only in case and spacing."""
    plain = names.str.casefold().str.split().str.join(" ")
    renamed = {}
    for wanted in set(like.columns) - set(names):
        alike = names[(plain == " ".join(wanted.casefold().split())) & ~names.isin(like.columns)]
        if len(alike) == 1:
            renamed[alike[0]] = wanted
    return renamed


def _require_same_positions(count: int, like: Reading) -> None:
    """Without names, only a last column can be left out and the others still be told."""
    before = like.width
    if before is None:
        return
    without_last_target = count == before - 1 and like.target == str(before)
    if count != before and not without_last_target:
        raise InputError(
            f"it has no header and {count} columns, where the training table had {before}: keep every column in its "
            "place, the target's too, which may be empty"
        )


def _type(table: Table, stored: pd.DataFrame, options: ReadOptions, earlier: Reading, classes: str | None) -> None:
    """Replace the text in `table` by what it stands for. The column named `classes` holds categories."""
    categories = {name for name, column in earlier.columns.items() if column.kind == "category"}
    typed = {}
    text = {}
    no_numbers = pd.Series(dtype=float)
    for name, values in table.frame.items():
        numbers = stored[name].dropna() if name in stored else no_numbers
        if numbers.size and numbers.size == (values != "").sum():
            values = stored[name]  # nothing in it needs parsing
        if values.dtype != "str" and (name in categories or name in options.text or name == classes):
            values = as_text(values)
        if values.dtype == "str":
            text[name] = TextColumn.of(values, numbers, options.missing)
        else:
            typed[name] = _already_typed(values, options.missing, earlier.columns.get(name))
            table.reading.columns[name] = ColumnReading(kind_of(values))
    typed |= typed_columns(text, options, earlier, classes, table.reading, table.notes)
    index = table.frame.index
    table.frame = pd.DataFrame({name: typed[name].reindex(index) for name in table.frame}, index)


def _already_typed(values: pd.Series, missing: list[str], before: ColumnReading | None) -> pd.Series:
    if before and before.kind == "number" and values.dtype.kind == "b":
        values = values.astype(float)
    kind = kind_of(values)
    if kind == "category":
        return without_words(as_text(values).dropna(), missing)
    if kind != "number":
        return values
    numbers = without_sentinels(values.astype(float), missing)
    if before and before.unit == "%" and numbers.abs().median() > 1:  # a workbook stores 7% as 0.07
        raise InputError(
            f"column {values.name!r} held percentages in training, and now holds numbers such as "
            f"{numbers.abs().max():g}: write them with their % sign, as text"
        )
    infinite = numbers.index[np.isinf(numbers)]
    if infinite.size:
        raise InputError(
            f"row {infinite[0]}: column {values.name!r} holds an infinite value: correct it, or give "
            f"{option('skip_lines')} {infinite[0]}"
        )
    return numbers


def _parquet(path: Path, options: ReadOptions) -> pd.DataFrame:
    try:
        frame = pd.read_parquet(path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"it is not a whole Parquet file ({error})") from None
    frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    frame = frame.drop(options.skip_lines, errors="ignore")
    if frame.empty:
        raise InputError("it has no rows")
    return pd.DataFrame({name: native(values) for name, values in frame.items()})
