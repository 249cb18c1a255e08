"""Noise and batches by compiled loops. `backends.torch.noise` is their array twin, with the same numbers."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numba import types
from numba.core.dispatcher import Dispatcher

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.cpu.compiler import array_type, compile_kernel, subroutine
from rkhs_langevin.backends.cpu.lanes import LANES, converted, lane_numbers, load, store
from rkhs_langevin.backends.noise import (
    NORMALS_PER_BLOCK,
    SPARE_BITS,
    Stream,
    normal_pair,
    random_words,
    uniform_from,
)


@subroutine
def fill_normal(out: Array, seed: int, stream: int, chain: int, step: int, substeps: int) -> None:
    """One chain's standard normals for one step: the scaled sum of `substeps` finer increments."""
    scale = 1 / math.sqrt(substeps)
    for fine in range(substeps):
        for start in range(0, len(out), NORMALS_PER_BLOCK):
            a, b, c, d = random_words(seed, stream, chain, step * substeps + fine, lane_numbers() + start // 4)
            first_pair = normal_pair(converted(a, out), converted(b, out))
            second_pair = normal_pair(converted(c, out), converted(d, out))
            normals = first_pair + second_pair  # a tuple of four
            for word in range(4):
                at = start + word * LANES
                store(out, at, normals[word] * scale + load(out, at) if fine else normals[word] * scale)


@subroutine
def fill_uniform(out: Array, seed: int, stream: int, chain: int, step: int) -> None:
    """Uniforms in [0, 1), in float64."""
    for start in range(0, len(out), 2 * LANES):
        a, b, c, d = random_words(seed, stream, chain, step, lane_numbers() + start // 2)
        store(out, start, uniform_from(converted(a, out), converted(b >> SPARE_BITS, out)))
        store(out, start + LANES, uniform_from(converted(c, out), converted(d >> SPARE_BITS, out)))


@subroutine
def fill_batch(rows: Array, seed: int, chain: int, step: int, uniforms: Array, taken: Array) -> None:
    """Distinct rows, by Floyd's algorithm. `taken` has a flag for each row, clear before and after."""
    fill_uniform(uniforms, seed, Stream.BATCH.value, chain, step)
    for i in range(len(rows)):
        spare = len(taken) - len(rows) + i
        proposal = np.uint32(np.int64(uniforms[i] * (spare + 1)))
        row = np.uint32(spare) if taken[proposal] else proposal
        rows[i] = row
        taken[row] = True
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
def _normal_kernel(dtype: np.dtype) -> Dispatcher:
    return compile_kernel(_normal_block, types.none(array_type(dtype, 3), *[types.int64] * 5))


@cache
def _batch_kernel() -> Dispatcher:
    signature = types.none(array_type(np.int32, 3), *[types.int64] * 3, array_type(float, 1), array_type(bool, 1))
    return compile_kernel(_batch_block, signature)


@dataclass(frozen=True)
class Normals:
    """A `NormalSource` of NumPy arrays."""

    seed: int
    first_chain: int
    dtype: np.dtype

    def at(self, stream: int, step: Array | int, shape: tuple[int, int, int], substeps: int = 1) -> np.ndarray:
        """Standard normals of `shape` = (steps, chains, modes), from `step` on."""
        out = np.empty(shape, self.dtype)
        _normal_kernel(self.dtype)(out, self.seed, int(stream), self.first_chain, int(step), substeps)
        return out


class Batches:
    """A `BatchSource` of NumPy arrays."""

    def __init__(self, seed: int, chains: range, batch_size: int, n_rows: int) -> None:
        self.seed = seed
        self.chains = chains
        self.uniforms = np.empty(batch_size)
        self.taken = np.zeros(n_rows, bool)

    def at(self, step: Array | int, count: int = 1) -> np.ndarray:
        """Distinct rows (count, chains, batch_size), from `step` on."""
        out = np.empty((count, len(self.chains), len(self.uniforms)), np.int32)
        if out.size:
            _batch_kernel()(out, self.seed, self.chains.start, int(step), self.uniforms, self.taken)
        return out
