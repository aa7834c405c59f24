"""Processes that prepare batches for a GPU, which uses them far faster than one interpreter can make them."""

import mmap
import multiprocessing
import signal
from collections import deque
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import cast

import numpy as np
import torch
from torch import Tensor

from protopoint.errors import DataError
from protopoint.ops.scene import as_bytes, from_bytes, outline
from protopoint.support.threads import set_threads
from protopoint.training.data.batches import Batch, Batches

_KEPT = 64  # batches on the device
_MOST_USES = 4  # of a batch, on average
_ROOM = 2  # in a loader's shared memory, as a multiple of the first batch
_STEPS = 9 * 10**8  # a loader counts from anywhere below this, so that it simulates scenes of its own


class Loaders:
    """Each is a fork, with its own turnover of simulated scenes. Rather than wait for them, the device goes back to a
    recent batch, so a run does not repeat exactly."""

    def __init__(self, batches: Batches, device: torch.device, seed: list[int], progress: float) -> None:
        self.device, self._rng = device, np.random.default_rng(seed)
        self._kept: deque[Batch] = deque(maxlen=_KEPT)
        self.made = self.used = 0
        first = batches.draw(batches.recipe.crops, self._rng)  # also compiles the kernels, once for all
        size, forking = _ROOM * sum(map(len, as_bytes(first))), multiprocessing.get_context("fork")
        self._shared: dict[Connection, Tensor] = {}
        self._processes = []
        for rng in self._rng.spawn(batches.recipe.loaders):
            ours, theirs = forking.Pipe()
            self._shared[ours] = shared = torch.frombuffer(mmap.mmap(-1, size), dtype=torch.uint8)
            work = batches, rng, progress, shared, theirs, list(self._shared)
            self._processes.append(forking.Process(target=_load, args=work, daemon=True))
            self._processes[-1].start()
            theirs.close()
        for shared in self._shared.values() if device.type == "cuda" else ():
            torch.cuda.check_error(torch.cuda.cudart().cudaHostRegister(shared.data_ptr(), size, 0))

    def take(self, progress: float) -> Batch:
        self.used += 1
        ready = wait(list(self._shared), None if self.used > _MOST_USES * self.made else 0)
        if not ready:
            return self._kept[self._rng.integers(len(self._kept))]
        loader = cast(Connection, ready[self._rng.integers(len(ready))])
        try:
            shapes, size = loader.recv()
            packed = self._shared[loader][:size].to(self.device, copy=True)
            loader.send(progress)
        except (EOFError, ConnectionError):
            raise DataError("a loader stopped; if memory ran out, lower loaders or memory_gb with --set") from None
        self._kept.append(from_bytes(packed, shapes))
        self.made += 1
        return self._kept[-1]

    def close(self) -> None:
        for process, shared in zip(self._processes, self._shared.values(), strict=True):
            process.terminate()
            process.join()
            if self.device.type == "cuda":
                torch.cuda.cudart().cudaHostUnregister(shared.data_ptr())


def _load(
    batches: Batches, rng: np.random.Generator, progress: float, shared: Tensor, trainer: Connection,
    inherited: list[Connection],
) -> None:  # fmt: skip
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the trainer
    for connection in inherited:  # or the trainer's death would go unnoticed
        connection.close()
    set_threads(1)
    torch.set_num_threads(1)
    recipe, is_read, step = batches.recipe, True, int(rng.integers(_STEPS))
    with suppress(EOFError, ConnectionError):  # the trainer is gone
        while True:
            batch, step = batches.draw(recipe.crops, rng, progress), step + 1
            parts = as_bytes(batch)
            if (size := sum(map(len, parts))) <= len(shared):
                progress, is_read = progress if is_read else trainer.recv(), False
                torch.cat(parts, out=shared[:size])
                trainer.send((outline(batch), size))
            batches.corpus.take_turns(recipe.crops * recipe.crop_voxels, step)
