"""The ground surface within a tile."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.interpolate import LinearNDInterpolator

from protopoint.ops.ground import REACH, STEPS
from protopoint.ops.heights import heights_above, with_measured_bands

seeds = st.integers(0, 9999)


def rough_ground(rng, density, side=60):
    return rng.random((int(density * side**2), 3)) * [side, side, 1]


@given(seeds, st.sampled_from([0.2, 1, 8]))
def test_the_surface_is_the_delaunay_tin_of_the_most_central_points(seed, density):
    ground = rough_ground(np.random.default_rng(seed), density, side=40)
    ground[:, :2] = (np.floor(ground[:, :2] * STEPS) + 0.5) / STEPS
    x, y = ground[:, :2].T % 1 - 0.5
    ground = ground[np.lexsort((ground[:, 2], x, y, x**2 + y**2))]
    vertices = ground[np.unique(ground[:, :2] // 1, axis=0, return_index=True)[1]]
    centres = np.mgrid[10.5:30, 10.5:30, 0:1].reshape(3, -1).T
    expected = LinearNDInterpolator(vertices[:, :2], vertices[:, 2])(centres[:, :2])
    # Four vertices on one circle have two triangulations.
    assert np.mean(abs(-heights_above(ground, centres, 1.0) - expected) < 1e-5) > 0.99


def test_ground_on_a_regular_grid_or_a_line_gives_its_plane():
    places = np.array([[10.2, 11.7, 5], [12.5, 12.5, 5], [13, 14, 5]])
    for step in (0.5, 1, 3):
        x, y = np.mgrid[0.5:30:step, 0.5:30:step].reshape(2, -1)
        assert heights_above(np.column_stack([x, y, 0.1 * x]), places, 1.0) == approx(5 - 0.1 * places[:, 0], abs=0.001)
    assert heights_above(np.column_stack([x, x, np.full(len(x), 2)]), places, 1.0) == approx([3, 3, 3])


@given(seeds, st.sampled_from([0.01, 0.3, 4]))
def test_order_duplicates_and_cuts_change_no_band(seed, density):
    rng = np.random.default_rng(seed)
    ground, plants = rough_ground(rng, density), rough_ground(rng, 0.5) * [1, 1, 4]
    xyz, codes = np.vstack([ground, plants]), np.repeat([2, 4], [len(ground), len(plants)])
    whole = with_measured_bands(codes, xyz, np.arange(len(xyz)), (0.5, 1.5), 0.75)
    assert set(whole) == {2, 3, 4, 5}
    edge = rng.uniform(20, 40)
    seen = np.flatnonzero(xyz[:, 0] < edge + (REACH + 2) * 0.75)
    rows = rng.permutation(np.append(seen, rng.choice(seen, 500)))
    core = xyz[rows, 0] < edge
    assert np.array_equal(with_measured_bands(codes[rows], xyz, rows, (0.5, 1.5), 0.75)[core], whole[rows[core]])


def test_absurd_coordinates_have_no_height():
    far = np.array([[1e30, -1e30, 0]])
    assert np.isnan(heights_above(far, far, 0.75)).all()


@given(seeds)
def test_only_points_above_the_ceiling_go_unmeasured(seed):
    rng = np.random.default_rng(seed)
    ground, xyz = rough_ground(rng, 1), rough_ground(rng, 0.2) * [1, 1, 5]
    exact, quick = heights_above(ground, xyz, 1.0), heights_above(ground, xyz, 1.0, ceiling=1.5)
    skipped = quick == np.inf
    assert skipped.any() and exact[skipped].min() > 1.5
    assert np.array_equal(quick[~skipped], exact[~skipped])
