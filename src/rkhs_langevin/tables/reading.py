"""How a table's columns were read. A model keeps this, so that later tables are read the same way."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from rkhs_langevin.tables.kinds import Kind


@dataclass
class ColumnReading:
    """What was decided about one column."""

    kind: Kind
    unit: str | None = None  # the percent or currency sign of its numbers: "" for none, None where nothing showed it
    orders: dict[str, str] = field(default_factory=dict)  # of day, month and year, by the mark between them
    words: list[str] = field(default_factory=list)  # categories such as NA, which elsewhere mean a missing value


@dataclass
class Reading:
    """What was decided about a table. Model files store it, under these names."""

    columns: dict[str, ColumnReading] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)  # the user's own words and numbers for a missing value
    delimiter: str = ""  # empty for a single column, a workbook or Parquet
    decimal: str | None = None  # None where no number showed it
    has_header: bool = True
    width: int | None = None  # columns in the file, used or not
    target: str | None = None  # the column that a model learned

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`."""
        columns = {name: ColumnReading(**column) for name, column in saved["columns"].items()}
        return replace(cls(**saved), columns=columns)
