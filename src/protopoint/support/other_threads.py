"""The threads of other libraries. Idle ones spin, and would take the cores from ours."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any


class ThreadCount:
    """A library's, which holds for the whole process. The last caller to leave gives the user's own back."""

    def __init__(self, read: Callable[[], int], write: Callable[[int], None]) -> None:
        self._read, self._write = read, write
        self._lock, self._users, self._former = threading.Lock(), 0, 1

    @contextmanager
    def __call__(self, count: int) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._former = self._read()
            self._users += 1
            self._write(count)
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._write(self._former)


@cache
def _blas_libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _get_blas_threads() -> int:
    return max((library.num_threads for library in _blas_libraries()), default=1)


def _set_blas_threads(count: int) -> None:
    for library in _blas_libraries():
        library.set_num_threads(count)


blas_threads = ThreadCount(_get_blas_threads, _set_blas_threads)  # NumPy's
