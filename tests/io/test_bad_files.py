import re
import struct
import tracemalloc

import numpy as np
import pytest

from protopoint import io
from protopoint.errors import FileError, ProtopointError
from protopoint.io.atomic import whole_file
from protopoint.vocabulary.cloud import PointCloud


def one_line_naming(path):
    return pytest.raises(FileError, match=rf"^{re.escape(str(path))}: [^\n]+\Z")


@pytest.mark.parametrize("suffix", ["las", "laz", "ply", "pcd", "npy", "npz"])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_a_truncated_file_is_named_in_one_line(tmp_path, make_cloud, suffix, share):
    path = tmp_path / f"a.{suffix}"
    io.write(path, make_cloud(500))
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with one_line_naming(path):
        io.read(path)


@pytest.mark.parametrize("suffix", ["las", "laz", "ply", "pcd", "e57", "npy", "npz", "csv", "bin", "docx"])
def test_a_foreign_or_missing_file_is_named_in_one_line(tmp_path, suffix):
    (tmp_path / f"a.{suffix}").write_text("<html>Not found</html>\n")
    for name in "ab":
        with one_line_naming(tmp_path / f"{name}.{suffix}"):
            io.read(tmp_path / f"{name}.{suffix}")


def at(offset, layout, *values):
    return lambda data: data[:offset] + struct.pack(layout, *values) + data[offset + struct.calcsize(layout) :]


def block_count(data):
    (table,) = struct.unpack_from("<q", data, struct.unpack_from("<I", data, 96)[0])
    return at(table + 4, "<I", 2**32 - 1)(data)


@pytest.mark.parametrize(
    ("suffix", "claim"),
    [
        ("las", at(247, "<Q", 10**12)),
        ("laz", at(247, "<Q", 10**12)),
        ("laz", at(247, "<Q", 10**6)),
        ("laz", block_count),
        ("las", at(96, "<I", 2**32 - 1)),
        ("las", at(100, "<I", 2**32 - 1)),
        ("las", at(235, "<QI", 400, 2**32 - 1)),
        ("ply", lambda data: data.replace(b"vertex 50", b"vertex 9" + b"0" * 20)),
        ("ply", lambda data: data.replace(b"end_h", b"element face 900000000\nproperty list uchar int v\nend_h")),
        ("pcd", lambda data: data.replace(b"POINTS 50", b"POINTS 900000000")),
        ("pcd", lambda data: data.replace(b"COUNT 1", b"COUNT 900000000")),
        ("pcd", lambda data: data.replace(b"binary\n", b"binary_compressed\n" + struct.pack("<II", 9, 2**32 - 1))),
        ("npy", lambda data: data.replace(b"(50,), }" + b" " * 8, b"(5000000000,), }")),
    ],
)
def test_sizes_that_the_file_cannot_hold_are_refused_without_allocating_them(tmp_path, make_cloud, suffix, claim):
    path = tmp_path / f"a.{suffix}"
    io.write(path, make_cloud())
    path.write_bytes(claim(path.read_bytes()))
    tracemalloc.start()
    try:
        with pytest.raises(FileError, match=r"truncated|damaged"):
            io.read(path)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("suffix", ["las", "ply", "pcd", "csv", "npy"])
@pytest.mark.filterwarnings("ignore")
def test_random_damage_gives_a_cloud_or_one_of_our_errors(tmp_path, make_cloud, suffix):
    path, random, refused = tmp_path / f"a.{suffix}", np.random.default_rng(0), 0
    io.write(path, make_cloud(5))
    sound = np.fromfile(path, np.uint8)
    for _ in range(40):
        damaged = sound.copy()
        damaged[random.integers(len(sound), size=4)] = random.integers(256, size=4)
        damaged.tofile(path)
        try:
            assert isinstance(io.read(path), PointCloud)
        except ProtopointError as error:
            assert str(path) in str(error) and "\n" not in str(error)
            refused += 1
    assert refused


def test_kitti_labels_must_match_their_scan(tmp_path):
    np.ones(8, "<f4").tofile(tmp_path / "a.bin")
    np.ones(3, "<u4").tofile(tmp_path / "a.label")
    with pytest.raises(FileError, match="3 labels for 2 points"):
        io.read(tmp_path / "a.bin")


def test_a_file_is_replaced_only_when_asked_and_keeps_its_permissions(tmp_path, make_cloud):
    path = tmp_path / "a.ply"
    path.write_text("mine")
    path.chmod(0o600)
    with pytest.raises(FileError, match="--overwrite"):
        io.write(path, make_cloud())
    assert path.read_text() == "mine"
    io.write(path, make_cloud(), overwrite=True)
    assert (len(io.read(path)), path.stat().st_mode & 0o777) == (50, 0o600)


@pytest.mark.parametrize(
    ("fault", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "Full"), FileError)]
)
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, fault, raised):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(raised), whole_file(tmp_path / "a.txt", overwrite=True) as draft:
        draft.write_text("half")
        raise fault
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.txt", "old")]


def test_a_file_that_appears_during_the_work_is_not_replaced(tmp_path):
    with pytest.raises(FileError, match="already exists"), whole_file(tmp_path / "a.txt") as draft:
        draft.write_text("ours")
        (tmp_path / "a.txt").write_text("theirs")
    assert (tmp_path / "a.txt").read_text() == "theirs"
