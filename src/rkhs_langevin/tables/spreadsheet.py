"""Writing tables in the format that their name says, such that text stays text in a spreadsheet."""

from pathlib import Path

import pandas as pd

from rkhs_langevin.errors import InputError
from rkhs_langevin.storage.files import PathLike, replacing

SHEET_ROWS = 1_048_576  # the most that a sheet holds, its header included


def is_parquet(path: Path) -> bool:
    """Whether the name says so."""
    return path.suffix.lower() in (".parquet", ".pq")


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """As xlsx, Parquet or TSV where the name says so, and otherwise as CSV."""
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        _write_workbook(frame, path)
    elif is_parquet(path):
        with replacing(path) as partial:
            frame.to_parquet(partial, index=False)
    else:
        write_csv(frame, path, "\t" if suffix == ".tsv" else ",")


def write_csv(frame: pd.DataFrame, path: PathLike, delimiter: str = ",") -> None:
    """Without the index, and with no cell or name that a spreadsheet would run."""
    safe = frame.apply(_without_formulas)
    header = list(_without_formulas(pd.Series(frame.columns, dtype="str")))
    with replacing(path) as partial:
        safe.to_csv(partial, sep=delimiter, index=False, header=header)


def _without_formulas(column: pd.Series) -> pd.Series:
    """An apostrophe goes before whatever would run as a formula. Plain numbers are left alone."""
    if column.dtype.kind in "iufbM":  # numbers, truth values and dates
        return column
    text = column.astype("str")
    runs = text.str.match(r"\s*[=+\-@]|[\t\r]") & ~text.str.fullmatch(r"[+-]?\d*\.?\d+")
    return text.mask(runs, "'" + text)


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell, WriteOnlyCell

    if len(frame) >= SHEET_ROWS:
        raise InputError(f"{path}: a sheet cannot hold {len(frame):,} rows: write a .csv or .parquet file")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell_of(value: object) -> Cell | object:
        if isinstance(value, pd.Timestamp):
            return value.tz_localize(None)  # a sheet has no time zones
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value))
        cell.data_type = "s"  # openpyxl takes text that begins with = for a formula
        return cell

    sheet.append([cell_of(name) for name in frame.columns])
    for row in frame.itertuples(index=False, name=None):
        sheet.append([cell_of(value) for value in row])
    with replacing(path) as partial:
        book.save(partial)
