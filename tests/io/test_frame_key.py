from itertools import combinations

import numpy as np
import pyproj
import pytest

import protopoint as pp
from protopoint.io.frame_key import same_frame_key
from protopoint.vocabulary.frame import Units

SYSTEMS = [
    "EPSG:2154", "EPSG:2154+5720", "EPSG:2154+5721", "EPSG:3857", "EPSG:3395", "EPSG:4326", "EPSG:4258", "EPSG:31467",
    "EPSG:26910", "EPSG:6339", "EPSG:32610", "EPSG:2227+6360", "EPSG:27572", "EPSG:4098", "EPSG:3144", "EPSG:5703",
]  # fmt: skip


def key_of(crs):
    return same_frame_key(crs, Units.of_crs(crs))


def site_grid(name="Site", east=1000, meridian=3.0, shift=""):
    wkt = pyproj.CRS(f"+proj=tmerc +lon_0={meridian} +x_0={east} +ellps=GRS80 {shift}").to_wkt("WKT1_GDAL")
    return wkt.replace('PROJCS["unknown"', f'PROJCS["{name}"')


@pytest.mark.parametrize("crs", SYSTEMS)
def test_every_spelling_of_a_system_has_one_key(crs):
    for version in ("WKT1_GDAL", "WKT1_ESRI", "WKT2_2015", "WKT2_2019"):
        assert key_of(pyproj.CRS(crs).to_wkt(version)) == key_of(crs)


def test_different_systems_have_different_keys():
    ellipsoidal = pyproj.CRS("EPSG:2154").to_3d().to_wkt()
    sites = [site_grid(), site_grid(east=1001), site_grid(meridian=3.0001), site_grid(shift="+towgs84=10,0,0")]
    for one, other in combinations([*SYSTEMS, ellipsoidal, "EPSG:4978", "EPSG:4979", *sites], 2):
        assert key_of(one) != key_of(other)


def test_a_name_or_a_shift_to_wgs84_changes_nothing():
    assert key_of(site_grid("Quarry")) == key_of(site_grid("Pit"))
    plain = pyproj.CRS("EPSG:31467").to_wkt("WKT1_GDAL")
    shifted = plain.replace('AUTHORITY["EPSG","6314"]', 'TOWGS84[598.1,73.7,418.2,0,0,0,0],AUTHORITY["EPSG","6314"]')
    assert pyproj.CRS(shifted).is_bound and key_of(shifted) == key_of(plain)


def test_keys_and_wkt_in_las_files_agree(tmp_path):
    keys = set()
    for name in ("old.las", "new.copc.laz"):
        pp.write(tmp_path / name, pp.PointCloud(np.eye(3) + np.array([6e6, 2e6, 0]), crs="EPSG:2227+6360"))
        cloud = pp.read(tmp_path / name)
        keys.add(same_frame_key(cloud.crs, cloud.coordinate_units))
    assert keys == {key_of("EPSG:2227+6360")}


def test_only_what_both_state_can_conflict():
    flat, french, corsican = map(key_of, ("EPSG:2154", "EPSG:2154+5720", "EPSG:2154+5721"))
    assert flat.conflict_with(french) is None and same_frame_key(None, Units()).conflict_with(french) is None
    assert french.conflict_with(corsican) == "vertical datum"
    assert key_of(site_grid()).conflict_with(key_of(site_grid(east=2000))) == "CRS"
    assert same_frame_key(None, Units.named("ft")).conflict_with(same_frame_key(None, Units.named("us-ft"))) == "unit"
