"""Which column each of the header's names belongs to."""

import pandas as pd

from rkhs_langevin.errors import InputError
from rkhs_langevin.tables.header import Header
from rkhs_langevin.tables.numbers import ANY_NUMBER


def positions_by_name(header: Header, cells: pd.DataFrame, notes: list[str]) -> dict[str, int]:
    """Where each column that is kept stands in `cells`, whose columns are numbered from 0."""
    if header.names is None:
        return {str(position + 1): position for position in range(header.width)}
    names = dict(enumerate(header.names[: header.width]))
    unnamed = [position for position in range(len(names), header.width) if not _is_empty(cells[position])]
    if unnamed:
        if not _omits_row_names(header.names, cells, unnamed):
            raise InputError(
                f"line {header.line} names {len(names)} columns, and the rows have {unnamed[-1] + 1}: add the "
                "missing name"
            )
        names = dict(enumerate(header.names, 1))
        notes.append("Left out the first column, which has no name in the header and holds row names.")
    positions: dict[str, int] = {}
    for position, name in names.items():
        if not name and _is_empty(cells[position]):
            continue
        if name and name == names.get(position - 1) and cells[position].equals(cells[position - 1]):
            continue  # one column, merged across two
        if name in positions:
            raise InputError(f"two columns are named {name!r}: rename one")
        positions[name or f"unnamed {position + 1}"] = position
    return positions


def _omits_row_names(names: list[str], cells: pd.DataFrame, unnamed: list[int]) -> bool:
    """Whether a short header lacks its first name, as R writes it, and not its last."""
    if len(unnamed) > 1 or not _are_row_names(cells[0]):
        return False
    if names[0].lower() == "id" and not _are_row_names(cells[1]):
        return False  # the first name does belong to the first column
    mostly_empty = (cells[unnamed[0]] == "").mean() > 1 / 2
    return not mostly_empty


def _are_row_names(cells: pd.Series) -> bool:
    """Distinct words or row numbers, and no measurements."""
    measurements = cells.str.fullmatch(ANY_NUMBER) & ~cells.str.isdigit()
    labels = cells[cells != ""]
    return labels.is_unique and not measurements.any()


def _is_empty(cells: pd.Series) -> bool:
    return bool((cells.str.strip() == "").all())
