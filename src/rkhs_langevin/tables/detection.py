"""Which kind a column of text cells is: numbers, dates, durations or categories."""

import pandas as pd

from rkhs_langevin.errors import InputError
from rkhs_langevin.tables.categories import TRUTH_DIGITS
from rkhs_langevin.tables.cells import TextColumn
from rkhs_langevin.tables.dates import ANY_DATE, ANY_DURATION
from rkhs_langevin.tables.kinds import Kind
from rkhs_langevin.tables.messages import first_cell
from rkhs_langevin.tables.numbers import ANY_NUMBER
from rkhs_langevin.tables.options import ReadOptions, option

KIND_PATTERNS: dict[Kind, str] = {"number": ANY_NUMBER, "date": ANY_DATE, "duration": ANY_DURATION}
# A few words among many different numbers are slips or codes for missing values, however often they occur.
MANY_VALUES = 5
FEW_WORDS = 3
FEW_VERSIONS = 10  # up to this many make a usable category, even if they are dates after all
HIGHEST_MAJOR_VERSION = 12  # that is assumed; most days of a month are higher, and few versions are

# No program writes a number as 02134 or 12E3. Shorter padded ones are often months, hours or days of the year.
_CODE = r"0\d{4,}|\d{2,}E\d+"
_PADDED_OR_LONG = r"0\d+|\d{16,}"  # as floats, such cells can fall together with others
_VERSION = r"(?:0|[1-9]\d?)(?:\.(?:0|[1-9]\d?)){2}"  # a date with so short a year has padded parts: 01.02.10


def detect_kind(column: TextColumn, options: ReadOptions, notes: list[str]) -> Kind:
    """The kind that all its values fit, or else "category". A column that nearly fits one is refused."""
    values = column.values
    if column.plain or values.empty:
        return "number"
    if values.name not in options.numbers and _holds_codes(column, notes):
        return "category"
    distinct = values.drop_duplicates()  # often far fewer to match
    if distinct.str.lower().isin(TRUTH_DIGITS).all() and not distinct.str.isdigit().all():
        return "category"  # True beside 1
    for kind, pattern in KIND_PATTERNS.items():
        matches = distinct.str.fullmatch(pattern)
        if not matches.any() or (kind == "date" and _are_versions(distinct, matches, options)):
            continue
        if matches.all():
            return kind
        fits = values.str.fullmatch(pattern)
        most_fit = fits.mean() >= 1 / 2
        few_words = matches.sum() >= MANY_VALUES and (~matches).sum() <= FEW_WORDS
        if most_fit or few_words:
            other_remedies = f"{option('text')} or {option('drop')} if the column is no {kind}"
            raise InputError(f"{_misfit(values[~fits], kind)}, {other_remedies}")
    return "category"


def require_kind(column: TextColumn, kind: Kind) -> None:
    """Refuse a column that no longer holds what it held in training."""
    if kind == "category" or (kind == "number" and column.plain):
        return
    wrong = column.values[~column.values.str.fullmatch(KIND_PATTERNS[kind])]
    if wrong.size:
        raise InputError(_misfit(wrong, kind))


def _misfit(wrong: pd.Series, kind: Kind) -> str:
    return (
        f"{first_cell(wrong)} among {kind}s: correct it, or give {option('missing')} if it means a missing value, "
        f"{option('skip_lines')} to leave the line out"
    )


def _holds_codes(column: TextColumn, notes: list[str]) -> bool:
    """Whether digits are labels, as in postal codes. One number with a sign or a mark shows that they are not."""
    written = column.written
    codes = written[written.str.fullmatch(_CODE)]
    if codes.empty and written.str.fullmatch(_PADDED_OR_LONG).any():
        whole = written[written.str.fullmatch(r"\d+")].drop_duplicates()
        codes = whole[whole.astype(float).duplicated()]
    if codes.empty:
        return False
    punctuated = column.values[~column.values.str.isalnum()]
    if punctuated.str.fullmatch(ANY_NUMBER).any():
        return False
    notes.append(
        f"Read column {column.values.name!r} as codes, as line {codes.index[0]} holds {codes.iloc[0]!r}; if they are "
        f"quantities, give {option('numbers')}."
    )
    return True


def _are_versions(distinct: pd.Series, like_dates: pd.Series, options: ReadOptions) -> bool:
    """Whether cells such as 1.2.10 are versions, and not dates."""
    if not distinct[like_dates].str.fullmatch(_VERSION).all():
        return False
    days = pd.to_datetime(distinct, format="%d.%m.%y", errors="coerce").dt.day
    if days.isna().any():
        return True
    if options.dates:
        return False
    if len(distinct) > FEW_VERSIONS or days.max() > HIGHEST_MAJOR_VERSION:
        raise InputError(
            f"{first_cell(distinct)}, which may be a date or a version: give {option('dates')} dmy or {option('text')}"
        )
    return True
