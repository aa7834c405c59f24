"""The kinds of unknown objects and clutter, from files to the table and the report."""

import re

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import protopoint as pp
from protopoint.cli.app import app
from protopoint.instances.votes import EMBEDDING
from protopoint.segment import driver
from protopoint.segment.stitch import stitch
from protopoint.simulation import simulate
from protopoint.survey import coverage, numbering

MANY_UNKNOWN = 0.1  # a rate of false alarms


@pytest.fixture
def three_looks(monkeypatch):
    """Every object gets one of three embeddings, by its score."""

    def with_looks(tiles):
        tables, objects = stitch(tiles)
        look = (objects.scores * 1000).astype(int) % 3
        return tables, objects._replace(embeddings=np.eye(EMBEDDING, dtype=np.float32)[look])

    monkeypatch.setattr(driver, "stitch", with_looks)
    monkeypatch.setattr(numbering, "stitch", with_looks)


def kinds_by_id(table):
    return dict(table.select("id", "kind").drop_nulls().rows())


def assert_shows(page, table):
    """Each picture's kind has the table's count, and the table's object; the commonest come first."""
    cards = re.findall(r"Kind (\d+): (.*?)</h3>.*?<br>(.*?), id (\d+)", page.read_text("utf-8"), re.DOTALL)
    counts = [sum(int(part.split()[0]) for part in classes.split(", ")) for _, classes, _, _ in cards]
    assert counts == table["kind"].drop_nulls().value_counts(sort=True)["count"].to_list()[:24] and cards
    for (kind, _, _, id), count in zip(cards, counts, strict=True):
        own = table.filter(kind=int(kind))
        assert len(own) == count and int(id) in own["id"]
    return cards


def test_a_file_its_tiles_and_memory_give_the_same_kinds(three_looks, aerial, town, survey, tmp_path):
    expected = kinds_by_id(pp.object_table(town, aerial.segment(town, false_alarm=MANY_UNKNOWN)))
    assert set(expected.values()) == {1, 2, 3}
    for name, source in {"whole": town.name, "tiles": survey}.items():
        table, page = tmp_path / f"{name}.csv", tmp_path / f"{name}.html"
        pp.segment_files(source, model=aerial, false_alarm=MANY_UNKNOWN, objects=table, report=page)
        assert kinds_by_id(pl.read_csv(table)) == expected
        assert_shows(page, pl.read_csv(table))


def test_kinds_keep_their_numbers_when_a_survey_in_batches_grows(three_looks, aerial, survey, tmp_path, monkeypatch):
    def run():
        products = {"objects": tmp_path / "a.csv", "report": tmp_path / "a.html"}
        pp.segment_files(survey, tmp_path / "out", aerial, false_alarm=MANY_UNKNOWN, **products)
        table = pl.read_csv(products["objects"])
        for _, _, file, id in assert_shows(products["report"], table):
            assert int(id) in pp.read(tmp_path / "out" / file).instance
        return kinds_by_id(table)

    monkeypatch.setattr(coverage, "BATCH_POINTS", 1)
    (survey / "sw.laz").rename(tmp_path / "sw.laz")
    before = run()
    (tmp_path / "sw.laz").rename(survey / "sw.laz")
    after = run()
    assert all(after[id] == before[id] for id in before.keys() & after.keys()) and after.keys() - before.keys()
    assert before.keys() - after.keys() <= set(pp.read(tmp_path / "out" / "sw.laz").instance)  # which named them


@pytest.fixture(scope="module")
def rooms(tmp_path_factory):
    """Two rooms, and the first again in another order."""
    folder = tmp_path_factory.mktemp("rooms")
    for name, seed, step in [("a", 1, 1), ("b", 2, 1), ("c", 1, -1)]:
        room = simulate("indoor", seed, rooms=1)
        pp.write(folder / f"{name}.ply", pp.PointCloud(room.xyz[::step], rgb=room.colour()[::step]))
    return folder


def test_a_model_with_no_ground_gets_a_report_but_no_raster(rooms, tmp_path):
    model = pp.load("indoor", "cpu")
    model.card = model.card.model_copy(update={"classes": model.classes.model_copy(update={"terrain": ()})})
    arguments = rooms, tmp_path / "out", model
    summary = pp.segment_files(*arguments, report=tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert f"<td>All</td><td>{summary.points:,}</td>" in page and "Terrain" not in page
    with pytest.raises(pp.ModelError, match="class called ground"):
        pp.segment_files(*arguments, report=tmp_path / "a.html", dtm=tmp_path / "a.tif")


def test_the_ready_model_sorts_the_clutter_of_all_rooms_together(rooms, tmp_path):
    products = ["--objects", tmp_path / "a.csv", "--report", tmp_path / "a.html"]
    ran = CliRunner().invoke(app, list(map(str, ["segment", rooms, "--model", "indoor", *products])))
    assert ran.exit_code == 0, ran.output or ran.exception
    table = pl.read_csv(tmp_path / "a.csv")
    assert_shows(tmp_path / "a.html", table)
    assert not table.drop_nulls("kind").filter(~pl.col("class").is_in(["unknown", "clutter"])).height
    assert table.filter(pl.col("class") == "clutter")["kind"].null_count() == 0
    assert kinds_by_id(table.filter(file="a.ply")) == kinds_by_id(table.filter(file="c.ply")) != {}


def test_the_ready_model_gives_a_room_the_same_kinds_in_memory(rooms, tmp_path):
    model, room = pp.load("indoor", "cpu"), pp.read(rooms / "a.ply")
    result = model.segment(room)
    pp.segment_files(room.name, model=model, objects=tmp_path / "a.csv")
    expected = {id: kind for id, kind in enumerate(result.object_kinds.tolist(), 1) if kind}
    assert kinds_by_id(pl.read_csv(tmp_path / "a.csv")) == kinds_by_id(pp.object_table(room, result)) == expected != {}
