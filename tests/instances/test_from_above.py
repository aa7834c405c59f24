"""The ready model's trees and buildings, through tiles and files."""

import numpy as np
import polars as pl
import pyogrio
import pytest
import shapely

import protopoint as pp
from protopoint.pipeline import segment_files
from protopoint.products.table import object_table
from protopoint.simulation import simulate


@pytest.fixture(scope="module")
def model():
    return pp.load("aerial")


@pytest.mark.parametrize("rate", [0, None])
def test_files_and_tiles_cut_no_building_or_tree(model, rate, tmp_path):
    scene = simulate("aerial", 9104, world="suburb", scanner="linear", size=80, density=5)
    xyz = (scene.xyz + np.array([650_000, 6_860_000, 0])).round(2)
    cloud = pp.PointCloud(xyz, None, scene.intensity, scene.return_number, scene.number_of_returns, crs="EPSG:2154")
    whole = object_table(cloud, model.segment(cloud, false_alarm=rate))
    largest = whole.sort("footprint_area", descending=True, nulls_last=True).row(0, named=True)
    for name, side in ("west", xyz[:, 0] < largest["x"]), ("east", xyz[:, 0] >= largest["x"]):
        pp.write(tmp_path / "in" / f"{name}.laz", cloud.select(side))
    options = {"tile_size": 48, "objects": tmp_path / "a.gpkg", "false_alarm": rate}
    assert not segment_files(tmp_path / "in", tmp_path / "out", model, **options).failed

    whole = whole.filter(
        (pl.col("class") != "building") | pl.col("footprint_area").is_not_null()
    )  # scraps aren't drawn
    for name in ("building", "high-vegetation"):
        meta, _, outlines, columns = pyogrio.raw.read(tmp_path / "a.gpkg", layer=name)
        cut, expected = dict(zip(meta["fields"], columns, strict=True)), whole.filter(pl.col("class") == name)
        assert meta["crs"] == "EPSG:2154" and len(set(cut["id"])) == len(outlines) == pytest.approx(
            len(expected), rel=0.1
        )
        tops = np.column_stack([cut["top_x"], cut["top_y"]])
        apart = np.linalg.norm(expected.select("top_x", "top_y").to_numpy()[:, None] - tops, axis=2)
        same = np.isclose(cut["points"][apart.argmin(1)], expected["points"], rtol=0.1)
        assert same.mean() > 0.8
        if name == "building":
            outline = shapely.from_wkb(outlines[cut["footprint_area"].argmax()])
            assert len(outline.geoms) == 1 and outline.area == pytest.approx(largest["footprint_area"], rel=0.03)


def test_adjoining_files_share_what_is_ordinary(model, tmp_path):
    town, wood = (
        simulate("aerial", 3, world=world, scanner="linear", size=60, density=4) for world in ("suburb", "forest")
    )
    parts = {"town": town.xyz - town.xyz.min(0), "wood": wood.xyz - wood.xyz.min(0) + np.array([60.01, 0, 0])}
    for name, xyz in parts.items():
        pp.write(tmp_path / "in" / f"{name}.laz", pp.PointCloud(xyz.round(2)))
    assert not segment_files(tmp_path / "in", tmp_path / "out", model, false_alarm=0).failed
    files = [pp.read(tmp_path / "out" / f"{name}.laz") for name in parts]
    whole = model.segment(np.vstack([file.xyz for file in files]), false_alarm=0).unknown_score
    moves = []
    for file, expected in zip(files, np.split(whole, [len(files[0])]), strict=True):
        moves.append(np.median((file.fields["unknown_score"] - expected)[expected != 0]))
    assert moves[0] == pytest.approx(moves[1], abs=0.01)
