"""What other programs leave beside our inputs and outputs."""

import errno
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import laspy
import numpy as np
import pyproj
import pytest
from laspy.vlrs.known import WktCoordinateSystemVlr
from laspy.vlrs.vlrlist import VLRList

import protopoint as pp
from protopoint import io
from protopoint.datasets import open_dataset
from protopoint.errors import FileError
from protopoint.evaluation import evaluate_predictions
from protopoint.io.atomic import check_outputs, whole_file


def put(path, content=b"new", overwrite=True):
    with whole_file(path, overwrite) as draft:
        draft.write_bytes(content)


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def open_in_qgis(path):
    """It writes a COPC copy beside the file."""
    io.write(copy := path.with_suffix(".copc.laz"), io.read(path))
    with copy.open("r+b") as file:
        file.seek(58)
        file.write(b"Untwine".ljust(32, b"\0"))
    return copy


@pytest.mark.parametrize(
    ("name", "stale", "users"),
    [
        ("a.tif", "a.tif.ovr a.tif.aux.xml a.tif.ovr.aux.xml a.tif.msk a.rrd a.aux", "a.qml a.tif.xml b.tif.ovr"),
        ("a.gpkg", "a.gpkg-wal a.gpkg-shm a.gpkg-journal a.gpkg.aux.xml", "a.qgz a.csv"),
        ("a.laz", "a.lax a.lasx", "a.wdp a.prj a.copc.lax a.copc.laz"),
        ("A.LAZ", "A.LAX", ""),
        ("a.copc.laz", "a.copc.lax", "a.laz a.lax"),
    ],
)
def test_a_replaced_file_takes_its_own_sidecars_with_it(tmp_path, name, stale, users):
    for file in (name, *stale.split(), *users.split()):
        (tmp_path / file).write_text("old")
    with pytest.raises(ZeroDivisionError), whole_file(tmp_path / name, overwrite=True):
        _ = 1 / 0
    assert names_in(tmp_path) == {name, *stale.split(), *users.split()}
    put(tmp_path / name)
    assert names_in(tmp_path) == {name, *users.split()}


def test_a_las_file_keeps_its_index_when_a_laz_appears_beside_it(tmp_path):
    for name in ("a.las", "a.lax"):
        (tmp_path / name).touch()
    put(tmp_path / "a.laz")
    assert names_in(tmp_path) == {"a.las", "a.lax", "a.laz"}


def test_a_new_database_is_not_read_through_the_old_ones_log(tmp_path):
    with closing(sqlite3.connect(tmp_path / "open.db")) as old, closing(sqlite3.connect(tmp_path / "new.db")) as new:
        old.executescript("pragma journal_mode=wal; create table objects(id); insert into objects values (1)")
        new.executescript("create table objects(id); insert into objects values (2)")
        shutil.copy(tmp_path / "open.db-wal", tmp_path / "a.gpkg-wal")
    with pytest.raises(FileError, match="holds edits"):
        check_outputs([tmp_path / "a.gpkg"], [], overwrite=False)
    put(tmp_path / "a.gpkg", (tmp_path / "new.db").read_bytes())
    with closing(sqlite3.connect(tmp_path / "a.gpkg")) as written:
        assert written.execute("select id from objects").fetchall() == [(2,)]


@pytest.fixture
def held_open(monkeypatch):
    """The files in this set behave as they do on Windows while another program has them open."""
    held = set()

    def refusing(move):
        def moved(source, target):
            if held & {source, target}:
                raise PermissionError(errno.EACCES, "The file is being used by another process")
            return move(source, target)

        return moved

    for name in ("rename", "replace"):
        monkeypatch.setattr(Path, name, refusing(getattr(Path, name)))
    return held


@pytest.mark.parametrize("name", ["b.laz", "b.lax"])
def test_an_output_that_is_open_elsewhere_is_refused_before_the_input_is_read(tmp_path, held_open, name):
    for file in ("damaged.laz", "b.laz", name):
        (tmp_path / file).write_text("old")
    held_open.add(tmp_path / name)
    with pytest.raises(FileError, match=f"{name}: can't be replaced; close it"):
        pp.segment_files(tmp_path / "damaged.laz", tmp_path / "b.laz", overwrite=True)


def test_the_work_is_kept_if_the_output_is_opened_meanwhile(tmp_path, held_open):
    put(path := tmp_path / "a.tif", b"old")
    with pytest.raises(FileError, match=r"kept as a-new\.tif"), whole_file(path, overwrite=True) as draft:
        draft.write_bytes(b"new")
        held_open.add(path)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"a.tif": b"old", "a-new.tif": b"new"}


@pytest.mark.parametrize("name", ["tile.laz", "tile.2024.LAS", "tile.ply"])
def test_a_cloud_and_its_copc_copy_count_once(tmp_path, make_cloud, name):
    io.write(tile := tmp_path / name, make_cloud())
    copy = open_in_qgis(tile)
    for given in ([tmp_path], [copy, tile]):
        assert io.find_clouds(given) == [scan.path for scan in open_dataset(given).scans] == [tile]
    assert io.find_clouds(copy) == [copy]


@pytest.mark.parametrize("other", [{"points": 60}, {"xyz": np.arange(150).reshape(50, 3)}])
def test_a_copc_file_of_other_points_is_no_copy(tmp_path, make_cloud, other):
    io.write(tmp_path / "tile.laz", make_cloud())
    io.write(tmp_path / "tile.copc.laz", make_cloud(**other))
    assert len(io.find_clouds(tmp_path)) == 2


def test_a_survey_that_was_opened_in_qgis_is_segmented_and_scored_once(tmp_path, make_cloud):
    for name in ("a.laz", "b.laz"):
        io.write(tmp_path / "in" / name, make_cloud())
        open_in_qgis(tmp_path / "in" / name)
    pp.segment_files(sorted((tmp_path / "in").iterdir()), tmp_path / "out", model="aerial")
    assert sorted(path.name for path in (tmp_path / "out").glob("*.laz")) == ["a.laz", "b.laz"]
    scores = evaluate_predictions(tmp_path / "out", tmp_path / "in")
    open_in_qgis(tmp_path / "out" / "a.laz")
    assert evaluate_predictions(tmp_path / "out", tmp_path / "in").miou == scores.miou


def test_qgis_s_copy_of_a_replaced_output_is_set_aside_and_never_deleted(tmp_path, make_cloud, make_result):
    cloud, path, copies = make_cloud(), tmp_path / "a.laz", []
    io.write(path, cloud, make_result(cloud))
    for seed in (2, 3):
        copies.append((copy := open_in_qgis(path)).read_bytes())
        with pytest.raises(FileError, match="is an input"):
            check_outputs([path], [copy], overwrite=True)
        io.write(path, cloud, make_result(cloud, seed=seed), overwrite=True)
    assert [file.read_bytes() for file in sorted(tmp_path.glob("a.copc*"), reverse=True)] == copies
    assert io.find_clouds(tmp_path) == [path]
    assert not copy.exists()


@pytest.mark.parametrize("ours", [False, True])
def test_a_delivery_or_our_own_copc_beside_an_output_stays(tmp_path, make_cloud, make_result, ours):
    cloud, path, copc = make_cloud(), tmp_path / "a.laz", tmp_path / "a.copc.laz"
    io.write(path, cloud)
    io.write(copc, cloud, make_result(cloud)) if ours else open_in_qgis(path)
    path.unlink()
    for _ in range(2):
        check_outputs([path], [copc], overwrite=True)
        io.write(path, cloud, make_result(cloud), overwrite=True)
    assert names_in(tmp_path) == {"a.laz", "a.copc.laz"}


@pytest.mark.parametrize("name", ["b.copc.laz", "b.laz"])
def test_an_output_has_its_crs_before_the_points_and_no_old_statistics(tmp_path, make_las, name):
    las, wkt = make_las(6), pyproj.CRS(2154).to_wkt("WKT1_GDAL")
    las.header.global_encoding.wkt = True
    las.evlrs = VLRList(
        [WktCoordinateSystemVlr(wkt), laspy.VLR("qgis", 0, "", b"{}"), laspy.VLR("theirs", 1, "", b"x")]
    )
    las.write(tmp_path / "a.laz")
    io.write(tmp_path / name, io.read(tmp_path / "a.laz"))
    written = laspy.read(tmp_path / name)
    assert [record.string for record in written.vlrs.get("WktCoordinateSystemVlr")] == [wkt]
    assert {record.user_id for record in written.evlrs} - {"copc"} == {"theirs"}
