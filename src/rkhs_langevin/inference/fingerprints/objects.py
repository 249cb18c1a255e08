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
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from tqdm import tqdm

from rkhs_langevin.inference.fingerprints.functions import (
    Parts,
    class_parts,
    function_parts,
    module_parts,
    wrapper_parts,
)
from rkhs_langevin.inference.fingerprints.labels import array_label, code_label, is_plain, name_label, sorting_label
from rkhs_langevin.inference.fingerprints.origins import Origin, origin_of
from rkhs_langevin.models.base import Model

if TYPE_CHECKING:
    import torch

SHORT_LIST = 16  # items; up to here each has its own name, since a counter may share a list with a setting
REDUCE_PROTOCOL = 4  # of pickling; the one that `copy` asks for
CONTAINER_TYPES = (dict, MappingProxyType, list, tuple, deque, set, frozenset)
# The state of these differs between processes. Every SciPy distribution, for one, holds the global generator.
PROCESS_BOUND_TYPES = (
    np.random.Generator,
    np.random.RandomState,
    random.Random,
    logging.Logger,
    tqdm,
    Executor,
    Thread,
    Popen,
)


class Description(NamedTuple):
    """An object's own text, which is the same in every process, and what the walk goes on to."""

    label: str
    parts: Parts


def describe(value: object) -> Description:
    """Of any object. One from outside this package that refuses to be looked into is known by its class alone."""
    try:
        return _describe(value)
    except Exception:
        if origin_of(value) is Origin.PACKAGE:
            raise
        # A lock, an open file, a factorisation: only the run's answers can show that it changed.
        return Description(type(value).__qualname__, {})


def _describe(value: object) -> Description:
    if is_plain(value):
        return Description(repr(value), {})
    if isinstance(value, FunctionType):
        return _function(value)
    if isinstance(value, type):
        return Description(name_label(value.__module__, value.__qualname__), class_parts(value))
    if isinstance(value, ModuleType):
        return Description(name_label(value.__name__, value.__name__), module_parts(value))
    return _instance(value)


def _function(function: FunctionType) -> Description:
    parts = function_parts(function)
    if origin_of(function) is Origin.USER:
        # As a part, the code still counts when the run changes the function's own label by defining a global.
        return Description("function", {**parts, "its code": code_label(function.__code__)})
    return Description(name_label(str(function.__module__), function.__code__.co_qualname), parts)


def _instance(value: object) -> Description:
    cls = type(value)
    label, parts = _contents(value)
    if origin_of(value) is Origin.USER:
        parts = {**parts, **_attributes(value), "class": cls}
    return Description(f"{name_label(cls.__module__, cls.__qualname__)} {label}", parts)


def _contents(value: object) -> Description:
    """What an instance holds, apart from the attributes that a user's class gives it."""
    if isinstance(value, Model):
        return Description("", {f"part {number}": part for number, part in enumerate(value.identity(), 1)})
    if isinstance(value, np.ndarray | np.generic):
        return _array(value)
    if isinstance(value, int | float | complex | str | bytes):  # a subclass of one
        return Description(str(value), {})
    if isinstance(value, CONTAINER_TYPES):
        return _container(value)
    if isinstance(value, partial | MethodType | staticmethod | classmethod | property):
        return Description("", wrapper_parts(value))
    if isinstance(value, PROCESS_BOUND_TYPES):
        return Description("", {})
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
        return _tensor(value)
    return _contents_by_origin(value)


def _contents_by_origin(value: object) -> Description:
    origin = origin_of(value)
    if origin is Origin.USER:
        return Description("", {})
    if origin is Origin.PACKAGE:
        return Description("", _attributes(value))
    if "__wrapped__" in getattr(value, "__dict__", {}):  # a cache or a compiler around a function
        return Description("", {"wrapped": vars(value)["__wrapped__"]})
    return _reduced(value)


def _array(value: np.ndarray | np.generic) -> Description:
    array = np.asarray(value)
    parts: Parts = {}
    if isinstance(value, np.ma.MaskedArray):
        parts["mask"] = value.mask
    if array.dtype.hasobject:
        return Description(str(array.shape), {**parts, "values": array.tolist()})
    return Description(array_label(array), parts)


def _tensor(tensor: "torch.Tensor") -> Description:
    on_host = tensor.detach().cpu()
    if on_host.layout != sys.modules["torch"].strided:
        entries = on_host.to_sparse_coo().coalesce()
        return Description(str(tensor.shape), {"indices": entries.indices(), "values": entries.values()})
    if on_host.is_floating_point():
        on_host = on_host.double()  # NumPy lacks some of torch's shorter floats
    return Description(f"{tensor.dtype} {array_label(on_host.numpy(force=True))}", {})


def _container(container: Collection[object]) -> Description:
    if isinstance(container, Mapping) and all(map(is_plain, container)):
        return Description("", {repr(key): item for key, item in container.items()})
    items = _ordered_items(container)
    if len(items) > SHORT_LIST and _is_plain_list(items):
        return Description(repr(items), {})
    # With the length in each name, the items of a list that has grown are not taken for its earlier ones.
    return Description("", {f"item {number} of {len(items)}": item for number, item in enumerate(items, 1)})


def _ordered_items(container: Collection[object]) -> list[object]:
    if isinstance(container, Mapping):
        return list(container.items())
    if isinstance(container, set | frozenset):
        return sorted(container, key=sorting_label)
    return list(container)


def _is_plain_list(items: list[object]) -> bool:
    return all(_is_plain_list(item) if type(item) is list else is_plain(item) for item in items)


def _attributes(instance: object) -> Parts:
    # This package's classes leave their caches out of their state. A user's class might leave out more.
    package_bases = [base for base in type(instance).__mro__ if origin_of(base) is Origin.PACKAGE]
    owner: type[object] = package_bases[0] if package_bases else object
    state = owner.__getstate__(instance)
    if isinstance(state, tuple):
        in_dict, in_slots = state
        return {**(in_dict or {}), **in_slots}
    return dict(state) if isinstance(state, dict) else {}


def _reduced(value: object) -> Description:
    """A library's object, as it describes itself for copying. Nothing is pickled or run from this."""
    recipe = value.__reduce_ex__(REDUCE_PROTOCOL)
    if isinstance(recipe, str):
        return Description(recipe, {})
    construction = recipe[:3]  # a callable, its arguments, and the state to set
    items = [list(iterator or ()) for iterator in recipe[3:5]]  # of a sequence and of a mapping, if it is one
    return Description("", {"state": [*construction, *items]})
