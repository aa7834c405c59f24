import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from protopoint.ops import plain
from protopoint.ops.cpu import points as cpu
from protopoint.ops.point_sets import PointSet, group_max

cloud_sizes = st.lists(st.integers(1, 60), min_size=1, max_size=3)


def scattered(count, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).random((count, 3), np.float32) * 20)


@given(cloud_sizes, st.integers(1, 16))
def test_neighbours_are_the_nearest_of_the_same_cloud(sizes, count):
    points = PointSet(scattered(sum(sizes)), sizes)
    rows, first = points.nearest(points, count), 0
    for cloud, found in zip(points.positions.split(sizes), rows.split(sizes), strict=True):
        order = torch.cdist(cloud.double(), cloud.double()).argsort(1)
        assert torch.equal(found - first, order[:, torch.arange(count) % min(count, len(cloud))])
        first += len(cloud)


def test_the_plain_search_finds_what_the_tree_finds_far_from_the_origin():
    positions = scattered(7000) * torch.tensor([30, 1, 1]) + 2000
    positions = positions[positions[:, 0].argsort()]
    points, queries = PointSet(positions, [7000]), PointSet(positions[:2500] + 0.25, [2500])
    brute, tree = plain.nearest(positions, queries.positions, 16), points.nearest(queries, 16)
    torch.testing.assert_close(*(points.offsets(rows, queries).norm(dim=2) for rows in (brute, tree)))


def farthest_by_definition(points, count):
    """From the first point, each pick is the one farthest from all picks so far."""
    picks, gaps = [0], torch.full_like(points[:, 0], torch.inf)
    while len(picks) < count:
        gaps = gaps.minimum((points - points[picks[-1]]).square().sum(1))
        picks.append(int(gaps.argmax()))
    return picks


@given(st.integers(1, 600), st.integers(0, 99))
def test_farthest_point_sampling_matches_its_plain_form(size, seed):
    points = scattered(size, seed).mul(8).round()  # whole numbers: both forms round alike, and ties occur
    points, count = points[points[:, 0].argsort()], size // 4 + 1
    assert cpu.farthest(points.numpy(), count).tolist() == farthest_by_definition(points, count)


def test_sampling_keeps_a_point_of_every_cloud():
    points = PointSet(scattered(43), [1, 40, 2])
    sample = points.farthest(4)
    assert sample.sizes == [1, 10, 1]
    assert torch.equal(sample.positions[[0, 1, -1]], points.positions[[0, 1, 41]])


def test_grid_pooling_averages_each_cell_of_each_cloud():
    points = PointSet(torch.tensor([[0.0, 0, 0], [3, 0, 0], [1, 1, 1], [1, 0, 0]]), [3, 1])
    pooled, cell_of = points.on_grid(2)
    assert (pooled.sizes, cell_of.tolist()) == ([2, 1], [0, 1, 0, 2])
    assert pooled.positions.tolist() == [[0.5, 0.5, 0.5], [3, 0, 0], [1, 0, 0]]


@pytest.mark.parametrize("rows", [7, 200])
def test_pooled_maxima_and_their_gradients_match_the_plain_form(rows):
    torch.manual_seed(0)
    x, group = torch.randn(rows, 24, requires_grad=True), torch.randperm(rows) % 7
    fast, slow = group_max(x, group, 7), plain.group_max(x, group, 7)
    assert torch.equal(fast, slow)
    assert torch.equal(*(torch.autograd.grad(out.square().sum(), x)[0] for out in (fast, slow)))
