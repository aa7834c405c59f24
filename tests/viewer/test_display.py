import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protopoint.viewer.display import Display

MAP = np.array([650_000.0, 6_860_000.0, 100.0])


@given(st.integers(0, 3000), st.integers(4, 1000), st.floats(0, 1))
def test_thinning_keeps_within_its_room_and_keeps_the_few_unknown_points(count, most, share):
    rng = np.random.default_rng(count)
    xyz, unknown = MAP + 100 * rng.random((count, 3)), rng.random(count) < share**4
    display = Display.of(xyz, unknown, most)
    assert min(count, 0.75 * most) <= len(display.rows) <= most and (np.diff(display.rows) > 0).all()
    np.testing.assert_allclose(display.positions + display.origin, xyz[display.rows], atol=1e-4, rtol=0)
    if unknown.sum() <= most // 4:
        assert unknown[display.rows].sum() == unknown.sum()


def test_a_stray_point_and_one_with_no_position_leave_the_view_as_it_is():
    xyz = MAP + np.random.default_rng(0).random((40_000, 3)) * [100, 100, 0]
    xyz[0], xyz[1] = np.nan, 1e6
    display = Display.of(xyz, np.zeros(len(xyz), bool))
    assert display.rows[0] == 1 and np.ptp(display.box, axis=0).max() < 170
    assert display.spacing == pytest.approx(0.5, rel=0.15)
