"""Attributes that netCDF cannot hold, or would change, as JSON text that keeps their types."""

import json
from collections.abc import Callable, Mapping
from datetime import date, datetime
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from rkhs_langevin.errors import InputError

ENCODED = "encoded_attributes"  # a JSON list of the attributes beside it that were turned into text
NETCDF_NUMBERS = {np.dtype(code) for code in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8")}

# A value that JSON lacks is written {tag: contents}.
READERS: dict[str, Callable[[Any], Any]] = {
    "$tuple": tuple,
    "$set": set,
    "$frozenset": frozenset,
    "$dict": dict,
    "$bytes": bytes.fromhex,
    "$complex": complex,
    "$path": Path,
    "$datetime": datetime.fromisoformat,
    "$date": date.fromisoformat,
    "$array": lambda parts: np.array(parts["values"], parts["dtype"]).reshape(parts["shape"]),
    "$scalar": lambda array: array[()],
}


def encode(attributes: Mapping[str, Any]) -> dict[str, Any]:
    texts = {}
    for name, value in attributes.items():
        if not _netcdf_keeps(value):
            texts[name] = json.dumps(_tagged(value, name))
    if not texts:
        return dict(attributes)
    return {**attributes, **texts, ENCODED: json.dumps(list(texts))}


def decode(attributes: Mapping[str, Any]) -> dict[str, Any]:
    decoded = dict(attributes)
    for name in json.loads(decoded.pop(ENCODED, "[]")):
        decoded[name] = json.loads(decoded[name], object_hook=_untagged)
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
    match value:
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [_tagged(item, name) for item in value]
        case dict() if all(isinstance(key, str) and key not in READERS for key in value):
            return {key: _tagged(item, name) for key, item in value.items()}
        case dict():
            return {"$dict": _tagged([list(pair) for pair in value.items()], name)}
        case tuple():
            return {"$tuple": _tagged(list(value), name)}
        case set():
            return {"$set": _tagged(list(value), name)}
        case frozenset():
            return {"$frozenset": _tagged(list(value), name)}
        case bytes():
            return {"$bytes": value.hex()}
        case complex():
            return {"$complex": str(value)}
        case PurePath():
            return {"$path": str(value)}
        case datetime():
            return {"$datetime": value.isoformat()}
        case date():
            return {"$date": value.isoformat()}
        case np.ndarray() if value.dtype.kind in "biufcUSO" and value.dtype.char not in "gG":  # no long doubles
            values = _tagged(value.ravel().tolist(), name)
            return {"$array": {"dtype": value.dtype.str, "shape": value.shape, "values": values}}
        case np.ndarray() if value.dtype.kind in "mM":
            ticks = value.ravel().astype(np.int64).tolist()
            return {"$array": {"dtype": value.dtype.str, "shape": value.shape, "values": ticks}}
        case np.generic():
            return {"$scalar": _tagged(np.asarray(value), name)}
    raise InputError(f"attribute {name!r} holds a {type(value).__name__}, which a file cannot: give numbers or text")


def _untagged(mapping: dict[str, Any]) -> Any:
    for tag in mapping.keys() & READERS.keys():
        return READERS[tag](mapping[tag])
    return mapping
