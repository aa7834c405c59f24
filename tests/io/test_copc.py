from dataclasses import replace
from io import BytesIO

import laspy
import lazrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from laspy.copc import Bounds, load_octree_for_query

from protopoint import io
from protopoint.errors import FileError
from protopoint.io.las import copc, octree
from protopoint.io.las.header import LASZIP
from protopoint.support import spill
from protopoint.vocabulary.cloud import PointCloud


@pytest.fixture(autouse=True)
def small_nodes(monkeypatch):
    """So that a few thousand points make a deep tree, in many piles that go to disk."""
    for module, name, value in (
        (octree, "CELL_BITS", 3), (copc, "CELL_BITS", 3), (octree, "LEAF_POINTS", 500), (octree, "_FEW_POINTS", 8),
        (octree, "PILE_BYTES", 40_000), (copc, "_SAMPLED", 0.05), (spill, "MEMORY", 50_000),
    ):  # fmt: skip
        monkeypatch.setattr(module, name, value)


def numbered(xyz, **more):
    return PointCloud(np.asarray(xyz, float), fields={"number": np.arange(len(xyz), dtype=np.uint32)}, **more)


def xyz_of(points):
    return np.column_stack([points.x, points.y, points.z])


def check_tree(path):
    """Every point is reached from the root, and lies in its node. Returns the points."""
    with laspy.CopcReader.open(path) as reader:
        nodes = load_octree_for_query(reader.source, reader.copc_info, reader.root_page)
        assert len(nodes) == len(reader.root_page.entries)
        assert sum(node.point_count for node in nodes) == reader.header.point_count
        points, start = reader.query(), 0
        for node in sorted(nodes, key=lambda node: node.offset):
            xyz, start = xyz_of(points[start : start + node.point_count]), start + node.point_count
            assert ((node.bounds.mins <= xyz) & (xyz <= node.bounds.maxs)).all()
    assert points.array.tobytes() == laspy.read(path).points.array.tobytes()
    return points


def test_the_header_is_as_the_specification_asks(tmp_path, make_cloud, make_result):
    cloud, path = make_cloud(3000, crs="EPSG:2994"), tmp_path / "a.Copc.LAZ"
    io.write(path, cloud, make_result(cloud))
    raw = path.read_bytes()
    assert (raw[24:26], raw[377:381], raw[393:397], raw[501:589]) == (b"\1\4", b"copc", b"\1\0\xa0\0", bytes(88))
    with laspy.CopcReader.open(path) as reader:
        info, times = reader.copc_info, cloud.fields["gps_time"]
        assert (info.gps_min, info.gps_max) == (times.min(), times.max())
        assert reader.header.global_encoding.wkt and reader.header.parse_crs().to_epsg() == 2994
    assert laspy.read(path).evlrs[0].record_id == 1000
    assert io.read(path).coordinate_units.horizontal == 0.3048
    assert [file.name for file in tmp_path.iterdir()] == [path.name]


def test_a_box_gives_exactly_its_points_with_their_fields(tmp_path, make_cloud, make_result):
    cloud = make_cloud(6000)
    cloud.fields["number"], result = np.arange(6000), make_result(cloud)
    io.write(tmp_path / "a.copc.laz", cloud, result)
    check_tree(tmp_path / "a.copc.laz")
    with laspy.CopcReader.open(tmp_path / "a.copc.laz") as reader:
        for corners in cloud.xyz[:10].reshape(5, 2, 3):
            low, high = np.sort(corners, axis=0)
            found = reader.query(Bounds(low, high))
            inside = ((low <= cloud.xyz) & (cloud.xyz <= high)).all(axis=1)
            assert sorted(found["number"]) == np.flatnonzero(inside).tolist()
            np.testing.assert_array_equal(found["classification"], result.label[found["number"]])
            np.testing.assert_array_equal(found["instance"], result.instance[found["number"]])


def test_coarse_levels_have_one_point_in_each_cell_however_uneven_the_cloud(tmp_path):
    random = np.random.default_rng(0)
    xy = np.vstack([random.random((12_000, 2)) * [100, 52], random.random((4000, 2)) * 3]).round(3)
    cloud = numbered(np.column_stack([xy, np.zeros(len(xy))]))
    io.write(tmp_path / "a.copc.laz", cloud)
    with laspy.CopcReader.open(tmp_path / "a.copc.laz") as reader:
        info = reader.copc_info
        for level in range(2):
            coarse, every = (
                (xyz - info.center + info.halfsize) // (info.spacing / 2**level)
                for xyz in (xyz_of(reader.query(level=range(level + 1))), cloud.xyz)
            )
            assert sorted(coarse.tolist()) == np.unique(every, axis=0).tolist()


@pytest.mark.parametrize("point_format", range(11))
def test_every_point_format_keeps_every_dimension(tmp_path, make_las, point_format):
    before = make_las(point_format, points=900, extras=[laspy.ExtraBytesParams("number", "u4")])
    before.number = np.arange(900)
    if 6 <= point_format <= 8:
        before.scanner_channel = np.random.default_rng(0).integers(0, 4, 900)
    before.vlrs.append(laspy.VLR("mine", 7, record_data=b"kept"))
    before.header.extra_header_bytes = b"more"
    before.write(tmp_path / "a.las")
    io.write(tmp_path / "a.copc.laz", io.read(tmp_path / "a.las"))
    after = check_tree(tmp_path / "a.copc.laz")
    assert after.point_format.id == [6, 6, 7, 7, 6, 7, 6, 7, 8, 6, 8][point_format]
    for name in before.point_format.dimension_names:
        values = np.rint(after["scan_angle"] * 0.006) if name == "scan_angle_rank" else after[name]
        np.testing.assert_array_equal(values, np.asarray(before[name])[after["number"]], name)
    assert (tmp_path / "a.copc.laz").read_bytes()[377:381] == b"copc"
    assert laspy.read(tmp_path / "a.copc.laz").vlrs.get_by_id("mine")[0].record_data == b"kept"


def test_waveforms_are_left_out_with_a_warning(tmp_path, make_las, caplog):
    las = make_las(9)
    las.header.global_encoding.waveform_data_packets_external = True
    las.write(tmp_path / "a.las")
    (tmp_path / "a.wdp").write_bytes(b"samples")
    io.write(tmp_path / "out/a.copc.laz", io.read(tmp_path / "a.las"))
    assert "can't hold waveforms" in caplog.text and len(list((tmp_path / "out").iterdir())) == 1
    assert not laspy.read(tmp_path / "out/a.copc.laz").header.global_encoding.waveform_data_packets_external


@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=["function_scoped_fixture"])
@given(*(st.sampled_from(counts) for counts in ([0, 1, 2, 1500], [0, 3000], [0, 1], [0, 700])), st.integers(0, 9))
def test_duplicates_strays_and_points_with_no_position(tmp_path, plain, duplicates, strays, unplaced, seed):
    random = np.random.default_rng(seed)
    parts = [random.random((plain, 3)).round(3) * 20, np.full((duplicates, 3), 7.5), np.full((strays, 3), -9e5)]
    xyz = random.permutation(np.vstack([*parts, np.full((unplaced, 3), np.nan)]))
    io.write(tmp_path / "a.copc.laz", numbered(xyz), overwrite=True)
    points = check_tree(tmp_path / "a.copc.laz")
    number = np.asarray(points["number"])
    assert sorted(number) == list(range(len(xyz)))
    read = np.where(np.asarray(points["withheld"], bool)[:, None], np.nan, xyz_of(points))
    np.testing.assert_allclose(read, xyz[number], rtol=0, atol=1e-6)
    assert (np.diff(number[xyz[number, 0] == 7.5]) > 0).all()
    assert sum(map(len, io.read_chunks(tmp_path / "a.copc.laz", points=1000))) == len(xyz)


def test_an_empty_cloud_is_a_root_with_no_points(tmp_path):
    io.write(tmp_path / "a.copc.laz", numbered(np.zeros((0, 3))))
    assert len(check_tree(tmp_path / "a.copc.laz")) == len(io.read(tmp_path / "a.copc.laz")) == 0


def test_chunks_give_the_same_file_and_rewriting_leaves_no_stale_index(tmp_path, make_cloud):
    io.write(tmp_path / "a.laz", make_cloud(5000))
    io.write(tmp_path / "whole.copc.laz", io.read(tmp_path / "a.laz"))
    with io.open_writer(tmp_path / "chunks.copc.laz") as add:
        for chunk in io.read_chunks(tmp_path / "a.laz", points=700):
            add(chunk)
    assert (tmp_path / "chunks.copc.laz").read_bytes() == (tmp_path / "whole.copc.laz").read_bytes()

    cloud = io.read(tmp_path / "whole.copc.laz")
    io.write(tmp_path / "part.copc.laz", cloud.select(slice(2000)))
    assert len(check_tree(tmp_path / "part.copc.laz")) == 2000
    io.write(tmp_path / "plain.laz", cloud)
    assert b"copc" not in (tmp_path / "plain.laz").read_bytes()
    np.testing.assert_array_equal(laspy.read(tmp_path / "plain.laz").xyz, cloud.xyz)


def test_no_more_than_a_pile_is_in_memory_despite_a_stray(tmp_path, make_cloud, monkeypatch):
    cloud, sizes, take = make_cloud(20_000), [], spill.Spill.take
    cloud = replace(cloud, xyz=np.vstack([cloud.xyz[1:], cloud.xyz[0] + 500_000]))
    monkeypatch.setattr(spill.Spill, "take", lambda *args: sizes.append((got := take(*args)).nbytes) or got)
    io.write(tmp_path / "a.copc.laz", cloud)
    assert len(sizes) > 20 and max(sizes) < 1.5 * octree.PILE_BYTES


def test_a_failure_while_sorting_leaves_nothing(tmp_path, make_cloud, monkeypatch):
    monkeypatch.setenv("PROTOPOINT_SCRATCH", str(tmp_path / "missing"))
    with pytest.raises(FileError, match="temporary points"):
        io.write(tmp_path / "a.copc.laz", make_cloud(5000))
    assert not list(tmp_path.iterdir())


def test_labelling_copc_keeps_its_octree_with_the_plain_encoder_s_blocks(tmp_path, write_scan, make_result, in_turn):
    extras = [laspy.ExtraBytesParams("deviation", "u2")]
    io.write(source := tmp_path / "a.copc.laz", io.read(write_scan(tmp_path / "scan.laz", 8, 1500, extras)))
    for output in (tmp_path / "b.copc.laz", tmp_path / "c.copc.laz"):
        cloud = io.read(source)
        io.write_labelled(source, output, in_turn(result := make_result(cloud)), points=170)
        io.write(tmp_path / "plain.las", cloud, result, overwrite=True)
        records = laspy.read(tmp_path / "plain.las").points.array
        assert check_tree(output).array.tobytes() == records.tobytes()

        header, content = io.read(output).source, output.read_bytes()
        laszip, start = lazrs.LazVlr(header.find(LASZIP)[0]), int(header.fixed["points_start"])
        (stream := BytesIO(content)).seek(start)
        counts = [count for count, _ in lazrs.read_chunk_table(stream, laszip)]
        assert len(set(counts)) > 3
        (plain := BytesIO()).write(content[:start])
        compressor = lazrs.ParLasZipCompressor(plain, laszip)
        compressor.reserve_offset_to_chunk_table()
        compressor.compress_chunks([part.view(np.uint8) for part in np.split(records, np.cumsum(counts)[:-1])])
        compressor.done()
        assert content[: int(header.fixed["evlr_start"])] == plain.getvalue()
        source = output
