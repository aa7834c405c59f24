"""From a corridor's files to its conductors and clearances."""

import json
import re
from dataclasses import replace

import numpy as np
import polars as pl
import pyogrio
import pytest
import shapely
from pytest import approx
from scipy.spatial import KDTree
from typer.testing import CliRunner

import protopoint as pp
from protopoint.cli.app import app
from protopoint.simulation.aerial import vegetation
from protopoint.simulation.aerial.scanners import Scanner, survey
from protopoint.simulation.assets import power
from protopoint.simulation.rng import Rng
from protopoint.simulation.world import Plot, World
from protopoint.survey import coverage

WIRE, PYLON, REACH = 14, 15, 8
CORNER = np.array([652_000.0, 6_862_000.0, 100.0])


def run(*arguments):
    CliRunner().invoke(app, ["segment", *map(str, arguments), "--model", "aerial"], catch_exceptions=False)


@pytest.fixture(scope="module")
def truth():
    """A pylon amid 160 m of three wires, which are thick enough to be hit all along, and some trees."""
    world = World(160, 0.35, Rng(0))
    bars, wires = power._lattice(28, 3, [(24, 6)]), [(across, 22.5, 0.1) for across in (-6, 0, 6)]
    power._string(world, Plot(80, 80, 0.1, 100, 0), 220, bars, wires, sag=6)
    x, y, heights = np.array([[20, 40, 125, 140, 60], [73, 86, 85, 79, 110], [13, 16, 10, 15, 14.0]])
    vegetation.trees(world, x, y, "broadleaf", heights, spread=0.25)
    scan = survey(world, Scanner(density=10, noise=0.02, misfit=0.02, strips=2, pattern="scatter"), Rng(1))
    scan = scan.select(np.abs(scan.xyz[:, 1] - 88) < 30)
    return replace(scan, xyz=scan.xyz + CORNER, crs="EPSG:2154", fields={"number": np.arange(len(scan), dtype="u4")})


@pytest.fixture(scope="module")
def corridor(truth):
    return replace(truth, label=None, instance=None)


@pytest.fixture(scope="module")
def result(aerial, corridor):
    return aerial.segment(corridor, clearance=REACH)


def test_each_wire_in_each_span_is_an_object_and_so_is_the_pylon(truth, corridor, result):
    table = pp.object_table(corridor, result)
    wires, pylon = table.filter(pl.col("class") == "wire"), table.filter(pl.col("class") == "pylon").row(0, named=True)
    assert len(wires) == len(result.conductors) == 6 and np.mean(result.instance[truth.label == WIRE] > 0) > 0.9
    assert wires["length"].min() > 70 and wires["heading"].to_numpy() == approx(np.degrees(0.1), abs=0.3)
    assert (pylon["base_x"], pylon["base_y"], pylon["base_z"]) == approx(CORNER + np.array([80, 80, 0]), abs=1)
    assert pylon["height"] == approx(28, abs=1.5)


def test_clearances_are_the_distances_to_the_wires_and_lead_the_table(truth, corridor, result):
    true = KDTree(truth.xyz[truth.label == WIRE]).query(truth.xyz)[0]
    table = pp.object_table(corridor, result)
    near = table.drop_nulls("clearance")
    assert len(near) >= 3 and near.equals(table[: len(near)]) and near["clearance"].is_sorted()
    assert set(near["nearest_class"]) == {"high-vegetation"}
    for number, clearance in near.select("id", "clearance").rows():
        assert clearance == approx(true[result.instance == number].min(), abs=0.2)
    assert np.isnan(result.wire_distance[true > REACH + 1]).all() and np.nanmax(result.wire_distance) <= REACH


@pytest.mark.parametrize("batch_points", [10**9, 1])
def test_tiles_give_the_lines_and_clearances_of_the_whole(corridor, result, tmp_path, monkeypatch, batch_points):
    monkeypatch.setattr(coverage, "BATCH_POINTS", batch_points)
    tile = np.digitize(corridor.xyz[:, 0] - CORNER[0], [35, 120])
    for number in range(3):
        pp.write(tmp_path / "in" / f"{number}.laz", corridor.select(tile == number))
    listed, report = tmp_path / "line.gpkg", tmp_path / "qa.html"
    run(tmp_path / "in", "-o", tmp_path / "out", "--objects", listed, "--report", report, "--clearance", REACH)

    for part in map(pp.read, (tmp_path / "out").glob("*.laz")):
        found, expected = part.fields["wire_distance"], result.wire_distance[part.fields["number"]]
        assert np.mean(np.isnan(found) == np.isnan(expected)) > 0.999 and np.nanmax(abs(found - expected)) < 0.05
    meta, _, lines, _ = pyogrio.raw.read(listed, layer="wire")
    assert meta["geometry_type"] == "MultiLineString Z" and len(lines) == 6
    vertices = shapely.get_coordinates(shapely.from_wkb(lines), include_z=True)
    assert KDTree(np.vstack([curve.line(0.05) for curve in result.conductors])).query(vertices)[0].max() < 0.3
    shown = [float(metres) for metres in re.findall(r"<td>W\d+</td><td>([\d.]+)</td>", report.read_text())]
    assert shown == approx(pp.object_table(corridor, result)["clearance"].drop_nulls().to_list(), abs=0.05)


def test_geojson_has_the_wires_heights(corridor, result, tmp_path):
    pp.write_objects(tmp_path / "a.geojson", corridor, result)
    features = json.loads((tmp_path / "a.geojson").read_text())["features"]
    line = next(item["geometry"] for item in features if item["properties"]["class"] == "wire")
    heights = np.array(line["coordinates"])[:, 2] - CORNER[2]
    assert line["type"] == "LineString" and 16 < heights.min() < heights.max() < 23.5


def test_a_later_run_with_no_clearance_drops_the_stale_distances(corridor, result, tmp_path):
    pp.write(tmp_path / "a.laz", corridor, result)
    run(tmp_path / "a.laz", "-o", tmp_path / "b.laz")
    assert "wire_distance" in pp.read(tmp_path / "a.laz").fields
    assert not [name for name in pp.read(tmp_path / "b.laz").fields if "wire" in name]


def test_a_report_says_when_there_was_no_wire_to_check(small):
    run(small, "--report", small.with_name("qa.html"), "--clearance", 5)
    assert "No wire was found" in small.with_name("qa.html").read_text()


@pytest.mark.parametrize(
    ("model", "reach", "words"), [("aerial", 0, "above 0"), ("aerial", 1e4, "100"), ("street", 5, "wires")]
)
def test_a_clearance_that_cannot_be_measured_is_refused(small, model, reach, words):
    with pytest.raises(pp.ProtopointError, match=words):
        pp.segment_files(small, small.with_name("out.laz"), model, clearance=reach)
    with pytest.raises(pp.ProtopointError, match=words):
        pp.load(model, "cpu").segment(small, clearance=reach)
