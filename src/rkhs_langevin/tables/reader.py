"""`rl.read_table`, the one table reader, and the table that it returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import pandas as pd

from rkhs_langevin.errors import InputError, unknown
from rkhs_langevin.storage.files import PathLike
from rkhs_langevin.tables.columns import ColumnParser
from rkhs_langevin.tables.loading import load_raw_table
from rkhs_langevin.tables.messages import counted
from rkhs_langevin.tables.options import ReadKeywords, ReadOptions, checked_options, documents_options, option
from rkhs_langevin.tables.reading import Reading
from rkhs_langevin.tables.spreadsheet import is_parquet
from rkhs_langevin.tables.totals import refuse_sums


@dataclass
class Table:
    """What `rl.read_table` returns.

    Attributes:
        frame: The columns, as floats, dates, durations or text. It is indexed by the file's lines, from 1.
        notes: Sentences on what the reader skipped or decided.
        reading: How the columns were read. Give it as `like` to read another table the same way.
    """

    frame: pd.DataFrame
    notes: list[str]
    reading: Reading

    def column(self, name: str) -> pd.Series:
        """One column, or an error that suggests the nearest name.

        Args:
            name: The column's name.

        Returns:
            Its values (rows,), indexed by line.
        """
        if name not in self.frame:
            raise unknown("column", name, self.frame.columns)
        return self.frame[name]

    def split(self, target: str) -> tuple[pd.DataFrame, pd.Series, list[str]]:
        """Part the target from the other columns, and leave out the rows that lack it.

        Args:
            target: The name of the column to learn.

        Returns:
            X (rows, other columns) and y (rows,), for an estimator's `fit`; and the notes, with one more if rows
            were left out.

        Raises:
            InputError: If there is no such column, or it is empty.
        """
        y = self.column(target)
        known = y.notna()
        if not known.any():
            raise InputError(f"column {target!r} is empty")
        notes = list(self.notes)
        gaps = int(y.isna().sum())
        if gaps:
            notes.append(f"Left out {counted(gaps, 'row')} without a target.")
        return self.frame[known].drop(columns=target), y[known], notes


@documents_options
def read_table(
    path: PathLike,
    options: ReadOptions | None = None,
    *,
    expect: Iterable[str] = (),
    like: Reading | None = None,
    **keywords: Unpack[ReadKeywords],
) -> Table:
    """Read a CSV, TSV, Parquet or xlsx file [as people save them](tables.md#how-tables-are-read).

    Args:
        path: The file. It is read as text unless its name ends in .parquet, .pq, .xlsx or .xlsm.
        options: The reading options as one object, such as a config's `dataset`.
        expect: Names of columns, which help to find the header and the sheet.
        like: The `reading` of an earlier table. Only its columns are read, as they were then, and blank rows are kept.
        **keywords: The reading options that follow, which override `options`. Most tables need none.
        {reading options}

    Returns:
        A `Table`, with its `frame`, the reader's `notes`, and `split`.

    Raises:
        InputError: If the table is in doubt. The message names the line or column, and the option that settles it.
    """
    given = options.model_dump(include=set(ReadOptions.model_fields)) if options else {}
    options = checked_options({**given, **keywords})
    expected = set(expect)
    if like:
        expected |= set(like.columns)
        options = options.model_copy(update={"missing": [*like.missing, *options.missing]})
    return _read(Path(path), options, expected, earlier=like)


def read_training_table(path: PathLike, options: ReadOptions, target: str, task: str | None) -> Table:
    """A table with a target. A stated task says whether digits in the target are classes or quantities."""
    class_column = None
    if task == "classification":
        class_column = target
    elif task is not None:
        options = options.model_copy(update={"numbers": [*options.numbers, target]})
    table = _read(Path(path), options, {target}, class_column=class_column)
    if target in table.frame and target not in options.text and "NA" in table.reading.columns[target].words:
        raise InputError(
            f"{path}: column {target!r} holds NA, which may be a class or a missing target: give "
            f"{option('text')} {target} or {option('missing')} NA"
        )
    return table


def _read(
    path: Path,
    options: ReadOptions,
    expect: set[str],
    *,
    earlier: Reading | None = None,
    class_column: str | None = None,
) -> Table:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    notes: list[str] = []
    try:
        raw = load_raw_table(path, options, expect, earlier, notes)
        parser = ColumnParser(raw.reading, options, earlier or Reading(), class_column, notes)
        frame = parser.typed_frame(raw.cells, raw.stored)
        if earlier is None and not is_parquet(path):
            refuse_sums(frame)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return Table(frame, notes, parser.reading)
