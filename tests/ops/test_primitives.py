import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scenes import pyramid_of

from protopoint import ops
from protopoint.ops import memory, plain, primitives
from protopoint.ops.cpu import autograd as cpu
from protopoint.support import threads

seeds, rows, widths = st.integers(0, 1000), st.integers(1, 200), st.sampled_from([16, 32, 48, 64, 80, 112])


def agree(name, *arguments):
    """The kernel's values and gradients are the plain form's."""
    leaves = [argument.requires_grad_() for argument in arguments if isinstance(argument, torch.Tensor)]
    ours, theirs = (getattr(form, name)(*arguments) for form in (cpu, plain))
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-3)
    weights = torch.randn_like(theirs)
    gradients = [torch.autograd.grad((out * weights).sum(), leaves) for out in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=5e-3, rtol=1e-3)


def random_pyramid(seed, points, side=8):
    return pyramid_of(ops.voxelise(np.random.default_rng(seed).random((points, 3)) * side, 1.0), 3)


@given(seeds, rows, widths, widths, st.booleans())
def test_linear_matches_the_plain_form(seed, rows, inputs, outputs, residual):
    torch.manual_seed(seed)
    agree(
        "linear", torch.randn(rows, inputs), torch.randn(inputs, outputs), torch.randn(rows if residual else 1, outputs)
    )


@given(seeds, rows, widths, widths, widths, st.booleans())
def test_mlp_matches_the_plain_form(seed, rows, inputs, hidden, outputs, residual):
    torch.manual_seed(seed)
    weights = torch.randn(inputs, hidden) / 4, torch.randn(1, hidden), torch.randn(hidden, outputs) / 4
    agree("mlp", torch.randn(rows, inputs), *weights, torch.randn(rows if residual else 1, outputs))


@given(seeds, rows, widths, st.sampled_from(["around", "down", "up"]))
def test_convolution_pooling_and_unpooling_match_the_plain_form(seed, points, width, kind):
    torch.manual_seed(seed)
    links = getattr(random_pyramid(seed, points), kind)(0)
    x, taps = torch.randn(len(links.backward or links.forward), width), links.forward.table.shape[1]
    agree("convolve", x, links, torch.randn(taps, width), torch.randn(len(links.forward), width))


@given(seeds, st.integers(1, 700), widths)
def test_a_fused_block_gives_what_its_steps_give(seed, points, width):
    torch.manual_seed(seed)
    links = random_pyramid(seed, points).around(0)
    x = torch.randn(len(links.forward), width)
    weights = torch.randn(27, width), torch.randn(width, 32) / 4, torch.randn(1, 32), torch.randn(32, width) / 4
    fused = torch.no_grad()(primitives.block)(x, links, *weights)
    torch.testing.assert_close(fused, primitives.block(x, links, *weights))


@given(seeds, rows, widths, st.booleans())
def test_best_matches_match_the_plain_form(seed, rows, width, unit):
    torch.manual_seed(seed)
    arguments = (
        torch.randn(rows, width),
        torch.randn(7, width),
        torch.randn(7) * (not unit),
        torch.arange(7) // 3,
        3,
        unit,
    )
    torch.testing.assert_close(cpu.best_matches(*arguments), plain.best_matches(*arguments), atol=1e-4, rtol=1e-4)


def test_work_split_over_threads_gives_the_same_gradients(monkeypatch):
    monkeypatch.setattr(threads, "_count", 3)
    monkeypatch.setattr(cpu, "_WORK_PER_THREAD", 1000)
    torch.manual_seed(0)
    links = random_pyramid(0, 300).around(0)
    x = torch.randn(len(links.forward), 16)
    agree("convolve", x, links, torch.randn(27, 16), torch.zeros(1, 16))
    agree("mlp", x, torch.randn(16, 32) / 4, torch.randn(1, 32), torch.randn(32, 16) / 4, torch.zeros(1, 16))
    agree("linear", x, torch.randn(16, 32), torch.zeros(1, 32))


@pytest.mark.parametrize("width", [5, 16])
def test_any_width_and_no_rows_are_taken(width):
    assert ops.linear(torch.ones(0, width), torch.ones(width, 16)).shape == (0, 16)
    assert ops.linear(torch.ones(3, width), torch.ones(width, 16)).eq(width).all()


def test_memory_is_reused_only_once_every_view_of_it_is_gone():
    first = memory.empty((100_003,))
    address, view = first.ctypes.data, torch.from_numpy(first[5:])
    del first
    assert (second := memory.empty((100_003,))).ctypes.data != address
    del view
    assert memory.empty((100_003,)).ctypes.data == address != second.ctypes.data
