"""How far along a run is, by the clock or by its steps, and stopping it early by Ctrl-C."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from torch import distributed


@dataclass
class Budget:
    """Ends at `deadline` on the monotonic clock or, where `steps` is given, after that many."""

    deadline: float
    steps: int | None
    device: torch.device
    already: float = 0.0  # the progress that a resumed run begins with
    interrupted: bool = False
    _began: float = field(default_factory=time.monotonic)

    def progress(self, step: int) -> float:
        """From 0; 1 or more when the run is over. All ranks get the same answer, and the same `interrupted`."""
        if self.steps is not None:
            progress = step / self.steps
        else:
            share = (time.monotonic() - self._began) / max(self.deadline - self._began, 1e-9)
            progress = self.already + (1 - self.already) * share
        if distributed.is_initialized():
            agreed = torch.tensor([progress, self.interrupted], dtype=torch.float64, device=self.device)
            distributed.all_reduce(agreed, distributed.ReduceOp.MAX)
            progress, self.interrupted = agreed[0].item(), bool(agreed[1])
        return progress

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """The first Ctrl-C ends the run after the current step. A second one raises, as usual."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        former = signal.getsignal(signal.SIGINT)

        def interrupt(*_: object) -> None:
            self.interrupted = True
            signal.signal(signal.SIGINT, former)

        signal.signal(signal.SIGINT, interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, former)
