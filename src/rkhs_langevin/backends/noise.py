"""Counter-based noise: each number depends only on seed, stream, chain, step and mode.

These formulas fill arrays in `backends.cpu.noise` and in its twin for torch, `backends.torch.noise`.
"""

import math
from enum import IntEnum
from typing import Protocol

import numpy as np

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.primitives import cos_sin, formula, log, sqrt

WORD = 0xFFFFFFFF
# Counters are taken this many at a time, and their four words fill a block: word w of counter c is mode
# NORMALS_PER_BLOCK·(c // COUNTERS) + COUNTERS·w + c % COUNTERS.
COUNTERS = 16
NORMALS_PER_BLOCK = 4 * COUNTERS
SPARE_BITS = 12  # of a uniform's two words; float64 holds the other 52

Words = tuple[Array, Array, Array, Array]


class Stream(IntEnum):
    """What the noise is for. Streams are independent."""

    STEP = 0
    REPORT = 1
    BATCH = 2
    CHOICE = 3


class NormalSource(Protocol):
    """The noise of the chains from some first one on."""

    def at(self, stream: int, step: Array | int, shape: tuple[int, int, int], substeps: int = 1) -> Array:
        """Standard normals of `shape` = (steps, chains, modes), from `step` on.

        Each is the scaled sum of `substeps` finer increments, which couples runs across step sizes.
        """


class BatchSource(Protocol):
    """The rows that each chain draws at each step."""

    def at(self, step: Array | int, count: int = 1) -> Array:
        """Distinct rows (count, chains, batch_size), from `step` on."""


@formula
def philox(a: Array, b: Array, c: Array, d: Array, seed: int) -> Words:
    """Philox4x32-10, with the constants of Salmon et al. (2011), on 32-bit words held in 64-bit integers."""
    low_key = seed & WORD
    high_key = (seed >> 32) & WORD
    for _ in range(10):
        left = (a & WORD) * 0xD2511F53
        right = (c & WORD) * 0xCD9E8D57
        a = (right >> 32) ^ b ^ low_key
        b = right
        c = (left >> 32) ^ d ^ high_key
        d = left
        low_key = low_key + 0x9E3779B9
        high_key = high_key + 0xBB67AE85
    return a & WORD, b & WORD, c & WORD, d & WORD


@formula
def random_words(seed: int, stream: int, chain: Array | int, step: Array | int, counter: Array) -> Words:
    """Four random words for each `counter`. The step's high bits share a word with the stream."""
    zero = counter * 0
    return philox(counter, zero + step, zero + chain, zero + (step >> 32) * 256 + stream, seed)


@formula
def normal_pair(first: Array, second: Array) -> tuple[Array, Array]:
    """Box–Muller, from two 32-bit words given as floats. It halves the angle, to keep that within ±π/2."""
    radius = sqrt(-2 * log((first + 0.5) * 2.0**-32))
    cosine, sine = cos_sin((second + 0.5) * (math.pi * 2.0**-32) - math.pi / 2)
    return radius * (1 - 2 * sine * sine), radius * (2 * sine * cosine)


@formula
def uniform_from(high: Array, low: Array) -> Array:
    """A number in [0, 1), from 32 and 20 random bits given as float64."""
    return high * 2.0**-32 + low * 2.0**-52


def generator(seed: int, first_chain: int, step: int) -> np.random.Generator:
    """A NumPy generator for the few choices that one step makes on the host."""
    return np.random.Generator(np.random.Philox(key=seed, counter=[0, step, first_chain, Stream.CHOICE]))


class Generators:
    """`generator` for step after step. Winding one to each step takes a tenth of the time of making it anew."""

    def __init__(self, seed: int, first_chain: int) -> None:
        self.generator = generator(seed, first_chain, 0)
        self.state = self.generator.bit_generator.state

    def at(self, step: int) -> np.random.Generator:
        """The generator of this `step`, which holds until the next is asked for."""
        self.state["state"]["counter"][1] = step
        self.generator.bit_generator.state = self.state
        return self.generator
