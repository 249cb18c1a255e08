"""Which records under the header are rows of the table, and which are blank lines or closing remarks."""

import re
from collections.abc import Iterator

from rkhs_langevin.errors import InputError
from rkhs_langevin.tables.first_rows import FirstRows, is_value
from rkhs_langevin.tables.messages import quoted
from rkhs_langevin.tables.options import option
from rkhs_langevin.tables.records import Record, is_blank

SHORTEST_REMARK = 3  # words; two may be a name such as New York
_LABELLED_REMARK = re.compile(r"(sources?|notes?) ?:", re.IGNORECASE)


def table_rows(
    records: Iterator[Record], first: FirstRows, width: int, keep_all: bool, notes: list[str]
) -> Iterator[Record]:
    """Records of exactly `width` cells. `keep_all` keeps blank rows too. Remarks may stand only under the last row."""
    blanks: list[Record] = []  # since the last row
    remarks: list[Record] = []
    for line, cells in records:
        # Most rows are filled to their end and begin with no label such as "Source:". They need no closer look.
        ordinary = len(cells) == width and cells[-1].strip() and (width > 2 or ":" not in cells[0])
        if not ordinary and is_blank(cells):
            blanks.append((line, cells))
            continue
        if not ordinary and _is_remark(cells, first, after_gap=bool(blanks or remarks), keep_all=keep_all):
            remarks.append((line, cells))
            continue
        if remarks:
            raise _misplaced(remarks[0])
        if blanks:
            if keep_all:
                yield from _empty_rows(blanks, width)
            blanks = []
        yield line, (cells if len(cells) == width else _fitted(line, cells, width, keep_all))
    if remarks:
        line, _ = remarks[0]
        notes.append(f"Skipped the remarks under the table, from line {line}.")
    elif keep_all:
        yield from _empty_rows(_without_file_ending(blanks, width), width)


def _is_remark(cells: list[str], first: FirstRows, after_gap: bool, keep_all: bool) -> bool:
    """Whether these are words in the first column that cannot be a row with only that cell filled."""
    if len(first.used_columns) < 2 or len(cells) <= first.used_columns[0]:
        return False
    start = first.used_columns[0]
    text = cells[start].strip()
    among_values = start in first.value_columns
    if _LABELLED_REMARK.match(text):
        values = [cells[position].strip() for position in first.value_columns if position < len(cells)]
        return among_values or not any(map(is_value, values))
    if not is_blank(cells[start + 1 :]) or not first.is_word(text):
        return False
    if among_values:
        return True
    if text in first.row_labels:
        return False
    wordy = len(text.split()) >= max(SHORTEST_REMARK, first.most_label_words + 1)
    apart = after_gap or len(cells) < first.width
    if keep_all:
        return wordy and apart  # a prediction for a remark does no harm, and a row without one does
    return apart or (wordy and len(first.used_columns) > 2)  # of two cells, one is often missing


def _misplaced(remark: Record) -> InputError:
    line, cells = remark
    text = " ".join(cells).strip()
    return InputError(
        f"line {line} holds only {quoted(text)}, in the middle of the table: remove it, or give "
        f"{option('skip_lines')} {line}"
    )


def _fitted(line: int, cells: list[str], width: int, keep_all: bool) -> list[str]:
    """A row of another length, brought to `width` if that loses nothing and shifts nothing."""
    if keep_all and len(cells) == 1:
        return cells + [""] * (width - 1)
    if len(cells) < width or not is_blank(cells[width:]):
        raise InputError(
            f"line {line} has {len(cells)} cells where the table has {width}: correct it, or give "
            f"{option('skip_lines')} {line}"
        )
    return cells[:width]


def _empty_rows(blanks: list[Record], width: int) -> Iterator[Record]:
    return ((line, [""] * width) for line, _ in blanks)


def _without_file_ending(blanks: list[Record], width: int) -> list[Record]:
    """At the end, a row shows by its delimiters. Empty lines after the last such are how editors end a file."""
    last_line = max((line for line, cells in blanks if len(cells) >= width), default=0)
    return [(line, cells) for line, cells in blanks if line <= last_line]
