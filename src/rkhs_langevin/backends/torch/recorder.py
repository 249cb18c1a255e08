"""Recording CUDA graphs: a function's kernels are recorded once, and can then be launched together."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch

Replay = Callable[[], None]
Recorded = TypeVar("Recorded")

_gpu_locks: defaultdict[int, threading.RLock] = defaultdict(threading.RLock)  # by the GPU's number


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
        """The span of one run, which has the GPU to itself within this process."""
        with torch.cuda.device(self.device), _gpu_locks[torch.cuda.current_device()]:
            # High-priority streams have a pool of their own, apart from those that other code records on.
            self.stream = torch.cuda.Stream(priority=-1)
            self.pool = torch.cuda.graph_pool_handle()
            try:
                yield
            finally:
                torch.cuda.synchronize()
                while self.graphs:
                    self.graphs.pop().reset()

    def rehearse(self, function: Callable[[], object]) -> None:
        """Run `function` on the recording stream, so that it compiles and sets up workspaces before it is recorded."""
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            function()
        # torch cannot reclaim cached memory, that of earlier runs' graphs included, while it records.
        torch.cuda.synchronize()
        torch.cuda.empty_cache()

    def record(self, function: Callable[[], Recorded]) -> tuple[Replay, Recorded]:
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
