import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from protopoint import ops
from protopoint.ops import plain
from protopoint.ops.plain.cells import CUBE, adjacent, strided, within

SIDE = 9


def occupied(share, seed=0):
    torch.manual_seed(seed)
    grid = torch.rand(2, SIDE, SIDE, SIDE) < share
    grid[0, 4, 4, 4] = True
    return grid.nonzero()


def dense_convolution(cells, x, weight, shape, stride=1):
    """(clouds, x, y, z, channels), by PyTorch's own convolution."""
    grid = torch.zeros(2, SIDE, SIDE, SIDE, x.shape[1]).index_put(tuple(cells.T), x)
    kernel = weight.unflatten(0, shape).permute(4, 3, 0, 1, 2)
    padding = [side // 2 for side in shape]
    return functional.conv3d(grid.movedim(4, 1), kernel, stride=stride, padding=padding).movedim(1, 4)


@pytest.mark.parametrize("shape", [CUBE, (1, 3, 3), (3, 1, 3), (1, 1, 3)])
def test_a_sparse_convolution_is_the_dense_one_at_the_occupied_cells(shape):
    cells = occupied(0.2)
    links = within(adjacent(cells), shape)
    x, weight = torch.randn(len(cells), 16), torch.randn(links.forward.table.shape[1], 16, 48) / 10
    expected = dense_convolution(cells, x, weight, shape)[tuple(cells.T)]
    torch.testing.assert_close(ops.convolve_fully(x, links, weight), expected)


@pytest.mark.parametrize("stride", [(2, 2, 2), (2, 2, 1)])
def test_a_strided_convolution_gives_every_cell_that_the_dense_one_reaches(stride):
    cells = occupied(0.02)
    x, weight = torch.randn(len(cells), 16), torch.randn(27, 16, 16) / 10
    coarser, links = strided(cells, stride)
    expected = dense_convolution(cells, x, weight, CUBE, stride)
    inside = ((coarser >= 0) & (coarser < torch.tensor(expected.shape[:4]))).all(1)  # ours has no walls
    found = torch.zeros_like(expected)
    found[tuple(coarser[inside].T)] = ops.convolve_fully(x, links, weight)[inside]
    torch.testing.assert_close(found, expected)


@given(st.floats(0, 0.6), st.sampled_from([16, 32, 48]), st.sampled_from([16, 80]), st.booleans())
def test_the_kernel_and_its_gradients_match_the_plain_form(share, inputs, outputs, pools):
    cells = occupied(share)
    links = strided(cells, (2, 2, 1))[1] if pools else within(adjacent(cells), CUBE)
    x, weight = torch.randn(len(cells), inputs), torch.randn(27, inputs, outputs) / 20
    leaves, incoming = (x.requires_grad_(), weight.requires_grad_()), torch.randn(len(links.forward), outputs)
    outs = [form(x, links, weight) for form in (ops.convolve_fully, plain.convolve_fully)]
    fast, expected = ((out, *torch.autograd.grad(out, leaves, incoming)) for out in outs)
    torch.testing.assert_close(fast, expected, atol=2e-4, rtol=1e-4)
