"""Any direction may be up, and what is measured comes back in the input's coordinates."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scenes import BOX, CLASSES, shell
from scipy.spatial.transform import Rotation

import protopoint as pp
from protopoint.products.export import write_objects
from protopoint.vocabulary import frame
from protopoint.vocabulary.points import turning


@given(st.tuples(*[st.floats(-2, 2)] * 3).filter(lambda direction: np.abs(direction).max() > 0.1))
def test_a_direction_is_turned_to_z_by_a_rotation(direction):
    cloud = pp.PointCloud(np.vstack([np.eye(3), direction]), up=",".join(map(str, direction)), units="cm")
    assert frame.up_axis(cloud.up) == cloud.up
    turn, up = np.split(100 * cloud.metres(), [3])
    assert turn @ turn.T == approx(np.eye(3)) and np.linalg.det(turn) == approx(1)
    assert up[0] == approx([0, 0, np.linalg.norm(direction)], abs=1e-3)


@pytest.mark.parametrize("up", ["0,0,0", "1,2", "a,b,c", "nan,0,1", "inf,0,0", "1,2,3,4"])
def test_what_is_no_direction_is_refused(up):
    with pytest.raises(pp.SettingError, match="or a direction like"):
        pp.PointCloud(np.eye(3), up=up)


@pytest.mark.parametrize("angles", [(5, 25), (180, 0), (170, -12)])
def test_a_levelled_object_is_measured_upright_and_placed_in_the_input(tmp_path, angles):
    import pyogrio.raw
    import shapely

    turn, base = Rotation.from_euler("xy", angles, degrees=True), np.array([12, 5, -1.7])
    car = (shell(4000, [4, 1.8, 1.5]) - [2, 0.9, 0]) @ turning(0.5) + base
    cloud, ones = pp.PointCloud(turn.apply(car)), np.ones(len(car), np.uint32)
    result = pp.Result(ones * BOX, ones * BOX, ones.astype(np.uint8), ones.astype(np.float32), ones, CLASSES)
    result = replace(result, up=frame.up_named(turn.apply([0, 0, 1])))
    row = write_objects(tmp_path / "car.gpkg", cloud, result).row(0, named=True)

    assert [row[size] for size in ("length", "width", "height")] == approx([4, 1.8, 1.5], abs=0.06)
    assert [row[f"base_{axis}"] for axis in "xyz"] == approx(turn.apply(base), abs=0.03)
    ahead = turn.apply(turning(0.5)[0])
    assert row["heading"] == approx(np.degrees(np.arctan(ahead[1] / ahead[0])), abs=1)
    outline = shapely.from_wkb(pyogrio.raw.read(tmp_path / "car.gpkg")[2][0])
    assert outline.centroid.coords[0] == approx(turn.apply(base)[:2], abs=0.03)
