import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path as Outline

from protopoint.viewer.display import Display
from protopoint.viewer.selecting import Sight, Slab

MAP = np.array([650_000.0, 6_860_000.0, 100.0])
# From 20 m above the origin, where a metre is 10 pixels
FROM_ABOVE = {"matrix": [2, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0, -1, 0, 0, 0, 20], "width": 200, "height": 200}


def taken(sight, xyz, codes=None, **reach):
    display = Display(np.arange(len(xyz)), MAP, xyz, np.zeros((2, 3)), 0.1)
    return sight.takes(xyz + MAP, np.zeros(len(xyz), int) if codes is None else codes, display, **reach)


def sheet(half, height):
    steps = np.arange(-half, half, 0.1) + 0.05
    return np.column_stack([*(axis.ravel() for axis in np.meshgrid(steps, steps)), np.full(len(steps) ** 2, height)])


@given(st.integers(0, 1000), st.integers(3, 30))
def test_a_lasso_takes_the_points_in_front_of_the_camera_that_fall_inside_it(seed, corners):
    rng = np.random.default_rng(seed)
    angles = np.sort(rng.uniform(0, 2 * np.pi, corners))
    outline = np.column_stack([np.cos(angles), np.sin(angles)]) * rng.uniform(0.2, 1, (corners, 1))
    xyz, matrix = rng.normal(size=(2000, 3)), rng.normal(size=(4, 4))
    clip = np.column_stack([xyz, np.ones(len(xyz))]) @ matrix.T
    expected = Outline(outline).contains_points(clip[:, :2] / clip[:, 3:]) & (clip[:, 3] > 0)
    sight = Sight(matrix=matrix.T.ravel().tolist(), width=2400, height=1600)
    area = sight.lasso([((1 + x) * 1200, (1 - y) * 800) for x, y in outline])
    found = taken(sight, np.vstack([xyz, np.full(3, np.nan)]), area=area)
    assert not found[-1] and (found[:-1] != expected).sum() <= 6  # those on the line itself


def test_a_brush_takes_what_lies_within_its_radius_of_the_stroke():
    xyz, sight = sheet(8, 0), Sight(**FROM_ABOVE)
    found = taken(sight, xyz, area=sight.brush([(60, 80), (140, 80)], 10))
    distance = np.hypot(np.maximum(abs(xyz[:, 0]) - 4, 0), xyz[:, 1] - 2)
    assert found[distance < 0.85].all() and not found[distance > 1.15].any()


def test_visible_only_leaves_out_what_is_covered_unless_the_cover_is_hidden_or_cut_away():
    floor, roof = sheet(5, 0), sheet(2, 4)
    xyz, codes = np.vstack([floor, roof]), np.repeat([2, 6], [len(floor), len(roof)])
    beside = abs(xyz[:, :2]).max(1)  # the roof covers the floor out to 2.5 m
    options = FROM_ABOVE | {"front_only": True, "diameter": 0.19, "limits": (1.6, 14)}
    found = taken(Sight(**options), xyz, codes)
    assert found[(codes == 6) | (beside > 2.8)].all() and not found[(codes == 2) & (beside < 2.4)].any()
    for gone in ({"hidden": [6]}, {"slab": Slab(normal=(0, 0, 1), low=-1, high=1)}):
        assert np.array_equal(taken(Sight(**options, **gone), xyz, codes), codes == 2)
