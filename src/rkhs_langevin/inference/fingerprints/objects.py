"""Any object as a label of its own, and the objects that it refers to."""

import logging
import random
import sys
from collections import deque
from collections.abc import Collection, Mapping
from concurrent.futures import Executor
from functools import partial
from subprocess import Popen
from threading import Thread
from types import FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np
from tqdm import tqdm

from rkhs_langevin.inference.fingerprints.functions import Parts, class_parts, function_parts, module_parts
from rkhs_langevin.inference.fingerprints.labels import array_label, code_label, is_plain, name_label, sorting_label
from rkhs_langevin.inference.fingerprints.origins import Origin, origin_of_file, origin_of_module
from rkhs_langevin.models.base import Model

SHORT_LIST = 16  # items; up to here each has its own name, since a counter may share a list with a setting
CONTAINERS = (dict, MappingProxyType, list, tuple, deque, set, frozenset)
# The state of these differs between processes. Every SciPy distribution, for one, holds the global generator.
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
MACHINERY = (logging.Logger, tqdm, Executor, Thread, Popen)


def origin_of(value: object) -> Origin:
    if isinstance(value, FunctionType):
        return origin_of_file(value.__code__.co_filename)
    kind = value if isinstance(value, type) else type(value)
    return origin_of_module(kind.__module__)


def describe(value: object) -> tuple[str, Parts]:
    try:
        return _describe(value)
    except Exception:
        if origin_of(value) is Origin.PACKAGE:
            raise
        # A lock, an open file, a factorisation: only the run's answers can show that it changed.
        return type(value).__qualname__, {}


def _describe(value: Any) -> tuple[str, Parts]:
    if is_plain(value):
        return repr(value), {}
    if isinstance(value, FunctionType):
        return _function(value)
    if isinstance(value, type):
        return name_label(value.__module__, value.__qualname__), class_parts(value)
    if isinstance(value, ModuleType):
        return name_label(value.__name__, value.__name__), module_parts(value)
    kind = type(value)
    label, parts = _contents(value)
    if origin_of(value) is Origin.USER:
        parts = {**parts, **_attributes(value), "class": kind}
    return f"{name_label(kind.__module__, kind.__qualname__)} {label}", parts


def _function(function: FunctionType) -> tuple[str, Parts]:
    parts = function_parts(function)
    if origin_of(function) is Origin.USER:
        # As a part, the code still counts when the run changes the function's own label by defining a global.
        return "function", {**parts, "its code": code_label(function.__code__)}
    return name_label(str(function.__module__), function.__code__.co_qualname), parts


def _contents(value: Any) -> tuple[str, Parts]:
    """What an instance holds, apart from the attributes that a user's class gives it."""
    if isinstance(value, Model):
        return "", {f"part {index + 1}": part for index, part in enumerate(value.identity())}
    if isinstance(value, np.ndarray | np.generic):
        return _array(value)
    if isinstance(value, int | float | complex | str | bytes):  # a subclass of one
        return str(value), {}
    if isinstance(value, CONTAINERS):
        return _items(value)
    if isinstance(value, partial):
        return "", {"function": value.func, "arguments": value.args, "keywords": value.keywords}
    if isinstance(value, MethodType):
        return "", {"method": value.__func__, "self": value.__self__}
    if isinstance(value, staticmethod | classmethod):
        return "", {"method": value.__func__}
    if isinstance(value, property):
        return "", {"getter": value.fget}
    if isinstance(value, GENERATORS + MACHINERY):
        return "", {}
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
        return _tensor(value)
    if origin_of(value) is Origin.USER:
        return "", {}
    if origin_of(value) is Origin.PACKAGE:
        return "", _attributes(value)
    if "__wrapped__" in getattr(value, "__dict__", {}):  # a cache or a compiler around a function
        return "", {"wrapped": value.__wrapped__}
    return _reduced(value)


def _array(value: np.ndarray | np.generic) -> tuple[str, Parts]:
    array = np.asarray(value)
    parts: Parts = {}
    if isinstance(value, np.ma.MaskedArray):
        parts["mask"] = value.mask
    if array.dtype.hasobject:
        return str(array.shape), {**parts, "values": array.tolist()}
    return array_label(array), parts


def _tensor(tensor: Any) -> tuple[str, Parts]:
    dense = tensor.detach().cpu()
    if dense.layout != sys.modules["torch"].strided:
        entries = dense.to_sparse_coo().coalesce()
        return str(tensor.shape), {"indices": entries.indices(), "values": entries.values()}
    if dense.is_floating_point():
        dense = dense.double()  # NumPy lacks some of torch's shorter floats
    return f"{tensor.dtype} {array_label(dense.numpy(force=True))}", {}


def _items(container: Collection[Any]) -> tuple[str, Parts]:
    if isinstance(container, Mapping):
        if all(map(is_plain, container)):
            return "", {repr(key): item for key, item in container.items()}
        items: list[object] = list(container.items())
    elif isinstance(container, set | frozenset):
        items = sorted(container, key=sorting_label)
    else:
        items = list(container)
    if len(items) > SHORT_LIST and _is_plain_list(items):
        return repr(items), {}
    # With the length in each name, the items of a list that has grown are not taken for its earlier ones.
    return "", {f"item {index + 1} of {len(items)}": item for index, item in enumerate(items)}


def _is_plain_list(items: list[object]) -> bool:
    return all(_is_plain_list(item) if type(item) is list else is_plain(item) for item in items)


def _attributes(instance: Any) -> Parts:
    # This package's classes leave their caches out of their state. A user's class might leave out more.
    bases = [base for base in type(instance).__mro__ if origin_of(base) is Origin.PACKAGE]
    owner: Any = bases[0] if bases else object
    state = owner.__getstate__(instance)
    if isinstance(state, tuple):  # the instance's dict, and its slots
        return {**(state[0] or {}), **state[1]}
    return dict(state) if isinstance(state, dict) else {}


def _reduced(value: Any) -> tuple[str, Parts]:
    """A library's object, as it describes itself for copying. Nothing is pickled or run from this."""
    recipe = value.__reduce_ex__(4)
    if isinstance(recipe, str):
        return recipe, {}
    # The last two parts of a recipe, if it has them, are iterators over a container's items.
    return "", {"state": [*recipe[:3], *(list(items or ()) for items in recipe[3:5])]}
