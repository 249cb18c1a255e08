"""Which of a table's first rows holds the column names."""

import re

from rkhs_langevin.errors import InputError
from rkhs_langevin.tables.cells import MISSING, MISSING_NUMBER
from rkhs_langevin.tables.columns import PATTERNS
from rkhs_langevin.tables.options import option
from rkhs_langevin.tables.records import Record

MOST_TITLE_ROWS = 30  # more than the preamble of an instrument's export
_VALUE = re.compile("|".join(PATTERNS.values()))


def is_value(cell: str) -> bool:
    """Whether a cell holds a number, a date or a duration."""
    return bool(_VALUE.fullmatch(cell))


class Head:
    """A table's first rows that are not blank, and what its columns hold further down."""

    def __init__(self, records: list[Record], width: int, missing: list[str]) -> None:
        self.records = records
        self.width = width
        self.absent = MISSING | MISSING_NUMBER | {word.lower() for word in missing}
        self.rows = [[cell.strip() for cell in cells] + [""] * (width - len(cells)) for _, cells in records]
        self.used = [position for position in range(width) if any(row[position] for row in self.rows)]
        self.numeric = [position for position in self.used if self._holds_values(position)]
        first = min(self.used, default=0)
        self.labels = {row[first] for row in self.rows if any(row[first + 1 :])}  # the first cells of fuller rows
        self.most_words = max((len(label.split()) for label in self.labels), default=0)

    def is_word(self, cell: str) -> bool:
        return cell.lower() not in self.absent and not is_value(cell)

    def find_header(self, names: set[str]) -> int | None:
        """The header's position among the rows, or None if there is none. It may hold some of `names`."""
        rows = self.rows[:MOST_TITLE_ROWS]
        for index, row in enumerate(rows):
            complete = len(names) > 1 and names <= set(row)
            # The name of a single column, perhaps beside row names, looks like a title.
            alone = self.width <= 2 and row[0] in names and not self._heads_groups(index)
            if complete or alone:
                return index
        for index, row in enumerate(rows):
            if self._is_title(index) or self._heads_groups(index):
                continue
            if names & set(row) or self._names_columns(index):
                return index
            break
        return None

    def first_row(self) -> int:
        """Where a table without a header begins."""
        rows = (index for index in range(len(self.rows)) if not self._is_title(index))
        return next(rows, 0)

    def _holds_values(self, position: int) -> bool:
        lower = [row[position] for row in self.rows[len(self.rows) // 2 :]]
        return 2 * sum(map(is_value, lower)) > sum(cell.lower() not in self.absent for cell in lower)

    def _recurs(self, index: int, position: int) -> bool:
        cell = self.rows[index][position]
        return bool(cell) and any(row[position] == cell for row in self.rows[index + 1 :])

    def _is_title(self, index: int) -> bool:
        length = len(self.records[index][1])
        filled = [position for position in self.used if self.rows[index][position]]
        if length < min(self.width - 1, len(self.used) - 1):
            return True
        if 2 * len(filled) > len(self.used):
            return False
        if length < self.width or not filled:
            return True
        return self.is_word(self.rows[index][filled[0]]) and not self._recurs(index, filled[0])

    def _heads_groups(self, index: int) -> bool:
        """Whether a row names groups of columns, above a fuller row that names each column."""
        if index + 1 == len(self.rows) or not self.numeric:
            return False
        below = self.rows[index + 1]
        fuller = len(set(below) - {""}) > len(set(self.rows[index]) - {""})
        return fuller and all(self.is_word(below[position]) for position in self.numeric)

    def _names_columns(self, index: int) -> bool:
        row = self.rows[index]
        if len(self.records[index][1]) == self.width - 1 and self.width - 1 in self.used:
            row = ["", *row[:-1]]  # R gives its row names no name
        numbering = [str(position) for position in range(self.width - 1)]
        if self.width > 2 and row[:-1] == numbering:
            return self._is_numbering(index)
        if self.width > 3 and row[:-1] == ["", *numbering[:-1]]:
            return True  # the same, after pandas' unnamed index
        if not self.numeric:
            return 2 * sum(self._recurs(index, position) for position in self.used) <= len(self.used)
        named = [row[position] for position in self.numeric if row[position]]
        return 2 * sum(map(self.is_word, named)) > len(named)

    def _is_numbering(self, index: int) -> bool:
        """Whether a row that begins 0, 1 is the names that pandas gives to the columns of an array."""
        last = self.width - 1
        cell = self.rows[index][last]
        if cell != str(last):
            if not self.is_word(cell) or self._recurs(index, last):
                return False
            if last in self.numeric:
                return True
        below = self.rows[index + 1 :]
        if all(any(not row[position].isdigit() for row in below) for position in range(last)):
            return True
        line = self.records[index][0]
        raise InputError(
            f"line {line} holds {', '.join(self.rows[index])[:60]!r}, which may be names or data: give "
            f"{option('header_line')} {line} for names, or {option('header_line')} 0 for data"
        )
