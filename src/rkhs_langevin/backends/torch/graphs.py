"""CUDA graphs: a function's kernels are recorded once, and then launched together.

A graph reads and writes fixed addresses. So inputs are copied to slots, and outputs are copied out.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from rkhs_langevin.backends.base import Loop

Replay = Callable[[], None]

_turns: defaultdict[int, Any] = defaultdict(threading.RLock)


class Recorder:
    """Owns every graph of one run, and destroys them together.

    Destroying a graph frees the cuBLAS workspace of its stream, under any other graph from that stream
    (pytorch#193402), and torch hands out its streams again. So no graph is dropped during a run, none outlives
    it, and the runs of one process take turns on a GPU.
    """

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.graphs: list[torch.cuda.CUDAGraph] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        with torch.cuda.device(self.device), _turns[torch.cuda.current_device()]:
            # High-priority streams have a pool of their own, apart from those that other code records on.
            self.stream = torch.cuda.Stream(priority=-1)
            self.pool = torch.cuda.graph_pool_handle()
            try:
                yield
            finally:
                torch.cuda.synchronize()
                while self.graphs:
                    self.graphs.pop().reset()

    def rehearse(self, function: Callable[[], Any]) -> None:
        """Run `function` on the recording stream, so that it compiles and sets up workspaces before it is recorded."""
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            function()
        # torch cannot reclaim cached memory, that of earlier runs' graphs included, while it records.
        torch.cuda.synchronize()
        torch.cuda.empty_cache()

    def record(self, function: Callable[[], Any]) -> tuple[Replay, Any]:
        """What launches the function's kernels, and the arrays that each launch fills.

        Graphs share their memory, so those arrays hold only until a graph that was recorded earlier is launched.
        """
        graph = torch.cuda.CUDAGraph()
        self.graphs.append(graph)
        with torch.cuda.stream(self.stream):
            graph.capture_begin(self.pool, capture_error_mode="thread_local")
            try:
                outputs = function()
            finally:
                graph.capture_end()
        return graph.replay, outputs


class Slots:
    """The fixed places that a graph reads its inputs from."""

    def __init__(self, inputs: tuple[Any, ...]) -> None:
        self.inputs = tree_map(torch.clone, inputs)
        self.arrays = tree_leaves(self.inputs)
        self.sources = tree_leaves(inputs)

    def fill(self, sources: list[Tensor]) -> None:
        """Samplers never write to an array, so one that was passed last time too, as the metric is, needs no copy."""
        for slot, source, previous in zip(self.arrays, sources, self.sources, strict=True):
            if source is not previous:
                slot.copy_(source)
        self.sources = sources


class Replayed:
    """A pure function that runs plainly when it first meets inputs of some shape, and as a graph from then on."""

    def __init__(self, recorder: Recorder, function: Callable[..., Any]) -> None:
        self.recorder = recorder
        self.function = function
        self.seen: set[Any] = set()
        self.recordings: dict[Any, tuple[Slots, list[Replay], Any]] = {}

    def __call__(self, *inputs: Any) -> Any:
        return self._run((), [1], inputs)

    def _run(self, leading: tuple[int, ...], launches: list[int], inputs: tuple[Any, ...]) -> Any:
        """Launch each graph so many times. A plain call takes the `leading` arguments before its inputs."""
        arrays = tree_leaves(inputs)
        shapes = tuple(array.shape for array in arrays)
        if shapes not in self.seen:
            self.seen.add(shapes)
            return self.function(*leading, *inputs)
        if shapes not in self.recordings:
            slots = Slots(inputs)
            self.recordings[shapes] = (slots, *self._record(slots.inputs))
        slots, replays, outputs = self.recordings[shapes]
        slots.fill(arrays)
        for replay, count in zip(replays, launches, strict=True):
            for _ in range(count):
                replay()
        return tree_map(torch.clone, outputs)

    def _record(self, inputs: tuple[Any, ...]) -> tuple[list[Replay], Any]:
        self.recorder.rehearse(lambda: self.function(*inputs))
        replay, outputs = self.recorder.record(lambda: self.function(*inputs))
        return [replay], outputs


class ReplayedLoop(Replayed):
    """A loop from `in_place`, as three graphs. The middle one is launched once for each repeat."""

    function: Loop

    def __call__(self, repeats: int, *inputs: Any) -> Any:  # type: ignore[override]
        return self._run((repeats,), [1, repeats, 1], inputs)

    def _record(self, inputs: tuple[Any, ...]) -> tuple[list[Replay], Any]:
        loop = self.function
        self.recorder.rehearse(lambda: loop(1, *inputs))
        begin, (constants, state) = self.recorder.record(lambda: loop.begin(*inputs))
        repeat, _ = self.recorder.record(lambda: loop.repeat(constants, state))
        finish, outputs = self.recorder.record(lambda: loop.finish(constants, state))
        return [begin, repeat, finish], outputs


def in_place(loop: Loop) -> Loop:
    """`loop` with a state of its own that each repeat overwrites, so that the next finds it at the same address."""

    def begin(*inputs: Any) -> tuple[Any, Any]:
        constants, state = loop.begin(*inputs)
        return constants, type(state)(*[array.clone() for array in state])

    def repeat(constants: Any, state: Any) -> Any:
        for array, updated in zip(state, loop.repeat(constants, state), strict=True):
            array.copy_(updated)
        return state

    return Loop(begin, repeat, loop.finish)
