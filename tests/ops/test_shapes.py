import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from protopoint import ops
from protopoint.ops import plain
from protopoint.ops.cpu import shapes as kernels
from protopoint.ops.inputs import Inputs
from protopoint.vocabulary.points import Points

NORMAL_Z = kernels.FIRST_SHAPE - 1
DEPTH = kernels.FIRST_SHAPE + 4 * kernels.OF_SHAPE - 1  # at the scale that is wider than the panel


def described(xyz, colour=None, levels=3):
    """The inputs, and each point's row of shapes."""
    inputs = Inputs.build(Points(xyz, colour), 1.0, levels).with_shapes()
    cell_of = inputs.tables.parents[0][0].max(1)[inputs.voxels.voxel_of]
    return inputs, inputs.shapes.of_cells[cell_of[inputs.entries_of(np.arange(len(xyz)))]]


def room(seed=0):
    """A floor and a wall, in which a panel is set back."""
    along, out = np.random.default_rng(seed).random((2, 12_000)) * [[60], [40]]
    panel = (abs(along - 30) < 6) & (abs(out - 20) < 6)
    wall = np.column_stack([along, 5.3 - 1.5 * panel, out + 5.3])
    return np.vstack([wall, np.column_stack([along, out + 5.3, np.full(len(out), 5.3)])]), panel


def test_a_panel_is_set_back_from_its_wall_and_the_floor_faces_up():
    xyz, panel = room()
    wall, floor = np.split(described(xyz)[1], 2)
    assert np.median(floor[:, NORMAL_Z]) > 0.99 and np.median(abs(wall[:, NORMAL_Z])) < 0.05
    assert np.median(wall[panel, DEPTH]) > 0.3 > 0.1 > np.median(wall[~panel, DEPTH])


def test_shapes_do_not_depend_on_the_place_or_on_the_levels_of_the_network():
    xyz = room()[0].round(2) + 0.004
    here, far = described(xyz)[1], described(xyz + np.array([16 * 251, -16 * 40_000, 16 * 9]), levels=6)[1]
    np.testing.assert_allclose(here[:, NORMAL_Z:], far[:, NORMAL_Z:], atol=0.01)


def test_a_room_in_the_mirror_has_the_same_shapes():
    xyz = room()[0]
    before, after = (described(points)[1][:, NORMAL_Z:] for points in (xyz, xyz[:, [1, 0, 2]]))
    assert np.mean(abs(before - after) < 0.05) > 0.99


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.integers(1, 300), st.tuples(*[st.sampled_from([0, 1, 40, 3000])] * 3))
def test_any_cloud_has_finite_shapes_and_a_mean_over_its_neighbours(seed, count, extent):
    rng = np.random.default_rng(seed)
    inputs, rows = described(rng.random((count, 3)) * extent, rng.integers(256, size=(count, 3), dtype=np.uint8))
    likeness = inputs.shapes.likeness
    assert np.isfinite(rows).all() and not likeness[inputs.tables.neighbours[1][0] < 0].any()
    np.testing.assert_allclose(likeness.sum(1), 1, atol=1e-5)


@pytest.mark.parametrize("form", [ops, plain])
def test_values_spread_along_a_surface_and_stop_where_its_colour_changes(form):
    xyz = np.column_stack([np.mgrid[:40, :10].reshape(2, -1).T + 0.3, np.full(400, 0.3)])
    colour = np.repeat(np.where(xyz[:, :1] < 20, 40, 250), 3, axis=1).astype(np.uint8)
    inputs = described(xyz, colour)[0]
    dark = torch.from_numpy(inputs.shapes.of_cells[:, kernels.FIRST_COLOUR] < 0)
    links, weights = ops.Pyramid.of(inputs.voxels, inputs.tables).around(1), torch.from_numpy(inputs.shapes.likeness)
    spread = form.diffuse(dark * torch.arange(len(dark)).remainder(2).float(), links, weights, 40)
    assert abs(spread[dark] - 0.5).max() < 0.15 and spread[~dark].max() < 1e-3
