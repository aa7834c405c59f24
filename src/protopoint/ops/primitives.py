"""The primitives that networks are made of. Nothing above this folder knows which form runs.

`start` is what a result is added to: one row (a bias), or a row for each output (a residual).
"""

from typing import Any

import torch
from torch import Tensor

from protopoint.ops import plain
from protopoint.ops.cpu import autograd as cpu
from protopoint.ops.cpu import points
from protopoint.ops.cpu.simd import LANES
from protopoint.ops.pyramid import Links

triton_devices: set[torch.device] = set()  # on which its kernels have agreed with the CPU
_WIDEST_FUSED = 256  # a row of the mix must fit in a GPU's registers


def _form(x: Tensor, *widths: int) -> Any:
    fits = x.is_cpu and x.dtype == torch.float32 and not torch.compiler.is_exporting()
    return cpu if fits and not any(width % LANES for width in widths) else plain


def _triton_form(x: Tensor, *widths: int) -> Any:
    if x.device in triton_devices:
        from protopoint.ops.triton import autograd as triton

        return triton
    return _form(x, *widths)


def _start(form: Any, start: Tensor | None, weight: Tensor) -> Tensor | None:
    """The CPU's kernels always add one."""
    return weight.new_zeros(1, weight.shape[1]) if start is None and form is cpu else start


def convolve(x: Tensor, links: Links, weight: Tensor, start: Tensor | None = None) -> Tensor:
    """Depthwise: out[i] = start + sum over taps t of weight[t] * x[table[i, t]]. Also pools and unpools."""
    form = _triton_form(x, x.shape[1])
    return form.convolve(x, links, weight, _start(form, start, weight))


def convolve_fully(x: Tensor, links: Links, weight: Tensor) -> Tensor:
    """out[i] = sum over taps t of x[table[i, t]] @ weight[t]"""
    return _triton_form(x, *weight.shape[1:]).convolve_fully(x, links, weight)


def diffuse(x: Tensor, links: Links, weights: Tensor, steps: int) -> Tensor:
    """So many times: x[i] = sum over taps t of weights[i, t] * x[table[i, t]]. Has no gradient."""
    return _form(x).diffuse(x.detach(), links, weights, steps)


def linear(x: Tensor, weight: Tensor, start: Tensor | None = None) -> Tensor:
    """start + x @ weight"""
    form = _form(x, *weight.shape)
    return form.linear(x, weight, _start(form, start, weight))


def mlp(x: Tensor, w1: Tensor, b1: Tensor, w2: Tensor, start: Tensor | None = None) -> Tensor:
    """start + relu(b1 + rms_normalised(x) @ w1) @ w2"""
    # Triton's gradients are from rounded products, so training uses it under mixed precision alone.
    fuses = torch.is_autocast_enabled("cuda") or not torch.is_grad_enabled()
    fuses = fuses and x.device in triton_devices and len(x) > 0 and max(len(w1), w2.shape[1]) <= _WIDEST_FUSED
    form = (_triton_form if fuses else _form)(x, *w1.shape, w2.shape[1])
    return form.mlp(x, w1, b1, w2, _start(form, start, w2))


def block(x: Tensor, links: Links, weight: Tensor, w1: Tensor, b1: Tensor, w2: Tensor) -> Tensor:
    """x + mlp(convolve(x)). Where no gradient is kept, the CPU and Triton do it in one pass over memory."""
    form = (_triton_form if len(w1) <= _WIDEST_FUSED else _form)(x, *w1.shape)
    if form is not plain and not torch.is_grad_enabled():
        return form.block(x, links, weight, w1, b1, w2)
    return mlp(convolve(x, links, weight), w1, b1, w2, x)


def best_matches(x: Tensor, prototypes: Tensor, group: Tensor, groups: int, offsets: Tensor | None = None) -> Tensor:
    """(groups, N): the best match of each row of x among each group's prototypes. Has no gradient.

    `group` is sorted. A match is x . prototype / |x| or, given offsets, x . prototype + offset. Where the prototypes
    are wider than x, it is taken to be 0 along the rest.
    """
    prototypes = prototypes[:, : x.shape[1]]
    unit = offsets is None
    offsets = prototypes.new_zeros(len(prototypes)) if offsets is None else offsets
    return _form(x, x.shape[1]).best_matches(x.detach(), prototypes, offsets, group, groups, unit)


def refine(features: Tensor, voxel_of: Tensor, point_inputs: Tensor, weights: tuple[Tensor, ...]) -> Tensor:
    """x + mlp(x), where x = features[voxel_of] + point_inputs @ weights[0]. The other weights are the mlp's."""
    detail, w1, b1, w2 = weights
    x = linear(point_inputs, detail, features.index_select(0, voxel_of))
    return mlp(x, w1, b1, w2, x)


def classify(
    features: Tensor,
    voxel_of: Tensor,
    point_inputs: Tensor,
    weights: tuple[Tensor, ...],
    prototypes: Tensor,
    group: Tensor,
    kin: Tensor,
) -> tuple[Tensor, Tensor]:
    """top_two(best_matches(refine(...))), for points that come voxel by voxel, and prototypes of one length.

    The CPU writes no embedding to memory, and answers once for a voxel whose lead is far more than its points can
    change. They all get that lead.
    """
    if _form(features, features.shape[1]) is cpu and point_inputs.shape[1] == LANES:
        prototypes = prototypes[:, : features.shape[1]]
        return cpu.classify(features, voxel_of, point_inputs, weights, prototypes, group, kin)
    embeddings = refine(features, voxel_of, point_inputs, weights).float()
    return top_two(best_matches(embeddings, prototypes, group, kin.shape[0]), kin)


def voxels_with(chosen: Tensor, nearest: Tensor, voxel_of: Tensor, others: Tensor) -> Tensor:
    """In order, the voxels that hold a point whose `nearest` class is `chosen`, and those that `others` marks.

    The points come voxel by voxel.
    """
    if voxel_of.is_cpu:
        marked = others.numpy().copy()
        marked[points.voxels_with(chosen.numpy(), nearest.numpy(), voxel_of.numpy())] = True
        return torch.from_numpy(marked.nonzero()[0]).int()
    return others.int().index_add(0, voxel_of, chosen.index_select(0, nearest.int()).int()).nonzero()[:, 0].int()


def top_two(scores: Tensor, kin: Tensor) -> tuple[Tensor, Tensor]:
    """From (C, N) scores, each point's best class as int16, and its lead over the best that is not of its `kin`."""
    if _form(scores) is plain:
        best, nearest = scores.max(0)
        return nearest.short(), best - scores.masked_fill(kin[:, None] == kin[nearest], -torch.inf).amax(0)
    nearest, margin = map(torch.from_numpy, points.top_two(scores.numpy(force=True), kin.numpy()))
    return nearest, margin


def batches_operations(device: torch.device) -> bool:
    """Whether it has PyTorch's `foreach` and fused optimiser operations. MPS lacks some."""
    return device.type in ("cpu", "cuda")


def adamw(weights: list[Any], **settings: Any) -> torch.optim.AdamW:
    return torch.optim.AdamW(weights, fused=batches_operations(weights[0].device), foreach=False, **settings)
