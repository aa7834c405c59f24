from dataclasses import replace
from itertools import product

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from scenes import pyramid_of

from protopoint import ops
from protopoint.ops.cpu import features
from protopoint.ops.cpu.morton import GRID_SHIFT
from protopoint.ops.inputs import Inputs
from protopoint.vocabulary.points import Points


@st.composite
def clouds(draw):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    count = draw(st.integers(1, 300))
    xyz = rng.normal(size=(count, 3)) * draw(st.sampled_from([1, 4, 40])) + draw(st.sampled_from([0, -777, 6_000_000]))
    colour, returns = (rng.integers(256, size=(count, 3), dtype=np.uint8), rng.integers(4, size=count, dtype=np.uint8))
    return Points(xyz, colour, rng.random(count, np.float32), returns)


@given(clouds())
def test_each_point_is_in_the_voxel_of_its_absolute_cell(points):
    voxels = ops.voxelise(points.xyz, 0.5)
    cells = np.floor(points.xyz * 2 + GRID_SHIFT)
    assert np.array_equal((voxels.cells + voxels.corner)[voxels.voxel_of], cells[voxels.order])
    assert sorted(voxels.order) == list(range(len(points)))
    assert len(voxels) == len(np.unique(cells, axis=0))


@given(clouds())
def test_neighbours_and_parents_match_a_brute_force_search(points):
    voxels = ops.voxelise(points.xyz, 1.0)
    pyramid, cells = pyramid_of(voxels, 3), voxels.cells
    for level in range(3):
        row_of = {tuple(cell): row for row, cell in enumerate(cells)}
        expected = np.array(
            [[row_of.get(tuple(cell + step), -1) for step in product((-1, 0, 1), repeat=3)] for cell in cells]
        )
        assert len(row_of) == len(cells)
        assert np.array_equal(pyramid.neighbours[level].table, expected)
        assert np.array_equal(pyramid.neighbours[level].masks, (expected >= 0) @ 2 ** np.arange(27))
        if level < 2:
            coarser = cells[pyramid.children[level].table.amax(1).numpy()] // 2
            assert np.array_equal(coarser[pyramid.parent_of(level).numpy()], cells // 2)
            cells = coarser


@given(clouds(), clouds())
def test_packed_clouds_are_convolved_as_if_apart(first, second):
    parts = [pyramid_of(ops.voxelise(points.xyz, 1.0), 3) for points in (first, second)]

    def through(pyramid):
        x = ops.convolve(torch.ones(sum(pyramid.sizes), 16), pyramid.around(0), torch.ones(27, 16))
        return ops.convolve(ops.convolve(x, pyramid.down(0), torch.ones(8, 16)), pyramid.up(0), torch.ones(8, 16))

    assert torch.equal(through(ops.Pyramid.join(parts)), torch.cat([through(part) for part in parts]))


@given(clouds(), st.sampled_from([1 / 255, 1, 65535]))
def test_inputs_ignore_order_duplicates_and_the_scale_of_intensity(points, scale):
    rows = np.random.default_rng(0).permutation(np.append(np.arange(len(points)), np.arange(0, len(points), 3)))
    other = replace(points, intensity=points.intensity * np.float32(scale)).take(rows)
    torch.testing.assert_close(
        Inputs.build(other, 1.0, 3).of_voxels, Inputs.build(points, 1.0, 3).of_voxels, atol=1e-4, rtol=0
    )


def test_a_clump_of_low_echoes_is_not_taken_for_the_ground():
    ground = np.random.default_rng(0).random((4000, 3)) * [40, 40, 0.1]
    noisy = np.vstack([ground, [[20, 20, -50], [23, 20, -50], [26, 20, -51]]])
    assert Inputs.build(Points(noisy), 1.0, 3).of_voxels[:, features.ABOVE + 2].max() < 0.2


def test_a_point_far_above_leaves_the_others_in_their_cells():
    xyz = np.array([[0.5, 0.5, 0.5], [1.5, 0.5, 0.5], [2.5, 0.5, 0.5], [0, 0, 1e9]])
    voxels = ops.voxelise(xyz, 1.0)
    assert {(0, 0, 0), (1, 0, 0), (2, 0, 0)} < set(map(tuple, voxels.cells + voxels.corner))
