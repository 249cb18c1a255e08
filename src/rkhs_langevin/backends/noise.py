"""Counter-based noise: each number depends only on seed, stream, chain, step and mode.

The loops here have array twins for torch, in `backends.torch.noise`.
"""

import math
from enum import IntEnum
from functools import cache
from typing import Any, Protocol

import numpy as np
from numba import types

from rkhs_langevin.backends.compiler import array_type, compile_kernel, formula, subroutine
from rkhs_langevin.backends.lanes import LANES, converted, lane_numbers, load, store
from rkhs_langevin.backends.primitives import Array, cos_sin, log, sqrt

WORD = 0xFFFFFFFF
BLOCK = (
    4 * LANES
)  # modes served by LANES counters: word w of counter c is mode BLOCK·(c // LANES) + LANES·w + c % LANES


class Stream(IntEnum):
    STEP = 0
    REPORT = 1
    BATCH = 2
    CHOICE = 3


@formula
def philox(a: Array, b: Array, c: Array, d: Array, seed: int) -> tuple[Array, Array, Array, Array]:
    """Philox4x32-10 (Salmon et al. 2011), on 32-bit words held in 64-bit integers."""
    low_key, high_key = seed & WORD, (seed >> 32) & WORD
    for _ in range(10):
        left, right = (a & WORD) * 0xD2511F53, (c & WORD) * 0xCD9E8D57
        a, b, c, d = (right >> 32) ^ b ^ low_key, right, (left >> 32) ^ d ^ high_key, left
        low_key, high_key = low_key + 0x9E3779B9, high_key + 0xBB67AE85
    return a & WORD, b & WORD, c & WORD, d & WORD


@formula
def random_words(seed: int, stream: int, chain: Array, step: Array, counter: Array) -> Any:
    zero = counter * 0
    return philox(counter, zero + step, zero + chain, zero + (step >> 32) * 256 + stream, seed)


@formula
def normal_pair(first: Array, second: Array) -> tuple[Array, Array]:
    """Box–Muller, from two 32-bit words given as floats."""
    radius = sqrt(-2 * log((first + 0.5) * 2.0**-32))
    cosine, sine = cos_sin((second + 0.5) * (math.pi * 2.0**-32) - math.pi / 2)
    return radius * (1 - 2 * sine * sine), radius * (2 * sine * cosine)


@formula
def uniform_from(high: Array, low: Array) -> Array:
    """A number in [0, 1), from 32 and 20 random bits given as float64."""
    return high * 2.0**-32 + low * 2.0**-52


@subroutine
def fill_normal(out: Array, seed: int, stream: int, chain: int, step: int, substeps: int) -> None:
    """Standard normals: the scaled sum of `substeps` finer increments, to couple runs across step sizes."""
    scale = 1 / math.sqrt(substeps)
    for fine in range(substeps):
        for start in range(0, len(out), BLOCK):
            a, b, c, d = random_words(seed, stream, chain, step * substeps + fine, lane_numbers() + start // 4)
            first_pair = normal_pair(converted(a, out), converted(b, out))
            normals = first_pair + normal_pair(converted(c, out), converted(d, out))
            for word in range(4):
                at = start + word * LANES
                store(out, at, normals[word] * scale + load(out, at) if fine else normals[word] * scale)


@subroutine
def fill_uniform(out: Array, seed: int, stream: int, chain: int, step: int) -> None:
    """float64 uniforms in [0, 1), with 52 random bits each."""
    for start in range(0, len(out), 2 * LANES):
        a, b, c, d = random_words(seed, stream, chain, step, lane_numbers() + start // 2)
        store(out, start, uniform_from(converted(a, out), converted(b >> 12, out)))
        store(out, start + LANES, uniform_from(converted(c, out), converted(d >> 12, out)))


@subroutine
def fill_batch(rows: Array, seed: int, chain: int, step: int, uniforms: Array, taken: Array) -> None:
    """Distinct rows, by Floyd's algorithm. `taken` has a flag for each row, clear before and after."""
    fill_uniform(uniforms, seed, Stream.BATCH.value, chain, step)
    for i in range(len(rows)):
        last = len(taken) - len(rows) + i
        row = np.uint32(np.int64(uniforms[i] * (last + 1)))
        row = np.uint32(last) if taken[row] else row
        rows[i], taken[row] = row, True
    for i in range(len(rows)):
        taken[np.uint32(rows[i])] = False


def _normal_block(out: Array, seed: int, stream: int, first_chain: int, first_step: int, substeps: int) -> None:
    for step in range(out.shape[0]):
        for chain in range(out.shape[1]):
            fill_normal(out[step, chain], seed, stream, first_chain + chain, first_step + step, substeps)


def _batch_block(out: Array, seed: int, first_chain: int, first_step: int, uniforms: Array, taken: Array) -> None:
    for step in range(out.shape[0]):
        for chain in range(out.shape[1]):
            fill_batch(out[step, chain], seed, first_chain + chain, first_step + step, uniforms, taken)


@cache
def _normal_kernel(dtype: np.dtype) -> Any:
    return compile_kernel(_normal_block, types.none(array_type(dtype, 3), *[types.int64] * 5))


@cache
def _batch_kernel() -> Any:
    scratch = array_type(float, 1), array_type(bool, 1)
    return compile_kernel(_batch_block, types.none(array_type(np.int32, 3), *[types.int64] * 3, *scratch))


class NormalSource(Protocol):
    def at(self, stream: int, step: Array, shape: tuple[int, int, int], substeps: int = 1) -> Array:
        """Standard normals of `shape` = (steps, chains, modes), from `step` on."""


class BatchSource(Protocol):
    def at(self, step: Array, count: int = 1) -> Array:
        """Distinct rows (count, chains, batch_size), from `step` on."""


class Normals:
    """The noise of the chains from `first_chain` on."""

    def __init__(self, seed: int, first_chain: int, dtype: np.dtype) -> None:
        self.seed = seed
        self.first_chain = first_chain
        self.dtype = dtype

    def at(self, stream: int, step: int, shape: tuple[int, int, int], substeps: int = 1) -> np.ndarray:
        out = np.empty(shape, self.dtype)
        _normal_kernel(self.dtype)(out, self.seed, int(stream), self.first_chain, int(step), substeps)
        return out


class Batches:
    """The rows that each chain draws at each step."""

    def __init__(self, seed: int, chains: range, batch_size: int, n_rows: int) -> None:
        self.seed, self.chains = seed, chains
        self.uniforms, self.taken = np.empty(batch_size), np.zeros(n_rows, bool)

    def at(self, step: int, count: int = 1) -> np.ndarray:
        out = np.empty((count, len(self.chains), len(self.uniforms)), np.int32)
        if out.size:
            _batch_kernel()(out, self.seed, self.chains.start, int(step), self.uniforms, self.taken)
        return out


def generator(seed: int, first_chain: int, step: int) -> np.random.Generator:
    """A NumPy generator for the few choices that one step makes on the host."""
    return np.random.Generator(np.random.Philox(key=seed, counter=[0, step, first_chain, Stream.CHOICE]))
