import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from protopoint.products.stems import stem_cells, stem_of

BASE = np.array([652_000.3, 6_862_000.7, 411.0])
seeds = st.integers(0, 2**32 - 1)


def bark(rng, diameter, lean=0.0, arc=360, points=4000):
    """Of a stem that stands at the origin. Angles are in degrees."""
    turn, along = rng.uniform(0, 7) + np.radians(rng.uniform(0, arc, points)), rng.uniform(-1, 4, points)
    radius = diameter / 2 + rng.normal(0, 0.003, points)
    upright = np.column_stack([radius * np.cos(turn), radius * np.sin(turn), along])
    xyz = Rotation.from_euler("xz", [lean, rng.uniform(0, 360)], degrees=True).apply(upright)
    return xyz[xyz[:, 2] > 0]


def measured(*parts, has_ground=True):
    heights = [xyz[:, 2] if has_ground else np.full(len(xyz), np.nan) for xyz in parts]
    packed = [stem_cells(xyz + BASE, up, np.zeros(len(xyz), int), 1)[0] for xyz, up in zip(parts, heights, strict=True)]
    return stem_of(packed)


@given(seeds, st.floats(0.07, 1.2), st.floats(0, 25), st.floats(150, 360), st.booleans())
def test_a_diameter_is_measured_across_a_leaning_stem_from_one_side(seed, diameter, lean, arc, has_ground):
    rng = np.random.default_rng(seed)
    twigs = rng.uniform([-0.8, -0.8, 0.1], [0.8, 0.8, 3], (150, 3))
    stem = measured(np.vstack([bark(rng, diameter, lean, arc), twigs]), has_ground=has_ground)
    assert stem.diameter == pytest.approx(diameter, abs=0.01)
    np.testing.assert_allclose(stem[:3], BASE, atol=0.05)


@given(seeds)
def test_it_makes_no_difference_how_tiles_cut_a_stem(seed):
    rng = np.random.default_rng(seed)
    xyz = bark(rng, 0.3, lean=10)
    is_west = xyz[:, 0] < np.quantile(xyz[:, 0], rng.uniform(0.1, 0.9))
    np.testing.assert_allclose(measured(xyz[~is_west], xyz[is_west]), measured(xyz), rtol=0, atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("what", ["a sliver", "a few points", "hidden", "a board", "a thicket", "three canes"])
def test_a_diameter_is_left_empty_rather_than_guessed(what, seed):
    rng = np.random.default_rng(seed)
    whole, canes = bark(rng, 0.4), np.array([[0.2, 0, 0], [0, 0.2, 0], [-0.2, 0, 0]])
    xyz = {
        "a sliver": bark(rng, 0.4, arc=50),
        "a few points": whole[:20],
        "hidden": whole[whole[:, 2] > 1.9],
        "a board": rng.uniform(0, [0.5, 0.005, 3], (2000, 3)),
        "a thicket": rng.uniform(0, [0.8, 0.8, 3], (2000, 3)),
        "three canes": np.vstack([bark(rng, 0.01, points=500) + cane for cane in canes]),
    }[what]
    stem = measured(xyz)
    assert np.isnan(stem.diameter) and stem.z == pytest.approx(BASE[2], abs=0.01)


def test_a_tree_with_no_wood_has_no_stem():
    assert np.isnan(stem_of([b""])).all()
