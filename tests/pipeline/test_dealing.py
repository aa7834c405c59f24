"""However a georeferenced cloud is dealt into files, the answers are those of the single file."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pyproj
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import protopoint as pp
from protopoint.cli.app import app
from protopoint.pipeline import segment_files
from protopoint.segment import tiling
from protopoint.survey import coverage


def strips(xy, rng):
    """Flight lines that overlap by half, where each point is in one."""
    across = turned(xy, rng.uniform(0, np.pi))[:, 0] + rng.uniform(-15, 15, len(xy))
    return [np.digitize(across, [-15, 15]) == line for line in range(3)]


def turned_tiles(xy, rng, buffer=0.0):
    xy = turned(xy, rng.uniform(0.02, 0.2)) + rng.uniform(-15, 15, 2)
    return [(xy * signs >= -buffer).all(axis=1) for signs in ((1, 1), (1, -1), (-1, 1), (-1, -1))]


def buffered_tiles(xy, rng):
    return turned_tiles(xy, rng, buffer=rng.uniform(2, 25))


def at_random(xy, rng):
    """One of them a scrap."""
    file = rng.choice(3, len(xy), p=[0.7, 0.2995, 0.0005])
    return [file == number for number in range(3)]


def turned(xy, angle):
    return xy @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]


def on_a_map(cloud, crs, longitude):
    """With its middle on that meridian."""
    local = pyproj.CRS(proj="tmerc", lon_0=longitude, lat_0=46, ellps="WGS84")
    xy = pyproj.Transformer.from_crs(local, crs, always_xy=True).transform(*(cloud.xyz - cloud.xyz.mean(0))[:, :2].T)
    return replace(cloud, xyz=np.column_stack([*xy, cloud.xyz[:, 2]]), crs=crs, units=None, source=None, traits=None)


def segmented(inputs, folder, model, by_command=False):
    products = {"objects": folder / "objects.csv", "dtm": folder / "dtm.tif"}
    if by_command:
        options = [f"--{name}={path}" for name, path in products.items()]
        run = CliRunner().invoke(app, ["segment", str(inputs), "-o", str(folder / "out"), "--height", *options])
        assert run.exit_code == 0, run.output or run.exception
    else:
        assert not segment_files(inputs, folder / "out", model, height=True, **products).failed
    clouds = [pp.read(path) for path in sorted((folder / "out").rglob("*.laz"))]
    columns = [[c.fields["number"], c.label, c.instance, c.fields["height_above_ground"]] for c in clouds]
    with rasterio.open(products["dtm"]) as raster:
        return np.hstack(columns), pl.read_csv(products["objects"]), raster.read(1), raster.transform


def assert_as_one_file(found, single):
    (number, label, ids, heights), objects, terrain, transform = found
    _, single_label, single_ids, single_heights = single[0][:, np.argsort(single[0][0])][:, number.astype(int)]
    assert np.mean(label == single_label) >= 0.999
    assert len(objects) == pytest.approx(len(single[1]), rel=0.005)
    assert np.unique([ids, single_ids], axis=1).shape[1] == pytest.approx(len(objects) + 1, rel=0.005)
    for name, tolerance in ("points", 0), ("height", 0.1):
        np.testing.assert_allclose(objects[name].sort(), single[1][name].sort(), rtol=0.005, atol=tolerance)
    np.testing.assert_allclose(heights, single_heights, atol=0.1)
    assert transform == single[3]
    np.testing.assert_allclose(terrain, single[2], atol=0.1)


@pytest.fixture(scope="module")
def small_tiles():
    """The town is then planned in several tiles, as a large survey is."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiling, "MOST_ALONE", 0)
        patch.setattr(tiling, "MOST_POINTS", 12_000)
        yield


@pytest.fixture(scope="module")
def single(aerial, town, small_tiles, tmp_path_factory):
    """A part of the town in a CRS, as its one file holds it; and that file's answers."""
    part = town.select((town.xyz - town.xyz.min(axis=0))[:, :2].max(axis=1) < 80)
    part = replace(part, fields={"number": np.arange(len(part), dtype="u4")}, source=None)

    @cache
    def of(crs=None, longitude=None):
        folder = tmp_path_factory.mktemp("single")
        pp.write(folder / "in" / "all.laz", on_a_map(part, crs, longitude) if crs else part)
        return pp.read(folder / "in" / "all.laz"), segmented(folder / "in", folder, aerial)

    return of


def dealt(cloud, deal, seed, folder, nested=False):
    metres = cloud.metres()[:, :2]
    for number, chosen in enumerate(deal(metres - metres.mean(axis=0), np.random.default_rng(seed))):
        pp.write(folder / "in" / (f"{number}/tile.laz" if nested else f"{number}.laz"), cloud.select(chosen))
    return folder / "in"


@pytest.mark.parametrize("deal", [strips, turned_tiles, buffered_tiles, at_random])
@settings(max_examples=2)
@given(seed=st.integers(0, 2**32 - 1))
def test_any_dealing_gives_the_single_files_answers(aerial, single, tmp_path_factory, deal, seed):
    (cloud, expected), folder = single(), tmp_path_factory.mktemp("dealt")
    assert_as_one_file(segmented(dealt(cloud, deal, seed, folder), folder, aerial, by_command=seed > 0), expected)


@pytest.mark.parametrize(("crs", "longitude"), [("EPSG:4326", 2.5), ("EPSG:3857", -70.5)])
def test_tiles_join_across_any_meridian(aerial, single, tmp_path, crs, longitude):
    cloud, expected = single(crs, longitude)
    assert_as_one_file(segmented(dealt(cloud, turned_tiles, 0, tmp_path), tmp_path, aerial), expected)


def test_tiles_in_folders_of_their_own_are_one_survey(aerial, single, tmp_path):
    cloud, expected = single()
    assert_as_one_file(segmented(dealt(cloud, turned_tiles, 1, tmp_path, nested=True), tmp_path, aerial), expected)


@pytest.mark.parametrize("deal", [strips, buffered_tiles])
def test_a_survey_of_many_batches_is_the_same(aerial, single, tmp_path, monkeypatch, deal):
    cloud, expected = single()
    monkeypatch.setattr(coverage, "BATCH_POINTS", 1)
    assert_as_one_file(segmented(dealt(cloud, deal, 2, tmp_path), tmp_path, aerial), expected)


def test_separate_keeps_repeat_surveys_in_one_folder_apart(aerial, single, tmp_path):
    cloud = single()[0]
    parts = [cloud.select(slice(start, None, 2)) for start in (0, 1)]
    for number, part in enumerate(parts):
        pp.write(tmp_path / "in" / f"{number}.laz", part)
    run = CliRunner().invoke(app, ["segment", str(tmp_path / "in"), "-o", str(tmp_path / "out"), "--separate"])
    assert run.exit_code == 0
    found = [pp.read(tmp_path / "out" / f"{number}.laz") for number in (0, 1)]
    for part, output in zip(parts, found, strict=True):
        np.testing.assert_array_equal(output.label, aerial.segment(part).label)
    assert set(found[0].instance) & set(found[1].instance) == {0}


@pytest.mark.parametrize("delivery", ["flight_lines", "turned_tiles"])
def test_real_deliveries_have_the_objects_of_their_merged_file(aerial, real_data, tmp_path, delivery):
    folder, tables = real_data / "odd" / delivery, []
    clouds = [pp.read(path) for path in sorted(folder.iterdir())]
    names = "xyz", "intensity", "return_number", "number_of_returns", "label"
    columns = {name: np.concatenate([getattr(cloud, name) for cloud in clouds]) for name in names}
    pp.write(tmp_path / "merged.laz", pp.PointCloud(**columns, crs=clouds[0].crs, asprs=True))
    for number, inputs in enumerate([folder, tmp_path / "merged.laz"]):
        segment_files(inputs, None, aerial, objects=tmp_path / f"{number}.csv")
        tables.append(pl.read_csv(tmp_path / f"{number}.csv").select("class", "points").sort("class", "points"))
    assert len(tables[0]) > 100 and tables[0].equals(tables[1])
