"""The sizes past which input is refused before any work starts."""

import psutil

from rkhs_langevin.errors import InputError

MAX_ROWS = 100_000_000
MAX_MODES = 1_000_000
MAX_CHAINS = 1_000_000
MAX_STEPS = 10**13
MAX_SEED = 2**63 - 1
MAX_THREADS = 1024
MAX_ROUNDS = 1_000_000
MAX_TENSOR_RANK = 10_000
MAX_LANDMARKS = 20_000
MAX_RUNS = 1_000
MAX_NESTING = 8
MAX_CONFIG_VALUES = 100_000


def usable_memory() -> int:
    """Bytes that one array may take: half of the machine's memory, or of the process's cap."""
    total = psutil.virtual_memory().total
    if hasattr(psutil, "RLIMIT_AS"):
        cap, _ = psutil.Process().rlimit(psutil.RLIMIT_AS)
        if cap != psutil.RLIM_INFINITY:
            total = min(total, cap)
    return int(total) // 2


def require_memory(size: float, what: str, remedy: str) -> None:
    """Refuse `what` if its `size` in bytes is more than is usable, and name the `remedy`."""
    usable = usable_memory()
    if size > usable:
        raise InputError(f"{what} would take {size / 1e9:,.1f} GB, and {usable / 1e9:,.1f} GB is usable here: {remedy}")
