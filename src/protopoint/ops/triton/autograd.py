"""The primitives on CUDA: Triton kernels, wrapped for autograd."""

from typing import Any

import torch
from torch import Tensor
from triton import cdiv, language, next_power_of_2

from protopoint.ops.plain import onto
from protopoint.ops.pyramid import Links, Taps
from protopoint.ops.triton import kernels

ROWS, MIX_ROWS, WIDE = kernels.ROWS.value, kernels.MIX_ROWS.value, kernels.WIDE.value
_PARTS = 8  # that share the rows of a full convolution's weight gradient
_MIX_BLOCKS = 2048  # that share a mix's


def _depthwise(kernel: Any, x: Tensor, taps: Taps, other: Tensor, shape: tuple[int, ...]) -> Tensor:
    (height, count), width = taps.table.shape, x.shape[1]
    out = x.new_empty(shape, dtype=torch.float32)
    grid = cdiv(height, ROWS), cdiv(width, WIDE)
    with torch.cuda.device_of(x):
        kernel[grid](x.contiguous(), taps.table, other.contiguous(), out, len(x), height, width, count)
    return out


def _weigh_taps(x: Tensor, taps: Taps, weight: Tensor) -> Tensor:
    return _depthwise(kernels.depthwise, x, taps, weight, (len(taps), x.shape[1]))


def _full(kernel: Any, grid: tuple[int, ...], x: Tensor, taps: Taps, other: Tensor, out: Tensor) -> Tensor:
    arrays = x.contiguous(), taps.table, other.to(x.dtype).contiguous(), out
    with torch.cuda.device_of(x):
        kernel[grid](*arrays, len(x), len(taps), out.shape[-1], x.shape[1], taps.table.shape[1])
    return out


def _mix_taps(x: Tensor, taps: Taps, weight: Tensor) -> Tensor:
    out = x.new_empty(len(taps), weight.shape[2], dtype=torch.float32)
    return _full(kernels.full, (cdiv(len(out), ROWS), cdiv(out.shape[1], WIDE)), x, taps, weight, out)


class _TritonConvolution(torch.autograd.Function):
    """Depthwise with a weight of (taps, C), and full with one of (taps, inputs, outputs)."""

    @staticmethod
    def forward(context: Any, x: Tensor, links: Links, weight: Tensor) -> Tensor:
        context.save_for_backward(x, weight)
        context.links = links
        return (_weigh_taps if weight.ndim == 2 else _mix_taps)(x, links.forward, weight)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        (x, weight), links = context.saved_tensors, context.links
        if weight.ndim == 2:
            d_x = _weigh_taps(gradient, *links.transposed(weight))
            shape = cdiv(len(gradient), ROWS), *weight.shape
            parts = _depthwise(kernels.depthwise_weight_gradient, x, links.forward, gradient, shape)
        else:
            d_x = _mix_taps(gradient.to(x.dtype), *links.transposed(weight.mT))
            parts = weight.new_empty(_PARTS, *weight.shape, dtype=torch.float32)
            grid = _PARTS * len(weight), cdiv(weight.shape[1], WIDE), cdiv(weight.shape[2], WIDE)
            _full(kernels.full_weight_gradient, grid, x, links.forward, gradient, parts)
        return d_x, None, parts.sum(0)


def _build(width: int) -> dict[str, Any]:
    """How a mix's kernels are compiled for rows of this width."""
    span = max(next_power_of_2(width), WIDE)
    return {"SPAN": span, "num_warps": min(span // 16, 8), "num_stages": 1}


class _TritonMlp(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, start: Tensor) -> Tensor:
        context.save_for_backward(x, w1, b1, w2)
        out = x.new_empty(len(x), w2.shape[1])
        factor = language.bfloat16 if torch.is_autocast_enabled(x.device.type) else language.float32
        context.sizes, context.is_residual = (*x.shape, *w2.shape), len(start) == len(x)
        context.build = _build(max(len(w1), w2.shape[1])) | {"FACTOR": factor}
        with torch.cuda.device_of(x):
            sizes = *context.sizes, int(context.is_residual)
            kernels.mlp[(cdiv(len(x), MIX_ROWS),)](x, w1, b1, w2, start, out, *sizes, **context.build)
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        x, *weights = context.saved_tensors
        blocks, strips = cdiv(len(x), MIX_ROWS), cdiv(len(weights[2]), WIDE)
        counts, arrays = [weight.numel() for weight in weights], (x, *weights, gradient.contiguous())
        d_x, parts = torch.empty_like(x), x.new_empty(min(cdiv(blocks, 8), _MIX_BLOCKS // strips), sum(counts))
        with torch.cuda.device_of(x):
            kernels.mlp_gradient[(blocks,)](*arrays, d_x, *context.sizes, **context.build)
            kernels.mlp_weight_gradient[len(parts), strips](*arrays, parts, *context.sizes, **context.build)
        d_weights = (part.view_as(weight) for part, weight in zip(parts.sum(0).split(counts), weights, strict=True))
        return d_x, *d_weights, gradient if context.is_residual else gradient.sum(0, keepdim=True)


def mlp(x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, start: Tensor | None) -> Tensor:
    start = w2.new_zeros(1, w2.shape[1]) if start is None else start
    return _TritonMlp.apply(x.float().contiguous(), w1, b1, w2, start.float().contiguous())


def block(x: Tensor, links: Links, weight: Tensor, w1: Tensor, b1: Tensor, w2: Tensor) -> Tensor:
    """Has no gradient."""
    x, table = x.float().contiguous(), links.forward.table
    out, sizes = torch.empty_like(x), (len(x), *w1.shape, table.shape[1])
    with torch.cuda.device_of(x):
        kernels.block[(cdiv(len(x), MIX_ROWS),)](x, table, weight, w1, b1, w2, out, *sizes, **_build(len(w1)))
    return out


def convolve(x: Tensor, links: Links, weight: Tensor, start: Tensor | None) -> Tensor:
    return onto(start, _TritonConvolution.apply(x, links, weight))


def convolve_fully(x: Tensor, links: Links, weight: Tensor) -> Tensor:
    if torch.is_autocast_enabled(x.device.type):
        x = x.to(torch.get_autocast_dtype(x.device.type))
    return _TritonConvolution.apply(x, links, weight)
