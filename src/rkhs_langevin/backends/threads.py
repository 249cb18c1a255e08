"""Chains are independent, so threads take a share each and never wait for one another."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache

from threadpoolctl import ThreadpoolController

from rkhs_langevin.limits import MAX_THREADS
from rkhs_langevin.validation import whole

WORTH_A_THREAD = 6e6  # multiply-adds that outlast waking a thread

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


def thread_count() -> int:
    """The limit in force; else OMP_NUM_THREADS, which Snakemake and joblib set; else every core."""
    limit = _limit.get()
    if limit:
        return limit
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdigit() and int(asked) > 0:
        return min(int(asked), cores)
    return cores


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)

    return ThreadpoolController()


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Run our loops on `threads` threads and BLAS on one: its idle workers spin, and would slow ours."""
    token = _limit.set(thread_count() if threads is None else whole("threads", threads, 1, MAX_THREADS))
    try:
        with _libraries().limit(limits=1, user_api="blas"):
            yield
    finally:
        _limit.reset(token)


@cache
def _pool(process: int, workers: int) -> ThreadPoolExecutor:
    """Keyed by process, since a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(workers)


def _alone(task: Callable[[slice], None], share: slice) -> None:
    _limit.set(1)  # the other threads are busy, so a task does not split its own work again
    task(share)


def in_shares(task: Callable[[slice], None], count: int, work: float) -> None:
    """Call `task` on slices that cover range(count), at once if `work` multiply-adds are worth it."""
    threads = thread_count() if work >= WORTH_A_THREAD else 1
    parts = int(min(threads, count, 1 + work / WORTH_A_THREAD))
    if parts <= 1:
        task(slice(0, count))
        return
    first, *others = (slice(count * i // parts, count * (i + 1) // parts) for i in range(parts))
    pool = _pool(os.getpid(), threads - 1)
    futures = [pool.submit(copy_context().run, _alone, task, share) for share in others]
    try:
        copy_context().run(_alone, task, first)
    finally:
        for future in futures:
            future.result()
