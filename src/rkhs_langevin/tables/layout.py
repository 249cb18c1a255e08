"""From a file's records to named columns of text cells, without titles, blank rows and closing remarks."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import pandas as pd
import pyarrow as pa

from rkhs_langevin.errors import InputError
from rkhs_langevin.tables.header import Head, is_value
from rkhs_langevin.tables.numbers import ANY_NUMBER
from rkhs_langevin.tables.options import ReadOptions, option
from rkhs_langevin.tables.reading import Reading
from rkhs_langevin.tables.records import HEAD, Record

MAX_COLUMNS = 20_000
BLOCK_ROWS = 20_000  # held as Python strings at a time, which take several times the memory of Arrow's
SHORTEST_REMARK = 3  # words; two may be a name such as New York

_LABELLED_REMARK = re.compile(r"(sources?|notes?) ?:", re.IGNORECASE)
_UNIT = re.compile(r"\[\D.*\]|\(\D.*\)|-|")


@dataclass
class Layout:
    cells: pd.DataFrame  # text, indexed by line
    positions: dict[str, int]  # of the columns in the file, from 0
    has_header: bool


def lay_out(
    records: Iterator[Record], options: ReadOptions, expect: set[str], earlier: Reading | None, notes: list[str]
) -> Layout:
    """With an `earlier` reading the rows are to be predicted: blank ones are kept, so that the output lines up."""
    skipped = set(options.skip_lines)
    if skipped:
        records = (record for record in records if record[0] not in skipped)
    leading = _leading(records)
    filled = [record for record in leading if not _is_blank(record[1])]
    if not filled:
        raise InputError("it is empty")
    head = Head(filled, _width(filled), options.missing)
    index = _header_index(head, options, expect, earlier)
    width = head.width
    if index is None:
        header = None
        titles = 0 if options.header_line == 0 else head.first_row()
        start = filled[titles][0]
        notes.append("No header was found, so columns are named by their position, from 1.")
    else:
        header = [" ".join(cell.split()) for cell in filled[index][1]]
        titles = index
        start = _last_line_of_header(head, titles, notes) + 1
        width = max([width, *(position + 1 for position, name in enumerate(header) if name)])
    if titles:
        notes.append(f"Skipped {titles} title line{'s' * (titles > 1)} above the table.")
    body = chain((record for record in leading if record[0] >= start), records)
    cells = _frame(_rows(body, head, width, earlier is not None, notes), notes)
    if header is None:
        positions = {str(position + 1): position for position in range(width)}
    else:
        positions = _positions(header, filled[titles][0], cells, notes)
    named = cells[list(positions.values())].set_axis(list(positions), axis=1)
    return Layout(named, positions, header is not None)


def _is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip()


def _leading(records: Iterator[Record]) -> list[Record]:
    """The records up to the last of the first `HEAD` that are not blank."""
    leading = []
    filled = 0
    for record in records:
        leading.append(record)
        filled += not _is_blank(record[1])
        if filled == HEAD:
            break
    return leading


def _width(records: list[Record]) -> int:
    """The commonest number of cells. Lone cells count only where there is nothing else."""
    counts = Counter(len(cells) for _, cells in records if len(cells) > 1)
    width = max(counts, key=lambda width: (counts[width], width), default=1)
    if width > MAX_COLUMNS:
        raise InputError(f"it has {width:,} columns, and the limit is {MAX_COLUMNS:,}")
    return width


def _header_index(head: Head, options: ReadOptions, expect: set[str], earlier: Reading | None) -> int | None:
    if options.header_line:
        lines = [line for line, _ in head.records]
        if options.header_line not in lines:
            raise InputError(f"line {options.header_line} is blank or too far down to be the header")
        return lines.index(options.header_line)
    if options.header_line == 0:
        return None
    if earlier:
        return head.find_header(expect) if earlier.has_header else None
    # A small number may be meant as a position, in a table without a header.
    return head.find_header(expect - {str(position) for position in range(head.width + 1)})


def _last_line_of_header(head: Head, index: int, notes: list[str]) -> int:
    """A row of units, such as (kg) or [m], belongs to the header."""
    below = [all(map(_UNIT.fullmatch, row)) for row in head.rows[index + 1 : index + 3]]
    if below == [True, False] and any(head.rows[index + 1][position][:1] in ("(", "[") for position in head.numeric):
        index += 1
        notes.append(f"Skipped the units on line {head.records[index][0]}.")
    return head.records[index][0]


def _rows(records: Iterator[Record], head: Head, width: int, keep_all: bool, notes: list[str]) -> Iterator[Record]:
    """Records of exactly `width` cells. Remarks are allowed only under the last row."""
    blank: list[Record] = []  # since the last row
    remark: Record | None = None
    for line, cells in records:
        # Most rows are filled to their end and begin with no label such as "Source:". They need no closer look.
        ordinary = len(cells) == width and cells[-1].strip() and (width > 2 or ":" not in cells[0])
        if not ordinary and _is_blank(cells):
            blank.append((line, cells))
            continue
        if not ordinary and _is_remark(cells, head, bool(blank or remark), keep_all):
            remark = remark or (line, cells)
            continue
        if remark:
            raise InputError(
                f"line {remark[0]} holds only {' '.join(remark[1]).strip()[:60]!r}, in the middle of the table: remove "
                f"it, or give {option('skip_lines')} {remark[0]}"
            )
        if blank:
            if keep_all:
                yield from ((blank_line, [""] * width) for blank_line, _ in blank)
            blank = []
        if keep_all and len(cells) == 1:
            cells = cells + [""] * (width - 1)
        if len(cells) < width or (len(cells) > width and not _is_blank(cells[width:])):
            raise InputError(
                f"line {line} has {len(cells)} cells where the table has {width}: correct it, or give "
                f"{option('skip_lines')} {line}"
            )
        yield line, (cells if len(cells) == width else cells[:width])
    if remark:
        notes.append(f"Skipped the remarks under the table, from line {remark[0]}.")
    elif keep_all:
        # At the end, a row shows by its delimiters; empty lines there are only how editors end a file.
        last = max((line for line, cells in blank if len(cells) >= width), default=0)
        yield from ((line, [""] * width) for line, _ in blank if line <= last)


def _is_remark(cells: list[str], head: Head, after_gap: bool, keep_all: bool) -> bool:
    """Words in the first column that cannot be a row with only that cell filled."""
    if len(head.used) < 2 or len(cells) <= head.used[0]:
        return False
    first = head.used[0]
    text = cells[first].strip()
    if _LABELLED_REMARK.match(text):
        holds_values = any(is_value(cells[position].strip()) for position in head.numeric if position < len(cells))
        return first in head.numeric or not holds_values
    if not _is_blank(cells[first + 1 :]) or not head.is_word(text):
        return False
    if first in head.numeric:
        return True
    if text in head.labels:
        return False
    wordy = len(text.split()) >= max(SHORTEST_REMARK, head.most_words + 1)
    apart = after_gap or len(cells) < head.width
    if keep_all:
        return wordy and apart  # a prediction for a remark does no harm, and a row without one does
    return apart or (wordy and len(head.used) > 2)  # of two cells, one is often missing


def _frame(rows: Iterator[Record], notes: list[str]) -> pd.DataFrame:
    """Its columns are numbered from 0."""
    lines = []
    blocks = []
    while block := list(islice(rows, BLOCK_ROWS)):
        lines += [line for line, _ in block]
        columns = zip(*(cells for _, cells in block), strict=True)
        blocks.append([pa.array(column, pa.large_string()) for column in columns])
    if not lines:
        raise InputError("it has no rows under its header")
    if lines[-1] - lines[0] >= len(lines):
        notes.append("Rows and lines differ in number: blank and skipped lines are no rows, and a cell may span lines.")
    index = pd.Index(lines)
    series = (pd.Series(pa.chunked_array(chunks), index, dtype="str") for chunks in zip(*blocks, strict=True))
    return pd.DataFrame(dict(enumerate(series)))


def _positions(header: list[str], line: int, cells: pd.DataFrame, notes: list[str]) -> dict[str, int]:
    """Where the column of each name is."""

    def is_empty(position: int) -> bool:
        return bool((cells[position].str.strip() == "").all())

    names = dict(enumerate(header[: cells.shape[1]]))
    beyond = [position for position in range(len(header), cells.shape[1]) if not is_empty(position)]
    if beyond:
        names_the_ids = header[0].lower() == "id" and not _are_row_names(cells[1])
        if len(beyond) > 1 or names_the_ids or not _are_row_names(cells[0]) or (cells[beyond[0]] == "").mean() > 0.5:
            raise InputError(
                f"line {line} names {len(header)} columns, and the rows have {beyond[-1] + 1}: add the missing name"
            )
        names = dict(enumerate(header, 1))
        notes.append("Left out the first column, which has no name in the header and holds row names.")
    positions: dict[str, int] = {}
    for position, name in names.items():
        if not name and is_empty(position):
            continue
        if name and name == names.get(position - 1) and cells[position].equals(cells[position - 1]):
            continue  # one column, merged across two
        if name in positions:
            raise InputError(f"two columns are named {name!r}: rename one")
        positions[name or f"unnamed {position + 1}"] = position
    return positions


def _are_row_names(cells: pd.Series) -> bool:
    """Distinct words or row numbers, and no measurements."""
    measurements = cells.str.fullmatch(ANY_NUMBER) & ~cells.str.isdigit()
    labels = cells[cells != ""]
    return labels.is_unique and not measurements.any()
