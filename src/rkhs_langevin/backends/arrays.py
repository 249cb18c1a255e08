"""What NumPy arrays and torch tensors do alike, under one name."""

from types import ModuleType
from typing import TypeAlias

import numpy as np

# A NumPy array, a torch tensor or, inside a compiled loop, a SIMD vector. Code that takes one uses only what these
# share, so mypy checks it as NumPy's. `np.ndarray` in a signature means an array on the host.
Array: TypeAlias = np.ndarray


def namespace(x: Array) -> ModuleType:
    """The module, NumPy or torch, that `x` belongs to."""
    if hasattr(x, "is_cuda"):  # only a tensor has this, so torch is imported only where it is in use
        import torch

        return torch
    return np


def converted_like(x: Array, like: Array) -> Array:
    """The array `x` in the precision of `like`."""
    return x if x.dtype == like.dtype else namespace(like).asarray(x, dtype=like.dtype)


def doubled(x: Array) -> Array:
    """The array `x` in float64."""
    xp = namespace(x)
    return xp.asarray(x, dtype=xp.float64)


def matvec(matrices: Array, vectors: Array) -> Array:
    """Each chain's own matrix times its vector: (chains, m, n) and (chains, n) give (chains, m)."""
    xp = namespace(vectors)
    if xp is not np and xp.compiler.is_compiling():
        # Written as a sum, the product merges with the gather before it, whose result is then never stored.
        return (matrices * vectors[:, None, :]).sum(2)
    return (matrices @ vectors[:, :, None])[:, :, 0]


def row_dots(a: Array, b: Array) -> Array:
    """The inner product of each row of `a` with that of `b`."""
    return np.vecdot(a, b) if namespace(a) is np else (a * b).sum(-1)


def take(array: Array, rows: Array | None) -> Array:
    """Each chain's batch of the array's `rows`; without a batch, the whole array."""
    return array if rows is None else array[rows]
