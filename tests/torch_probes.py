"""Ways to see, on the CPU, what a run would ask of a GPU."""

from contextlib import nullcontext

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from rkhs_langevin.backends.torch.backend import TorchBackend

READS = {"item", "tolist", "numpy", "cpu", "nonzero", "__bool__", "__int__", "__index__", "__float__", "__array__"}


class Waits(TorchFunctionMode):
    """Counts the times that the host needs a value from the device. One `get` is one wait."""

    def __init__(self, monkeypatch):
        super().__init__()
        self.count = 0
        get = TorchBackend.get

        def counted(backend, *arrays):
            before = self.count
            results = get(backend, *arrays)
            self.count = before + 1
            return results

        monkeypatch.setattr(TorchBackend, "get", counted)

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.count += function.__name__ in READS
        return function(*args, **(kwargs or {}))


class Tape(TorchDispatchMode):
    """Like a CUDA graph, it repeats operations on the same arrays, and runs none of the Python between them."""

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        assert operation.overloadpacket.__name__ not in ("_local_scalar_dense", "nonzero", "lift_fresh"), (
            "a graph cannot exchange values with the host"
        )
        result = operation(*args, **(kwargs or {}))
        if not operation.is_view:
            self.operations.append((operation, args, kwargs or {}, result))
        return result

    def replay(self):
        for operation, args, kwargs, result in self.operations:
            for old, new in zip(tree_leaves(result), tree_leaves(operation(*args, **kwargs)), strict=True):
                if isinstance(old, torch.Tensor):
                    old.copy_(new)


class TapeRecorder:
    """Stands in for `Recorder`."""

    def __init__(self):
        self.graphs = []
        self.running = nullcontext

    def rehearse(self, function):
        function()

    def record(self, function):
        with Tape() as tape:
            outputs = function()
        self.graphs.append(tape)
        return tape.replay, outputs


def record_on_tapes(monkeypatch):
    """Give every torch backend on the CPU a recorder. Returns the list that they are added to."""
    recorders = []
    build = TorchBackend.__init__

    def build_with_recorder(backend, *arguments):
        build(backend, *arguments)
        backend.recorder = backend.recorder or TapeRecorder()
        recorders.append(backend.recorder)

    monkeypatch.setattr(TorchBackend, "__init__", build_with_recorder)
    return recorders
