"""The count of a run's calls to a forward map."""

import math
from collections.abc import Mapping
from dataclasses import dataclass


class OutOfSolvesError(Exception):
    """Raised in place of a solve that the budget has no room for. The sampler catches it."""


@dataclass
class Solves:
    """A solve is one call of the forward map, with the Jacobian or adjoint there if one is needed."""

    budget: float = math.inf
    made: int = 0
    failed: int = 0
    last_failure: str = ""

    @property
    def share_failed(self) -> float:
        """Of those made."""
        return self.failed / max(self.made, 1)

    def spend(self) -> None:
        """Count one that is about to be made."""
        if self.made >= self.budget:
            raise OutOfSolvesError
        self.made += 1

    def fail(self, cause: str) -> None:
        """Count the last one as failed."""
        self.failed += 1
        self.last_failure = cause

    def attrs(self) -> dict[str, float]:
        """What a result stores."""
        return {"solves": self.made, "failed_solves": self.failed, "failed_share": self.share_failed}

    def snapshot(self) -> dict[str, object]:
        """What a checkpoint keeps."""
        return {**self.attrs(), "last_failure": self.last_failure}

    def restore(self, saved: Mapping[str, int]) -> None:
        """Continue from a `snapshot`."""
        self.made = saved["solves"]
        self.failed = saved["failed_solves"]
        self.last_failure = str(saved["last_failure"])
