"""Text that describes one object, without what it refers to, and is the same in every process."""

import hashlib
from enum import Enum
from pathlib import PurePath
from types import CodeType, EllipsisType, NoneType

import numpy as np

from rkhs_langevin.inference.fingerprints.origins import Origin, module_attribute, origin_of_module

PLAIN_TYPES = (NoneType, EllipsisType, bool, int, float, complex, str, bytes, range, slice)
HASHED_AT_ONCE = 2**18  # numbers, so that a large array is never copied whole
DIGEST_LENGTH = 24  # hexadecimal digits: short enough for a file's name, and too many to match by chance


def is_plain(value: object) -> bool:
    """Whether its repr says all that there is to it."""
    if type(value) is tuple:
        return all(map(is_plain, value))
    return type(value) in PLAIN_TYPES or isinstance(value, np.dtype | PurePath)


def digest(text: str) -> str:
    """A short hash."""
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:DIGEST_LENGTH]


def array_label(array: np.ndarray) -> str:
    """Its dtype, its shape and a hash of its values, however they lie in memory."""
    hasher = hashlib.sha256()
    blocks = np.nditer(array, ["external_loop", "buffered", "zerosize_ok"], order="C", buffersize=HASHED_AT_ONCE)
    for block in blocks:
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
    version = module_attribute(module.partition(".")[0], "__version__")
    return f"{module}.{name} {version}"


def qualified_name(value: object) -> str:
    """The name of a function or class, or else of the object's class."""
    return str(getattr(value, "__qualname__", type(value).__qualname__))


def sorting_label(item: object) -> str:
    """Puts the items of a set in an order that depends on no address or hash seed."""
    if is_plain(item) or isinstance(item, Enum | np.generic):
        return repr(item)
    if isinstance(item, tuple):
        return repr([sorting_label(part) for part in item])
    if isinstance(item, frozenset):
        return repr(sorted(map(sorting_label, item)))
    if callable(item):
        return qualified_name(item)
    return repr([value for value in getattr(item, "__dict__", {}).values() if is_plain(value)])
