"""Reusing a LAZ file's compressed layers must give what compressing everything does."""

import struct
from dataclasses import replace

import laspy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from protopoint import io
from protopoint.errors import FileError
from protopoint.io.las.points import PointStream

THEIRS = [laspy.ExtraBytesParams("deviation", "u2"), laspy.ExtraBytesParams("normal", "3f4")]
CLASHING = [laspy.ExtraBytesParams(name, "u2") for name in ("confidence", "instance", "after")]


def is_spliced(source, output):
    return io.attributes_to_cache(source, output, ()) is not None


@pytest.fixture(scope="session")
def check_like_plain(in_turn):
    def check(source, output, result_for, points=70, **settings):
        cloud = io.read(source, **settings)
        io.write(plain := output.with_name(f"plain-{output.name}"), cloud, result := result_for(cloud))
        io.write_labelled(source, output, in_turn(result), io.ReadOptions(**settings), points=points)
        assert output.read_bytes() == plain.read_bytes()

    return check


@settings(max_examples=15)
@given(
    st.integers(6, 10), st.integers(1, 300), st.sampled_from([(), THEIRS, THEIRS + CLASHING]), st.sampled_from([1, 4])
)
def test_a_first_and_a_second_run_give_the_plain_writer_s_bytes(
    tmp_path_factory, write_scan, make_result, check_like_plain, point_format, points, extras, channels
):
    first, second, third = (tmp_path_factory.mktemp("splice") / name for name in ("a.laz", "b.laz", "c.laz"))
    write_scan(first, point_format, points, extras, channels if point_format < 9 else 1)
    assert is_spliced(first, second)
    check_like_plain(first, second, make_result)
    assert is_spliced(second, third)
    heights = np.linspace(0, 9, points)
    check_like_plain(second, third, lambda cloud: replace(make_result(cloud, (2, 70), 5), height_above_ground=heights))


def test_chunks_need_not_end_where_blocks_do(tmp_path, write_scan, make_result, check_like_plain):
    check_like_plain(write_scan(tmp_path / "a.laz", 7, 100_001, THEIRS[:1]), tmp_path / "b.laz", make_result, 33_333)


@pytest.mark.parametrize("settings", [{"label_field": "user_data"}, {"instance_field": "deviation"}, {"units": "ft"}])
def test_options_for_reading_have_the_same_effect(tmp_path, write_scan, make_result, check_like_plain, settings):
    check_like_plain(write_scan(tmp_path / "a.laz", extras=THEIRS), tmp_path / "b.laz", make_result, **settings)


def test_real_files_of_other_encoders_give_the_plain_writer_s_points(tmp_path, real_data, make_result, in_turn):
    for name in ("ign_bridge_0698_6259.laz", "ign_corse_1216_6051.laz", "ign_urban_77050_627760.laz"):
        cloud = io.read(source := real_data / "aerial/train" / name)
        assert is_spliced(source, tmp_path / name)
        io.write(tmp_path / "plain.laz", cloud, result := make_result(cloud), overwrite=True)
        io.write_labelled(source, tmp_path / name, in_turn(result))
        spliced, plain = (laspy.read(tmp_path / file).points.array for file in (name, "plain.laz"))
        assert spliced.tobytes() == plain.tobytes()


def test_what_has_other_blocks_than_its_output_is_compressed_afresh(
    tmp_path, write_scan, make_result, check_like_plain
):
    io.write(copc := tmp_path / "a.copc.laz", io.read(scan := write_scan(tmp_path / "scan.laz", points=700)))
    content = bytearray(copc.read_bytes())
    content[-4:] = struct.pack("<i", 9999)  # the last node's count
    (bad_index := tmp_path / "bad.copc.laz").write_bytes(content)
    for source, name in ((copc, "b.laz"), (scan, "c.copc.laz"), (bad_index, "d.copc.laz")):
        assert not is_spliced(source, tmp_path / name)
        check_like_plain(source, tmp_path / name, make_result)


@pytest.mark.parametrize("name", ["b.laz", "b.las"])
def test_a_file_is_decoded_once_for_reading_and_writing(tmp_path, write_scan, make_result, in_turn, monkeypatch, name):
    source, output, cache = write_scan(tmp_path / "a.laz", 8, extras=THEIRS), tmp_path / name, tmp_path / "cache"
    io.write(plain := tmp_path / f"plain-{name}", cloud := io.read(source), result := make_result(cloud))
    list(io.read_chunks(source, attributes=io.attributes_to_cache(source, output, ["intensity"]), cache=cache))
    monkeypatch.delattr(PointStream, "read")
    io.write_labelled(source, output, in_turn(result), cache=cache)
    assert output.read_bytes() == plain.read_bytes()


def test_a_damaged_block_is_not_copied(tmp_path, write_scan, make_result, in_turn):
    cloud = io.read(source := write_scan(tmp_path / "a.laz", 7))
    colour_size = int(cloud.source.fixed["points_start"]) + 8 + 36 + 4 + 9 * 4
    content = bytearray(source.read_bytes())
    content[colour_size : colour_size + 4] = struct.pack("<I", 100_000)
    source.write_bytes(content)
    with pytest.raises(FileError, match=r"a\.laz: damaged"):
        io.write_labelled(source, tmp_path / "b.laz", in_turn(make_result(cloud)))
    assert [file.name for file in tmp_path.iterdir()] == ["a.laz"]


@pytest.mark.parametrize("point_format", [9, 10])
def test_waveforms_of_several_channels_are_never_spoilt(tmp_path, write_scan, make_result, in_turn, point_format):
    cloud = io.read(source := write_scan(tmp_path / "a.laz", point_format))
    io.write_labelled(source, tmp_path / "b.laz", in_turn(make_result(cloud)))
    for name in ("wavepacket_offset", "wavepacket_size", "x_t", "scanner_channel"):
        np.testing.assert_array_equal(io.read(tmp_path / "b.laz").fields[name], cloud.fields[name])
    with pytest.raises(FileError, match=r"several scanner channels; write \.las"):
        io.write(tmp_path / "c.laz", cloud)
