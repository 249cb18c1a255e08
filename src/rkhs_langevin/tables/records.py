"""A text file as rows of text cells, each with the line it starts on."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from rkhs_langevin.errors import InputError
from rkhs_langevin.tables.numbers import ANY_NUMBER
from rkhs_langevin.tables.options import ReadOptions, option

Record = tuple[int, list[str]]  # a line, from 1, and its cells; a plain tuple, since a file may have millions
LEADING_RECORDS = 200  # that show a table's layout: many more than any title takes, and quick to read
DELIMITERS = "\t;|,"  # a comma comes last, since it may also be the decimal mark
_NUMBER = re.compile(ANY_NUMBER)


def is_blank(cells: list[str]) -> bool:
    """Whether the cells hold nothing but spaces."""
    return not "".join(cells).strip()


def text_records(path: Path, options: ReadOptions) -> tuple[Iterator[Record], str]:
    """The records, and the delimiter, which is empty for a single column."""
    delimiter = options.delimiter or _delimiter(path, options)
    # Where no delimiter splits the lines, a tab does not either.
    return _split(path, options, delimiter or "\t", strict=True), delimiter


def _delimiter(path: Path, options: ReadOptions) -> str:
    """The one that splits most of the first lines equally."""
    rows_by = {delimiter: _trial_rows(path, options, delimiter) for delimiter in DELIMITERS + " "}
    best = max(DELIMITERS, key=lambda delimiter: _agreeing_rows(rows_by[delimiter]))
    agreeing = _agreeing_rows(rows_by[best])
    if agreeing < len(rows_by[best]) / 2 and _is_spaced_table(rows_by[" "]):
        return " "
    if not agreeing or (best == "," and _is_column_of_numbers(rows_by[","])):
        return ""
    return best


def _trial_rows(path: Path, options: ReadOptions, delimiter: str) -> list[list[str]]:
    records = islice(_split(path, options, delimiter, strict=False), LEADING_RECORDS)
    return [cells for _, cells in records if cells]


def _agreeing_rows(rows: list[list[str]]) -> int:
    """How many rows have the commonest number of cells, of those that are split at all."""
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    return max(widths.values(), default=0)


def _is_spaced_table(rows: list[list[str]]) -> bool:
    """As R's write.table saves. Spaces also occur within cells, so every row must agree and hold a number."""
    body = rows[1:]
    if not body or len(rows[0]) < 2 or _agreeing_rows(body) < len(body):
        return False
    return all(any(_NUMBER.fullmatch(cell) for cell in cells) for cells in body)


def _is_column_of_numbers(rows: list[list[str]]) -> bool:
    """Whether commas are marks within the numbers under a single name."""
    return len(rows[0]) == 1 and all(_NUMBER.fullmatch(",".join(cells).strip()) for cells in rows if len(cells) > 1)


def _split(path: Path, options: ReadOptions, delimiter: str, strict: bool) -> Iterator[Record]:
    """The file's records. Unless `strict`, a fault in its quoting is no error: the delimiter is only being tried."""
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
