"""The errors and warnings that users meet."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Input that cannot be used. The message names the cause."""


class DivergenceError(FloatingPointError):
    """A chain left the region that a stable chain can reach.

    Args:
        message: What happened, and which step size to try.
        step: The step at which it happened, counted from 1.
        chain: The chain's number.
    """

    def __init__(self, message: str, step: int = 0, chain: int = 0) -> None:
        super().__init__(message)
        self.step = step
        self.chain = chain


class ConvergenceWarning(UserWarning):
    """The draws of a run are not to be trusted. The message says why, and what to try."""


@contextmanager
def ignoring_verdicts() -> Iterator[None]:
    """A span in which `sample` does not warn that it has not converged, for a caller that judges that itself."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* did not converge: ", ConvergenceWarning)
        yield


def unknown(what: str, name: object, choices: Iterable[str]) -> InputError:
    """The error for a name that is none of `choices`, with the nearest one."""
    nearest = get_close_matches(str(name), list(choices), n=1, cutoff=0)
    hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"unknown {what} {name!r}{hint}")
