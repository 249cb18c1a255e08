"""What each column of text cells holds: numbers, dates, durations or categories. Nothing ambiguous is guessed."""

from dataclasses import dataclass

import pandas as pd

from rkhs_langevin.errors import InputError
from rkhs_langevin.tables import dates, numbers
from rkhs_langevin.tables.categories import TRUTH, respellings
from rkhs_langevin.tables.cells import (
    MISSING,
    MISSING_NUMBER,
    UNSAVED_FORMULA,
    first_cell,
    without_sentinels,
    without_words,
)
from rkhs_langevin.tables.options import ReadOptions, option
from rkhs_langevin.tables.reading import ColumnReading, Reading

PATTERNS = {"number": numbers.ANY_NUMBER, "date": dates.DATE, "duration": dates.DURATION}
NAMES = {"Na", "Nan", "Nat", "NAT", "nat"}  # sodium, people and so on: no program writes a missing value this way
MOST_RESPELLED = 1000  # distinct labels; more are ids or free text, whose spelling is of no use
# A few words among many different numbers are slips or codes for missing values, however often they occur.
MANY_VALUES = 5
FEW_WORDS = 3

# No program writes a number as 02134 or 12E3. Shorter padded ones are often months, hours or days of the year.
_CODE = r"0\d{4,}|\d{2,}E\d+"
_PADDED_OR_LONG = r"0\d+|\d{16,}"  # as floats, such cells can fall together with others
FEW_VERSIONS = 10  # up to this many make a usable category, even if they are dates after all
_VERSION = r"(?:0|[1-9]\d?)(?:\.(?:0|[1-9]\d?)){2}"  # a date with so short a year has padded parts: 01.02.10


@dataclass
class TextColumn:
    """Its series are named by the column and indexed by line."""

    filled: pd.Series  # the cells that are neither empty nor one of the user's words for a missing value
    values: pd.Series  # of those, the ones that no common word for a missing value explains
    stored: pd.Series  # the numbers that a workbook stores as numbers, which are never parsed
    plain: bool = False  # whether all are plain numbers, as in most columns, which then skip most checks

    @classmethod
    def of(cls, cells: pd.Series, stored: pd.Series, missing: list[str]) -> "TextColumn":
        if not missing and not stored.size and cells.str.fullmatch(numbers.PLAIN).all():
            return cls(cells, cells, stored, plain=True)
        cells = cells.dropna().str.strip()
        filled = without_words(cells[cells != ""], missing)
        unsaved = filled[filled == UNSAVED_FORMULA]
        if unsaved.size:
            raise InputError(
                f"line {unsaved.index[0]}: column {cells.name!r} holds a formula with no saved value: open the "
                "workbook in a spreadsheet program and save it"
            )
        values = numbers.with_ascii_digits(filled[~filled.str.lower().isin(MISSING | MISSING_NUMBER)])
        if stored.size:
            return cls(filled, values, stored[stored.index.isin(values.index)])
        return cls(filled, values, stored, plain=values.size > 0 and bool(values.str.fullmatch(numbers.PLAIN).all()))

    @property
    def written(self) -> pd.Series:
        """The values that have to be parsed."""
        return self.values.drop(self.stored.index) if self.stored.size else self.values


def typed_columns(
    columns: dict[str, TextColumn],
    options: ReadOptions,
    earlier: Reading,
    classes: str | None,
    reading: Reading,
    notes: list[str],
) -> dict[str, pd.Series]:
    """The values that are present in each column. What `earlier` says is kept, and what is decided joins `reading`.

    The column named `classes` holds categories, whatever it looks like.
    """
    for name, column in columns.items():
        if name in earlier.columns:
            kind = earlier.columns[name].kind
            _require(kind, column, name in options.text)
        elif name in options.text or name == classes:
            kind = "category"
        elif column.plain:
            kind = "number"
        else:
            holds_codes = name not in options.numbers and _holds_codes(column, notes)
            kind = "category" if holds_codes else _kind(column.values, options)
        reading.columns[name] = ColumnReading(kind)

    def written(kind: str) -> list[pd.Series]:
        return [column.written for name, column in columns.items() if reading.columns[name].kind == kind]

    reading.decimal = options.decimal or _decimal_mark(written("number"), reading.delimiter, earlier)
    stated_orders = dates.stated_orders(written("date"), options.dates)
    typed = {}
    for name, column in columns.items():
        decided = reading.columns[name]
        before = earlier.columns.get(name, ColumnReading(decided.kind))
        if decided.kind == "number":
            parsed, decided.unit = _numbers(column, reading.decimal or ".", before.unit)
            typed[name] = without_sentinels(parsed, reading.missing)
        elif decided.kind == "date":
            typed[name], decided.orders = dates.parse_dates(column.values, stated_orders, before.orders)
        elif decided.kind == "duration":
            typed[name] = dates.parse_durations(column.values)
        elif name in earlier.columns:
            decided.words = before.words
            typed[name] = _without_markers(column.filled, before.words)
        else:
            as_written = name in options.text
            decided.words = _words(column, as_written, notes)
            labels = _without_markers(column.filled, decided.words)
            typed[name] = labels if as_written else _one_spelling(labels, notes)
    return typed


def _require(kind: str, column: TextColumn, as_text: bool) -> None:
    """Check that a column still holds what it held in training."""
    if kind == "category":
        return
    if as_text:
        raise InputError(f"column {column.values.name!r} held {kind}s in training, so {option('text')} cannot apply")
    if kind == "number" and column.plain:
        return
    lower = column.values.str.lower()
    if kind == "number" and lower.isin(["true", "false", "yes", "no"]).all():
        column.values = lower.map(TRUTH).astype("str")
    wrong = column.values[~column.values.str.fullmatch(PATTERNS[kind])]
    if wrong.size:
        raise InputError(_among(wrong, kind))


def _among(wrong: pd.Series, kind: str) -> str:
    return (
        f"{first_cell(wrong)} among {kind}s: correct it, or give {option('missing')} if it means a missing value, "
        f"{option('skip_lines')} to leave the line out"
    )


def _kind(values: pd.Series, options: ReadOptions) -> str:
    if values.empty:
        return "number"
    distinct = values.drop_duplicates()  # often far fewer to match
    if distinct.str.lower().isin(TRUTH).all() and not distinct.str.isdigit().all():
        return "category"  # True beside 1
    for kind, pattern in PATTERNS.items():
        matches = distinct.str.fullmatch(pattern)
        if not matches.any() or (kind == "date" and _are_versions(distinct, matches, options)):
            continue
        if matches.all():
            return kind
        fits = values.str.fullmatch(pattern)
        if fits.mean() >= 0.5 or (matches.sum() >= MANY_VALUES and (~matches).sum() <= FEW_WORDS):
            others = f"{option('text')} or {option('drop')} if the column is no {kind}"
            raise InputError(f"{_among(values[~fits], kind)}, {others}")
    return "category"


def _are_versions(distinct: pd.Series, like_dates: pd.Series, options: ReadOptions) -> bool:
    """Whether cells such as 1.2.10 are versions, and not dates."""
    if not distinct[like_dates].str.fullmatch(_VERSION).all():
        return False
    days = pd.to_datetime(distinct, format="%d.%m.%y", errors="coerce").dt.day
    if days.isna().any():
        return True
    if options.dates:
        return False
    if len(distinct) > FEW_VERSIONS or days.max() > 12:
        raise InputError(
            f"{first_cell(distinct)}, which may be a date or a version: give {option('dates')} dmy or {option('text')}"
        )
    return True


def _holds_codes(column: TextColumn, notes: list[str]) -> bool:
    """Whether digits are labels, as in postal codes. One number with a sign or a mark shows that they are not."""
    values = column.values
    written = column.written
    codes = written[written.str.fullmatch(_CODE)]
    if codes.empty and written.str.fullmatch(_PADDED_OR_LONG).any():
        whole = written[written.str.fullmatch(r"\d+")].drop_duplicates()
        codes = whole[whole.astype(float).duplicated()]
    if codes.empty or values[~values.str.isalnum()].str.fullmatch(numbers.ANY_NUMBER).any():
        return False
    notes.append(
        f"Read column {values.name!r} as codes, as line {codes.index[0]} holds {codes.iloc[0]!r}; if they are "
        f"quantities, give {option('numbers')}."
    )
    return True


def _decimal_mark(columns: list[pd.Series], delimiter: str, earlier: Reading) -> str | None:
    mark = numbers.proven_decimal(columns)
    # Another delimiter means that another program saved the table, so the earlier mark says nothing.
    if mark is None and delimiter == earlier.delimiter:
        mark = earlier.decimal
    if mark is None:
        numbers.refuse_doubtful_marks(columns, delimiter)
    return mark


def _numbers(column: TextColumn, decimal: str, earlier_unit: str | None) -> tuple[pd.Series, str | None]:
    if column.plain and decimal == "." and earlier_unit != "%":
        return numbers.plain_numbers(column.values), ""
    written = column.written
    parsed = numbers.parse_numbers(written, decimal)
    unit = numbers.common_unit(written, parsed, earlier_unit)
    large = column.stored[column.stored.abs() > 1]  # a workbook stores 7% as 0.07
    if large.size and written.str.contains("%", regex=False).any():
        raise InputError(
            f"{first_cell(column.values[large.index])} among percentages: write all its numbers in one unit"
        )
    return (pd.concat([parsed, column.stored]) if column.stored.size else parsed), unit


def _words(column: TextColumn, as_written: bool, notes: list[str]) -> list[str]:
    """The labels that are meant, though elsewhere they stand for a missing value."""
    distinct = column.filled.drop_duplicates()
    markers = list(distinct[distinct.str.lower().isin(MISSING)])
    if as_written:
        return [word for word in markers if word.isalpha()]
    words = [word for word in markers if word in NAMES]
    if "NA" in markers and column.values.drop_duplicates().str.fullmatch("[A-Z]{2}").mean() > 0.5:
        words.append("NA")  # Namibia or North America, among codes like it
        notes.append(f"Read NA as a code in column {distinct.name!r}; if it is none, give {option('missing')} NA.")
    return words


def _without_markers(labels: pd.Series, words: list[str]) -> pd.Series:
    return labels[labels.isin(words) | ~labels.str.lower().isin(MISSING)]


def _one_spelling(labels: pd.Series, notes: list[str]) -> pd.Series:
    counts = labels.value_counts()
    changes = respellings(counts) if len(counts) <= MOST_RESPELLED else {}
    if not changes:
        return labels
    rare, common = next(iter(changes.items()))
    notes.append(f"Joined spellings in column {labels.name!r}, such as {rare!r} with {common!r}.")
    return labels.replace(changes)
