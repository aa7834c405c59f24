"""Where the network runs, and with how many of PyTorch's own threads."""

import logging
from contextlib import nullcontext
from functools import cache
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from protopoint import ops
from protopoint.errors import SettingError
from protopoint.network import CPU, Network, Wanted
from protopoint.network.card import Architecture, Card
from protopoint.ops.device import RawTiles
from protopoint.ops.primitives import triton_devices
from protopoint.ops.scene import Scene
from protopoint.support.other_threads import ThreadCount
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.points import ATTRIBUTES, Points

log = logging.getLogger("protopoint")
torch_threads = ThreadCount(torch.get_num_threads, torch.set_num_threads)
_TOLERANCE = 0.01  # of a tensor's norm; rounding stays far below it, even in TF32
_MIXED_TOLERANCE = 0.1  # bfloat16 has three digits, which tips some units over zero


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
    """The device if its trial agrees with the CPU's: first with Triton's kernels, then without. Or else the CPU."""
    for triton in [True, False] if _has_triton(device) else [False]:
        (triton_devices.add if triton else triton_devices.discard)(device)
        if not (fault := _fault(device, _TOLERANCE)):
            return device
        path, instead = (f"Triton on {device}", "PyTorch's own kernels") if triton else (device, "the CPU")
        log.warning("%s %s on a trial scene, so the work goes to %s.", path, fault, instead)
    return CPU


@cache
def trains_in_bfloat16(device: torch.device) -> bool:
    """Whether a chosen device has that type, as NVIDIA's cards do from Ampere on, and passes the trial in it."""
    if not _has_bfloat16(device):
        return False
    if fault := _fault(device, _MIXED_TOLERANCE, mixed_precision=True):
        log.warning("%s %s on a trial scene in bfloat16, so it trains in float32.", device, fault)
    return not fault


def _has_bfloat16(device: torch.device) -> bool:
    if device.type != "cuda":
        return False
    with torch.cuda.device(device):
        return torch.cuda.is_bf16_supported(including_emulation=False)


def _fault(device: torch.device, tolerance: float, mixed_precision: bool = False) -> str | None:
    """What went wrong in the device's trial, if anything."""
    expected = _trial(CPU, mixed_precision=False)
    try:
        found = _trial(device, mixed_precision)
    except Exception as error:  # drivers and compilers fail in ways of their own
        return f"failed ({str(error).strip().partition(chr(10))[0]})"
    if mixed_precision:  # a coarse level has so few voxels that its own gradients are noisy, so all count as one
        found, expected = ([*trial[:3], parameters_to_vector(trial[3:])] for trial in (found, expected))
    agrees = all((ours - right).norm() <= tolerance * right.norm() for ours, right in zip(found, expected, strict=True))
    return None if agrees else "gave other answers than the CPU"


@torch.enable_grad()
def _trial(device: torch.device, mixed_precision: bool) -> list[Tensor]:
    """A small network's answers in inference, and its gradients in training, which runs other kernels."""
    classes = ClassSet(classes={"a": (1,), "b": (2,)})
    settings = {"voxel_size": 1.0, "attributes": ATTRIBUTES, "wide_context": True, "vegetation_heights": None}
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        network = Network(Card(classes=classes, shares=(0.5, 0.5), architecture=Architecture(), **settings))
    network.to(device)
    rng = np.random.default_rng(0)
    colour, returns = rng.integers(256, size=(600, 3), dtype=np.uint8), rng.integers(4, size=600, dtype=np.uint8)
    points = Points(rng.random((600, 3)) * [20, 12, 2], colour, rng.random(600, np.float32), returns)
    raw = RawTiles.of([points], [None], network.voxel_size)
    inferred = network.eval().infer_raw(raw, Wanted(class_scores=True))[1]

    scene = Scene.of(network.prepare(points), np.arange(600), device)
    weight = torch.linspace(-1, 1, 27 * 32 * 32).sin().view(27, 32, 32).to(device).requires_grad_()
    with torch.autocast(device.type, torch.bfloat16) if mixed_precision else nullcontext():
        found = network.train()(scene, Wanted(embeddings=True, levels=True))
        mixed = ops.convolve_fully(found.levels[0], scene.pyramid.around(0), weight)  # as the papers' backbones do
    weights = [weight, *network.backbone.parameters()]
    gradients = torch.autograd.grad(found.embeddings.square().mean() + mixed.square().mean(), weights)
    results = inferred.class_scores, inferred.margin, mixed, *gradients
    return [tensor.detach().cpu().contiguous() for tensor in results]
