import os

import laspy
import numpy as np
import pytest

from protopoint import io
from protopoint.io.las.points import PointStream


@pytest.mark.parametrize(
    ("source", "output"), [("a.laz", "b.laz"), ("a.las", "b.laz"), ("a.laz", "b.ply"), ("a.ply", "b.las")]
)
def test_writing_from_the_source_gives_what_writing_the_cloud_does(
    tmp_path, make_cloud, make_result, in_turn, source, output
):
    io.write(source := tmp_path / source, make_cloud(300))
    cloud = io.read(source)
    io.write(tmp_path / f"plain-{output}", cloud, result := make_result(cloud))
    io.write_labelled(source, tmp_path / output, in_turn(result), points=70)
    assert (tmp_path / output).read_bytes() == (tmp_path / f"plain-{output}").read_bytes()


@pytest.mark.parametrize("points", [70, None])
def test_attributes_that_are_not_decoded_are_absent(tmp_path, make_las, points):
    las = make_las(8, extras=[laspy.ExtraBytesParams("deviation", "u2")])
    las.write(path := tmp_path / "a.laz")
    whole = io.read(path)
    chunks = list(io.read_chunks(path, points=points, attributes=["intensity", "returns"]))
    for name in ("xyz", "intensity", "label", "return_number", "number_of_returns"):
        assert np.array_equal(np.concatenate([getattr(chunk, name) for chunk in chunks]), getattr(whole, name))
    for name in chunks[0].fields:
        assert np.array_equal(np.concatenate([chunk.fields[name] for chunk in chunks]), whole.fields[name])
    assert chunks[0].rgb is None
    assert set(whole.fields) - set(chunks[0].fields) == {
        "scan_angle", "user_data", "point_source_id", "gps_time", "nir", "deviation",
    }  # fmt: skip

    first = next(io.read_chunks(path, io.ReadOptions(label_field="User Data"), points, attributes=["colour"]))
    assert first.intensity is None
    assert np.array_equal(first.rgb, whole.rgb[: len(first)])
    assert np.array_equal(first.label, las.user_data[: len(first)])
    io.write(tmp_path / "b.laz", chunks[0])
    assert not laspy.read(tmp_path / "b.laz").gps_time.any()


def test_an_earlier_runs_fields_are_always_decoded(tmp_path, make_cloud, make_result):
    io.write(path := tmp_path / "a.laz", cloud := make_cloud(), result := make_result(cloud))
    (again,) = io.read_chunks(path, attributes=())
    assert np.array_equal(again.fields["written_class"], result.label)
    assert np.array_equal(again.instance, result.instance)


def test_a_cache_is_used_only_while_it_holds_what_is_asked_for(tmp_path, make_las, monkeypatch):
    (las := make_las(6)).write(path := tmp_path / "a.laz")
    decoded, decode = [], PointStream.read
    monkeypatch.setattr(PointStream, "read", lambda stream, count: decoded.append(count) or decode(stream, count))

    def points_decoded(attributes, cache=tmp_path / "cache"):
        decoded.clear()
        chunks = list(io.read_chunks(path, points=70, attributes=attributes, cache=cache))
        assert np.array_equal(np.concatenate([chunk.xyz for chunk in chunks]), las.xyz)
        return sum(decoded)

    assert [points_decoded(names) for names in (["intensity"], ["intensity"], [], None)] == [200, 0, 0, 200]
    next(io.read_chunks(path, points=70, cache=tmp_path / "unfinished"))
    assert points_decoded([], tmp_path / "unfinished") == 200
    os.utime(path, (0, 0))
    assert points_decoded([]) == 200
