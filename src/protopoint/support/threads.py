"""Compiled kernels, and the one pool of threads that they and whole tiles share.

A kernel is serial and frees the GIL. `in_parts` spreads its rows over the pool; inside `each`, which
already gives every thread a job of its own, it runs them in place.
"""

import logging
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from typing import Any, TypeVar

import numba
from numba.core import event

from protopoint.support.kernel_cache import DependencyCache

T = TypeVar("T")
R = TypeVar("R")
Kernel = Callable[..., Any]  # numba converts between number types itself

_local = threading.local()
_count = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


def kernel(function: Kernel) -> Kernel:
    compiled: Any = numba.njit(nogil=True, error_model="numpy")(function)
    try:
        compiled._cache = DependencyCache(compiled)  # what `cache=True` does, with our own key
    except RuntimeError:  # neither the install nor the user's cache folder can be written
        _CompilingNotice.later = "Set NUMBA_CACHE_DIR to a folder that can be written, to keep them."
    return compiled


def inlined(function: Kernel) -> Kernel:
    """A kernel's helper that takes arrays in a hot loop, where a call would count references to them."""
    return numba.njit(inline="always", error_model="numpy")(function)


class _CompilingNotice(event.Listener):
    told, later = False, "Later runs reuse them."

    def on_start(self, started: event.Event) -> None:
        if not self.told and started.data["dispatcher"].py_func.__module__.startswith("protopoint."):
            self.told = True
            logging.getLogger("protopoint").info("Compiling kernels for this CPU. %s", self.later)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompilingNotice())


def set_threads(count: int) -> None:
    global _count
    _count = count


def thread_count() -> int:
    """The threads that the caller may still use."""
    return 1 if getattr(_local, "busy", False) else _count


def _start_worker() -> None:
    _local.busy = True


@cache
def _pool(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, "protopoint", _start_worker)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def each(job: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map` over the pool, in order, with few jobs ahead of the consumer so that memory stays bounded."""
    count = thread_count()
    if count == 1:
        yield from map(job, items)
        return
    running: deque[Future[R]] = deque()
    try:
        for item in items:
            running.append(_pool(count).submit(job, item))
            if len(running) > 2 * count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        begun = [future for future in running if not future.cancel()]
        if not getattr(_local, "busy", False):  # the collector may close this on a worker, which can't wait for itself
            wait(begun)  # so that nothing is still at work after an error


def in_parts(job: Callable[..., R], rows: int, *args: Any, grain: int = 4096) -> list[R]:
    """Calls `job(start, stop, *args)` on equal parts of `rows`, none smaller than `grain`."""
    parts = max(1, min(thread_count(), rows // grain))
    edges = [rows * part // parts for part in range(parts + 1)]
    others = [_pool(_count).submit(job, edges[part], edges[part + 1], *args) for part in range(1, parts)]
    return [job(0, edges[1], *args), *(future.result() for future in others)]


def meanwhile(job: Callable[[], R]) -> Callable[[], R]:
    """What gives the job's result. One of the pool's threads starts on it now, if the caller may use them."""
    return job if thread_count() == 1 else _pool(_count).submit(job).result


def on_its_own(job: Callable[..., R], *args: Any) -> Future[R]:
    """In one more thread, which asks the pool for nothing."""
    thread = ThreadPoolExecutor(1, "protopoint-aside", _start_worker)
    future = thread.submit(job, *args)
    thread.shutdown(wait=False)
    return future
