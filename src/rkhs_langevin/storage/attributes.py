"""Attributes that netCDF cannot hold, or would change, as JSON text that keeps their types."""

import json
from collections.abc import Callable, Mapping
from datetime import date, datetime
from operator import methodcaller
from pathlib import Path, PurePath
from typing import NamedTuple, TypedDict

import numpy as np

from rkhs_langevin.errors import InputError

ENCODED_NAMES = "encoded_attributes"  # a JSON list of the attributes beside it that were turned into text
NETCDF_NUMBERS = {np.dtype(code) for code in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8")}


class Codec(NamedTuple):
    """How values of a type that JSON lacks are put in simpler terms, and made again from those."""

    applies_to: type
    simplify: Callable[..., object]
    restore: Callable[..., object]


class FlatArray(TypedDict):
    """An array in JSON's terms."""

    dtype: str
    shape: list[int]
    values: list[object]


def _flat_array(array: np.ndarray) -> FlatArray:
    values = array.ravel()
    if array.dtype.kind in "mM":  # durations and dates, as counts of their unit
        values = values.astype(np.int64)
    return FlatArray(dtype=array.dtype.str, shape=list(array.shape), values=values.tolist())


def _shaped_array(flat: FlatArray) -> np.ndarray:
    return np.array(flat["values"], flat["dtype"]).reshape(flat["shape"])


# Such a value is written {tag: simpler value}. The first codec that applies is used, so datetime precedes date.
CODECS = {
    "$dict": Codec(dict, lambda mapping: [list(pair) for pair in mapping.items()], dict),
    "$tuple": Codec(tuple, list, tuple),
    "$set": Codec(set, list, set),
    "$frozenset": Codec(frozenset, list, frozenset),
    "$bytes": Codec(bytes, bytes.hex, bytes.fromhex),
    "$complex": Codec(complex, str, complex),
    "$path": Codec(PurePath, str, Path),
    "$datetime": Codec(datetime, methodcaller("isoformat"), datetime.fromisoformat),
    "$date": Codec(date, methodcaller("isoformat"), date.fromisoformat),
    "$array": Codec(np.ndarray, _flat_array, _shaped_array),
    "$scalar": Codec(np.generic, np.asarray, lambda array: array[()]),
}


def encode(attributes: Mapping[str, object]) -> dict[str, object]:
    """The attributes in a form that netCDF gives back unchanged."""
    texts = {}
    for name, value in attributes.items():
        if not _netcdf_keeps(value):
            texts[name] = json.dumps(_tagged(value, name))
    if not texts:
        return dict(attributes)
    return {**attributes, **texts, ENCODED_NAMES: json.dumps(list(texts))}


def decode(attributes: Mapping[str, object]) -> dict[str, object]:
    """The inverse of `encode`."""
    decoded = dict(attributes)
    names = json.loads(str(decoded.pop(ENCODED_NAMES, "[]")))
    for name in names:
        decoded[name] = json.loads(str(decoded[name]), object_hook=_untagged)
    return decoded


def _netcdf_keeps(value: object) -> bool:
    if isinstance(value, bool):
        return False
    if isinstance(value, str):
        # netCDF drops NUL, and UTF-8 has no place for half of a surrogate pair.
        return "\0" not in value and value.encode(errors="ignore").decode() == value
    if isinstance(value, int):
        return -(2**63) <= value < 2**63
    if isinstance(value, np.ndarray):
        # An array of one number would come back as that number.
        return value.dtype in NETCDF_NUMBERS and value.ndim == 1 and value.size > 1
    if isinstance(value, np.generic):
        return value.dtype in NETCDF_NUMBERS
    return isinstance(value, float)


def _tagged(value: object, name: str) -> object:
    """A value in JSON's own types. It belongs to the attribute `name`."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [_tagged(item, name) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) and key not in CODECS for key in value):
        return {key: _tagged(item, name) for key, item in value.items()}
    tags = [tag for tag, codec in CODECS.items() if isinstance(value, codec.applies_to)]
    if not tags or (isinstance(value, np.ndarray) and not _fits_json(value.dtype)):
        raise InputError(
            f"attribute {name!r} holds a {type(value).__name__}, which a file cannot: give numbers or text"
        )
    simpler = CODECS[tags[0]].simplify(value)
    return {tags[0]: _tagged(simpler, name)}


def _fits_json(dtype: np.dtype) -> bool:
    """Numbers, text, objects, durations and dates do. Records and long doubles do not."""
    return dtype.kind in "biufcUSOmM" and dtype.char not in "gG"


def _untagged(mapping: dict[str, object]) -> object:
    for tag, simpler in mapping.items():
        if tag in CODECS:
            return CODECS[tag].restore(simpler)
    return mapping
