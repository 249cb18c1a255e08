"""From a file's records to named columns of text cells, without titles, blank rows and closing remarks."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from rkhs_langevin.errors import InputError
from rkhs_langevin.tables.first_rows import FirstRows, leading_records
from rkhs_langevin.tables.header import read_header
from rkhs_langevin.tables.names import positions_by_name
from rkhs_langevin.tables.options import ReadOptions
from rkhs_langevin.tables.reading import Reading
from rkhs_langevin.tables.records import Record
from rkhs_langevin.tables.rows import table_rows

ROWS_AS_STRINGS = 20_000  # held as Python strings at a time, which take several times the memory of Arrow's


class NamedCells(NamedTuple):
    """The table that was found among a file's lines."""

    cells: pd.DataFrame  # text, indexed by line
    positions: list[int]  # of its columns in the file, from 0
    has_header: bool


def lay_out(
    records: Iterator[Record], options: ReadOptions, expect: set[str], earlier: Reading | None, notes: list[str]
) -> NamedCells:
    """With an `earlier` reading the rows are to be predicted: blank ones are kept, so that the output lines up."""
    skipped = set(options.skip_lines)
    if skipped:
        records = ((line, cells) for line, cells in records if line not in skipped)
    leading = leading_records(records)
    first_rows = FirstRows(leading, options.missing)
    header = read_header(first_rows, options, expect, earlier, notes)
    under_header = [(line, cells) for line, cells in leading if line >= header.body_line]
    body = chain(under_header, records)
    rows = table_rows(body, first_rows, header.width, keep_all=earlier is not None, notes=notes)
    frame = _frame(rows, notes)
    by_name = positions_by_name(header, frame, notes)
    positions = list(by_name.values())
    named = frame[positions].set_axis(list(by_name), axis=1)
    return NamedCells(named, positions, has_header=header.names is not None)


def _frame(rows: Iterator[Record], notes: list[str]) -> pd.DataFrame:
    """Its columns are numbered from 0."""
    lines = []
    blocks = []
    block = list(islice(rows, ROWS_AS_STRINGS))
    while block:
        lines += [line for line, _ in block]
        columns = zip(*(cells for _, cells in block), strict=True)
        blocks.append([pa.array(column, pa.large_string()) for column in columns])
        block = list(islice(rows, ROWS_AS_STRINGS))
    if not lines:
        raise InputError("it has no rows under its header")
    if lines[-1] - lines[0] >= len(lines):
        notes.append("Rows and lines differ in number: blank and skipped lines are no rows, and a cell may span lines.")
    index = pd.Index(lines)
    series = (pd.Series(pa.chunked_array(chunks), index, dtype="str") for chunks in zip(*blocks, strict=True))
    return pd.DataFrame(dict(enumerate(series)))
