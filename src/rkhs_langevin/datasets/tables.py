"""The one table reader: CSV, TSV, Parquet and xlsx. Columns come back as floats, dates or text."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from rkhs_langevin.datasets.columns import ANY_NUMBER, DATE, MISSING, MISSING_NUMBER, typed_columns
from rkhs_langevin.datasets.options import ReadOptions, option
from rkhs_langevin.datasets.records import Record, text_records, workbook_records
from rkhs_langevin.errors import InputError, unknown
from rkhs_langevin.files import PathLike

HEAD = 200  # records looked at to find the header
MAX_COLUMNS = 20_000
_VALUE = re.compile(f"{ANY_NUMBER}|{DATE}")
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt)\b:?", re.IGNORECASE)


@dataclass
class Table:
    frame: pd.DataFrame  # indexed by source line
    notes: list[str]

    def column(self, name: str) -> pd.Series:
        if name not in self.frame:
            raise unknown("column", name, self.frame.columns)
        return self.frame[name]

    def split(self, target: str) -> tuple[pd.DataFrame, pd.Series, list[str]]:
        """The other columns, the target and the notes, for the rows that have a target."""
        known = self.column(target).notna()
        if not known.any():
            raise InputError(f"column {target!r} is empty")
        gaps = int((~known).sum())
        notes = self.notes + [f"Left out {gaps:,} row{'s' * (gaps > 1)} without a target."] * bool(gaps)
        return self.frame[known].drop(columns=target), self.frame[target][known], notes


def read_table(
    path: PathLike,
    options: ReadOptions | None = None,
    *,
    expect: Iterable[str] = (),
    kinds: dict[str, str] | None = None,
) -> Table:
    """Read a table, or say which line or column is in doubt and which option settles it.

    Names in `expect` help to find the header. `kinds` limits reading to the columns it names, and says
    what each must be: "number", "date", "category", or "" for whatever it holds.
    """
    path, options = Path(path), options or ReadOptions()
    notes: list[str] = []
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            frame, delimiter = _parquet(path, options), ""
        else:
            is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
            records, delimiter = (workbook_records(path, options), "") if is_workbook else text_records(path, options)
            frame = _cells(records, options, set(expect), notes)
        for name in (*options.text, *options.drop):
            if name not in frame:
                raise unknown("column", name, frame.columns)
        frame = frame[[name for name in frame if name not in options.drop and (kinds is None or name in kinds)]]
        text = {name: frame[name] for name in frame if frame[name].dtype == "str"}
        typed = typed_columns(text, options, delimiter, {name: kind for name, kind in (kinds or {}).items() if kind})
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return Table(pd.DataFrame({name: typed.get(name, frame[name]) for name in frame}, frame.index), notes)


def _parquet(path: Path, options: ReadOptions) -> pd.DataFrame:
    try:
        frame = pd.read_parquet(path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"it is not a whole Parquet file ({error})") from None
    frame = frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)
    frame.index = pd.RangeIndex(1, len(frame) + 1)
    frame = frame.drop(options.skip_lines, errors="ignore")
    if frame.empty:
        raise InputError("it has no rows")
    for name in frame:
        if frame[name].dtype.kind in "iuf" and name not in options.text:
            frame[name] = frame[name].astype(float)
            if (infinite := frame.index[np.isinf(frame[name])]).size:
                raise InputError(f"row {infinite[0]}: column {name!r} holds an infinite value")
        elif frame[name].dtype.kind != "M":
            frame[name] = frame[name].astype("str")
    return frame


def _cells(records: Iterator[Record], options: ReadOptions, expect: set[str], notes: list[str]) -> pd.DataFrame:
    skipped = set(options.skip_lines)
    records = (record for record in records if "".join(record[1]).strip() and record[0] not in skipped)
    head = list(islice(records, HEAD))
    if not head:
        raise InputError("it is empty")
    widths = Counter(len(cells) for _, cells in head)
    width = max(widths, key=lambda width: (widths[width] * (width > 1), width))
    if width > MAX_COLUMNS:
        raise InputError(f"it has {width:,} columns, and the limit is {MAX_COLUMNS:,}")
    header, first = _find_header(head, width, options, expect)
    if above := first - (header is not None):
        notes.append(f"Skipped {above} title line{'s' * (above > 1)} above the table.")
    if header is None:
        notes.append("No header was found, so columns are named by their position, from 1.")
    width = max(width, max((i + 1 for i, name in enumerate(header or []) if name.strip()), default=0))
    body = _even(chain(head[first:], records), width, notes)
    lines, blocks = [], []
    while block := list(islice(body, 20_000)):
        lines += [line for line, _ in block]
        blocks.append(
            [pa.array(column, pa.large_string()) for column in zip(*(cells for _, cells in block), strict=True)]
        )
    if not lines:
        raise InputError("it has no rows under its header")
    if lines[-1] - lines[0] >= len(lines):
        notes.append("Rows and lines differ in number: blank and skipped lines are no rows, and a cell may span lines.")
    index, columns = pd.Index(lines), {}
    for position, chunks in enumerate(zip(*blocks, strict=True)):
        cells = pd.Series(pa.chunked_array(chunks), index, dtype="str")
        name = " ".join(header[position].split()) if header and position < len(header) else ""
        if not name and header and (cells.str.strip() == "").all():
            continue
        name = name or (f"unnamed {position + 1}" if header else str(position + 1))
        if name in columns:
            raise InputError(f"two columns are named {name!r}: rename one")
        columns[name] = cells
    return pd.DataFrame(columns)


def _even(records: Iterator[Record], width: int, notes: list[str]) -> Iterator[Record]:
    """Records of exactly `width` cells. Lone remarks are allowed only under the last row."""
    remark = None
    line, cells = 0, [""]
    for line, cells in records:
        if _is_remark(cells, width):
            remark = remark or (line, cells[0])
            continue
        if remark:
            raise InputError(
                f"line {remark[0]} holds only {remark[1][:60]!r}, in the middle of the table: remove it, or give "
                f"{option('skip_lines')} {remark[0]}"
            )
        if len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
            raise InputError(
                f"line {line} has {len(cells)} cells where the table has {width}: correct it, or give "
                f"{option('skip_lines')} {line}"
            )
        yield line, cells[:width]
    if remark:
        notes.append(f"Skipped the remarks under the table, from line {remark[0]}.")
    elif _TOTAL.fullmatch(next((cell.strip() for cell in cells if cell.strip()), "")):
        raise InputError(f"line {line} looks like a row of totals: remove it, or give {option('skip_lines')} {line}")


def _is_remark(cells: list[str], width: int) -> bool:
    """Words alone in the first cell."""
    if width <= 2 or "".join(cells[1:]).strip():
        return False
    return not _VALUE.fullmatch(cells[0].strip()) and (len(cells) < width or " " in cells[0].strip())


def _find_header(
    head: list[Record], width: int, options: ReadOptions, expect: set[str]
) -> tuple[list[str] | None, int]:
    """The header's cells, if there is one, and the position of the first row of data."""
    if options.header_line is not None:
        position = next((i for i, (line, _) in enumerate(head) if line == options.header_line), None)
        if options.header_line and position is None:
            raise InputError(f"line {options.header_line} is blank or too far down to be the header")
        return (None, 0) if position is None else (head[position][1], position + 1)
    rows = [[cell.strip() for cell in cells] + [""] * (width - len(cells)) for _, cells in head]
    absent = MISSING | MISSING_NUMBER | {word.lower() for word in options.missing}
    lower = rows[len(rows) // 2 :]
    numeric = [
        j
        for j in range(width)
        if 2 * sum(bool(_VALUE.fullmatch(row[j])) for row in lower) > sum(row[j].lower() not in absent for row in lower)
    ]
    used = sum(any(row[j] for row in rows) for j in range(width))
    names = {name for name in expect if not _VALUE.fullmatch(name)}
    for position, row in enumerate(rows[:30]):
        filled = sum(map(bool, row))
        words = sum(row[j].lower() not in absent and not _VALUE.fullmatch(row[j]) for j in numeric)
        counting = width > 2 and row[:-1] == [str(j) for j in range(width - 1)]
        if names & set(row) and (filled > 1 or used == 1):
            return head[position][1], position + 1
        if 2 * filled <= used and (
            not any(_VALUE.fullmatch(cell) for cell in row[:1]) or len(head[position][1]) < width
        ):
            continue  # a title
        if len(head[position][1]) < width - 1:
            continue
        if counting or not numeric or 2 * words > len(numeric):
            return head[position][1], position + 1
        break
    # Without a header, only rows too short to be data are titles.
    return None, next(i for i, (_, cells) in enumerate(head) if len(cells) >= width)
