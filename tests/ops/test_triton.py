"""The Triton kernels against the plain forms: on a GPU where there is one, else in Triton's interpreter."""

import os

import pytest
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"  # read as Triton is imported
pytest.importorskip("triton")

from protopoint.ops import Links, plain, primitives  # noqa: E402
from protopoint.ops.plain.cells import adjacent, strided, within  # noqa: E402
from protopoint.ops.triton import autograd as triton_form  # noqa: E402
from protopoint.ops.triton import kernels  # noqa: E402


def links_of(kind, side):
    """The links, and how many rows they read."""
    torch.manual_seed(0)
    cells = (torch.rand(1, side, side, side) < (0.4 if side > 1 else 1)).nonzero().to(DEVICE)
    if kind == "around":
        return within(adjacent(cells), (3, 1, 3)), len(cells)
    coarser, down = strided(cells, (2, 2, 2))
    return (down, len(cells)) if kind == "down" else (Links(down.backward, down.forward), len(coarser))


def assert_forms_agree(name, links, *shapes):
    x, *rest = leaves = [torch.randn(shape, device=DEVICE, requires_grad=True) for shape in shapes]
    outs = [getattr(form, name)(x, links, *rest) for form in (triton_form, plain)]
    incoming = torch.randn_like(outs[1])
    found, expected = ((out, *torch.autograd.grad(out, leaves, incoming)) for out in outs)
    torch.testing.assert_close(found, expected, atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize(("kind", "side", "width"), [("around", 8, 40), ("down", 7, 16), ("up", 1, 3)])
def test_the_depthwise_kernel_and_its_gradients_match_the_plain_form(kind, side, width):
    links, sources = links_of(kind, side)
    rows, taps = links.forward.table.shape
    start = (1 if kind == "down" else rows, width)
    assert_forms_agree("convolve", links, (sources, width), (taps, width), start)


@pytest.mark.parametrize(("kind", "side", "widths"), [("around", 9, (40, 33)), ("up", 3, (5, 16))])
def test_the_full_kernel_and_its_gradients_match_the_plain_form(kind, side, widths, monkeypatch):
    monkeypatch.setattr(triton_form, "_PARTS", 2)  # fewer than the blocks of rows, as on a real scan
    links, sources = links_of(kind, side)
    assert_forms_agree("convolve_fully", links, (sources, widths[0]), (links.forward.table.shape[1], *widths))


@pytest.mark.parametrize(("rows", "widths", "starts"), [(300, (40, 70, 40), 300), (33, (48, 96, 16), 1)])
def test_the_mix_and_its_gradients_match_the_plain_form(rows, widths, starts):
    torch.manual_seed(0)
    shapes = (rows, widths[0]), widths[:2], (1, widths[1]), widths[1:], (starts, widths[2])
    leaves = [torch.randn(shape, device=DEVICE, requires_grad=True) for shape in shapes]
    incoming = torch.randn(rows, widths[2], device=DEVICE)
    outs = (form.mlp(*leaves) for form in (triton_form, plain))
    for found, right in zip(*((out, *torch.autograd.grad(out, leaves, incoming)) for out in outs), strict=True):
        # A GPU multiplies in TF32, which tips a few units over zero.
        assert (found - right).norm() <= (1e-5 if DEVICE == "cpu" else 0.04) * right.norm()


def test_inference_takes_the_fused_block_and_mix_which_match_the_plain_form(monkeypatch):
    links, rows = links_of("around", 5)
    shapes = (rows, 48), (9, 48), (48, 96), (1, 96), (96, 48)
    x, weight, *mix = (torch.randn(shape, device=DEVICE) for shape in shapes)
    expected = plain.mlp(plain.convolve(x, links, weight, None), *mix, x), plain.mlp(x, *mix, None)
    launches = []
    for name in ("block", "mlp", "depthwise"):
        monkeypatch.setattr(
            getattr(kernels, name), "pre_run_hooks", [lambda *_, name=name, **__: launches.append(name)]
        )
    monkeypatch.setattr(primitives, "triton_devices", {x.device})
    with torch.no_grad():
        found = primitives.block(x, links, weight, *mix), primitives.mlp(x, *mix)
    assert launches == ["block", "mlp"]
    torch.testing.assert_close(found, expected, atol=2e-3, rtol=1e-4)
