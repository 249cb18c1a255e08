"""Pure functions and loops, run as CUDA graphs.

A graph reads and writes fixed addresses. So inputs are copied to slots, and outputs are copied out.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map
from typing_extensions import override

from rkhs_langevin.backends.base import Carry, Constants, Loop, Outputs
from rkhs_langevin.backends.torch.casts import tensors_of
from rkhs_langevin.backends.torch.recorder import Recorder, Replay

Arguments = tuple[object, ...]  # tensors, or tuples of them to any depth
ArgumentShapes = tuple[torch.Size, ...]


class Slots:
    """The fixed places that a graph reads its inputs from."""

    def __init__(self, inputs: Arguments) -> None:
        self.inputs: Arguments = tree_map(torch.clone, inputs)
        self.arrays: list[Tensor] = tree_leaves(self.inputs)
        self.sources: list[Tensor] = tree_leaves(inputs)

    def fill(self, sources: list[Tensor]) -> None:
        """Samplers never write to an array, so one that was passed last time too, as the metric is, needs no copy."""
        for slot, source, previous in zip(self.arrays, sources, self.sources, strict=True):
            if source is not previous:
                slot.copy_(source)
        self.sources = sources


class Recording(NamedTuple):
    """The graphs for inputs of one set of shapes, with the places that they read and write."""

    slots: Slots
    replays: list[Replay]
    outputs: object


class _Replayer(ABC, Generic[Outputs]):
    """Runs plainly when it first meets inputs of some shapes, and as graphs from then on."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.seen: set[ArgumentShapes] = set()
        self.recordings: dict[ArgumentShapes, Recording] = {}

    @abstractmethod
    def _record(self, slots: Slots) -> Recording:
        """Record graphs that read from `slots`."""

    def _run(self, inputs: Arguments, plainly: Callable[[], Outputs], launches: list[int]) -> Outputs:
        """Launch each graph so many times; or call `plainly`, if the shapes are new."""
        arrays = tree_leaves(inputs)
        shapes = tuple(array.shape for array in arrays)
        if shapes not in self.seen:
            self.seen.add(shapes)
            return plainly()
        if shapes not in self.recordings:
            self.recordings[shapes] = self._record(Slots(inputs))
        slots, replays, outputs = self.recordings[shapes]
        slots.fill(arrays)
        for replay, count in zip(replays, launches, strict=True):
            for _ in range(count):
                replay()
        return tree_map(torch.clone, outputs)


class Replayed(_Replayer[Outputs]):
    """A pure function, as one graph."""

    def __init__(self, recorder: Recorder, function: Callable[..., Outputs]) -> None:
        super().__init__(recorder)
        self.function = function

    def __call__(self, *inputs: object) -> Outputs:
        """What the function returns for `inputs`."""
        return self._run(inputs, plainly=lambda: self.function(*inputs), launches=[1])

    @override
    def _record(self, slots: Slots) -> Recording:
        self.recorder.rehearse(lambda: self.function(*slots.inputs))
        replay, outputs = self.recorder.record(lambda: self.function(*slots.inputs))
        return Recording(slots, [replay], outputs)


class ReplayedLoop(_Replayer[Outputs], Generic[Constants, Carry, Outputs]):
    """A loop from `in_place`, as three graphs. The middle one is launched once for each repeat."""

    def __init__(self, recorder: Recorder, loop: Loop[Constants, Carry, Outputs]) -> None:
        super().__init__(recorder)
        self.loop = loop

    def __call__(self, repeats: int, *inputs: object) -> Outputs:
        """What the loop returns for `inputs`, after so many `repeats`."""
        return self._run(inputs, plainly=lambda: self.loop(repeats, *inputs), launches=[1, repeats, 1])

    @override
    def _record(self, slots: Slots) -> Recording:
        loop = self.loop
        self.recorder.rehearse(lambda: loop(1, *slots.inputs))
        begin, (constants, state) = self.recorder.record(lambda: loop.begin(*slots.inputs))
        repeat, _ = self.recorder.record(lambda: loop.repeat(constants, state))
        finish, outputs = self.recorder.record(lambda: loop.finish(constants, state))
        return Recording(slots, [begin, repeat, finish], outputs)


def in_place(loop: Loop[Constants, Carry, Outputs]) -> Loop[Constants, Carry, Outputs]:
    """`loop` with a state of its own that each repeat overwrites, so that the next finds it at the same address."""

    def begin(*inputs: object) -> tuple[Constants, Carry]:
        constants, state = loop.begin(*inputs)
        copies = [array.clone() for array in tensors_of(state)]
        return constants, type(state)(*copies)

    def repeat(constants: Constants, state: Carry) -> Carry:
        next_state = loop.repeat(constants, state)
        for array, updated in zip(tensors_of(state), tensors_of(next_state), strict=True):
            array.copy_(updated)
        return state

    return Loop(begin, repeat, loop.finish)
