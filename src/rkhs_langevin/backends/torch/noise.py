"""Noise and batches on the device: the array twins of the loops in `backends.cpu.noise`, with the same numbers.

Seeds and chain numbers are tensors, so that one compiled kernel serves them all.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from rkhs_langevin.backends.arrays import Array
from rkhs_langevin.backends.noise import COUNTERS, NORMALS_PER_BLOCK, SPARE_BITS, Stream
from rkhs_langevin.backends.torch.casts import TensorWords, as_array, as_tensor, normal_pair, random_words, uniform_from


@dataclass(frozen=True)
class DeviceNormals:
    """A `NormalSource` for the chains from `first_chain` on."""

    seed: Tensor
    first_chain: Tensor
    dtype: torch.dtype

    def at(self, stream: int, step: Array | int, shape: tuple[int, int, int], substeps: int = 1) -> Array:
        """Standard normals of `shape` = (steps, chains, modes), from `step` on."""
        steps, chains, modes = shape
        blocks = math.ceil(modes / NORMALS_PER_BLOCK)
        first_substep = as_tensor(step) * substeps
        words = _words(self.seed, stream, self.first_chain, first_substep, (steps * substeps, chains, blocks))
        normals = _normals_from(words, self.dtype)[..., :modes]
        if substeps > 1:
            normals = normals.unflatten(0, (steps, substeps)).sum(1) / math.sqrt(substeps)
        return as_array(normals)


@dataclass(frozen=True)
class DeviceBatches:
    """A `BatchSource` for so many `chains`, from `first_chain` on."""

    seed: Tensor
    first_chain: Tensor
    chains: int
    batch_size: int
    n_rows: int

    def at(self, step: Array | int, count: int = 1) -> Array:
        """Distinct rows (count, chains, batch_size), from `step` on."""
        blocks = math.ceil(self.batch_size / (2 * COUNTERS))  # each counter gives two uniforms
        words = _words(self.seed, Stream.BATCH, self.first_chain, as_tensor(step), (count, self.chains, blocks))
        uniforms = _uniforms_from(words)[..., : self.batch_size]
        return as_array(distinct_rows(uniforms, self.n_rows))


def _words(
    seed: Tensor, stream: int, first_chain: Tensor, first_step: Tensor, shape: tuple[int, int, int]
) -> TensorWords:
    """Philox's four words for `shape` = (steps, chains, blocks), each as (steps, chains, blocks, COUNTERS)."""
    steps, chains, blocks = shape
    step = first_step + torch.arange(steps, device=seed.device).view(-1, 1, 1, 1)
    chain = first_chain + torch.arange(chains, device=seed.device).view(-1, 1, 1)
    counter = torch.arange(blocks * COUNTERS, device=seed.device).view(-1, COUNTERS)
    return random_words(seed, int(stream), chain, step, counter)


def _normals_from(words: TensorWords, dtype: torch.dtype) -> Tensor:
    """A normal for each word, (steps, chains, all the blocks' normals)."""
    a, b, c, d = (word.to(dtype) for word in words)
    # Stacked before Box–Muller and chosen after it, or the fused kernel would repeat it for each of the four.
    for_radius = torch.stack([a, c], dim=-2)
    for_angle = torch.stack([b, d], dim=-2)
    cosines, sines = normal_pair(for_radius, for_angle)
    takes_cosine = torch.arange(2, device=a.device)[:, None] == 0
    return torch.where(takes_cosine, cosines[..., None, :], sines[..., None, :]).flatten(2)


def _uniforms_from(words: TensorWords) -> Tensor:
    """A uniform for each two words, (steps, chains, all the blocks' uniforms)."""
    a, b, c, d = words
    first = uniform_from(a.double(), (b >> SPARE_BITS).double())
    second = uniform_from(c.double(), (d >> SPARE_BITS).double())
    return torch.stack([first, second], dim=-2).flatten(2)


def distinct_rows(uniforms: Tensor, n_rows: int) -> Tensor:
    """Floyd's algorithm along the last axis, for all its draws at once.

    Draw i proposes a row up to its own `spare` row, and takes the spare one if the proposal is taken. That is so if
    an earlier draw proposed the same row, or if the row is the spare of an earlier draw that had to take it.
    """
    size = uniforms.shape[-1]
    draw = torch.arange(size, dtype=torch.int32, device=uniforms.device)
    spare = draw + (n_rows - size)
    proposal = (uniforms * (spare + 1)).int()

    # A stable sort puts each repeat after the draw that first proposed its row.
    ordered, order = proposal.sort(dim=-1, stable=True)
    follows_equal = (ordered == ordered.roll(1, -1)) & (draw > 0)
    repeated = torch.zeros_like(follows_equal).scatter(-1, order, follows_equal)

    # A draw that proposes another's spare shares that draw's fate. Each round doubles how far such links are followed.
    owner = proposal - (n_rows - size)
    decider = torch.where(repeated | (owner < 0), draw, owner).long()
    for _ in range(math.ceil(math.log2(size))):
        decider = decider.gather(-1, decider)
    return torch.where(repeated.gather(-1, decider), spare, proposal)
