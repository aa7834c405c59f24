"""A header that counts fewer points than its file holds."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plyfile import PlyData, PlyElement

from protopoint import io
from protopoint.errors import FileError

VERTICES = np.rec.fromarrays(np.arange(1, 28, dtype="f4").reshape(3, 9), names="x,y,z")
ENCODINGS = [{"text": True}, {"byte_order": "<"}, {"byte_order": ">"}]


def write_ply(path, encoding, faces, miscount):
    corners = np.array([([0, 1, 2],)] * faces, [("vertex_indices", "i4", 3)])
    PlyData([PlyElement.describe(VERTICES, "vertex"), PlyElement.describe(corners, "face")], **encoding).write(path)
    path.write_bytes(path.read_bytes().replace(*miscount))


@settings(max_examples=30, derandomize=True, deadline=None)
@given(encoding=st.sampled_from(ENCODINGS), counted=st.integers(0, 9), ending=st.sampled_from([b"", b"\n", b"\r\n"]))
def test_every_vertex_of_a_ply_cloud_is_read(tmp_path_factory, encoding, counted, ending):
    path = tmp_path_factory.mktemp("ply") / "a.ply"
    write_ply(path, encoding, 0, (b"vertex 9", b"vertex %d" % counted))
    path.write_bytes(path.read_bytes() + ending)
    assert list(map(tuple, io.read(path).xyz.tolist())) == VERTICES.tolist()


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("miscount", [(b"vertex 9", b"vertex 8"), (b"vertex 9", b"vertex 0"), (b"face 4", b"face 3")])
def test_a_miscounted_mesh_is_refused(tmp_path, encoding, miscount):
    write_ply(tmp_path / "a.ply", encoding, 4, miscount)
    with pytest.raises(FileError, match=r"holds more than|too short for"):
        io.read(tmp_path / "a.ply")


@pytest.mark.parametrize("suffix", ["ply", "pcd", "npy"])
def test_bytes_that_are_no_whole_points_are_refused(tmp_path, make_cloud, suffix):
    path = tmp_path / f"a.{suffix}"
    io.write(path, make_cloud())
    path.write_bytes(path.read_bytes() + b"12345")
    with pytest.raises(FileError, match="5 bytes follow"):
        io.read(path)
