"""What a table's first rows show: how wide it is, which columns hold values, and which rows are titles."""

import re
from collections import Counter
from collections.abc import Iterator

from rkhs_langevin.errors import InputError
from rkhs_langevin.tables.cells import MISSING, MISSING_NUMBER
from rkhs_langevin.tables.detection import KIND_PATTERNS
from rkhs_langevin.tables.records import LEADING_RECORDS, Record, is_blank

MAX_COLUMNS = 20_000  # more than a sheet can hold; each costs time however few its rows
_VALUE = re.compile("|".join(KIND_PATTERNS.values()))


def is_value(cell: str) -> bool:
    """Whether a cell holds a number, a date or a duration."""
    return bool(_VALUE.fullmatch(cell))


def leading_records(records: Iterator[Record]) -> list[Record]:
    """Take records from the iterator until `LEADING_RECORDS` of them are not blank."""
    leading = []
    filled = 0
    for line, cells in records:
        leading.append((line, cells))
        if not is_blank(cells):
            filled += 1
        if filled == LEADING_RECORDS:
            break
    return leading


class FirstRows:
    """The leading records that are not blank. An `index` counts these rows, and a `position` the columns, from 0.

    Attributes:
        lines: The line that each row starts on.
        lengths: How many cells each has in the file.
        width: The commonest length.
        rows: Their cells, stripped, and padded to the width.
        used_columns: The positions that some row fills.
        value_columns: Of those, the ones that mostly hold numbers, dates or durations further down.
        row_labels: The first cells of the rows that fill other cells too.
    """

    def __init__(self, leading: list[Record], missing: list[str]) -> None:
        filled = {line: cells for line, cells in leading if not is_blank(cells)}
        if not filled:
            raise InputError("it is empty")
        self.missing_words = MISSING | MISSING_NUMBER | {word.lower() for word in missing}
        self.lines = list(filled)
        self.lengths = [len(cells) for cells in filled.values()]
        self.width = _commonest_length(self.lengths)
        self.rows = [[cell.strip() for cell in cells] + [""] * (self.width - len(cells)) for cells in filled.values()]
        self.used_columns = [position for position in range(self.width) if any(row[position] for row in self.rows)]
        self.value_columns = [position for position in self.used_columns if self._holds_values(position)]
        first = min(self.used_columns, default=0)
        self.row_labels = {row[first] for row in self.rows if any(row[first + 1 :])}
        self.most_label_words = max((len(label.split()) for label in self.row_labels), default=0)

    def is_word(self, cell: str) -> bool:
        """Whether a cell holds neither a value nor a mark for a missing one."""
        return cell.lower() not in self.missing_words and not is_value(cell)

    def recurs(self, index: int, position: int) -> bool:
        """Whether a cell stands again lower in its column, as a category does and a name does not."""
        cell = self.rows[index][position]
        return bool(cell) and any(row[position] == cell for row in self.rows[index + 1 :])

    def is_title(self, index: int) -> bool:
        """Whether a row is too short or too empty to belong to the table."""
        length = self.lengths[index]
        if length < len(self.used_columns) - 1:  # a header may be one name short
            return True
        filled = [position for position in self.used_columns if self.rows[index][position]]
        if len(filled) > len(self.used_columns) / 2:
            return False
        if length < self.width or not filled:
            return True
        return self.is_word(self.rows[index][filled[0]]) and not self.recurs(index, filled[0])

    def names_groups(self, index: int) -> bool:
        """Whether a row names groups of columns, above a fuller row that names each column."""
        if index + 1 == len(self.rows) or not self.value_columns:
            return False
        below = self.rows[index + 1]
        fuller = len(set(below) - {""}) > len(set(self.rows[index]) - {""})
        return fuller and all(self.is_word(below[position]) for position in self.value_columns)

    def _holds_values(self, position: int) -> bool:
        lower_half = [row[position] for row in self.rows[len(self.rows) // 2 :]]
        present = sum(cell.lower() not in self.missing_words for cell in lower_half)
        return sum(map(is_value, lower_half)) > present / 2


def _commonest_length(lengths: list[int]) -> int:
    """Lone cells count only where there is nothing else, and a tie goes to the longer."""
    counts = Counter(length for length in lengths if length > 1)
    width = max(counts, key=lambda length: (counts[length], length), default=1)
    if width > MAX_COLUMNS:
        raise InputError(f"it has {width:,} columns, and the limit is {MAX_COLUMNS:,}")
    return width
