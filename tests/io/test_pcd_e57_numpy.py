import struct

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
