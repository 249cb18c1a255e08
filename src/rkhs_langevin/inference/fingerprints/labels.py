"""Text that describes one object, without what it refers to, and is the same in every process."""

import hashlib
import sys
from collections.abc import Mapping
from enum import Enum
from pathlib import PurePath
from types import CodeType, EllipsisType, NoneType

import numpy as np

from rkhs_langevin.inference.fingerprints.origins import Origin, origin_of_module

PLAIN_TYPES = (NoneType, EllipsisType, bool, int, float, complex, str, bytes, range, slice)
ARRAY_BLOCK = 2**18  # numbers hashed at a time, so that a large array is never copied whole


def is_plain(value: object) -> bool:
    """Whether its repr says all that there is to it."""
    if type(value) is tuple:
        return all(map(is_plain, value))
    return type(value) in PLAIN_TYPES or isinstance(value, np.dtype | PurePath)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:24]


def array_label(array: np.ndarray) -> str:
    hasher = hashlib.sha256()
    for block in np.nditer(array, ["external_loop", "buffered", "zerosize_ok"], order="C", buffersize=ARRAY_BLOCK):
        hasher.update(np.asarray(block).tobytes())
    return f"{array.dtype} {array.shape} {hasher.hexdigest()}"


def code_label(code: CodeType) -> str:
    """What a function does, leaving out where it stands: its file, its lines and its comments."""
    constants = [_constant_label(constant) for constant in code.co_consts]
    signature = (code.co_argcount, code.co_kwonlyargcount, code.co_varnames, code.co_freevars)
    return repr((code.co_code, code.co_exceptiontable, code.co_names, signature, constants))


def _constant_label(constant: object) -> str:
    if isinstance(constant, CodeType):
        return code_label(constant)
    if isinstance(constant, frozenset):
        return repr(sorted(map(repr, constant)))
    return repr(constant)


def name_label(module: str, name: str) -> str:
    """A library's class or function by its name and version. The user's by its name alone: scripts get renamed."""
    if origin_of_module(module) is Origin.USER:
        return name
    package: Mapping[str, object] = getattr(sys.modules.get(module.partition(".")[0]), "__dict__", {})
    return f"{module}.{name} {package.get('__version__')}"


def sorting_label(item: object) -> str:
    """Puts the items of a set in an order that depends on no address or hash seed."""
    if is_plain(item) or isinstance(item, Enum | np.generic):
        return repr(item)
    if isinstance(item, tuple):
        return repr([sorting_label(part) for part in item])
    if isinstance(item, frozenset):
        return repr(sorted(map(sorting_label, item)))
    if callable(item):
        return str(getattr(item, "__qualname__", type(item).__qualname__))
    return repr([value for value in getattr(item, "__dict__", {}).values() if is_plain(value)])
