import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from protopoint.ops.cpu import context, features
from protopoint.ops.heights import heights_above
from protopoint.ops.inputs import Inputs
from protopoint.ops.surround import Surround
from protopoint.segment.driver import tiles_of
from protopoint.segment.records import ReceptiveField
from protopoint.segment.tiles import Grid
from protopoint.vocabulary.points import Points

STEPS_ALL_ROUND, STEPS_HALF_ROUND = features.VOXEL_WIDTH + 7, features.VOXEL_WIDTH + 9


def land(height, side=200, seed=0):
    xy = np.random.default_rng(seed).random((side * side // 2, 2)) * side
    return np.column_stack([xy, height(*xy.T)])


def by_point(points):
    inputs = Inputs.build(points, 1.0, 3, wide_context=True)
    entries = inputs.entries_of(np.arange(len(points)))
    return np.hstack([inputs.of_voxels[inputs.voxels.voxel_of[entries]], inputs.of_points(entries)])


@pytest.mark.parametrize(
    ("height", "all_round", "half_round"),
    [
        (lambda x, y: 6.0 * (np.maximum(abs(x - 100), abs(y - 100)) < 80), True, True),
        (lambda x, y: 6.0 * (abs(x - 100) < 80), False, True),
        (lambda x, y: 20 * np.exp(-((x - 100) ** 2 + (y - 100) ** 2) / 3000), False, False),
    ],
    ids=["roof", "terrace", "hill"],
)
def test_steps_tell_a_wide_roof_from_a_terrace_and_a_hill(height, all_round, half_round):
    xyz = land(height)
    middle = by_point(Points(xyz))[np.abs(xyz[:, :2] - 100).max(1) < 10].mean(0)
    assert (middle[STEPS_ALL_ROUND] > 0.7, middle[STEPS_HALF_ROUND] > 0.7) == (all_round, half_round)


@settings(max_examples=4)
@given(st.integers(0, 1000), st.sampled_from([0.0, -3000.0, 6.8e6]))
def test_the_inputs_are_the_same_in_any_tile(seed, origin):
    xyz = land(lambda x, y: 9 * np.sin(x / 30) + 5 * (np.sin(x / 17 + seed) * np.sin(y / 23) > 0.3), 330, seed)
    points = Points(xyz + np.array([origin, origin, 500]))
    [load] = tiles_of(points, ReceptiveField(1.0, wide_context=True))
    [(_, order, every)] = load()
    whole = by_point(every)[order.argsort()]
    for load in list(tiles_of(points, ReceptiveField(1.0, wide_context=True), Grid(1.0, 64)))[seed % 5 :: 5]:
        [(tile, rows, seen)] = load()
        core = tile.depth(np.floor(points.xyz[rows]).astype(int), np.zeros(3, int)) > 0
        wide = slice(features.ONE + 1, None)
        assert np.mean(np.abs(by_point(seen)[core, wide] - whole[rows[core], wide]) > 0.01 if core.any() else 0) < 1e-3


@given(st.integers(0, 1000), st.integers(1, 5))
def test_the_surround_is_each_cells_lowest_point_in_any_order(seed, chunks):
    xyz, surround = np.random.default_rng(seed).integers(-150, 150, (300, 3)) + 0.5, Surround(1.0)
    for chunk in np.array_split(xyz, chunks):
        surround.add(chunk)
    lowest = {}
    for x, y, z in xyz:
        cell = ((x // context.CELL + 0.5) * context.CELL, (y // context.CELL + 0.5) * context.CELL)
        lowest[cell] = min(z, lowest.get(cell, z))
    assert {(x, y): z for x, y, z in surround.around(np.zeros((2, 2)))} == lowest


@given(st.floats(-1, 1), st.floats(-1, 1))
def test_no_slope_misleads_the_planes(east, north):
    xyz = np.vstack([land(lambda x, y: east * x + north * y, 60, seed) for seed in range(8)])
    inner = by_point(Points(xyz))[np.abs(xyz[:, :2] - 30).max(1) < 12]
    assert np.abs(inner[:, features.VOXEL_WIDTH + context.WIDTH :][:, [0, 1, 2, -1]]).mean(0).max() < 0.15


def test_heights_follow_a_slope_and_span_small_gaps_only():
    ground = np.vstack([land(lambda x, y: 0.3 * x, 60, seed) for seed in range(6)])
    ground = ground[np.abs(ground[:, :2] - 20).max(1) > 2]
    places = np.array([[40, 40, 13.0], [20, 20, 9], [200, 20, 0]])
    np.testing.assert_allclose(heights_above(ground, places, 1.0), [1, 3, np.nan], atol=0.3)
