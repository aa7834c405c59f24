"""What a network is handed, and how tensors cross between the host and a device."""

from collections.abc import Callable
from dataclasses import dataclass, is_dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from protopoint.ops.cpu import features
from protopoint.ops.inputs import Inputs
from protopoint.ops.pyramid import Pyramid
from protopoint.support.threads import R, T, each, meanwhile

_CACHED_POINTS = 32768  # whose embeddings stay in the CPU's cache
_CACHED_VOXELS = 8192
_ALIGNMENT = 16  # bytes


@dataclass(frozen=True)
class Scene:
    """Voxels, and the points in them to answer for."""

    pyramid: Pyramid
    inputs: Tensor  # (V, voxel_inputs)
    voxel_of: Tensor  # (N,)
    point_inputs: Tensor | Callable[[slice], Tensor]  # (N, POINT_INPUTS), or what makes some of its rows
    shapes: list[Tensor] | None = None  # the parts of `Shapes`, for lessons

    @staticmethod
    def of(inputs: Inputs, entries: np.ndarray, device: torch.device) -> "Scene":
        def describe(rows: slice) -> Tensor:
            return torch.from_numpy(inputs.of_points(entries[rows]))

        pyramid, voxel_of = Pyramid.of(inputs.voxels, inputs.tables), inputs.voxels.voxel_of.take(entries)
        point_inputs = describe if device.type == "cpu" and len(entries) > _CACHED_POINTS else describe(slice(None))
        shapes = [*map(torch.from_numpy, inputs.shapes)] if inputs.shapes else None
        scene = Scene(pyramid, torch.from_numpy(inputs.of_voxels), torch.from_numpy(voxel_of), point_inputs, shapes)
        return transfer(scene, device)

    def for_points(self, job: Callable[[Tensor, Tensor], R]) -> list[R]:
        """`job(voxel_of, point_inputs)` on all the points: at once, or without gradients in parts."""
        if isinstance(describe := self.point_inputs, Tensor):
            return [job(self.voxel_of, describe)]
        voxel_of = self.voxel_of.numpy()
        edges = np.union1d(voxel_of.searchsorted(voxel_of[::_CACHED_POINTS]), [0, len(voxel_of)])  # no voxel is cut
        parts = [slice(start, stop) for start, stop in pairwise(edges.tolist())]
        return list(each(torch.no_grad()(lambda rows: job(self.voxel_of[rows], describe(rows))), parts))


def in_cached_parts(job: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
    """`job(rows)`. In inference on the CPU it takes a part at a time, so that its steps stay in the cache."""
    if not (_infers_on_cpu(rows) and len(rows) > _CACHED_VOXELS):
        return job(rows)
    return torch.cat(list(each(torch.no_grad()(job), rows.split(_CACHED_VOXELS))))


def started(job: Callable[[], R], like: Tensor) -> Callable[[], R]:
    """What gives `job()`. In inference on the CPU it runs beside the caller, as its steps are too small to share."""
    return meanwhile(torch.no_grad()(job)) if _infers_on_cpu(like) else job


def _infers_on_cpu(like: Tensor) -> bool:
    return like.is_cpu and not torch.is_grad_enabled() and not torch.compiler.is_exporting()


def voxel_centres(cells: Tensor, inputs: Tensor) -> Tensor:
    return cells + 0.5 + inputs[:, features.MEAN : features.MEAN + 3] / features.OFFSET_GAIN


def transfer(value: T, device: torch.device) -> T:
    """The same dataclasses and lists, with all their tensors moved to or from the CPU in one copy."""
    parts = as_bytes(value)
    if parts[0].device.type == device.type:
        return value
    if parts[0].is_cpu:
        # Pinned memory lets the copy run while other threads prepare their tiles. MPS has none.
        packed = torch.empty(sum(map(len, parts)), dtype=torch.uint8, pin_memory=device.type != "mps")
        return from_bytes(torch.cat(parts, out=packed).to(device, non_blocking=packed.is_pinned()), value)
    return from_bytes(torch.cat(parts).to(device), value)


def as_bytes(value: Any) -> list[Tensor]:
    """Of each tensor in these dataclasses and lists, and the padding after it."""
    tensors: list[Tensor] = []
    _mapped(value, tensors.append)
    parts = [tensor.contiguous().as_strided([tensor.numel()], [1]).view(torch.uint8) for tensor in tensors]
    padding = parts[0].new_zeros(_ALIGNMENT)
    return [piece for part in parts for piece in (part, padding[: -len(part) % _ALIGNMENT])]


def outline(value: T) -> T:
    """With the tensors' types and shapes, but not their values."""
    return _mapped(value, lambda tensor: tensor.to("meta"))


def from_bytes(packed: Tensor, like: T) -> T:
    """Undoes `as_bytes`, once its parts are joined."""
    tensors: list[Tensor] = []
    _mapped(like, tensors.append)
    sizes = [size for tensor in tensors for size in (tensor.nbytes, -tensor.nbytes % _ALIGNMENT)]
    parts = iter(packed.split(sizes)[::2])
    return _mapped(like, lambda tensor: next(parts).view(tensor.dtype).view(tensor.shape))


def _mapped(value: Any, change: Callable[[Tensor], Any]) -> Any:
    if isinstance(value, Tensor):
        return change(value)
    if isinstance(value, list):
        return [_mapped(item, change) for item in value]
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{name: _mapped(item, change) for name, item in vars(value).items()})
    return value
