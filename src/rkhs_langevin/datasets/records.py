"""A text file or a workbook as rows of text cells, each with the line it starts on."""

import csv
import zipfile
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from rkhs_langevin.datasets.options import ReadOptions, option
from rkhs_langevin.errors import InputError, unknown

Record = tuple[int, list[str]]
DELIMITERS = "\t;|,"  # a comma comes last, since it may also be the decimal mark


def text_records(path: Path, options: ReadOptions) -> tuple[Iterator[Record], str]:
    """The records, and the delimiter: the one that splits most of the first lines equally."""

    def agreement(delimiter: str) -> int:
        widths = Counter(len(cells) for _, cells in islice(_split(path, options, delimiter, strict=False), 200))
        return max((count for width, count in widths.items() if width > 1), default=0)

    scores = {delimiter: agreement(delimiter) for delimiter in DELIMITERS}
    delimiter = options.delimiter or (max(scores, key=scores.__getitem__) if any(scores.values()) else ",")
    return _split(path, options, delimiter, strict=True), delimiter


def _split(path: Path, options: ReadOptions, delimiter: str, strict: bool) -> Iterator[Record]:
    line = 1
    try:
        with path.open(encoding=options.encoding, newline="") as file:
            reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=strict)
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
    except (UnicodeError, LookupError):
        encoding = options.encoding.removesuffix("-sig")
        raise InputError(f"it is not {encoding} text: give {option('encoding')}, such as cp1252 or utf-16") from None
    except csv.Error as error:
        if strict:
            raise InputError(f"line {line}: {error}; look for a stray quote there") from None


def workbook_records(path: Path, options: ReadOptions) -> Iterator[Record]:
    import openpyxl

    try:
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError) as error:
        raise InputError(f"it is not a whole xlsx workbook ({error})") from None
    try:
        for sheet in book:
            sheet.reset_dimensions()  # some programs write a wrong size, which would cut the table short
        filled = [sheet.title for sheet in book if any(any(row) for row in islice(sheet.values, 100))]
        if options.sheet is None and len(filled) > 1:
            raise InputError(f"it has the sheets {', '.join(map(repr, filled))}: choose one with {option('sheet')}")
        name = options.sheet or (filled or book.sheetnames)[0]
        if name not in book.sheetnames:
            raise unknown("sheet", name, book.sheetnames)
        rows = [["" if cell is None else str(cell) for cell in row] for row in book[name].values]
    finally:
        book.close()
    width = max(map(len, rows), default=0)
    return ((line, row + [""] * (width - len(row))) for line, row in enumerate(rows, 1))
