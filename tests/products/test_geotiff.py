"""GeoTIFFs as other programs read them."""

import numpy as np
import pyproj
import pytest
import rasterio
from PIL import Image

from protopoint.io.las.georeference import wkt_of
from protopoint.products.geotiff import NO_DATA, open_geotiff
from protopoint.products.rasters import Raster
from protopoint.vocabulary.frame import METRES_PER, Units, parse_crs

TRANSFORM = (1.0, 0.0, 500_000.0, 0.0, -1.0, 4_000_000.0)
TILE_BYTE_COUNTS = 325


def ellipsoidal(crs):
    return pyproj.CRS(crs).to_3d().to_wkt()


def test_a_raster_with_empty_tiles_is_an_ordinary_cloud_optimised_file(tmp_path):
    values = np.random.default_rng(0).random((100, 100), np.float32)
    path = tmp_path / "new!;#%20" / "a!;.tif"
    with open_geotiff(path, (600, 1100), TRANSFORM, pyproj.CRS(32610).to_wkt(), "m", overwrite=False) as put:
        put(np.s_[500:600, 1000:1100], values)
    assert list(path.parent.iterdir()) == [path]

    with Image.open(path) as image:  # which decodes with libtiff
        pixels = np.array(image)
        for level in range(image.n_frames):
            image.seek(level)
            assert min(image.tag_v2[TILE_BYTE_COUNTS]) > 0
    assert np.array_equal(pixels[500:, 1000:], values) and np.count_nonzero(pixels != NO_DATA) == values.size

    with rasterio.open(path) as file:
        assert file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG" and file.overviews(1) == [2, 4]
        halved = file.read(1, out_shape=(300, 550), masked=True)
    assert halved.count() == 2500
    assert np.allclose(halved[250:, 500:], values.reshape(50, 2, 50, 2).mean(axis=(1, 3)))


@pytest.mark.parametrize(
    ("crs", "unit", "heights"),
    [
        (ellipsoidal(32610), "m", "Ellipsoidal height"),
        (ellipsoidal(32610), "ft", "ellipsoidal height"),
        (ellipsoidal(2227), "us-ft", "ellipsoidal height"),
        ("EPSG:4979", "m", "Ellipsoidal height"),
        ("EPSG:4979", "ft", "ellipsoidal height"),
        ("EPSG:26910+5703", "m", "North American Vertical Datum 1988"),
        ("EPSG:26910+5703", "ft", "North American Vertical Datum 1988"),
        ("EPSG:2227+5703", "us-ft", "North American Vertical Datum 1988"),
        ("EPSG:2227+6360", "m", "North American Vertical Datum 1988"),
        ("EPSG:32610+3855", "ft", "EGM2008 geoid"),
        ("EPSG:7415", "cm", "Normaal Amsterdams Peil"),
        ("EPSG:32610", "ft", "height, datum not stated"),
    ],
    ids=lambda value: value[:15],
)
def test_the_crs_has_the_heights_datum_and_unit(tmp_path, crs, unit, heights):
    wkt = wkt_of(parse_crs(crs), Units(Units.of_crs(crs).horizontal, METRES_PER[unit]))
    Raster(np.ones((2, 2), np.float32), TRANSFORM, wkt, unit).save(tmp_path / "a.tif")
    with rasterio.open(tmp_path / "a.tif") as file:
        system = parse_crs(file.crs.to_wkt(version="WKT2_2019"))
        assert file.units == (unit,)
    assert system.to_2d().equals(parse_crs(crs).to_2d(), ignore_axis_order=True)
    assert system.axis_info[2].unit_conversion_factor == pytest.approx(METRES_PER[unit], rel=1e-9)
    names = [name for part in system.sub_crs_list[1:] for name in (part.name, part.datum.name)]
    assert heights in (names or [system.axis_info[2].name])
