"""What a GPU runs, in plain PyTorch, against the numba kernels."""

from dataclasses import astuple

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

import protopoint as pp
from protopoint.ops.scene import Scene
from protopoint.points import ATTRIBUTES, Points

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def assert_both_forms_agree(points, voxel_size):
    found, expected = Scene.build_on(DEVICE, points, voxel_size, 4), Scene.build(points, voxel_size, 4)
    for part, other in zip(astuple(found.voxels), astuple(expected.voxels), strict=True):
        np.testing.assert_array_equal(part, other, strict=True)
    torch.testing.assert_close(astuple(found.pyramid), astuple(expected.pyramid), check_device=False)
    torch.testing.assert_close(found.inputs.cpu(), expected.inputs, atol=2e-3, rtol=0)
    some = expected.voxels.order[::3].copy(), expected.voxels.voxel_of[::3].copy()
    torch.testing.assert_close(found.point_inputs(*some).cpu(), expected.point_inputs(*some), atol=2e-3, rtol=0)


@given(st.integers(1, 3000), st.sets(st.sampled_from(ATTRIBUTES)), st.sampled_from([0.0, -50.0, 6.8e6]))
def test_both_forms_agree_on_ground_with_strays_and_duplicates(count, attributes, origin):
    rng = np.random.default_rng(count)
    xyz = rng.random((count, 3)) * [30, 12, 1]
    xyz[:, 2] += rng.normal(0, 15, count) * (rng.random(count) < 0.03)
    points = Points(
        xyz + origin,
        rng.integers(256, size=(count, 3), dtype=np.uint8),
        rng.random(count, np.float32) * 900,
        rng.integers(4, size=count, dtype=np.uint8),
    )
    assert_both_forms_agree(points.take(rng.integers(count, size=count)).only(tuple(attributes)), 0.4)


def test_both_forms_agree_on_a_real_street(real_data):
    cloud = pp.read(min((real_data / "street" / "train").rglob("*.bin")))
    assert_both_forms_agree(Points.of(cloud), 0.15)
