"""From a file of any format to the named columns that are wanted of it, not yet parsed."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from rkhs_langevin.errors import InputError, unknown
from rkhs_langevin.tables.kinds import native
from rkhs_langevin.tables.layout import lay_out
from rkhs_langevin.tables.options import ReadOptions
from rkhs_langevin.tables.reading import Reading
from rkhs_langevin.tables.records import text_records
from rkhs_langevin.tables.spreadsheet import is_parquet
from rkhs_langevin.tables.totals import refuse_labelled_total
from rkhs_langevin.tables.workbook import workbook_records

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")


class RawTable(NamedTuple):
    """A table before its text is parsed. The frames are indexed by line."""

    cells: pd.DataFrame  # text, except for the columns that a Parquet file stores with a type
    stored: pd.DataFrame  # the numbers that a workbook stores as numbers, with NaN for its other cells
    reading: Reading  # what is known of the file as a whole


def load_raw_table(
    path: Path, options: ReadOptions, expect: set[str], earlier: Reading | None, notes: list[str]
) -> RawTable:
    """The columns that are not dropped. After an `earlier` table, only those that it had, under its names."""
    if is_parquet(path):
        cells, stored, reading = _load_parquet(path, options)
    else:
        cells, stored, reading = _load_lines(path, options, expect, earlier, notes)
    if earlier:
        renamed = _earlier_names(cells.columns, earlier)
        cells = cells.rename(columns=renamed)
        stored = stored.rename(columns=renamed)
    for name in (*options.text, *options.numbers, *options.drop):
        if name not in cells:
            raise unknown("column", name, cells.columns)
    wanted = [name for name in cells if name not in options.drop]
    if earlier:
        wanted = [name for name in wanted if name in earlier.columns]
    return RawTable(cells[wanted], stored, reading)


def _load_parquet(path: Path, options: ReadOptions) -> RawTable:
    try:
        frame = pd.read_parquet(path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"it is not a whole Parquet file ({error})") from None
    index_is_data = any(frame.index.names)
    frame = frame.reset_index(drop=not index_is_data).rename(columns=str)
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    frame = frame.drop(options.skip_lines, errors="ignore")
    if frame.empty:
        raise InputError("it has no rows")
    cells = pd.DataFrame({name: native(values) for name, values in frame.items()})
    return RawTable(cells, stored=pd.DataFrame(), reading=Reading(missing=options.missing))


def _load_lines(
    path: Path, options: ReadOptions, expect: set[str], earlier: Reading | None, notes: list[str]
) -> RawTable:
    """Text or a workbook, among whose lines the table has to be found."""
    delimiter = ""
    stored = pd.DataFrame()
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        records, stored = workbook_records(path, options, expect)
    else:
        records, delimiter = text_records(path, options)
    cells, positions, has_header = lay_out(records, options, expect, earlier, notes)
    if earlier is None:
        refuse_labelled_total(cells, options.text)
    elif not has_header:
        _require_same_positions(len(positions), earlier)
    if not stored.empty:
        stored = stored.loc[cells.index, positions].set_axis(cells.columns, axis=1)
    reading = Reading(missing=options.missing, delimiter=delimiter, has_header=has_header, width=len(positions))
    return RawTable(cells, stored, reading)


def _earlier_names(names: pd.Index, earlier: Reading) -> dict[str, str]:
    """To each earlier name that is absent, from the one name that differs from it only in case and spacing."""
    plain = names.str.casefold().str.split().str.join(" ")
    unclaimed = ~names.isin(earlier.columns)
    renamed = {}
    for absent in set(earlier.columns) - set(names):
        plain_absent = " ".join(absent.casefold().split())
        alike = names[unclaimed & (plain == plain_absent)]
        if len(alike) == 1:
            renamed[alike[0]] = absent
    return renamed


def _require_same_positions(width: int, earlier: Reading) -> None:
    """Without names, only a last column can be left out and the others still be told."""
    if earlier.width is None or width == earlier.width:
        return
    target_was_last = earlier.target == str(earlier.width)
    if target_was_last and width == earlier.width - 1:
        return
    raise InputError(
        f"it has no header and {width} columns, where the training table had {earlier.width}: keep every column in "
        "its place, the target's too, which may be empty"
    )
