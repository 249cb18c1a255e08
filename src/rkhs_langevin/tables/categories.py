"""Categories as text, and which spellings are one category."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from rkhs_langevin.tables.cells import MISSING, TextColumn
from rkhs_langevin.tables.options import option

TRUTH_DIGITS = {
    **dict.fromkeys(["true", "yes", "t", "y", "1"], "1"),
    **dict.fromkeys(["false", "no", "f", "n", "0"], "0"),
}
NEVER_MISSING = {"Na", "Nan", "Nat", "NAT", "nat"}  # sodium, people and so on: no program writes a missing value so
MOST_RESPELLED = 1000  # distinct labels; more are ids or free text, whose spelling is of no use
SHORTEST_WORD = 3  # letters; in shorter labels case tells things apart, as in Co and CO, or Aa and AA


def as_text(values: pd.Series) -> pd.Series:
    """Categories as text, such that the numbers 1 and 1.0, or TRUE and True, are one."""
    if values.dtype == "str":
        text = values.str.strip()
    elif values.dtype == object:  # may hold lists, which cannot be factorised
        text = values.map(_label, na_action="ignore").astype("str")
    else:
        codes, distinct = pd.factorize(values)
        labels = pd.array([_label(value) for value in distinct], "str")
        text = pd.Series(labels.take(codes, allow_fill=True), values.index, name=values.name)
    return text.mask(text.str.lower().isin(["true", "false"]), text.str.capitalize())


def truth_as_digits(cells: pd.Series) -> pd.Series:
    """1 and 0 in place of a column of true and false, or yes and no. Any other column is left as it is."""
    lower = cells.str.lower()
    if lower.isin(["true", "false", "yes", "no"]).all():
        return lower.map(TRUTH_DIGITS).astype("str")
    return cells


def positions_among(values: pd.Series, levels: Sequence[str]) -> np.ndarray:
    """Each value's position in `levels`, or −1. Another spelling counts where it fits just one level."""
    codes, distinct = pd.factorize(as_text(values))
    level_keys = [_spelling_key(level) for level in levels]
    value_keys = [_spelling_key(value) for value in distinct]
    if _are_truth_values(level_keys):
        level_keys = [TRUTH_DIGITS[key] for key in level_keys]
        value_keys = [TRUTH_DIGITS.get(key, key) for key in value_keys]
    uses = Counter(level_keys)
    by_key = {key: position for position, key in enumerate(level_keys) if uses[key] == 1}
    exact = {level: position for position, level in enumerate(levels)}
    found = [exact.get(value, by_key.get(key, -1)) for value, key in zip(distinct, value_keys, strict=True)]
    return np.array([*found, -1])[codes]  # the code of a missing value is −1


def meant_words(column: TextColumn, as_written: bool, notes: list[str]) -> list[str]:
    """The labels that are meant, though elsewhere they stand for a missing value."""
    distinct = column.filled.drop_duplicates()
    markers = list(distinct[distinct.str.lower().isin(MISSING)])
    if as_written:
        return [word for word in markers if word.isalpha()]
    words = [word for word in markers if word in NEVER_MISSING]
    if "NA" in markers and _mostly_two_capitals(column.values):
        words.append("NA")  # Namibia or North America, among codes like it
        notes.append(f"Read NA as a code in column {distinct.name!r}; if it is none, give {option('missing')} NA.")
    return words


def without_markers(labels: pd.Series, meant: list[str]) -> pd.Series:
    """The labels that are no common word for a missing value, or are `meant` all the same."""
    return labels[labels.isin(meant) | ~labels.str.lower().isin(MISSING)]


def in_one_spelling(labels: pd.Series, notes: list[str]) -> pd.Series:
    """The labels, each in the commonest spelling of its category."""
    counts = labels.value_counts()  # in falling order
    if len(counts) > MOST_RESPELLED:
        return labels
    commonest: dict[str, str] = {}
    changes = {}
    for label, key in _joinable_keys(list(counts.index)).items():
        commonest.setdefault(key, label)
        if commonest[key] != label:
            changes[label] = commonest[key]
    if not changes:
        return labels
    rare, common = next(iter(changes.items()))
    notes.append(f"Joined spellings in column {labels.name!r}, such as {rare!r} with {common!r}.")
    return labels.replace(changes)


def _joinable_keys(labels: list[str]) -> dict[str, str]:
    """For each label that may be joined with others, a key that those share."""
    keys = {label: _spelling_key(label) for label in labels}
    if _are_truth_values(keys.values()) and any(len(key) > 1 for key in keys.values()):
        return {label: TRUTH_DIGITS[key] for label, key in keys.items()}
    keys = {label: key for label, key in keys.items() if _case_is_incidental(key)}
    uses = Counter(keys.values())
    if any(uses[key] > 1 and not _has_ordinary_case(label) for label, key in keys.items()):
        return {}  # case is meant in this column, as in the genotypes AaBb and AABB
    spellings = {unicodedata.normalize("NFKC", label) for label in labels}
    if len(spellings) > 1 and len(set(map(_spelling_key, spellings))) == 1:
        return {}  # case is all that varies
    return keys


def _mostly_two_capitals(labels: pd.Series) -> bool:
    return bool(labels.drop_duplicates().str.fullmatch("[A-Z]{2}").mean() > 1 / 2)


def _case_is_incidental(key: str) -> bool:
    """It is in words. It is not in symbols and codes, such as Co and CO, or TP53 and Tp53."""
    letters = sum(character.isalpha() for character in key)
    if any(character.isdigit() for character in key):
        return not letters
    return letters >= SHORTEST_WORD or key == "no"


def _has_ordinary_case(label: str) -> bool:
    return label in (label.lower(), label.upper(), label.title(), label.capitalize())


def _label(value: object) -> str:
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    return str(value).strip()


def _spelling_key(label: str) -> str:
    """What the spellings of one label have in common."""
    folded = unicodedata.normalize("NFKC", label).casefold()
    if re.fullmatch(r"0\d{4,}", folded):
        return str(int(folded))  # a spreadsheet saves the postal code 02134 as 2134
    return re.sub(r"^(-?\d+)\.0$", r"\1", folded)


def _are_truth_values(keys: Iterable[str]) -> bool:
    """Whether all are words for yes and no. Single letters are so only in their pairs: F beside N is no answer."""
    words = set(keys)
    letters = {word for word in words if word in ("t", "f", "y", "n")}
    return bool(words) and words <= set(TRUTH_DIGITS) and (letters <= {"t", "f"} or letters <= {"y", "n"})
