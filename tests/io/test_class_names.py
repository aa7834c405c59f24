import struct
from dataclasses import replace

import laspy
import numpy as np
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from protopoint import io
from protopoint.cli.app import app
from protopoint.datasets import open_dataset
from protopoint.errors import DataError, SettingError
from protopoint.vocabulary.classes import ClassSet

ROOM = ClassSet(classes={"ceiling": (0,), "wall": (2,), "door": (6,), "fire-extinguisher": (7,), "canapé": (9,)})
NAMES = dict(zip(ROOM.codes, ROOM.names, strict=True))


@pytest.fixture
def write_room(make_cloud, make_result):
    def write(path, cloud=None, classes=ROOM):
        cloud = make_cloud() if cloud is None else cloud
        label = np.resize([*classes.codes, classes.unknown_code], len(cloud))
        io.write(path, cloud, replace(make_result(cloud), label=label, classes=classes))
        return path

    return write


def with_lookup(las, names):
    table = b"".join(struct.pack("<B15s", code, name.encode()) for code, name in names.items())
    las.vlrs.append(laspy.VLR("LASF_Spec", 0, "", table.ljust(4096, b"\0")))
    return las


@pytest.mark.parametrize("suffix", ["las", "laz", "copc.laz", "ply", "pcd", "npz"])
def test_walls_stay_walls_in_info_in_training_and_in_another_format(tmp_path, write_room, suffix):
    path = write_room(tmp_path / f"a.{suffix}")
    for other in ("laz", "ply"):
        io.write(tmp_path / f"b.{other}", io.read(path))
    for file in tmp_path.iterdir():
        assert io.describe(file).class_names == NAMES | {255: "unclassified"}
        classes = open_dataset(file).classes
        assert (classes.classes, classes.asprs, classes.ground) == (ROOM.classes, False, None)
    shown = CliRunner().invoke(app, ["info", str(path)]).output
    assert "2 wall" in shown
    assert "ground" not in shown


def test_the_record_is_the_standard_s_and_survives_laspy(tmp_path, write_room):
    header = io.read(path := write_room(tmp_path / "a.laz")).source
    (table,) = header.find((b"LASF_Spec", 0))
    assert (len(table), table[32:48]) == (256 * 16, b"\x02wall" + bytes(11))
    las = laspy.read(path)
    (lookup,) = las.vlrs.get("ClassificationLookupVlr")
    assert (lookup[2], lookup[7]) == ("wall", "fire extinguish")
    lookup[9] = "bench"
    las.write(tmp_path / "b.laz")
    again = io.read(tmp_path / "b.laz")
    assert (again.class_names, again.asprs) == (NAMES | {9: "bench", 255: "unclassified"}, False)


@given(st.dictionaries(st.integers(0, 254), st.from_regex(r'[a-z][\w "\\é木-]{0,40}[a-z]', fullmatch=True), min_size=1))
def test_any_names_come_back(tmp_path_factory, make_cloud, names):
    for suffix in ("las", "ply"):
        io.write(path := tmp_path_factory.mktemp("names") / f"a.{suffix}", make_cloud(class_names=names))
        assert io.read(path).class_names == names


def test_a_producer_s_names_are_kept_and_leave_asprs_codes_as_they_are(tmp_path, make_las, make_result, write_room):
    las = with_lookup(make_las(6), {2: "Sol", 6: "Bati", 64: "Sursol perenne"})
    las.classification, las.withheld = np.resize([2, 6, 64], 200), np.zeros(200, bool)
    las.write(tmp_path / "a.laz")
    cloud, lookup = io.read(tmp_path / "a.laz"), (b"LASF_Spec", 0)
    classes = open_dataset(cloud).classes
    assert (classes.names, classes.asprs) == (("ground", "building", "sursol-perenne"), True)

    io.write(tmp_path / "same.laz", cloud, make_result(cloud))
    assert io.read(tmp_path / "same.laz").source.find(lookup) == cloud.source.find(lookup)
    taught = io.read(write_room(tmp_path / "taught.laz", cloud, classes.with_class("crane", 65)))
    assert (taught.class_names[2], taught.class_names[65], taught.asprs) == ("Sol", "crane", True)
    room = io.read(write_room(tmp_path / "room.laz", cloud))
    assert room.class_names == NAMES | {255: "unclassified"}
    assert room.source.find((b"protopoint", 2)) == cloud.source.find(lookup)


def test_another_program_s_own_codes_are_not_taken_for_asprs_s(tmp_path, make_las):
    las = with_lookup(make_las(6), {1: "Ground", 2: "Vegetation"})
    las.classification = np.resize([1, 2], 200)
    las.write(tmp_path / "a.las")
    assert io.describe(tmp_path / "a.las").class_names[2] == "Vegetation"


def test_an_aerial_model_leaves_no_names_of_an_earlier_indoor_run(tmp_path, write_room, make_result):
    room = io.read(write_room(tmp_path / "a.laz"))
    io.write(tmp_path / "b.laz", room, make_result(room))
    again = io.read(tmp_path / "b.laz")
    assert (again.class_names, again.asprs) == ({}, True)


def test_files_that_name_one_code_differently_are_not_trained_on_as_one(tmp_path, write_room, make_cloud):
    write_room(tmp_path / "room.laz")
    io.write(tmp_path / "town.laz", make_cloud())
    with pytest.raises(DataError, match=r"code 2 is wall in room\.laz and ground in town\.laz"):
        open_dataset(tmp_path)


def test_no_line_of_a_ply_header_is_too_long_for_other_readers(tmp_path, make_cloud, write_room):
    crs = pyproj.CRS("EPSG:2154+5720").to_wkt()
    path = write_room(tmp_path / "a.ply", make_cloud(crs=crs))
    assert max(map(len, path.read_bytes().partition(b"end_header")[0].splitlines())) < 1024 < len(crs)
    assert io.read(path).crs == crs


@pytest.mark.parametrize("suffix", ["laz", "ply", "pcd"])
def test_words_that_differ_only_in_spelling_get_one_code(tmp_path, suffix):
    words = ["tall tree", "Tall Tree", "ground", "TALL_tree", "", "Unclassified"]
    (tmp_path / "a.csv").write_text("x,y,z,Class\n" + "".join(f"{row},0,0,{word}\n" for row, word in enumerate(words)))
    io.write(path := tmp_path / f"b.{suffix}", io.read(tmp_path / "a.csv"))
    assert io.read(path).label.tolist() == [2, 2, 1, 2, 0, 0]
    assert open_dataset(path).classes.classes == open_dataset(tmp_path / "a.csv").classes.classes


def test_a_class_is_found_under_any_spelling_of_its_name(tmp_path):
    assert [ROOM.own_name(name) for name in ("Fire Extinguisher", "Crane")] == ["fire-extinguisher", "Crane"]
    assert ROOM.hiding(["WALL"]).unseen == (2,)
    (tmp_path / "classes.toml").write_text('[classes]\n"tall tree" = [1]\n"Tall Tree" = [2]')
    with pytest.raises(SettingError, match="are one name"):
        ClassSet.read(tmp_path / "classes.toml")
