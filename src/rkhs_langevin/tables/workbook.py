"""A sheet of an xlsx workbook as rows of text cells, with the numbers that it stores as numbers."""

import re
import zipfile
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from rkhs_langevin.errors import InputError, unknown
from rkhs_langevin.tables.cells import UNSAVED_FORMULA
from rkhs_langevin.tables.options import ReadOptions, option
from rkhs_langevin.tables.records import LEADING_RECORDS, Record

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet

# openpyxl's streaming mode reports neither of these, and its other mode is slower and holds every sheet in memory.
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_UNSAVED = re.compile(rb'<c r="([A-Z]+\d+)"(?![^>]* t="str")[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')


def workbook_records(path: Path, options: ReadOptions, expect: set[str]) -> tuple[Iterator[Record], pd.DataFrame]:
    """The records; and the stored numbers by line and position, with NaN for every other cell."""
    import openpyxl

    try:
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError) as error:
        raise InputError(f"it is not a whole xlsx workbook ({error})") from None
    try:
        rows = _rows(_sheet(book, options.sheet, expect))
    finally:
        book.close()
    stored = [[cell if type(cell) in (int, float) else None for cell in row] for row in rows]
    records = ((line, ["" if cell is None else str(cell) for cell in row]) for line, row in enumerate(rows, 1))
    return records, pd.DataFrame(stored, pd.RangeIndex(1, len(rows) + 1), dtype=float)


def _sheet(book: "Workbook", name: str | None, expect: set[str]) -> "ReadOnlyWorksheet":
    """The sheet that is named, or else the only one that can be the table."""
    for sheet in book:
        sheet.reset_dimensions()  # some programs write a wrong size, which would cut the table short
    if name is not None:
        if name not in book.sheetnames:
            raise unknown("sheet", name, book.sheetnames)
        return book[name]
    candidates = _candidate_sheets(book, expect)
    if len(candidates) > 1:
        raise InputError(f"it has the sheets {', '.join(map(repr, candidates))}: choose one with {option('sheet')}")
    return book[candidates[0]]


def _candidate_sheets(book: "Workbook", expect: set[str]) -> list[str]:
    """The titles of the visible sheets that hold an expected name; or else several columns; or else anything."""
    filled = []
    tables = []
    named = []
    for sheet in book:
        if sheet.sheet_state != "visible":
            continue
        rows = list(islice(sheet.values, LEADING_RECORDS))
        width = max(map(_count_filled, rows), default=0)
        if not width:
            continue
        filled.append(sheet.title)
        if width > 1:  # a sheet of notes has one cell to a row
            tables.append(sheet.title)
        if any(expect.intersection(map(str, row)) for row in rows):
            named.append(sheet.title)
    return named or tables or filled or book.sheetnames[:1]


def _rows(sheet: "ReadOnlyWorksheet") -> list[list[object]]:
    """Rows of equal length, with None for an empty cell."""
    rows = [list(row) for row in sheet.values]
    width = max(map(len, rows), default=0)
    for row in rows:
        row += [None] * (width - len(row))
    with sheet._get_source() as source:
        xml = source.read()
    _mark_unsaved_formulas(rows, xml)
    _fill_merged_ranges(rows, width, xml)
    while rows and not _count_filled(rows[-1]):
        rows.pop()  # a sheet lists the rows that were ever formatted
    return rows


def _mark_unsaved_formulas(rows: list[list[object]], xml: bytes) -> None:
    from openpyxl.utils.cell import coordinate_to_tuple

    if b"<f" not in xml:  # no formulas at all, which is quicker to see
        return
    for reference in _UNSAVED.findall(xml):
        line, column = coordinate_to_tuple(reference.decode())
        rows[line - 1][column - 1] = UNSAVED_FORMULA


def _fill_merged_ranges(rows: list[list[object]], width: int, xml: bytes) -> None:
    """Give every cell of a merged range the value of its first."""
    from openpyxl.utils.cell import range_boundaries

    for reference in _MERGED.findall(xml):
        left, top, right, bottom = range_boundaries(reference.decode())  # from 1, and inclusive
        if top > len(rows) or left > width:
            continue  # it is empty
        top_row = rows[top - 1]
        if right > left and _count_filled(top_row) <= 1:
            continue  # a title or a remark, which lies across the columns and is in none
        for row, position in product(rows[top - 1 : bottom], range(left - 1, min(right, width))):
            row[position] = top_row[left - 1]


def _count_filled(row: list[object]) -> int:
    return sum(cell is not None for cell in row)
