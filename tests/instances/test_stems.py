"""Grouping cells into trees, on made-up cells whose trees are known."""

from functools import partial

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree

from protopoint.instances.nearby import lowest_in_cubes, nearest
from protopoint.instances.stems import CELL, CROWN, GROUND, STEM, stems_of

seeds = st.integers(0, 2**32 - 1)


def tree(rng, base, height, radius, lean=(0, 0)):
    up = np.arange(0.15, height - radius, CELL)[:, None]
    stem = base + up * [*lean, 1]
    cube = np.mgrid[-radius:radius:CELL, -radius:radius:CELL, -radius:radius:CELL].reshape(3, -1).T
    ball = cube[np.linalg.norm(cube, axis=1) < radius]
    crown = stem[-1] + ball + rng.normal(0, 0.04, ball.shape)
    return np.vstack([stem, crown]), np.repeat([STEM, CROWN], [len(stem), len(crown)])


def floor(slope=0.0):
    x, y = np.mgrid[-3:14:CELL, -3:14:CELL].reshape(2, -1)
    return np.column_stack([x, y, slope * x]), np.full(len(x), GROUND)


def grouped(*parts):
    """The stems of each part's cells."""
    xyz, kinds = map(np.concatenate, zip(*parts, strict=True))
    return np.split(stems_of(xyz, kinds), np.cumsum([len(part[0]) for part in parts])[:-1])


def assert_one_id_each(found, least=0.95):
    ids = [stems[0] for stems in found]
    assert min(ids) >= 0 and len(set(ids)) == len(ids) and set(np.concatenate(found)) <= {-1, *ids}
    assert all(np.mean(stems == stems[0]) >= least for stems in found)


@settings(max_examples=10)
@given(seeds, st.floats(-0.6, 0.6), st.booleans())
def test_each_tree_gets_one_id_on_any_slope_with_or_without_ground(seed, slope, has_ground):
    rng = np.random.default_rng(seed)
    places = np.mgrid[0:12:5, 0:12:5].reshape(2, -1).T + rng.uniform(-0.3, 0.3, (9, 2))
    lean = rng.uniform(-0.15, 0.15, 2)
    trees = [tree(rng, [x, y, slope * x], rng.uniform(8, 14), rng.uniform(1, 1.8), lean) for x, y in places]
    found = grouped(*trees, *[floor(slope)] * has_ground)
    assert_one_id_each(found[:9])
    assert not has_ground or (found[9] == -1).all()


def test_a_small_tree_under_a_large_one_keeps_its_crown():
    rng = np.random.default_rng(0)
    assert_one_id_each(grouped(tree(rng, [0, 0, 0], 18, 4), tree(rng, [2.2, 0, 0], 6, 1.3), floor())[:2])


def test_a_stem_that_is_hidden_for_two_metres_is_still_one_tree():
    xyz, kinds = tree(np.random.default_rng(0), [0, 0, 0], 15, 2)
    seen = np.abs(xyz[:, 2] - 5) > 1
    assert_one_id_each(grouped((xyz[seen], kinds[seen]), floor())[:1])


def test_a_fork_is_one_tree_even_where_leaves_beside_it_were_taken_for_ground():
    rng = np.random.default_rng(0)
    parts = tree(rng, [0, 0, 0], 20, 2), tree(rng, [0, 0, 10], 11, 2, lean=(0.5, 0))
    false_ground = np.array([[3.0, 0, 14]]), np.array([GROUND])
    assert_one_id_each([np.concatenate(grouped(*parts, false_ground)[:2])])


def test_a_stump_and_a_hedge_are_no_trees():
    stump = np.arange(0.15, 1.8, CELL)[:, None] * [0, 0, 1], np.full(6, STEM)
    hedge = np.mgrid[5:12:CELL, 0:1:CELL, 0:3:CELL].reshape(3, -1).T
    for parts in ([stump], [(hedge, np.full(len(hedge), CROWN))], []):
        assert (np.concatenate(grouped(*parts, floor())) == -1).all()


@given(seeds, st.integers(0, 300), st.floats(0.2, 5))
def test_the_grid_finds_what_a_k_d_tree_finds(seed, cells, reach):
    rng = np.random.default_rng(seed)
    xyz, places = np.split(rng.uniform(-3, 3, (cells + 20, 3)) + rng.choice([0, 6e6], 3) * [1, -1, 0], [cells])
    search = partial(KDTree(xyz).query, distance_upper_bound=reach)
    np.testing.assert_array_equal(nearest(xyz, 5, reach, to=places), search(places, 5)[1])
    np.testing.assert_array_equal(nearest(xyz, 5, reach), search(xyz, 6)[1][:, 1:])
    lowest, cube_of = lowest_in_cubes(xyz, reach)
    assert len(lowest) == len(np.unique(np.floor(xyz / reach), axis=0))
    assert (np.floor(xyz[lowest[cube_of]] / reach) == np.floor(xyz / reach)).all()
    assert (xyz[lowest[cube_of], 2] <= xyz[:, 2]).all()
