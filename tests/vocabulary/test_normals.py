import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.spatial.transform import Rotation

from protopoint.ops.normals import fit_planes


@given(st.integers(0, 9999))
def test_a_turned_rectangle_gives_its_centre_normal_and_variances(seed):
    rng = np.random.default_rng(seed)
    turn, centre = Rotation.from_quat(rng.normal(size=4)), rng.uniform(-100, 100, 3)
    corners = turn.apply([[3, 1, 0], [3, -1, 0], [-3, 1, 0], [-3, -1, 0]]) + centre
    planes = fit_planes(corners, lambda values: values.mean(axis=0, keepdims=True))
    assert planes.centres[0] == approx(centre)
    assert abs(planes.normals[0] @ turn.apply([0, 0, 1])) == approx(1)
    assert planes.variances[0] == approx([0, 1, 9], abs=1e-9)
