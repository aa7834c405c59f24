import os
import struct
import sys

import lzf
import numpy as np
import pypcd4
import pytest

from protopoint import io
from protopoint.errors import FileError


def pcd_header(fields, sizes, types, counts, points, data):
    lines = f"FIELDS {fields}\nSIZE {sizes}\nTYPE {types}\nCOUNT {counts}"
    return f"VERSION .7\n{lines}\nWIDTH {points}\nHEIGHT 1\nPOINTS {points}\nDATA {data}\n".encode()


@pytest.mark.parametrize("encoding", [pypcd4.Encoding.BINARY, pypcd4.Encoding.BINARY_COMPRESSED])
def test_an_organised_cloud_keeps_its_shape_holes_and_packed_colour(tmp_path, make_result, encoding):
    xyz = np.repeat(np.arange(600, dtype="f4") // 10, 3).reshape(600, 3)
    xyz[5] = np.nan
    rgb = np.tile(np.array([[255, 128, 1]], "u1"), (600, 1))
    theirs = pypcd4.PointCloud.from_xyzrgb_points(np.column_stack([xyz, pypcd4.PointCloud.encode_rgb(rgb)]))
    theirs.metadata = theirs.metadata.model_copy(update={"width": 30, "height": 20, "viewpoint": (1, 2, 3, 1, 0, 0, 0)})
    theirs.save(tmp_path / "in.pcd", encoding)
    cloud = io.read(tmp_path / "in.pcd")
    np.testing.assert_array_equal(cloud.colour(), rgb)
    io.write(tmp_path / "out.pcd", cloud, make_result(cloud))
    out = pypcd4.PointCloud.from_path(tmp_path / "out.pcd")
    assert (out.metadata.width, out.metadata.height, out.metadata.viewpoint[:3]) == (30, 20, (1, 2, 3))
    for name in theirs.fields:
        assert out.pc_data[name].tobytes() == theirs.pc_data[name].tobytes()


@pytest.mark.parametrize(("kind", "printed"), [("U", "4286611584"), ("F", "8421504"), ("F", "1.18010406e-38")])
def test_packed_colour_is_read_however_it_was_printed(tmp_path, kind, printed):
    header = pcd_header("x y z rgb", "4 4 4 4", f"F F F {kind}", "1 1 1 1", 1, "ascii")
    (tmp_path / "a.pcd").write_bytes(header + f"1 2 3 {printed}\n".encode())
    assert io.read(tmp_path / "a.pcd").colour().tolist() == [[128, 128, 128]]


def test_a_compressed_field_of_several_values_stays_with_its_point(tmp_path):
    histograms = np.arange(200, dtype="<f4").reshape(100, 2)
    data = bytes(1200) + histograms.tobytes()
    packed = lzf.compress(data)
    header = pcd_header("x y z bins", "4 4 4 4", "F F F F", "1 1 1 2", 100, "binary_compressed")
    (tmp_path / "a.pcd").write_bytes(header + struct.pack("<II", len(packed), len(data)) + packed)
    io.write(tmp_path / "b.pcd", io.read(tmp_path / "a.pcd"))
    np.testing.assert_array_equal(io.read(tmp_path / "b.pcd").fields["bins"], histograms)


def test_e57_scans_are_moved_by_their_poses_and_invalid_points_stay(tmp_path):
    pye57 = pytest.importorskip("pye57")
    scan = {"cartesianX": np.array([1.0, 2]), "cartesianY": np.zeros(2), "cartesianZ": np.array([0.0, 1])}
    quarter_turn = np.array([0.5**0.5, 0, 0, 0.5**0.5])
    with pye57.E57(str(tmp_path / "é.e57"), "w") as file:
        file.write_scan_raw(scan | {"cartesianInvalidState": np.array([0, 2], "i1")})
        file.write_scan_raw(scan, rotation=quarter_turn, translation=np.array([650_000.001, 0, 0]))
    cloud = io.read(tmp_path / "é.e57")
    expected = [[1, 0, 0], [np.nan] * 3, [650_000.001, 1, 0], [650_000.001, 2, 1]]
    np.testing.assert_allclose(cloud.xyz, expected, rtol=0, atol=1e-9)
    assert cloud.fields["scan"].tolist() == [0, 0, 1, 1]


def test_numpy_tables_archives_and_grids_are_read(tmp_path, make_result):
    xyz = np.random.default_rng(0).random((6, 3))
    np.save(tmp_path / "table.npy", np.column_stack([xyz, np.arange(6)]))
    assert io.read(tmp_path / "table.npy", columns="x y z label").label.tolist() == list(range(6))

    np.savez(tmp_path / "named.npz", coord=xyz, color=xyz, segment=np.arange(6)[:, None], pose=np.eye(4))
    cloud = io.read(tmp_path / "named.npz")
    assert cloud.label.tolist() == list(range(6))
    np.testing.assert_array_equal(cloud.colour(), np.rint(xyz * 255))
    io.write(tmp_path / "out.npz", cloud)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["pose"], np.eye(4))

    np.save(tmp_path / "grid.npy", xyz.reshape(2, 3, 3).astype(">f8"))
    grid = io.read(tmp_path / "grid.npy")
    io.write(tmp_path / "out.npy", grid, make_result(grid))
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy")["z"], xyz[:, 2].reshape(2, 3))


def test_pickled_arrays_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{"xyz": 1}]))
    with pytest.raises(FileError, match="never unpickled"):
        io.read(tmp_path / "a.npy")


def pcd_body(columns, data):
    if data == "ascii":
        return "".join(" ".join(map(str, row)) + "\n" for row in zip(*columns, strict=True)).encode()
    if data == "binary":
        return np.rec.fromarrays(columns).tobytes() + bytes(3900)  # as PCL pads it
    plain = b"".join(column.tobytes() for column in columns)
    packed = lzf.compress(plain, 2 * len(plain))
    return struct.pack("<II", len(packed), len(plain)) + packed + bytes(3900)


PCD_DATA = pytest.mark.parametrize("data", ["ascii", "binary", "binary_compressed"])
STEPS = np.arange(1, 8, dtype="<f4")


@PCD_DATA
@pytest.mark.parametrize(
    ("name", "count", "stored"), [("_", 0, False), ("_", 1, True), ("old", 0, False), ("_", 1, False), ("old", 0, True)]
)
def test_padding_empty_fields_and_lower_case_types_leave_the_values_in_place(tmp_path, data, name, count, stored):
    columns = [STEPS, STEPS * 2, STEPS * 3, *([np.full(7, 9, "<u4")] * stored), STEPS.astype("<u4") << 24 | 1]
    header = pcd_header(f"x y z {name} label", "4 4 4 4 4", "f f F u u", f"1 1 1 {count} 1", 7, data)
    body = pcd_body(columns, data)
    (tmp_path / "a.pcd").write_bytes(header + (body[:-3900] if data == "binary" and not stored and count else body))
    cloud = io.read(tmp_path / "a.pcd")
    assert (cloud.xyz.tolist(), cloud.label.tolist()) == (np.transpose(columns[:3]).tolist(), columns[-1].tolist())
    assert list(cloud.fields) == ["old"] * (stored and name == "old")


@PCD_DATA
@pytest.mark.parametrize("counted", [0, 1, 6])
def test_a_pcd_header_that_counts_too_few_loses_no_point(tmp_path, caplog, data, counted):
    columns = [STEPS, STEPS * 2, STEPS * 0]
    (tmp_path / "a.pcd").write_bytes(
        pcd_header("x y z", "4 4 4", "F F F", "1 1 1", counted, data) + pcd_body(columns, data)
    )
    assert io.read(tmp_path / "a.pcd").xyz.tolist() == np.transpose(columns).tolist()
    assert f"has 7 points, where its header counts {counted}" in caplog.text


def write_e57(path, *scans):
    """Each scan is its limits, by group, and its fields beside the positions."""
    libe57 = pytest.importorskip("pye57").libe57
    with pytest.importorskip("pye57").E57(os.fsencode(path), "w") as file:
        image = file.image_file
        for limits, fields in scans:
            scan, prototype = libe57.StructureNode(image), libe57.StructureNode(image)
            for group, ends in limits.items():
                node = libe57.StructureNode(image)
                for name in ["intensity"] if group == "intensity" else ["colorRed", "colorGreen", "colorBlue"]:
                    for end, value in zip(("Minimum", "Maximum"), ends, strict=True):
                        node.set(name + end, libe57.FloatNode(image, float(value)))
                scan.set(f"{group}Limits", node)
            arrays = {f"cartesian{axis}": np.ones(3) for axis in "XYZ"} | {n: np.array(v) for n, v in fields.items()}
            buffers = libe57.VectorSourceDestBuffer()
            for name, values in arrays.items():
                whole = values.dtype.kind == "i"
                prototype.set(name, libe57.IntegerNode(image, 0, 0, 65535) if whole else libe57.FloatNode(image, 0.0))
                arrays[name] = values.astype("d")
                buffers.append(libe57.SourceDestBuffer(image, name, arrays[name], 3, True, True))
            points = libe57.CompressedVectorNode(image, prototype, libe57.VectorNode(image, True))
            scan.set("points", points)
            file.data3d.append(scan)
            writer = points.writer(buffers)
            writer.write(3)
            writer.close()


def greys(*values):
    return dict.fromkeys(("colorRed", "colorGreen", "colorBlue"), values)


def test_each_e57_scan_has_its_own_limits_and_invalid_flags(tmp_path):
    flags = {"isIntensityInvalid": [0, 0, 1], "isColorInvalid": [0, 0, 1], "cartesianInvalidState": [0, 1, 0]}
    write_e57(
        tmp_path / "a.e57",
        ({"intensity": (0, 1), "color": (0, 255)}, {"intensity": [0, 0.25, 1]} | greys(0, 51, 255)),
        ({"intensity": (-2048, 2048), "color": (0, 4095)}, {"intensity": [-2048.0, -1024, 2048]} | greys(0, 819, 4095)),
        ({"color": (0, 1)}, {"intensity": [0, 65535, 777]} | greys(0.0, 0.2, 1.0) | flags),
    )
    cloud = io.read(tmp_path / "a.e57")
    assert cloud.brightness().tolist() == [0, 0.25, 1] * 2 + [0, 1, 0]
    assert cloud.fields["raw_intensity"].tolist() == [0, 0.25, 1, -2048, -1024, 2048, 0, 65535, 777]
    assert cloud.colour()[:, 0].tolist() == [0, 51, 255] * 2 + [0, 51, 0]
    assert np.flatnonzero(np.isnan(cloud.xyz[:, 0])).tolist() == [7]
    io.write(tmp_path / "a.laz", cloud)
    assert io.read(tmp_path / "a.laz").intensity[[0, 2, 8]].tolist() == [0, 65535, 0]


def test_e57_scans_with_the_same_limits_keep_their_values(tmp_path):
    path = tmp_path / (os.fsdecode(b"relev\xe9.e57") if sys.platform == "linux" else "a.e57")
    write_e57(path, *[({"intensity": (0, 4095), "color": (0, 255)}, {"intensity": [1, 2, 3]} | greys(4, 5, 6))] * 2)
    cloud = io.read(path)
    assert (cloud.intensity.tolist(), cloud.colour()[:, 0].tolist()) == ([1, 2, 3] * 2, [4, 5, 6] * 2)
