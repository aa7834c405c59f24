import struct

import laspy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from protopoint import io
from protopoint.errors import FileError


def claim(path, legacy, count=None, tail=b""):
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, 107, legacy)
    if count is not None:
        struct.pack_into("<Q", data, 247, count)
    path.write_bytes(data + tail)


@pytest.mark.parametrize("suffix", ["las", "laz"])
@pytest.mark.parametrize(
    ("point_format", "version", "legacy", "count"),
    [
        *((1, "1.2", legacy, None) for legacy in (0, 1, 199)),
        *((1, "1.4", *claims) for claims in ((200, 150), (150, 200), (200, 0), (200, 201), (90, 150))),
        *((6, "1.4", *claims) for claims in ((0, 0), (0, 199), (200, 10**9))),
    ],
)
def test_every_point_is_read_whatever_the_header_counts(
    tmp_path, make_las, caplog, suffix, point_format, version, legacy, count
):
    las, path = make_las(point_format, version), tmp_path / f"a.{suffix}"
    if version == "1.4":
        las.evlrs = laspy.vlrs.vlrlist.VLRList([laspy.VLR("survey", 7, "", b"x" * 500)])
    las.write(path)
    claim(path, legacy, count)
    np.testing.assert_array_equal(np.vstack([chunk.xyz for chunk in io.read_chunks(path, points=70)]), las.xyz)
    assert ("has 200 points" in caplog.text) == (200 not in (legacy, count))


@pytest.mark.parametrize("claimed", [7, 50_000, 50_001])
def test_uncounted_laz_blocks_are_read(tmp_path, make_las, claimed):
    las = make_las(0, points=50_020)
    las.write(tmp_path / "a.laz")
    claim(tmp_path / "a.laz", claimed)
    np.testing.assert_array_equal(io.read(tmp_path / "a.laz").xyz, las.xyz)


@settings(max_examples=20)
@given(points=st.integers(1, 300), short=st.integers(0, 40), alike=st.booleans())
def test_a_laz_block_gives_its_exact_count(tmp_path_factory, make_las, points, short, alike):
    las, path = make_las(0, points=points), tmp_path_factory.getbasetemp() / "count.laz"
    if alike:
        las.points.array[:] = las.points.array[0]
        las.X, las.Y = np.arange(points) ** 2, np.arange(points) ** 3 % 1000
    las.write(path)
    claim(path, max(0, points - short))
    np.testing.assert_array_equal(io.read(path).xyz, las.xyz)


def test_a_laz_count_that_the_bytes_leave_open_is_refused(tmp_path, make_las):
    las = make_las(0, points=9000)
    las.points.array[:] = las.points.array[0]
    las.write(tmp_path / "a.laz")
    assert len(io.read(tmp_path / "a.laz")) == 9000
    claim(tmp_path / "a.laz", 10)
    with pytest.raises(FileError, match="count of 10 points is wrong"):
        io.read(tmp_path / "a.laz")


def test_the_first_kind_of_laz_which_has_no_blocks_is_counted_too(tmp_path, make_las):
    las, path = make_las(1), tmp_path / "a.laz"
    las.write(path)
    data = bytearray(path.read_bytes())
    (start,) = struct.unpack_from("<I", data, 96)
    data[227 + 54] = 1
    path.write_bytes(data[:start] + data[start + 8 : struct.unpack_from("<q", data, start)[0]])
    for claimed in (200, 120):
        claim(path, claimed)
        np.testing.assert_array_equal(np.vstack([chunk.xyz for chunk in io.read_chunks(path, points=70)]), las.xyz)


@pytest.mark.parametrize(
    "tail", [b"\n", bytes(28 * 9), b"\0\0LAStools" + bytes(46), b"Checked by the survey office. " * 3]
)
def test_what_follows_the_points_is_not_taken_for_more(tmp_path, make_las, tail):
    make_las(1).write(tmp_path / "a.las")
    claim(tmp_path / "a.las", 200, tail=tail)
    assert len(io.read(tmp_path / "a.las")) == 200


@pytest.mark.parametrize(("claimed", "tail"), [(150, b"half a record"), (150, bytes(56)), (200, b"x" * 56)])
def test_uncounted_bytes_that_may_be_points_are_an_error(tmp_path, make_las, claimed, tail):
    make_las(1).write(tmp_path / "a.las")
    claim(tmp_path / "a.las", claimed, tail=tail)
    with pytest.raises(FileError, match=f"bytes follow its {claimed} points"):
        io.read(tmp_path / "a.las")


@pytest.mark.parametrize("suffix", ["las", "laz"])
def test_one_point_too_few_is_a_truncated_file(tmp_path, make_las, suffix):
    make_las(1).write(tmp_path / f"a.{suffix}")
    claim(tmp_path / f"a.{suffix}", 201)
    with pytest.raises(FileError, match="damaged"):
        io.read(tmp_path / f"a.{suffix}")
