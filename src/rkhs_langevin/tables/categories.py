"""Categories as text, and which spellings are one category."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

TRUTH = dict.fromkeys(["true", "yes", "t", "y", "1"], "1") | dict.fromkeys(["false", "no", "f", "n", "0"], "0")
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


def positions_among(values: pd.Series, levels: Sequence[str]) -> np.ndarray:
    """Each value's position in `levels`, or −1. Another spelling counts where it fits just one level."""
    codes, distinct = pd.factorize(as_text(values))
    level_keys = [_key(level) for level in levels]
    value_keys = [_key(value) for value in distinct]
    if _are_truth_values(level_keys):
        level_keys = [TRUTH[key] for key in level_keys]
        value_keys = [TRUTH.get(key, key) for key in value_keys]
    uses = Counter(level_keys)
    by_key = {key: position for position, key in enumerate(level_keys) if uses[key] == 1}
    exact = {level: position for position, level in enumerate(levels)}
    found = [exact.get(value, by_key.get(key, -1)) for value, key in zip(distinct, value_keys, strict=True)]
    return np.array([*found, -1])[codes]  # the code of a missing value is −1


def respellings(counts: pd.Series) -> dict[str, str]:
    """From the rarer spellings of each category to its commonest. `counts` is by label, in falling order."""
    keys = {label: _key(label) for label in counts.index}
    if _are_truth_values(keys.values()) and max(map(len, keys.values())) > 1:
        keys = {label: TRUTH[key] for label, key in keys.items()}
    else:
        keys = {label: key for label, key in keys.items() if _case_is_incidental(key)}
        uses = Counter(keys.values())
        if any(uses[key] > 1 and not _has_ordinary_case(label) for label, key in keys.items()):
            return {}  # case is meant in this column, as in the genotypes AaBb and AABB
        spellings = {unicodedata.normalize("NFKC", label) for label in counts.index}
        if len(spellings) > 1 and len(set(map(_key, spellings))) == 1:
            return {}  # case is all that varies
    commonest: dict[str, str] = {}
    for label, key in keys.items():
        commonest.setdefault(key, label)
    return {label: commonest[key] for label, key in keys.items() if commonest[key] != label}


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


def _key(label: str) -> str:
    folded = unicodedata.normalize("NFKC", label).casefold()
    if re.fullmatch(r"0\d{4,}", folded):
        return str(int(folded))  # a spreadsheet saves the postal code 02134 as 2134
    return re.sub(r"^(-?\d+)\.0$", r"\1", folded)


def _are_truth_values(keys: Iterable[str]) -> bool:
    """Whether all are words for yes and no. Single letters are so only in their pairs: F beside N is no answer."""
    words = set(keys)
    letters = {word for word in words if word in ("t", "f", "y", "n")}
    return bool(words) and words <= set(TRUTH) and (letters <= {"t", "f"} or letters <= {"y", "n"})
