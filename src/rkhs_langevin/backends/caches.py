"""What a model derives from its data and keeps. None of it is pickled, or counts towards a run's fingerprint."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

import numpy as np

from rkhs_langevin.backends.arrays import Array, namespace

Value = TypeVar("Value")


class Cache(Generic[Value]):
    """Values that are made when first asked for."""

    def __init__(self) -> None:
        self.values: dict[Hashable, Value] = {}

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """The value under `key`, from `make` if there is none yet."""
        if key not in self.values:
            self.values[key] = make()
        return self.values[key]

    def __getstate__(self) -> dict[str, object]:
        return {"values": {}}


class PlacedArrays:
    """Named arrays on the host, copied once to each precision and device that works with them."""

    def __init__(self, **arrays: np.ndarray) -> None:
        self.on_host = arrays
        self.copies: Cache[dict[str, Array]] = Cache()

    def like(self, x: Array) -> dict[str, Array]:
        """The arrays in the precision of `x`, and on its device."""
        # The key is text, since torch cannot trace a look-up by a NumPy dtype.
        return self.copies.get(f"{x.dtype} on {x.device}", lambda: self._copied_like(x))

    def _copied_like(self, x: Array) -> dict[str, Array]:
        xp = namespace(x)
        place = np.asarray if xp is np else xp.tensor
        return {name: place(array, dtype=x.dtype, device=x.device) for name, array in self.on_host.items()}
