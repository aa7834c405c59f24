import struct
from dataclasses import replace

import laspy
import numpy as np
import pyproj
import pytest
from laspy import ExtraBytesParams
from laspy.vlrs.vlrlist import VLRList

from protopoint import io


def through(folder, las, make_result, suffix="laz", codes=(2, 6), **options):
    las.write(folder / f"in.{suffix}")
    cloud = io.read(folder / f"in.{suffix}", **options)
    result = make_result(cloud, codes)
    io.write(folder / f"out.{suffix}", cloud, result)
    return laspy.read(folder / f"out.{suffix}"), result


@pytest.mark.parametrize("suffix", ["las", "laz"])
@pytest.mark.parametrize("point_format", range(11))
def test_every_dimension_of_every_point_format_is_kept(tmp_path, make_las, make_result, point_format, suffix):
    las = make_las(point_format)
    out, result = through(tmp_path, las, make_result, suffix)
    assert (out.point_format.id, out.header.version) == (point_format, las.header.version)
    if point_format >= 6:
        las.overlap = np.array(las.overlap) | (las.classification == 12)
    for name in set(las.point_format.dimension_names) - {"classification"}:
        np.testing.assert_array_equal(out[name], las[name], name)
    np.testing.assert_array_equal(out.classification, result.label)
    np.testing.assert_array_equal(out.input_class, las.classification)
    np.testing.assert_array_equal([out.header.mins, out.header.maxs], [las.xyz.min(0), las.xyz.max(0)])
    assert out.header.number_of_points_by_return[1] == np.sum(las.return_number == 2)


@pytest.mark.parametrize(("old", "new"), [(0, 6), (1, 6), (2, 7), (3, 7), (4, 9), (5, 10)])
def test_a_code_above_31_moves_to_a_format_that_holds_it(tmp_path, make_las, make_result, old, new):
    las = make_las(old, extras=[ExtraBytesParams("height", "f4")])
    las.height = np.arange(200)
    las.header.add_crs(pyproj.CRS("EPSG:2154"))
    out, result = through(tmp_path, las, make_result, codes=(2, 64))
    assert (out.point_format.id, str(out.header.version)) == (new, "1.4")
    np.testing.assert_array_equal(out.classification, result.label)
    for name in set(las.point_format.dimension_names) - {"classification", "scan_angle_rank"}:
        np.testing.assert_array_equal(out[name], las[name], name)
    np.testing.assert_array_equal(np.rint(out.scan_angle * 0.006), las.scan_angle_rank)
    assert out.header.global_encoding.wkt
    assert out.header.vlrs.get("WktCoordinateSystemVlr")[0].parse_crs().to_epsg() == 2154


def test_header_records_are_kept_byte_for_byte(tmp_path, make_las, make_result):
    las = make_las()
    lookup = struct.pack("<B15s", 2, b"sol-nu (2)")  # laspy would strip the punctuation
    las.vlrs.append(laspy.VLR("LASF_Spec", 0, "classes", lookup))
    las.evlrs = VLRList([laspy.VLR("survey", 7, "long", bytes(range(256)) * 300)])
    las.header.system_identifier, las.header.file_source_id = "scanner", 17
    out, _ = through(tmp_path, las, make_result)
    assert lookup in (tmp_path / "out.laz").read_bytes()
    assert out.evlrs[0].record_data == las.evlrs[0].record_data
    assert (out.header.system_identifier, out.header.file_source_id) == ("scanner", 17)


def test_several_extra_bytes_records_become_one(tmp_path, make_las, make_result):
    las = make_las(
        extras=[ExtraBytesParams("confidence", "u2"), ExtraBytesParams("depth", "i4", scales=[0.5], offsets=[3])]
    )
    las.confidence, las.depth = np.arange(200) + 300, np.arange(200) / 2
    descriptors = las.vlrs.extract("ExtraBytesVlr")[0].record_data_bytes()
    las.vlrs.extend(laspy.VLR("LASF_Spec", 4, record_data=descriptors[at : at + 192]) for at in (0, 192))
    out, _ = through(tmp_path, las, make_result)
    assert len(out.vlrs.get("ExtraBytesVlr")) == 1
    np.testing.assert_array_equal(out.input_confidence, np.arange(200) + 300)
    np.testing.assert_array_equal(out.depth, np.arange(200) / 2)


def test_bytes_that_no_record_describes_are_kept(tmp_path, make_las, make_result):
    las = make_las(extras=[ExtraBytesParams("secret", "u2")])
    las.secret = np.arange(200) * 300
    las.vlrs.extract("ExtraBytesVlr")
    out, result = through(tmp_path, las, make_result)
    np.testing.assert_array_equal(out.extra_byte_0 + 256 * out.extra_byte_1.astype(int), np.arange(200) * 300)
    np.testing.assert_array_equal(out.confidence, result.confidence)


def test_labels_and_objects_may_be_in_extra_dimensions(tmp_path, make_las, make_result):
    las = make_las(points=3, extras=[ExtraBytesParams("Label", "f4"), ExtraBytesParams("treeID", "i4", no_data=[999])])
    las.classification, las.Label, las.treeID = [0, 1, 0], [0, 300, 7], [5, 999, 6]
    out, _ = through(tmp_path, las, make_result)
    cloud = io.read(tmp_path / "in.laz")
    assert (cloud.label.tolist(), cloud.instance.tolist(), cloud.asprs) == ([0, 300, 7], [5, 0, 6], False)
    assert (list(out.treeID), list(out.input_class)) == ([5, 999, 6], [0, 300, 7])
    assert list(out.input_classification) == [0, 1, 0]
    io.write(tmp_path / "copy.las", cloud)
    assert laspy.read(tmp_path / "copy.las").points.array.tobytes() == las.points.array.tobytes()
    assert io.read(tmp_path / "in.laz", label_field="USER_DATA").label.tolist() == list(las.user_data)


def test_changes_to_a_cloud_reach_the_file(tmp_path, make_las):
    las = make_las(3, extras=[ExtraBytesParams("depth", "i2", scales=[0.5], offsets=[0])])
    las.depth = np.arange(200) / 2
    las.write(tmp_path / "in.las")
    cloud = io.read(tmp_path / "in.las")
    cloud.xyz[:, 2] += 1
    cloud.rgb[:] = 1000
    cloud.label[:] = 9
    io.write(tmp_path / "all.las", cloud)
    part = cloud.select(slice(10, 20))
    io.write(tmp_path / "part.las", replace(part, fields={**part.fields, "new": np.arange(10.0)}))
    whole, part = laspy.read(tmp_path / "all.las"), laspy.read(tmp_path / "part.las")
    np.testing.assert_array_equal(whole.Z, las.Z + 1000)
    assert set(whole.green) == {1000} and set(np.array(whole.classification)) == {9}
    for name in las.point_format.dimension_names:
        np.testing.assert_array_equal(part[name], whole[name][10:20], name)
    assert list(part.new) == list(range(10))


@pytest.mark.parametrize("suffix", ["las", "laz"])
def test_chunks_share_the_whole_file_s_decisions(tmp_path, make_las, make_result, suffix):
    las = make_las(7, points=60_000)
    las.header.add_crs(pyproj.CRS("EPSG:4326"))
    las.header.scales, las.header.offsets = np.array([1e-6, 1e-6, 0.01]), np.array([2.495, 48.0, 0])
    las.points.scales, las.points.offsets = las.header.scales, las.header.offsets
    las.X = np.sort(las.X)  # from west of 2.5 degrees to east of it
    for channel in ("red", "green", "blue"):
        las[channel][:30_000] %= 256  # alone, these would pass for 8-bit colour
    las.write(tmp_path / f"in.{suffix}")
    whole, chunks = (io.read(tmp_path / f"in.{suffix}"), list(io.read_chunks(tmp_path / f"in.{suffix}", points=25_000)))
    assert [len(chunk) for chunk in chunks] == [25_000, 25_000, 10_000]
    assert len({chunk.traits for chunk in chunks}) == 1
    np.testing.assert_array_equal(np.vstack([chunk.colour() for chunk in chunks]), whole.colour())
    assert np.ptp(np.vstack([chunk.metres() for chunk in chunks])[:, 0]) == pytest.approx(746, abs=25)

    result = make_result(whole)
    io.write(tmp_path / f"whole.{suffix}", whole, result)
    with io.open_writer(tmp_path / f"parts.{suffix}") as add:
        for start, chunk in zip(range(0, 60_000, 25_000), chunks, strict=True):
            add(chunk, result.select(slice(start, start + 25_000)))
    assert (tmp_path / f"parts.{suffix}").read_bytes() == (tmp_path / f"whole.{suffix}").read_bytes()


def test_chunks_of_two_files_with_other_grids_keep_their_places(tmp_path, make_las):
    first, second = make_las(1), make_las(1)
    second.change_scaling(offsets=[650_100, 6_860_000, 7])
    with io.open_writer(tmp_path / "both.las") as add:
        for las in (first, second):
            las.write(tmp_path / "in.las")
            for chunk in io.read_chunks(tmp_path / "in.las", points=150):
                add(chunk)
    np.testing.assert_allclose(laspy.read(tmp_path / "both.las").xyz, np.vstack([first.xyz] * 2), rtol=0, atol=1e-8)


@pytest.mark.parametrize("codes", [(2, 6), (2, 64)])
def test_a_chunk_is_written_back_without_decoding_its_positions(tmp_path, make_las, make_result, codes):
    las = make_las(1)
    las.write(tmp_path / "in.las")
    with io.open_writer(tmp_path / "out.las") as add:
        for chunk in io.read_chunks(tmp_path / "in.las", points=150):
            add(chunk, make_result(chunk, codes).keeping(chunk))
            assert chunk.is_undecoded("xyz")
    out = laspy.read(tmp_path / "out.las")
    np.testing.assert_array_equal(out.xyz, las.xyz)
    np.testing.assert_array_equal([out.header.mins, out.header.maxs], [las.xyz.min(0), las.xyz.max(0)])
    assert list(out.header.number_of_points_by_return[:5]) == list(np.bincount(las.return_number)[1:6])


@pytest.mark.parametrize(
    ("point_format", "codes", "labels", "flags"),
    [(1, (64,), [64, 64], [1, 0]), (6, (6,), [6, 6], [1, 0]), (1, (6,), [12, 6], None)],
)
def test_class_12_becomes_a_flag_where_there_is_one(
    tmp_path, make_las, make_result, point_format, codes, labels, flags
):
    las = make_las(point_format, points=2)
    las.classification, las.withheld = [12, 1], [0, 0]
    if point_format >= 6:
        las.overlap = [0, 0]
    las.write(tmp_path / "a.las")
    for _ in range(2):
        cloud = io.read(tmp_path / "a.las")
        io.write(tmp_path / "a.las", cloud, make_result(cloud, codes).keeping(cloud), overwrite=True)
        out = laspy.read(tmp_path / "a.las")
        assert (list(out.classification), list(out.input_class)) == (labels, [12, 1])
        assert flags is None or list(out.overlap) == flags


def test_no_data_is_nan_outside_the_file_and_no_data_in_it(tmp_path, make_las):
    depth = ExtraBytesParams("depth", "i2", scales=[0.5], offsets=[0], no_data=[-9999])
    las = make_las(points=3, extras=[depth, ExtraBytesParams("treeID", "u2", no_data=[65535])])
    las.points.array["depth"], las.treeID = [4, -9999, 6], [5, 65535, 6]
    las.write(tmp_path / "in.las")
    cloud = io.read(tmp_path / "in.las")
    io.write(tmp_path / "a.ply", cloud)
    np.testing.assert_array_equal(io.read(tmp_path / "a.ply").fields["depth"], [2, np.nan, 3])
    io.write(tmp_path / "part.las", cloud.select(slice(1, 3)))
    assert laspy.read(tmp_path / "part.las").points.array.tobytes() == las.points.array[1:].tobytes()


def test_our_fields_declare_their_no_data(tmp_path, make_cloud, make_result):
    cloud = make_cloud(3, label=[2, -1, 6])
    io.write(tmp_path / "a.las", cloud, make_result(cloud))
    descriptors = laspy.read(tmp_path / "a.las").vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs
    declared = {item.format_name(): item.no_data[0] for item in descriptors if item.no_data is not None}
    np.testing.assert_equal(declared, {"unknown_score": np.nan, "instance": 0, "input_class": -1})


@pytest.mark.parametrize(("time", "standard"), [(0, 0), (604_000, 0), (3e8, 1), (-5e7, 1)])
def test_the_gps_time_type_follows_the_times_where_the_input_has_none(
    tmp_path, make_cloud, make_las, make_result, time, standard
):
    io.write(tmp_path / "a.las", make_cloud(3, fields={"gps_time": time + np.arange(3.0)}))
    assert laspy.read(tmp_path / "a.las").header.global_encoding.value == 16 + standard
    old = make_las(1, "1.1")
    old.gps_time, old.header.global_encoding.value = time + np.arange(200.0), 0xAA01  # reserved until 1.2
    assert through(tmp_path, old, make_result, codes=(2, 64))[0].header.global_encoding.value == 16 + standard


def test_a_waveform_file_comes_along(tmp_path, make_las, make_result):
    las = make_las(4)
    las.header.global_encoding.waveform_data_packets_external = True
    (tmp_path / "in.wdp").write_bytes(b"waves")
    through(tmp_path, las, make_result)
    assert (tmp_path / "out.wdp").read_bytes() == b"waves"


def test_an_extra_field_called_red_is_kept_in_a_format_without_colour(tmp_path, make_las):
    las = make_las(6, extras=[laspy.ExtraBytesParams("red", "u2")])
    las.points.array["red"] = np.arange(200)
    las.write(tmp_path / "a.las")
    io.write(tmp_path / "b.las", io.read(tmp_path / "a.las"))
    assert io.read(tmp_path / "b.las").fields["input_red"].tolist() == list(range(200))
