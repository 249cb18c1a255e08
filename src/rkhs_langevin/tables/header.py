"""Which of a table's first rows holds the column names, and where its data begin."""

import re
from typing import NamedTuple

from rkhs_langevin.errors import InputError
from rkhs_langevin.tables.first_rows import FirstRows
from rkhs_langevin.tables.messages import counted, quoted
from rkhs_langevin.tables.options import ReadOptions, option
from rkhs_langevin.tables.reading import Reading

MOST_TITLE_ROWS = 30  # more than the preamble of an instrument's export
_UNIT_OR_NOTHING = re.compile(r"\[\D.*\]|\(\D.*\)|-|")


class Header(NamedTuple):
    """The top of a table."""

    names: list[str] | None  # None if the table has no header
    line: int  # of the names, or else of the first row
    body_line: int  # the rows stand on this line and under it
    width: int  # the cells that each row must have


def read_header(
    first: FirstRows, options: ReadOptions, expect: set[str], earlier: Reading | None, notes: list[str]
) -> Header:
    """The header that the options state, or the one that is found. It may hold some of the names in `expect`."""
    index = _header_index(first, options, expect, earlier)
    if index is None:
        titles = 0 if options.header_line == 0 else _count_titles(first)
        line = first.lines[titles]
        header = Header(names=None, line=line, body_line=line, width=first.width)
        notes.append("No header was found, so columns are named by their position, from 1.")
    else:
        titles = index
        header = _header_at(first, index, notes)
    if titles:
        notes.append(f"Skipped {counted(titles, 'title line')} above the table.")
    return header


def _header_index(first: FirstRows, options: ReadOptions, expect: set[str], earlier: Reading | None) -> int | None:
    if options.header_line == 0:
        return None
    if options.header_line:
        if options.header_line not in first.lines:
            raise InputError(f"line {options.header_line} is blank or too far down to be the header")
        return first.lines.index(options.header_line)
    if earlier:
        return _find_header(first, expect) if earlier.has_header else None
    # A small number may be meant as a position, in a table without a header.
    positions = {str(position) for position in range(first.width + 1)}
    return _find_header(first, expect - positions)


def _find_header(first: FirstRows, expect: set[str]) -> int | None:
    """A row that is plainly the expected one; or else the first under the titles, if it looks like names."""
    rows = first.rows[:MOST_TITLE_ROWS]
    for index, row in enumerate(rows):
        complete = len(expect) > 1 and expect <= set(row)
        # The name of a single column, perhaps beside row names, looks like a title.
        alone = first.width <= 2 and row[0] in expect and not first.names_groups(index)
        if complete or alone:
            return index
    for index, row in enumerate(rows):
        if not first.is_title(index) and not first.names_groups(index):
            return index if expect & set(row) or _looks_like_names(first, index) else None
    return None


def _looks_like_names(first: FirstRows, index: int) -> bool:
    row = first.rows[index]
    last = first.width - 1
    if first.lengths[index] == first.width - 1 and last in first.used_columns:
        row = ["", *row[:-1]]  # R gives its row names no name
    numbering = [str(position) for position in range(last)]  # at least 0 and 1 must show, before the last column
    if first.width > 2 and row[:-1] == numbering:
        return _is_numbering(first, index)
    if first.width > 3 and row[:-1] == ["", *numbering[:-1]]:
        return True  # the same, after pandas' unnamed index
    if not first.value_columns:
        recurring = sum(first.recurs(index, position) for position in first.used_columns)
        return recurring <= len(first.used_columns) / 2
    above_values = [row[position] for position in first.value_columns if row[position]]
    return sum(map(first.is_word, above_values)) > len(above_values) / 2


def _is_numbering(first: FirstRows, index: int) -> bool:
    """Whether a row that begins 0, 1 is the names that pandas gives to the columns of an array."""
    last = first.width - 1
    cell = first.rows[index][last]
    if cell != str(last):  # then it can only be the name of a target that was added to the array
        if not first.is_word(cell) or first.recurs(index, last):
            return False
        if last in first.value_columns:
            return True
    below = first.rows[index + 1 :]
    whole_numbers = (all(row[position].isdigit() for row in below) for position in range(last))
    if not any(whole_numbers):
        return True
    line = first.lines[index]
    raise InputError(
        f"line {line} holds {quoted(', '.join(first.rows[index]))}, which may be names or data: give "
        f"{option('header_line')} {line} for names, or {option('header_line')} 0 for data"
    )


def _count_titles(first: FirstRows) -> int:
    """The titles above a table without a header; none if every row looks like one."""
    others = (index for index in range(len(first.rows)) if not first.is_title(index))
    return next(others, 0)


def _header_at(first: FirstRows, index: int, notes: list[str]) -> Header:
    cells = first.rows[index][: first.lengths[index]]
    names = [" ".join(cell.split()) for cell in cells]
    last_named = max(position for position, name in enumerate(names) if name)
    last_line = first.lines[index]
    if _is_row_of_units(first, index + 1):
        last_line = first.lines[index + 1]
        notes.append(f"Skipped the units on line {last_line}.")
    return Header(names, line=first.lines[index], body_line=last_line + 1, width=max(first.width, last_named + 1))


def _is_row_of_units(first: FirstRows, index: int) -> bool:
    """Whether a row holds only units, such as (kg) or [m], above one that does not."""
    if index + 1 >= len(first.rows):
        return False
    row = first.rows[index]
    below = first.rows[index + 1]
    if not all(map(_UNIT_OR_NOTHING.fullmatch, row)) or all(map(_UNIT_OR_NOTHING.fullmatch, below)):
        return False
    return any(row[position].startswith(("(", "[")) for position in first.value_columns)
