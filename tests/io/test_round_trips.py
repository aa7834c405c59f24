import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from protopoint import io
from protopoint.errors import FileError
from protopoint.vocabulary.cloud import PointCloud

SUFFIXES = ["las", "laz", "ply", "pcd", "csv", "xyz", "npy", "npz"]
every_format = pytest.mark.parametrize("suffix", SUFFIXES)


def again(path, cloud, result=None):
    io.write(path, cloud, result, overwrite=True)
    return io.read(path)


@every_format
@pytest.mark.parametrize("points", [0, 1, 3, 50])
def test_every_point_and_field_comes_back(tmp_path, make_cloud, make_result, suffix, points):
    cloud = make_cloud(points)
    result = make_result(cloud)
    back = again(tmp_path / f"é a[1].{suffix.upper()}", cloud, result)
    np.testing.assert_allclose(back.xyz, cloud.xyz, rtol=0, atol=2e-9)
    np.testing.assert_array_equal(back.colour(), cloud.colour())
    for name in ("intensity", "return_number", "number_of_returns"):
        np.testing.assert_array_equal(getattr(back, name), getattr(cloud, name))
    for name, values in cloud.fields.items():
        np.testing.assert_array_equal(back.fields[name], values)
    written = {**back.fields, "label": back.label, "instance": back.instance}
    for name in ("label", "nearest_class", "confidence", "instance"):
        np.testing.assert_array_equal(written[name], getattr(result, name))
    np.testing.assert_array_equal(written["unknown_score"].astype("f4"), result.unknown_score)
    np.testing.assert_array_equal(written["input_class"], cloud.label)


@every_format
def test_segmenting_our_own_output_adds_no_fields_and_keeps_the_first_input(tmp_path, make_cloud, make_result, suffix):
    theirs = np.arange(50.0) / 7
    first = cloud = make_cloud(instance=np.arange(50), fields={"confidence": theirs})
    seen = []
    for run in range(3):
        result = make_result(cloud, seed=run)
        cloud = again(tmp_path / f"a.{suffix}", cloud, result)
        seen.append(sorted(cloud.fields))
        np.testing.assert_array_equal(cloud.fields["confidence"], result.confidence)
        np.testing.assert_array_equal(cloud.instance, result.instance)
        np.testing.assert_array_equal(cloud.fields["input_class"], first.label)
        np.testing.assert_array_equal(cloud.fields["input_confidence"], theirs)
        np.testing.assert_array_equal(cloud.fields["input_instance"], first.instance)
    assert seen[0] == seen[1] == seen[2]


@every_format
def test_a_clash_with_an_already_prefixed_name_loses_neither(tmp_path, make_cloud, make_result, suffix):
    cloud = make_cloud(3, fields={"confidence": [1, 2, 3], "input_confidence": [4, 5, 6]})
    back = again(tmp_path / f"a.{suffix}", cloud, make_result(cloud))
    assert back.fields["input_confidence"].tolist() == [4, 5, 6]
    assert back.fields["input_input_confidence"].tolist() == [1, 2, 3]


@pytest.mark.parametrize("suffix", ["ply", "pcd", "csv", "npy", "npz"])
@given(xyz=arrays(np.float64, (4, 3), elements=st.floats(-1e9, 1e9) | st.just(np.nan)))
def test_any_coordinates_come_back_exactly(tmp_path_factory, suffix, xyz):
    path = tmp_path_factory.getbasetemp() / f"exact.{suffix}"
    np.testing.assert_array_equal(again(path, PointCloud(xyz)).xyz, xyz)


@given(xyz=arrays(np.float32, (5, 3), elements=st.floats(-200, 200, width=32)))
def test_las_holds_float_coordinates_to_a_tenth_of_a_micrometre(tmp_path_factory, xyz):
    path = tmp_path_factory.getbasetemp() / "fine.las"
    np.testing.assert_allclose(again(path, PointCloud(xyz)).xyz, xyz, rtol=0, atol=1e-7)


def test_a_stray_point_1000_km_away_costs_las_no_millimetres(tmp_path, make_cloud):
    cloud = make_cloud()
    cloud.xyz[7, 0] += 1e6
    np.testing.assert_allclose(again(tmp_path / "a.laz", cloud).xyz, cloud.xyz, rtol=0, atol=1e-8)


def test_points_with_no_position_are_withheld_in_las(tmp_path):
    back = again(tmp_path / "a.las", PointCloud([[np.nan] * 3, [1, 2, 3], [4, 5, 6]]))
    assert back.fields["withheld"].tolist() == [1, 0, 0]
    assert back.xyz.tolist() == [[1, 2, 3], [1, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize("suffix", ["laz", "ply", "pcd", "npz"])
@pytest.mark.parametrize("about", [{"crs": "EPSG:2263+5703"}, {"units": "us-ft"}, {"crs": "EPSG:2154"}])
def test_crs_and_units_survive_conversion(tmp_path, make_cloud, suffix, about):
    cloud = make_cloud(**about)
    back = again(tmp_path / f"a.{suffix}", cloud)
    np.testing.assert_allclose(back.metres(), cloud.metres(), rtol=0, atol=1e-6)
    assert (back.crs is None) == (cloud.crs is None)


@every_format
def test_colour_and_intensity_finer_than_the_format_s_own_are_kept(tmp_path, make_cloud, suffix):
    rgb = np.arange(150, dtype=np.uint16).reshape(50, 3) * 401
    cloud = make_cloud(rgb=rgb, intensity=np.linspace(-1.5, 0.7, 50))
    back = again(tmp_path / f"a.{suffix}", cloud)
    np.testing.assert_array_equal(back.rgb, rgb)
    np.testing.assert_array_equal(back.fields.get("input_intensity", back.intensity), cloud.intensity)
    assert np.corrcoef(back.brightness(), cloud.intensity)[0, 1] > 0.9999


@every_format
def test_writing_in_chunks_gives_the_same_cloud(tmp_path, make_cloud, make_result, suffix):
    cloud = make_cloud()
    result = make_result(cloud)
    with io.open_writer(tmp_path / f"parts.{suffix}") as add:
        for rows in (slice(0, 20), slice(20, 50)):
            add(cloud.select(rows), result.select(rows))
    parts, whole = io.read(tmp_path / f"parts.{suffix}"), again(tmp_path / f"whole.{suffix}", cloud, result)
    np.testing.assert_allclose(parts.xyz, whole.xyz, rtol=0, atol=1e-8)
    np.testing.assert_equal(dict(parts.fields), dict(whole.fields))


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("a.las", {"label": [256]}, "class code 256"),
        ("a.label", {"label": [70_000]}, "class code 70000"),
        ("a.label", {"instance": [65_536]}, "object id 65536"),
        ("a.ply", {"fields": {"time": [2**53 + 1]}}, "time 9007199254740993"),
        ("a.pcd", {"fields": {"note": ["tall"]}}, "text in 'note'"),
        ("a.bin", {}, "only float32"),
    ],
)
def test_what_a_format_cannot_hold_is_an_error_and_leaves_no_file(tmp_path, make_cloud, name, changes, cause):
    with pytest.raises(FileError, match=cause):
        io.write(tmp_path / name, make_cloud(1, **changes))
    assert not list(tmp_path.iterdir())


def test_kitti_labels_have_the_class_in_the_low_half(tmp_path):
    cloud = PointCloud([[1, 2, 3], [4, 5, 6]], intensity=[0.5, 0.25], label=[10, 259], instance=[3, 0])
    back = again(tmp_path / "a.bin", cloud)
    assert np.fromfile(tmp_path / "a.bin", "<f4").tolist() == [1, 2, 3, 0.5, 4, 5, 6, 0.25]
    assert np.fromfile(tmp_path / "a.label", "<u4").tolist() == [3 << 16 | 10, 259]
    assert (back.label.tolist(), back.instance.tolist()) == ([10, 259], [3, 0])
    assert np.fromfile(tmp_path / "a.label", "<u2")[::2].tolist() == [10, 259]
