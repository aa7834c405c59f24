"""Where the network runs, and with how many of PyTorch's own threads."""

import copy
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor

from protopoint import ops
from protopoint.card import Architecture, Card
from protopoint.classes import ClassSet
from protopoint.errors import SettingError
from protopoint.network import CPU, Network, Wanted
from protopoint.ops.primitives import triton_devices
from protopoint.ops.scene import Scene
from protopoint.points import Points

log = logging.getLogger("protopoint")
_TOLERANCE = 0.01  # of a tensor's norm; rounding stays far below it, even in TF32
_lock = threading.Lock()
_users = 0
_former_threads = 0


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """That device, if it agrees with the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError):
        raise SettingError(f"device {name} is not available here; use cpu or auto") from None
    return CPU if device.type == "cpu" else _checked(device)


def _has_triton(device: torch.device) -> bool:
    return device.type == "cuda" and find_spec("triton") is not None


@cache
def _checked(device: torch.device) -> torch.device:
    """Compares a small network's answers and gradients with the CPU's: first with Triton's kernels, then without."""
    classes = ClassSet(classes={"a": (1,), "b": (2,)})
    inputs = {"voxel_size": 1.0, "attributes": (), "wide_context": False, "vegetation_heights": None}
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        network = Network(Card(classes=classes, shares=(0.5, 0.5), architecture=Architecture(), **inputs)).eval()
    expected = _trial(network, CPU)
    for triton in [True, False] if _has_triton(device) else [False]:
        (triton_devices.add if triton else triton_devices.discard)(device)
        try:
            pairs = zip(_trial(network, device), expected, strict=True)
            if all((found - right).norm() <= _TOLERANCE * right.norm() for found, right in pairs):
                return device
            fault = "gave other answers than the CPU"
        except Exception as error:  # drivers and compilers fail in ways of their own
            fault = f"failed ({str(error).strip().partition(chr(10))[0]})"
        path, instead = (f"Triton on {device}", "PyTorch's own kernels") if triton else (device, "the CPU")
        log.warning("%s %s on a trial scene, so the work goes to %s.", path, fault, instead)
    return CPU


@torch.enable_grad()
def _trial(network: Network, device: torch.device) -> list[Tensor]:
    network = copy.deepcopy(network).to(device)
    inputs = network.prepare(Points(np.random.default_rng(0).random((600, 3)) * [20, 12, 2]))
    scene = Scene.of(inputs, np.arange(600), device)
    found = network(scene, Wanted(class_scores=True, embeddings=True, levels=True))
    weight = torch.linspace(-1, 1, 27 * 32 * 32).sin().view(27, 32, 32).to(device).requires_grad_()
    mixed = ops.convolve_fully(found.levels[0], scene.pyramid.around(0), weight)  # as the papers' backbones do
    weights = [weight, *network.backbone.parameters()]
    gradients = torch.autograd.grad(found.embeddings.square().mean() + mixed.square().mean(), weights)
    return [tensor.detach().cpu() for tensor in (found.class_scores, found.margin, mixed, *gradients)]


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
