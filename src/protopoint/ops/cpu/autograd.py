"""The primitives on the CPU: numba kernels, wrapped for autograd."""

from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from protopoint.ops.cpu import dense, full, matching, shapes, sparse
from protopoint.ops.memory import empty
from protopoint.ops.pyramid import Links, Taps
from protopoint.support.threads import in_parts

_WORK_PER_THREAD = 4_000_000  # multiply-adds that are worth waking a thread for
_TAP_COST = 4  # a gathered multiply-add against a dense one


def _arrays(*tensors: Tensor) -> tuple[np.ndarray, ...]:
    return tuple([np.ascontiguousarray(tensor.numpy(force=True)) for tensor in tensors])


def _table(taps: Taps) -> tuple[np.ndarray, ...]:
    return _arrays(taps.table, taps.masks)


def _grain(work_per_row: int) -> int:
    return _WORK_PER_THREAD // work_per_row + 1


def _summed(parts: Any) -> Tensor:
    return torch.from_numpy(sum(parts[1:], parts[0]))


def _start_gradient(context: Any, gradient: Tensor) -> Tensor | None:
    if not context.needs_input_grad[-1]:
        return None
    return gradient.sum(0, keepdim=True) if context.start_rows == 1 else gradient


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, links: Links, weight: Tensor, start: Tensor) -> Tensor:
        context.arrays, context.links, context.start_rows = _arrays(x, weight), links, start.shape[0]
        out, (values, factors) = empty((len(links.forward), x.shape[1])), context.arrays
        arrays = values, _table(links.forward), factors, *_arrays(start), out
        in_parts(sparse.convolve, len(out), *arrays, grain=_grain(_TAP_COST * factors.size))
        return torch.from_numpy(out)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        (x, weight), links = context.arrays, context.links
        taps, flip = (links.forward, True) if links.backward is None else (links.backward, False)
        d_x = empty(x.shape)
        arrays = x, _table(taps), weight[::-1].copy() if flip else weight, *_arrays(gradient), d_x
        d_weight = _summed(in_parts(sparse.convolve_gradients, len(x), *arrays, grain=_grain(_TAP_COST * weight.size)))
        return (torch.from_numpy(d_x), None, d_weight.flip(0) if flip else d_weight, _start_gradient(context, gradient))


def _mix_taps(x: Tensor, taps: Taps, weight: Tensor) -> Tensor:
    out = empty((len(taps), weight.shape[2]))
    in_parts(full.convolve, len(out), *_arrays(x, taps.table, weight), out, grain=_grain(weight.numel()) + 16)
    return torch.from_numpy(out)


class _ConvolveFully(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, links: Links, weight: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        context.links = links
        return _mix_taps(x, links.forward, weight)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        (x, weight), links = context.saved_tensors, context.links
        d_weight = empty(tuple(weight.shape))
        arrays = _arrays(x, links.forward.table, gradient)
        in_parts(full.weight_gradient, len(weight), *arrays, d_weight, grain=1)
        return _mix_taps(gradient, *links.transposed(weight.mT)), None, torch.from_numpy(d_weight)


def _affine(x: np.ndarray, weight: np.ndarray, start: np.ndarray) -> Tensor:
    out = empty((len(x), weight.shape[1]))
    in_parts(dense.linear, len(x), x, weight, start, out, grain=_grain(weight.size))
    return torch.from_numpy(out)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, start: Tensor) -> Tensor:
        context.arrays, context.start_rows = _arrays(x, weight), start.shape[0]
        return _affine(*context.arrays, *_arrays(start))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        (x, weight), (incoming,) = context.arrays, _arrays(gradient)
        d_x = None
        if context.needs_input_grad[0]:
            d_x = _affine(incoming, weight.T.copy(), np.zeros((1, len(weight)), np.float32))
        d_weight = _summed(in_parts(dense.weight_gradient, len(x), x, incoming, grain=_grain(weight.size)))
        return d_x, d_weight, _start_gradient(context, gradient)


class _Mlp(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, start: Tensor) -> Tensor:
        context.arrays, context.start_rows = _arrays(x, w1, b1, w2), len(start)
        out = empty((len(x), w2.shape[1]))
        in_parts(dense.mlp, len(x), *context.arrays, *_arrays(start), out, grain=_grain(w1.numel() + w2.numel()))
        return torch.from_numpy(out)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        x, w1, b1, w2 = context.arrays
        d_x = empty(x.shape)
        arrays = x, (w1, b1, w1.T.copy(), w2.T.copy()), *_arrays(gradient), d_x
        parts = in_parts(dense.mlp_gradients, len(x), *arrays, grain=_grain(5 * w1.size))
        d_weights = (_summed(part) for part in zip(*parts, strict=True))
        return torch.from_numpy(d_x), *d_weights, _start_gradient(context, gradient)


def _primitive(function: Any) -> Any:
    """Without gradients, autograd's bookkeeping is time spent holding the GIL for nothing."""

    def call(*arguments: Any) -> Tensor:
        return (
            function.apply(*arguments) if torch.is_grad_enabled() else function.forward(SimpleNamespace(), *arguments)
        )

    return call


convolve, linear, mlp = map(_primitive, (_Convolve, _Linear, _Mlp))
convolve_fully = _ConvolveFully.apply


def block(x: Tensor, links: Links, weight: Tensor, *mix: Tensor) -> Tensor:
    out, arrays = empty(x.shape), (*_arrays(x), _table(links.forward), *_arrays(weight), _arrays(*mix))
    in_parts(sparse.block, len(out), *arrays, out, grain=_grain(4 * mix[0].numel()))
    return torch.from_numpy(out)


def best_matches(x: Tensor, prototypes: Tensor, offsets: Tensor, group: Tensor, groups: int, unit: bool) -> Tensor:
    out = empty((groups, len(x)))
    arrays = *_arrays(x, prototypes, offsets), _runs(group, groups)
    in_parts(matching.best_matches, len(x), *arrays, unit, out, grain=_grain(prototypes.numel()))
    return torch.from_numpy(out)


def classify(
    features: Tensor,
    voxel_of: Tensor,
    point_inputs: Tensor,
    weights: tuple[Tensor, ...],
    prototypes: Tensor,
    group: Tensor,
    kin: Tensor,
) -> tuple[Tensor, Tensor]:
    scene = _arrays(features, voxel_of, point_inputs)
    layers = _arrays(*weights), *_arrays(prototypes), _runs(group, len(kin))
    nearest, margin = np.empty(len(voxel_of), np.int16), np.empty(len(voxel_of), np.float32)
    arrays = scene, layers, *_arrays(kin), nearest, margin
    in_parts(matching.classify, len(margin), *arrays, grain=_grain(prototypes.numel()))
    return torch.from_numpy(nearest), torch.from_numpy(margin)


def _runs(group: Tensor, groups: int) -> np.ndarray:
    """Where each group's prototypes start, and where the last one's stop."""
    return np.searchsorted(group.numpy(), np.arange(groups + 1))


def diffuse(x: Tensor, links: Links, weights: Tensor, steps: int) -> Tensor:
    fixed, (values,) = (*_table(links.forward), *_arrays(weights)), _arrays(x)
    for _ in range(steps):
        before, values = values, np.empty_like(values)
        in_parts(shapes.diffuse, len(values), *fixed, before, values, grain=30_000)
    return torch.from_numpy(values)
