import csv
import json
import sqlite3
import sys
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pyogrio
import pyproj
import pytest
import shapely
from pytest import approx

from protopoint.errors import DataError, FileError, SettingError
from protopoint.products.export import parts_for, write_objects, write_parts
from protopoint.products.table import join_parts, object_table
from protopoint.support.spill import Spill
from protopoint.survey.objects import ObjectCollector
from protopoint.survey.summary import Tally
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

CLASSES = ClassSet(classes={"ground": (2,), "building": (6,)}, things=("building",), asprs=True)
ORIGIN = np.array([650_000, 6_860_000, 30])  # in Paris, by EPSG:2154
ELL = shapely.Polygon([(2, 2), (22, 2), (22, 10), (10, 10), (10, 22), (2, 22)])
BLOCK = shapely.box(26, 2, 48, 24).difference(shapely.box(32, 8, 42, 18))
CRANE, SHED = shapely.box(5, 30, 8, 33), shapely.box(15, 30, 18, 33)


@pytest.fixture
def site():
    """Two buildings, 7 m and 12 m high, and two unknown objects."""
    xy = np.random.default_rng(0).uniform(0, [50, 36], (27_000, 2))
    instance = np.zeros(len(xy), np.uint32)
    for id, shape in enumerate([ELL, BLOCK, SHED, CRANE], start=1):
        instance[shapely.contains_xy(shape, *xy.T)] = id
    z, label, score = np.array([[0, 7, 12, 3, 40], [2, 6, 6, 1, 1], [0, 0, 0, 2, 5]])[:, instance]
    nearest = np.where(instance > 0, 6, 2)
    confidence, of_objects = np.full(len(xy), 50, np.uint8), np.array([0.9, 0.8, 0.7, 0.6], np.float32)
    result = Result(label, nearest, confidence, score.astype(np.float32), instance, CLASSES, of_objects)
    return PointCloud(np.column_stack([xy, z]) + ORIGIN, crs="EPSG:2154"), result


def test_unknown_objects_lead_the_table_and_heights_are_above_ground(site):
    table = object_table(*site)
    assert table["id"].to_list() == [4, 3, 1, 2]
    assert table["class"].to_list() == ["unknown", "unknown", "building", "building"]
    assert table["height"].to_list() == [40, 3, 7, 12]
    assert table["confidence"].to_list() == [60, 70, 90, 80]
    assert table["points"].to_list() == np.bincount(site[1].instance)[[4, 3, 1, 2]].tolist()
    assert table.row(3, named=True)["x"] == approx(650_037, abs=0.3)


def test_heights_are_in_metres_and_boxes_in_the_files_own_feet(site):
    cloud, result = site
    table = object_table(PointCloud(cloud.xyz / 0.3048, units="ft"), result)
    assert table["height"].to_list() == [40, 3, 7, 12]
    assert table["max_z"][0] == approx(70 / 0.3048)


def test_without_a_ground_class_the_height_is_the_objects_own_and_nan_points_are_left_out(site):
    cloud, result = site
    first, second = np.flatnonzero(result.instance == 4)[:2]
    cloud.xyz[first, 2] -= 25
    cloud.xyz[second] = np.nan
    table = object_table(cloud, replace(result, classes=ClassSet(classes={"hut": (6,)}, unknown_code=1)))
    assert table["height"].to_list() == [25, 0, 0, 0]
    assert table["points"][0] == (result.instance == 4).sum() - 1


@pytest.mark.parametrize("name", ["=1+1", "@SUM(A1)", " -2", '+"x",y'])
def test_a_class_name_is_no_formula_in_the_csv(site, tmp_path, name):
    cloud, result = site
    result.classes = ClassSet(classes={"ground": (2,), name: (6,)}, unknown_code=1)
    write_objects(tmp_path / "objects.CSV", cloud, result)
    rows = list(csv.DictReader((tmp_path / "objects.CSV").read_text().splitlines()))
    assert rows[2]["class"] == rows[0]["nearest_class"] == "'" + name


@pytest.mark.parametrize("crs", ["EPSG:2154", "EPSG:2154+5720", "EPSG:4326", "EPSG:4978"])
def test_footprints_follow_bays_and_courtyards_in_wgs84(site, tmp_path, crs):
    cloud, result = site
    moved = pyproj.Transformer.from_crs("EPSG:2154", crs, always_xy=True).transform(*cloud.xyz.T)
    write_objects(tmp_path / "objects.geojson", PointCloud(np.column_stack(moved), crs=crs), result)
    features = json.loads((tmp_path / "objects.geojson").read_text())["features"]
    back = pyproj.Transformer.from_crs("EPSG:4326", "EPSG:2154", always_xy=True)
    for feature, true in zip(features[2:], (ELL, BLOCK), strict=True):
        outline = shapely.geometry.shape(feature["geometry"])
        assert outline.is_valid and outline.exterior.is_ccw
        outline = shapely.transform(outline, lambda v: np.column_stack(back.transform(*v.T)) - ORIGIN[:2])
        assert outline.intersection(true).area / outline.union(true).area > 0.9
        assert feature["properties"]["class"] == "building"


def outlines_of(path, cloud, result):
    write_objects(path, cloud, result, overwrite=True)
    return np.array([shapely.geometry.shape(item["geometry"]) for item in json.loads(path.read_text())["features"]])


@pytest.mark.parametrize(
    ("crs", "units", "size"), [("EPSG:2154", "ft", 0.3048), ("EPSG:2154", "mm", 0.001), ("EPSG:2263", "m", 1)]
)
def test_footprints_land_in_place_when_the_units_are_not_the_crs_s(site, tmp_path, crs, units, size):
    cloud, result = site
    metres = cloud.xyz if crs == "EPSG:2154" else cloud.xyz - ORIGIN + (300_000, 60_000, 0)
    native = PointCloud(metres / pyproj.CRS(crs).axis_info[0].unit_conversion_factor, crs=crs)
    expected = outlines_of(tmp_path / "a.json", native, result)
    found = outlines_of(tmp_path / "a.json", PointCloud(metres / size, crs=crs, units=units), result)
    assert shapely.hausdorff_distance(found, expected).max() < 2e-6


def test_a_footprint_is_cut_at_the_antimeridian(site, tmp_path):
    cloud, result = site
    x, y = pyproj.Transformer.from_crs("EPSG:4326", "EPSG:3460", always_xy=True).transform(180, -16.8)
    fiji = PointCloud(cloud.xyz - ORIGIN + (x - 30, y, 0), crs="EPSG:3460")
    block = outlines_of(tmp_path / "a.json", fiji, result)[3]
    assert block.is_valid and sorted(round(part.centroid.x) for part in block.geoms) == [-180, 180]
    assert abs(pyproj.Geod(ellps="WGS84").geometry_area_perimeter(block)[0]) == approx(BLOCK.area, rel=0.1)


def test_no_objects_give_empty_files(site, tmp_path):
    cloud, result = site
    result.instance[:] = 0
    write_objects(tmp_path / "a.geojson", cloud, result)
    write_objects(tmp_path / "a.csv", cloud, result)
    write_objects(tmp_path / "a.gpkg", cloud, result)
    assert len(layers_of(tmp_path / "a.gpkg")["objects"][1]) == 0
    assert json.loads((tmp_path / "a.geojson").read_text()) == {"type": "FeatureCollection", "features": []}
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 1


@pytest.mark.parametrize(
    ("crs", "name", "error", "words"),
    [
        (None, "a.geojson", DataError, "has no CRS.*--crs"),
        ("EPSG:5720", "a.geojson", DataError, "on the Earth"),
        ("EPSG:4326+5720", "a.shp", SettingError, ".csv or .geojson"),
        (None, "old.csv", FileError, "old.csv"),
    ],
)
def test_what_cannot_be_written_is_refused_and_nothing_changes(site, tmp_path, crs, name, error, words):
    cloud, result = site
    (tmp_path / "old.csv").write_text("mine")
    with pytest.raises(error, match=words):
        write_objects(tmp_path / name, replace(cloud, crs=crs), result)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def layers_of(path):
    """By name: the CRS, the outlines and the columns."""
    found = {name: pyogrio.raw.read(path, layer=name) for name, _ in pyogrio.list_layers(path)}
    return {
        name: (meta["crs"], shapely.from_wkb(outlines), dict(zip(meta["fields"], columns, strict=True)))
        for name, (meta, _, outlines, columns) in found.items()
    }


@pytest.mark.parametrize(
    ("crs", "units", "given", "written"),
    [
        ("EPSG:2154", None, 1, 1),
        ("EPSG:2154+5720", None, 1, 1),
        ("EPSG:2154", "ft", 0.3048, 1),
        ("EPSG:2263", None, 1200 / 3937, 1200 / 3937),
        (None, None, 1, 1),
        (None, "ft", 0.3048, 0.3048),
    ],
)
def test_a_geopackage_has_a_layer_for_each_class_in_the_surveys_crs(site, tmp_path, crs, units, given, written):
    cloud, result = site
    origin = np.array([300_000, 60_000, 30]) if crs == "EPSG:2263" else ORIGIN
    write_objects(tmp_path / "a.gpkg", PointCloud((cloud.xyz - ORIGIN + origin) / given, crs=crs, units=units), result)
    layers = layers_of(tmp_path / "a.gpkg")
    assert list(layers) == ["building", "unknown"] and [path.name for path in tmp_path.iterdir()] == ["a.gpkg"]
    found, outlines, columns = layers["building"]
    assert (found and pyproj.CRS(found)) == (crs and pyproj.CRS(crs))
    outlines = shapely.transform(outlines, lambda v: v * written - origin[:2])
    assert shapely.hausdorff_distance(outlines, [ELL, BLOCK]).max() < 0.25
    assert columns["footprint_area"] == approx([ELL.area, BLOCK.area], rel=0.025)
    assert columns["eave_height"] == approx([7, 12], abs=0.03) and "crown_area" not in columns
    assert layers["unknown"][2]["id"].tolist() == [4, 3]


@pytest.mark.parametrize(("crs", "written"), [(3857, 3857), (4087, 4087), (6933, 6933), (4326, 4326), (4978, 4326)])
def test_areas_are_the_grounds_in_a_crs_whose_lengths_are_not(site, tmp_path, crs, written):
    cloud, result = site
    moved = pyproj.Transformer.from_crs(2154, crs, always_xy=True).transform(*cloud.xyz.T)
    write_objects(tmp_path / "a.gpkg", PointCloud(np.column_stack(moved), crs=f"EPSG:{crs}"), result)
    found, outlines, columns = layers_of(tmp_path / "a.gpkg")["building"]
    back = pyproj.Transformer.from_crs(found, 2154, always_xy=True)
    outlines = shapely.transform(outlines, lambda v: np.column_stack(back.transform(*v.T)) - ORIGIN[:2])
    assert found == f"EPSG:{written}" and shapely.hausdorff_distance(outlines, [ELL, BLOCK]).max() < 0.3
    assert columns["footprint_area"] == approx([ELL.area, BLOCK.area], rel=0.025)


@pytest.mark.parametrize("name", ["Unknown", "gpkg_contents", '"; drop table x', "bâtiment"])
def test_any_class_name_gets_its_own_layer_and_so_does_a_second_crs(site, tmp_path, name):
    cloud, result = site
    result.classes = ClassSet(classes={"ground": (2,), name: (6,)}, unknown_code=1)
    clouds = [cloud, replace(cloud, crs=pyproj.CRS(2154).to_wkt()), replace(cloud, crs=None)]
    parts = [parts_for("a.gpkg", own, result).with_columns(scope=n) for n, own in enumerate(clouds)]
    write_parts(tmp_path / "a.gpkg", parts, keys=("scope", "id"))
    found = Counter((crs, kind) for crs, _, row in layers_of(tmp_path / "a.gpkg").values() for kind in row["class"])
    assert found == {(crs, kind): n for crs, n in [("EPSG:2154", 4), (None, 2)] for kind in (name, "unknown")}


@pytest.mark.parametrize("name", ["new!/a.gpkg", "a!b.gpkg", "a;b.gpkg", "x.zip!/é #1%20.gpkg"])
def test_a_geopackage_goes_to_any_path(site, tmp_path, name):
    write_objects(tmp_path / "out" / name, *site)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / "out" / name]
    assert list(layers_of((tmp_path / "out" / name).rename(tmp_path / "plain.gpkg"))) == ["building", "unknown"]


def test_layers_part_by_vertical_datum_and_not_by_spelling(site, tmp_path):
    cloud, result = site
    systems = ["EPSG:2154+5720", pyproj.CRS("EPSG:2154+5720").to_wkt("WKT1_ESRI"), "EPSG:2154+5721"]
    parts = [parts_for("a.gpkg", replace(cloud, crs=crs), result).with_columns(scope=pl.lit(crs)) for crs in systems]
    write_parts(tmp_path / "a.gpkg", parts, keys=("scope", "id"))
    layers = layers_of(tmp_path / "a.gpkg")
    sizes = {pyproj.CRS(crs).sub_crs_list[1].name: len(shapes) for crs, shapes, _ in layers.values()}
    assert sizes == {"NGF-IGN69 height": 4, "NGF-IGN78 height": 2} and len(layers) == 4


def test_a_geopackage_without_its_library_gives_the_install_line(site, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyogrio", None)
    with pytest.raises(SettingError, match=r"pip install '\.\[geo\]'"):
        write_objects(tmp_path / "a.gpkg", *site)


def test_the_documented_names_are_the_same_functions():
    from protopoint.instances import export, table

    assert table.object_table is object_table and export.write_objects is write_objects


@pytest.fixture
def parked(site):
    """The shed is a vehicle, which is clutter: its label is the unknown crane's. Building 2 has a stray kind."""
    cloud, result = site
    classes = ClassSet(classes={**CLASSES.classes, "vehicle": (70,)}, clutter=("vehicle",), asprs=True)
    nearest, kinds = np.where(result.instance == 3, 70, result.nearest_class), np.array([0, 5, 1, 2], np.uint32)
    return cloud, replace(
        result, classes=classes, nearest_class=nearest, flagged=result.instance == 4, object_kinds=kinds
    )


def test_unknown_objects_and_clutter_have_their_kind_in_every_format(parked, tmp_path):
    expected = {4: ("unknown", 2), 1: ("building", None), 2: ("building", None), 3: ("vehicle", 1)}
    for suffix in ("csv", "geojson", "gpkg"):
        write_objects(tmp_path / f"a.{suffix}", *parked)
    features = json.loads((tmp_path / "a.geojson").read_text())["features"]
    tables = object_table(*parked), pl.read_csv(tmp_path / "a.csv"), pl.DataFrame(f["properties"] for f in features)
    for table in tables:
        assert table["kind"].dtype.is_integer()
        assert {id: (name, kind) for id, name, kind in table.select("id", "class", "kind").rows()} == expected
    with closing(sqlite3.connect(tmp_path / "a.gpkg")) as database:
        for id, (name, kind) in expected.items():
            [(found,)] = database.execute(f"select kind from {name} where id = {id}")
            assert found == kind and type(found) is type(kind)


def test_clutter_in_a_streamed_file_keeps_its_class_and_is_not_counted_as_unknown(parked):
    cloud, result = parked
    collector, tally = ObjectCollector(Path("a.csv"), Spill(None), 0.75, len(cloud)), Tally()
    for rows in np.array_split(np.arange(len(cloud)), 2):
        collector.add(cloud.select(rows), result.select(rows))
        tally.add(result.select(rows))
    table, _ = join_parts([collector.parts(np.arange(1, 5), result.object_confidence)])
    assert table["class"].to_list() == ["unknown", "building", "building", "vehicle"]
    sizes = np.bincount(result.instance)
    assert (tally.classes["vehicle"], tally.unknown, tally.ids) == (sizes[3], sizes[4], {1, 2, 3, 4})


@pytest.mark.parametrize("name", ["a.csv", "a.geojson"])
@pytest.mark.parametrize(("unknown_up_to", "expected"), [(30, "building"), (45, "unknown")])
def test_an_object_that_is_unknown_in_one_part_follows_its_largest(site, tmp_path, name, unknown_up_to, expected):
    cloud, result = site
    is_west = cloud.xyz[:, 0] < ORIGIN[0] + unknown_up_to
    result.label[is_west & (result.instance == 2)] = CLASSES.unknown_code
    parts = [parts_for(name, cloud.select(side), result.select(side)) for side in (is_west, ~is_west)]
    assert write_parts(tmp_path / name, parts).filter(id=2)["class"].item() == expected
