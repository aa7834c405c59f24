"""Where the network runs, and with how many of PyTorch's own threads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from protopoint.errors import SettingError

_lock = threading.Lock()
_users = 0
_former_threads = 0


def choose_device(name: str | torch.device = "auto") -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError, ImportError):
        raise SettingError(f"device {name} is not available here; use cpu or auto") from None
    return device


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """PyTorch's idle threads spin, and would take the cores from ours."""
    global _users, _former_threads
    with _lock:
        if not _users:
            _former_threads = torch.get_num_threads()
        _users += 1
        torch.set_num_threads(count)
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                torch.set_num_threads(_former_threads)
