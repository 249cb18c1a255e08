"""Noise and batches on the device: the array twins of the loops in `backends.cpu.noise`, with the same numbers.

Seeds and chain numbers are tensors, so that one compiled kernel serves them all.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from rkhs_langevin.backends.noise import COUNTERS, SPARE_BITS, Stream, normal_pair, random_words, uniform_from


def _words(
    seed: Tensor, stream: int, first_chain: Tensor, step: Tensor, shape: tuple[int, int, int]
) -> tuple[Tensor, ...]:
    """Philox's four words for `shape` = (steps, chains, blocks), each as (steps, chains, blocks, COUNTERS)."""
    steps, chains, blocks = shape
    step = step + torch.arange(steps, device=seed.device).view(-1, 1, 1, 1)
    chain = first_chain + torch.arange(chains, device=seed.device).view(-1, 1, 1)
    counter = torch.arange(blocks * COUNTERS, device=seed.device).view(-1, COUNTERS)
    return random_words(seed, int(stream), chain, step, counter)


@dataclass(frozen=True)
class DeviceNormals:
    seed: Tensor
    first_chain: Tensor
    dtype: torch.dtype

    def at(self, stream: int, step: Tensor, shape: tuple[int, int, int], substeps: int = 1) -> Tensor:
        steps, chains, modes = shape
        blocks = math.ceil(modes / (4 * COUNTERS))
        words = _words(self.seed, stream, self.first_chain, step * substeps, (steps * substeps, chains, blocks))
        a, b, c, d = (word.to(self.dtype) for word in words)
        # Stacked before Box–Muller and chosen after it, or the fused kernel would repeat it for each of the four.
        cosines, sines = normal_pair(torch.stack([a, c], dim=-2), torch.stack([b, d], dim=-2))
        takes_cosine = torch.arange(2, device=step.device)[:, None] == 0
        normals = torch.where(takes_cosine, cosines[..., None, :], sines[..., None, :]).flatten(2)[..., :modes]
        if substeps == 1:
            return normals
        return normals.unflatten(0, (steps, substeps)).sum(1) / math.sqrt(substeps)


@dataclass(frozen=True)
class DeviceBatches:
    seed: Tensor
    first_chain: Tensor
    chains: int
    batch_size: int
    n_rows: int

    def at(self, step: Tensor, count: int = 1) -> Tensor:
        blocks = math.ceil(self.batch_size / (2 * COUNTERS))
        a, b, c, d = _words(self.seed, Stream.BATCH, self.first_chain, step, (count, self.chains, blocks))
        pair = [uniform_from(high.double(), (low >> SPARE_BITS).double()) for high, low in ((a, b), (c, d))]
        uniforms = torch.stack(pair, dim=-2).flatten(2)[..., : self.batch_size]
        return distinct_rows(uniforms, self.n_rows)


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
