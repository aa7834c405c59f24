"""Objects' heights, bands of vegetation, `--height` and the DTM rest on one ground surface."""

import numpy as np
import polars as pl
import pytest
import rasterio
from typer.testing import CliRunner

import protopoint as pp
from protopoint.cli.app import app
from protopoint.products.rasters import Raster
from protopoint.vocabulary.frame import METRES_PER

CORNER = np.array([651_000, 6_861_000, 200])


def segment(*arguments):
    ran = CliRunner().invoke(app, ["segment", "--model", "aerial", *map(str, arguments)])
    assert ran.exit_code == 0, ran.output


def wooded_bank(seed):
    """Conifers that hide most of the ground, and undergrowth, on a steep slope with hummocks."""
    rng = np.random.default_rng(seed)
    xy, stems = rng.uniform(0, 48, (14_000, 2)), rng.uniform(5, 43, (9, 2))
    crown = (rng.uniform(12, 20, 9) - 2.5 * np.linalg.norm(xy[:, None] - stems, axis=2)).max(axis=1)
    in_tree = (crown > 4) & (rng.random(len(xy)) < 0.95)
    in_shrub = rng.random(len(xy)) < 0.3
    above = np.select([in_tree, in_shrub], [crown, rng.uniform(0.2, 2.2, len(xy))], 0)
    ground = 0.6 * xy[:, 0] + 0.5 * np.sin(xy[:, 0] / 3) * np.cos(xy[:, 1] / 4)
    return np.column_stack([xy, ground + above]) + CORNER, np.where(above > 0, 1, 2)


@pytest.mark.parametrize(("seed", "unit"), [(0, "m"), (1, "us-ft")])
def test_a_tree_has_one_height_and_a_plant_the_band_of_its_height(seed, unit, tmp_path):
    xyz, label = wooded_bank(seed)
    scale, scan = METRES_PER[unit], tmp_path / "in.laz"
    pp.write(scan, pp.PointCloud(xyz / scale, label=label, crs="EPSG:2154" if unit == "m" else "EPSG:2263"))
    segment(scan, "--freeze", 2, "--objects", tmp_path / "trees.csv")
    segment(scan, "--freeze", 2, "-o", tmp_path / "out.laz", "--height", "--dtm", tmp_path / "dtm.tif")
    cloud = pp.read(tmp_path / "out.laz")
    heights = cloud.fields["height_above_ground"] * scale

    trees = pl.read_csv(tmp_path / "trees.csv").filter(pl.col("class") == "high-vegetation")
    assert len(trees) >= 4
    assert trees["height"].to_list() == pytest.approx(
        [heights[cloud.instance == id].max() for id in trees["id"]], abs=0.001
    )

    inner = (abs(xyz - CORNER - 24)[:, :2] < 22).all(axis=1)
    for code, (low, high) in {3: (-0.3, 0.5), 4: (0.5, 1.5), 5: (1.5, np.inf)}.items():
        band = heights[inner & (cloud.label == code)]
        assert len(band) > 100 and low - 0.05 < band.min() and band.max() < high + 0.05

    with rasterio.open(tmp_path / "dtm.tif") as file:
        dtm = Raster(file.read(1), file.transform[:6], None, unit)
    assert (cloud.xyz[inner, 2] - dtm.at(cloud.xyz[inner, :2])) * scale == pytest.approx(heights[inner], abs=0.01)
