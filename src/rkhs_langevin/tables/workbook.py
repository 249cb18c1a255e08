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
from rkhs_langevin.tables.records import HEAD, Record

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
    heads = {sheet.title: list(islice(sheet.values, HEAD)) for sheet in book if sheet.sheet_state == "visible"}
    widths = {title: max(map(_filled, rows), default=0) for title, rows in heads.items()}
    filled = [title for title in heads if widths[title]]
    tables = [title for title in filled if widths[title] > 1]  # a sheet of notes has one cell to a row
    named = [title for title in filled if any(expect.intersection(map(str, row)) for row in heads[title])]
    candidates = named or tables or filled or book.sheetnames[:1]
    if len(candidates) > 1:
        raise InputError(f"it has the sheets {', '.join(map(repr, candidates))}: choose one with {option('sheet')}")
    return book[candidates[0]]


def _filled(row: list[object]) -> int:
    return sum(cell is not None for cell in row)


def _rows(sheet: "ReadOnlyWorksheet") -> list[list[object]]:
    """Rows of equal length, in which every cell of a merged range holds its value."""
    from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

    rows = [list(row) for row in sheet.values]
    width = max(map(len, rows), default=0)
    for row in rows:
        row += [None] * (width - len(row))
    with sheet._get_source() as source:
        xml = source.read()
    for reference in _UNSAVED.findall(xml) if b"<f" in xml else []:
        line, column = coordinate_to_tuple(reference.decode())
        rows[line - 1][column - 1] = UNSAVED_FORMULA
    for reference in _MERGED.findall(xml):
        left, top, right, bottom = range_boundaries(reference.decode())
        if top > len(rows) or left > width or _filled(rows[top - 1]) <= 1 < right - left + 1:
            continue  # empty; or a title or a remark, which lies across the columns and is in none
        for row, position in product(rows[top - 1 : bottom], range(left - 1, min(right, width))):
            row[position] = rows[top - 1][left - 1]
    while rows and not _filled(rows[-1]):
        rows.pop()  # a sheet lists the rows that were ever formatted
    return rows
