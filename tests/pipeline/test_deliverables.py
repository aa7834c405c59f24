"""Rasters, heights, frozen classes and the report, from files."""

import os
import shlex
import shutil
from dataclasses import replace

import numpy as np
import pytest
import rasterio
from typer.testing import CliRunner

import protopoint as pp
from protopoint.cli.app import app
from protopoint.products import lattice
from protopoint.support import spill
from protopoint.survey import source

KINDS = ("dtm", "dsm", "chm")
CORNER = np.array([512 * 1274.0, 512 * 13402.0, 0])  # where four blocks meet
FROZEN = [2, 5, 6, 9]
MARKUP = "<img src=x onerror=alert(1)>" if os.name == "posix" else "a&amp;b"


def paths(folder):
    return {kind: folder / f"{kind}.tif" for kind in KINDS}


def read_rasters(folder):
    found = []
    for path in paths(folder).values():
        with rasterio.open(path) as file:
            found.append(file.read(1, masked=True).filled(np.nan))
    return np.array(found)


@pytest.fixture(scope="module")
def delivery(tmp_path_factory):
    """A producer's labels: hills, a 44 m roof, a tree, a pond with no returns, and one spike."""
    rng = np.random.default_rng(0)
    xy = rng.uniform(-50, 50, (30_000, 2))
    xy = xy[np.hypot(*(xy - (0, -37)).T) > 6]
    roof, crown = abs(xy).max(axis=1) < 22, 15 - 2 * np.hypot(*(xy - (35, 0)).T)
    label = np.select([roof, (crown > 4) & (rng.random(len(xy)) < 0.8)], [6, 5], 2)
    z = np.where(roof, 112, 100 + 2 * np.sin(xy[:, 0] / 15) * np.cos(xy[:, 1] / 20) + (label == 5) * crown)
    z += 4 * (np.hypot(*(xy - (-35.5, 30.5)).T) < 1)
    path = tmp_path_factory.mktemp("delivery") / "whole.laz"
    fields = {"number": np.arange(len(z), dtype=np.uint32)}
    pp.write(path, pp.PointCloud(np.column_stack([xy, z]) + CORNER, label=label, fields=fields, crs="EPSG:2154"))
    return pp.read(path)


@pytest.fixture
def tiles(delivery, tmp_path):
    offset = (delivery.xyz - CORNER)[:, :2] - (3.3, -2.7)
    for name, signs in {"ne": (1, 1), "nw": (-1, 1), "se": (1, -1), "sw": (-1, -1)}.items():
        pp.write(tmp_path / "in" / f"{name}.laz", delivery.select(((offset > 0) == (np.array(signs) > 0)).all(axis=1)))
    return tmp_path / "in"


@pytest.fixture(scope="module")
def in_memory(aerial, delivery):
    result = aerial.segment(delivery, freeze=FROZEN, height=True)
    return np.array([raster.values for raster in pp.make_rasters(delivery, result)]), result.height_above_ground


def assert_as_in_memory(folder, outputs, in_memory):
    assert np.array_equal(read_rasters(folder), in_memory[0], equal_nan=True)
    for cloud in map(pp.read, outputs):
        assert np.array_equal(cloud.fields["height_above_ground"], in_memory[1][cloud.fields["number"]])


def test_a_streamed_file_gives_what_memory_gives(aerial, delivery, in_memory, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "CHUNK", 7000)
    monkeypatch.setattr(spill, "MEMORY", 100_000)
    pp.segment_files(delivery.name, tmp_path / "out.laz", aerial, freeze=FROZEN, height=True, **paths(tmp_path))
    assert_as_in_memory(tmp_path, [tmp_path / "out.laz"], in_memory)
    assert 14 < in_memory[1].max() < 15.1 and np.isfinite(in_memory[0]).all()

    pp.segment_files(tmp_path / "out.laz", tmp_path / "again.laz", aerial, freeze=FROZEN, height=True)
    assert set(pp.read(tmp_path / "again.laz").fields) == set(pp.read(tmp_path / "out.laz").fields)


def test_four_files_give_what_one_gives_and_reruns_carry_on(aerial, tiles, in_memory, tmp_path):
    def run(**more):
        return pp.segment_files(tiles, tmp_path / "out", aerial, freeze=FROZEN, height=True, **more)

    assert_as_in_memory(tmp_path, run(**paths(tmp_path)).written, in_memory)
    (tmp_path / "out" / "ne.laz").unlink()
    (tmp_path / "chm.tif").unlink()
    summary = run(**paths(tmp_path))
    assert (len(summary.written), len(summary.skipped)) == (1, 3)
    assert_as_in_memory(tmp_path, summary.written, in_memory)
    (tmp_path / "dtm.tif").write_text("someone's own")
    with pytest.raises(pp.FileError, match="already exists"):
        run(**paths(tmp_path))


def test_with_no_output_a_failed_tile_has_no_data_until_it_is_mended(aerial, tiles, in_memory, tmp_path):
    good, folder = (tiles / "ne.laz").read_bytes(), tmp_path / "maps"
    (tiles / "ne.laz").write_bytes(good[:3000])
    assert list(pp.segment_files(tiles, model=aerial, freeze=FROZEN, **paths(folder)).failed) == [tiles / "ne.laz"]
    assert np.isnan(read_rasters(folder)[:, :50, -45:]).all()
    (tiles / "ne.laz").write_bytes(good)
    assert not pp.segment_files(tiles, model=aerial, freeze=FROZEN, **paths(folder)).failed
    assert_as_in_memory(folder, [], in_memory)
    assert set(folder.iterdir()) == set(paths(folder).values())


def test_files_on_different_maps_are_refused(aerial, delivery, tiles, tmp_path):
    pp.write(tiles / "z.laz", pp.PointCloud(delivery.xyz[:100], crs="EPSG:32631"))
    with pytest.raises(pp.DataError, match="another CRS"):
        pp.segment_files(tiles, model=aerial, dtm=tmp_path / "dtm.tif")
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_files_with_different_vertical_datums_are_refused(aerial, delivery, tiles, tmp_path):
    for name, crs in {"y": "EPSG:2154+5720", "z": "EPSG:2154+5721"}.items():
        pp.write(tiles / f"{name}.laz", pp.PointCloud(delivery.xyz[:100], crs=crs))
    with pytest.raises(pp.DataError, match=r"z\.laz: has another vertical datum than .*y\.laz"):
        pp.segment_files(tiles, model=aerial, dtm=tmp_path / "dtm.tif")


def test_the_command_keeps_a_producers_riverbed_as_terrain(delivery, tmp_path):
    x = delivery.xyz[:, 0] - CORNER[0]
    bed = replace(delivery.select(abs(x + 40) < 6), source=None)
    surface = np.arange(len(bed)) % 2 == 0
    bed.xyz[:, 2], bed.label = np.where(surface, 97, 94), np.where(surface, 9, 40)
    pp.write(tmp_path / "in" / "river.laz", bed)
    pp.write(tmp_path / "in" / "land.laz", delivery.select((x > -34) & (x < -24)))
    ran = CliRunner().invoke(
        app, ["segment", str(tmp_path / "in"), "--model", "aerial", "--dtm", str(tmp_path / "a.tif")]
    )
    assert ran.exit_code == 0
    with rasterio.open(tmp_path / "a.tif") as file:
        assert np.mean(file.read(1)[2:-2, 2:10] == 94) > 0.99


def test_the_command_needs_no_output(delivery, tmp_path):
    arguments = [delivery.name, "--dtm", tmp_path / "a.tif", "--objects", tmp_path / "a.csv", "--resolution", 2]
    ran = CliRunner().invoke(app, ["segment", "--model", "aerial", "--freeze", "2,9", *map(str, arguments)])
    assert ran.exit_code == 0 and sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "a.tif"]
    with rasterio.open(tmp_path / "a.tif") as file:
        assert file.res == (2, 2) and file.crs.to_epsg() == 2154


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "nothing to write"),
        ({"height": True, "dtm": "a.tif"}, "--height needs an output"),
        ({"dtm": "a.png"}, r"end in \.tif"),
        ({"report": "a.tif"}, r"end in \.html"),
        ({"dtm": "a.tif", "chm": "a.tif"}, "two outputs"),
        ({"dtm": "a.tif", "resolution": -1}, "in metres"),
        ({"output": "a.laz", "resolution": 1}, "goes with"),
        ({"output": "a.laz", "freeze": [1]}, "can't be frozen"),
        ({"output": "a.laz", "vegetation_heights": (2, 1)}, "rising"),
    ],
)
def test_wrong_options_are_refused(aerial, delivery, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(pp.ProtopointError, match=message):
        pp.segment_files(delivery.name, model=aerial, **options)
    assert not list(tmp_path.iterdir())


def test_a_missing_library_gives_the_install_line(delivery, tmp_path, monkeypatch):
    monkeypatch.setattr(lattice, "find_spec", lambda name: None)
    with pytest.raises(pp.SettingError, match=r"rasterio: pip install '\.\[geo\]'"):
        pp.segment_files(delivery.name, dtm=tmp_path / "a.tif")


def test_frozen_classes_neither_lose_nor_gain_and_plants_are_banded_on_that_ground(aerial, delivery):
    # The producer's ground lies 3 m below what the model takes for ground, and half of the roof is unlabelled.
    sunk = delivery.select(slice(None, None, 2))
    label = np.where((sunk.label == 5) | ((sunk.label == 6) & (sunk.xyz[:, 0] > CORNER[0])), 1, sunk.label)
    label[(label == 2) & (np.arange(len(label)) % 2 == 0)] = 1
    sunk = replace(sunk, xyz=sunk.xyz - np.outer(label == 2, (0, 0, 3)), label=label)
    result = aerial.segment(sunk, freeze=[2, 6, 9], height=True, vegetation_heights=(2, 10))
    for code in (2, 6, 9):
        assert np.array_equal(result.label == code, label == code)
    assert not result.instance[(result.label == 1) & (result.nearest_class == 6) & ~result.unknown].any()
    assert (result.instance[label == 6] > 0).mean() > 0.9
    heights = result.height_above_ground
    plants = np.isin(result.label, (3, 4, 5)) & (abs(heights - 2) > 0.5) & (abs(heights - 10) > 0.5)
    assert plants.sum() > 50
    assert np.mean(result.label[plants] == 3 + np.searchsorted([2, 10], heights[plants])) > 0.97
    with pytest.raises(pp.DataError, match="no classes to freeze"):
        aerial.segment(sunk.xyz, freeze=[2])


def test_the_report_in_a_browser(aerial, delivery, tiles, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which(os.environ.get("PROTOPOINT_CHROMIUM", "chromium"))):
        pytest.skip("needs Chromium: put it on PATH, or name it in PROTOPOINT_CHROMIUM")
    (tiles / "ne.laz").rename(tiles / f"{MARKUP}.laz")
    (tiles / f"bad {MARKUP}.laz").write_text("no points")
    pp.segment_files(tiles, model=aerial, freeze=FROZEN, report=tmp_path / "qa.html")
    with playwright.sync_playwright() as driver:
        page, faults, url = (
            driver.chromium.launch(executable_path=chromium).new_page(),
            [],
            (tmp_path / "qa.html").as_uri(),
        )
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: request.url.startswith((url, "data:")) or faults.append(request.url))
        page.goto(url)
        assert page.eval_on_selector_all("img", "all => all.map(image => image.naturalWidth)") == [100] * 4
        assert f"bad {MARKUP}.laz failed" in page.inner_text(".failed")
        rows = [row.split("\t") for row in page.locator("#files tr").all_inner_texts()]
        assert [row[0] for row in rows] == ["File", f"{MARKUP}.laz", "nw.laz", "se.laz", "sw.laz", "All"]
        assert rows[-1][1:3] == [f"{len(delivery):,}", f"{100 * np.mean(delivery.label == 2):.1f}"]
        facts = dict(zip(page.locator("dt").all_inner_texts(), page.locator("dd").all_inner_texts(), strict=True))
        assert (facts["Area"], facts["Pulses a m²"]) == ("1.00 ha", "3.0") and 0.6 < float(facts["Voids"][:-1]) < 1.2

        marker, picture = page.locator("#at-S1").bounding_box(), page.locator("img").first.bounding_box()
        place = [(marker[axis] + marker["width"] / 2 - picture[axis]) / picture["width"] for axis in "xy"]
        assert place == pytest.approx([0.145, 0.195], abs=0.02)
        page.click("a[href='#S1']")
        _, x, y, z, size, file, command = page.inner_text(":target").split("\t")
        assert file == "nw.laz" and shlex.split(command)[1:] == ["view", str(tiles / file), "--at", f"{x},{y},{z}"]
        assert [float(x), float(y), float(size)] == pytest.approx([CORNER[0] - 35.5, CORNER[1] + 30.5, 4], abs=1.1)
        assert not faults and page.locator("#S2").count() == 0
