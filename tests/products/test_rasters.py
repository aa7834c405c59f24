"""Rasters and heights from true labels, against surfaces that are known exactly."""

from dataclasses import replace

import numpy as np
import pyproj
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.interpolate import LinearNDInterpolator

import protopoint as pp
from protopoint.ops import morphology
from protopoint.products.density import Pulses
from protopoint.products.lattice import BLOCK, Lattice
from protopoint.products.mosaic import Mosaic
from protopoint.products.overview import Overview, unknown_objects
from protopoint.products.rasters import _terrain, heights_above_ground
from protopoint.products.report import Delivery
from protopoint.simulation import class_file
from protopoint.vocabulary.frame import METRES_PER, parse_crs

CLASSES = pp.ClassSet.read(class_file("aerial"), asprs=True)
CORNER = np.array([BLOCK * 1274.0, BLOCK * 13402.0])  # where four blocks meet, at every round resolution


def scatter(side, density, seed=0):
    return (np.random.default_rng(seed).random((int(side**2 * density), 2)) - 0.5) * side


def labelled(xy, z, label=2, corner=CORNER, **frame):
    label, count = np.broadcast_to(label, len(z)).astype(np.uint8), len(z)
    result = pp.Result(label, label, np.full(count, 99, "u1"), np.zeros(count, "f4"), np.zeros(count, "u4"), CLASSES)
    return pp.PointCloud(np.column_stack([xy + corner, z]), **frame), result


def centres(raster, corner=CORNER):
    pixel, _, west, _, _, north = raster.transform
    rows, columns = np.indices(raster.values.shape) + 0.5
    return np.stack([west + columns * pixel, north - rows * pixel], axis=-1) - corner


def slope(xy):
    return 100 + 0.3 * xy[..., 0] - 0.2 * xy[..., 1]


def hills(xy):
    return 100 + 6 * np.sin(xy[..., 0] / 23) * np.cos(xy[..., 1] / 31)


@pytest.fixture(scope="module")
def site():
    """A slope with a 60 m roof across the blocks' corner, a conifer that pulses go into, and noise."""
    xy, rng = scatter(100, 9), np.random.default_rng(1)
    roof, crown = abs(xy).max(axis=1) < 30, 20 - 2 * np.hypot(*(xy - (40, 0)).T)
    label = np.select([roof, (crown > 8) & (rng.random(len(xy)) < 0.85)], [6, 5], 2)
    label[:20], label[20:40] = 7, 18
    above = np.select([label == 6, label == 5, label == 7, label == 18], [9, crown, -30, 300], 0)
    return *labelled(xy, slope(xy) + above, label, crs="EPSG:2154+5720"), above


def test_the_terrain_runs_under_roofs_and_the_surface_over_them(site):
    dtm, dsm, chm = pp.make_rasters(*site[:2])
    xy = centres(dtm)
    assert dtm.transform[0] == 0.5 and dtm.values.shape == (200, 200)
    assert abs(dtm.values - slope(xy))[3:-3, 3:-3].max() < 0.005 and abs(dtm.values - slope(xy)).max() < 0.5
    roof, above = abs(xy).max(axis=2) < 29, dsm.values - dtm.values
    assert abs(above[roof] - 9).max() < 0.5 and 0 <= above.min() < above.max() < 20.5
    assert (chm.values[np.hypot(xy[..., 0] - 40, xy[..., 1]) > 6.5] == 0).all()


def test_the_canopy_has_no_pits(site):
    chm = pp.make_rasters(*site[:2]).chm
    distance = np.hypot(*np.moveaxis(centres(chm) - (40, 0), 2, 0))
    assert abs(chm.values - (20 - 2 * distance))[distance < 5].max() < 1.5
    assert chm.values.max() > 19.3


@pytest.mark.parametrize(("seed", "resolution"), [(0, None), (1, None), (2, 0.25)])
def test_narrow_gaps_between_conifers_stay_open(seed, resolution):
    """Crowns of 3 m stand 3.8 m apart, and one pulse in ten goes through them."""

    def from_stem(xy):
        return np.hypot(*np.moveaxis((xy + 1.9) % 3.8 - 1.9, -1, 0))

    xy = scatter(40, 12, seed)
    hit = (from_stem(xy) < 1.5) & (np.random.default_rng(9).random(len(xy)) < 0.9)
    cloud, result = labelled(xy, slope(xy) + hit * (18 - 4 * from_stem(xy)), np.where(hit, 5, 2))
    chm = pp.make_rasters(cloud, result, resolution).chm
    covered, distance = chm.values > 2, from_stem(centres(chm))
    # A pixel holds its highest point, so a crown reaches up to half a pixel farther than it really does.
    assert np.mean(distance < 1.45) < covered.mean() < np.mean(distance < 1.5 + chm.transform[0] / 2)
    assert covered[distance < 1].mean() > 0.98 and covered[distance > 2].mean() < 0.05


@pytest.mark.parametrize("resolution", [None, 0.2, 3, 10])
def test_heights_are_right_at_any_resolution(site, resolution):
    cloud, result, above = site
    error = abs(heights_above_ground(cloud, result, resolution) - above)
    assert error.max() < 0.5 and error[abs(cloud.xyz[:, :2] - CORNER).max(axis=1) < 47].max() < 0.01


def test_a_coarse_raster_has_the_mean_terrain_and_the_highest_canopy(site):
    dtm, _, chm = pp.make_rasters(*site[:2], resolution=10)
    assert dtm.transform[0] == 10 and 19.3 < np.nanmax(chm.values) < 20.3
    assert abs(dtm.values - slope(centres(dtm)))[1:-1, 1:-1].max() < 0.01


def test_blocks_together_make_one_delaunay_triangulation():
    """Scattered ground with gaps of every size, one wider than a block, under a canopy that fills the survey."""
    xy = scatter(900, 0.02)
    xy = (np.floor(xy) + (np.floor(xy % 1 * 128) + 0.5) / 128)[np.unique(xy // 2, axis=0, return_index=True)[1]]
    gap = (np.hypot(*(xy - (60, -40)).T) < 290) | (abs(xy - (-350, 0)).max(axis=1) < 40)
    dtm = pp.make_rasters(*labelled(xy, hills(xy), np.where(gap, 5, 2)), resolution=1).dtm
    places = centres(dtm)[60:-60:3, 60:-60:3]
    error = abs(dtm.values[60:-60:3, 60:-60:3] - LinearNDInterpolator(xy[~gap], hills(xy[~gap]))(places))
    assert np.mean(error < 0.002) > 0.999


def test_a_lake_without_returns_is_flat_and_the_outside_has_no_data():
    xy = scatter(300, 2.5)
    shore = np.hypot(*(xy + 20).T) - 70
    kept = (shore > 0) & ~(xy > 70).all(axis=1)
    dtm, dsm, chm = pp.make_rasters(
        *labelled(xy[kept], 50 + (shore[kept] - 3).clip(0) / 5, np.where(shore < 3, 9, 2)[kept])
    )
    places = centres(dtm)
    lake, outside = np.hypot(*np.moveaxis(places + 20, 2, 0)) < 69, (places > 70).all(axis=2)
    assert abs(dtm.values[lake] - 50).max() < 0.002 and abs(dsm.values[lake] - 50).max() < 0.002
    for raster in (dtm, dsm, chm):
        assert np.array_equal(np.isnan(raster.values)[1:-1, 1:-1], outside[1:-1, 1:-1])


@pytest.mark.parametrize(("surface", "share_on_bed"), [(9, 0.1), (9, 0.5), (41, 0.1), (2, 0.5)])
def test_the_terrain_follows_a_surveyed_riverbed_and_not_the_water_over_it(surface, share_on_bed):
    """A river 30 m wide and 3 m deep. Its surface is labelled as water in either of two ways, or wrongly as ground."""

    def channel(xy):
        return 50 - 3 * (1 - (xy[..., 0] / 15) ** 2).clip(0)

    xy, rng = scatter(60, 10), np.random.default_rng(1)
    label = np.select([abs(xy[:, 0]) > 15, rng.random(len(xy)) < share_on_bed], [2, 40], surface)
    cloud, result = labelled(xy, np.where(label == 40, channel(xy), 50), label)
    dtm, dsm, _ = pp.make_rasters(cloud, result)
    assert abs(dtm.values - channel(centres(dtm)))[4:-4].max() < 0.25 and np.median(dsm.values[:, 50:70]) == 50
    order = rng.permutation(len(xy))
    assert np.array_equal(pp.make_rasters(cloud.select(order), result.select(order)).dtm.values, dtm.values)


@pytest.mark.parametrize("code", [8, 11])
def test_a_producers_key_points_and_roads_are_terrain(code):
    xy = scatter(40, 4)
    on_bank = abs(xy[:, 0]) < 5
    dtm = pp.make_rasters(*labelled(xy, 50 + 2 * on_bank, np.where(on_bank, code, 2))).dtm
    assert (dtm.values[abs(centres(dtm)[..., 0]) < 4] == 52).all()


def test_no_sliver_bridges_a_valley_along_the_edge():
    xy = scatter(200, 2.5)
    dtm = pp.make_rasters(*labelled(xy, hills(xy))).dtm
    assert np.nanmax(abs(dtm.values - hills(centres(dtm)))) < 0.6


def test_order_strays_and_withheld_points_change_nothing(site):
    cloud, result, _ = site
    order = np.append(np.random.default_rng(0).permutation(len(cloud)), [50, 51, 52])
    changed = replace(cloud.select(order), fields={"withheld": np.arange(len(order)) == len(cloud)})
    changed.xyz[-3:] = [[*CORNER, 999], [0, 0, 0], [np.nan] * 3]
    for ours, theirs in zip(
        pp.make_rasters(changed, result.select(order)), pp.make_rasters(cloud, result), strict=True
    ):
        assert ours.transform == theirs.transform and np.array_equal(ours.values, theirs.values)


@pytest.mark.parametrize(("density", "pixel"), [(0.15, 5), (1, 2), (4, 1), (15, 0.5), (200, 0.25)])
def test_the_default_resolution_follows_the_density(density, pixel):
    xy = scatter((30_000 / density) ** 0.5, density)
    cloud, _ = labelled(xy, slope(xy))
    assert Pulses.of(cloud).density() == pytest.approx(density, rel=0.15)
    assert Lattice.of(cloud, density).pixel == pixel


@pytest.mark.parametrize(
    ("crs", "units", "across", "up"),
    [
        ("EPSG:2154+5720", None, "m", "m"),
        ("EPSG:2263+6360", None, "us-ft", "us-ft"),
        ("EPSG:2263+5703", None, "us-ft", "m"),
        ("EPSG:2154", "ft", "ft", "ft"),
        (None, None, "m", "m"),
    ],
)
def test_a_geotiff_carries_the_system_and_its_units(site, tmp_path, crs, units, across, up):
    cloud, result, above = site
    scale = np.array([METRES_PER[across], METRES_PER[across], METRES_PER[up]])
    cloud = pp.PointCloud((cloud.xyz - (350_000, 6_800_000, 0)) / scale, crs=crs, units=units)
    assert np.median(abs(heights_above_ground(cloud, result) * scale[2] - above)[above > 0]) < 0.01
    dtm, _, chm = pp.make_rasters(cloud, result, resolution=1)
    assert np.nanmax(chm.values) * scale[2] == pytest.approx(19.8, abs=0.5)
    dtm.save(tmp_path / "dtm.tif")
    assert [path.name for path in tmp_path.iterdir()] == ["dtm.tif"]
    with rasterio.open(tmp_path / "dtm.tif") as file:
        assert file.profile["tiled"] and file.compression and file.units == (up,)
        assert file.res[0] * scale[0] == pytest.approx(1)
        assert np.array_equal(file.read(1, masked=True).filled(np.nan), dtm.values, equal_nan=True)
        ground = cloud.xyz[result.label == 2][:50]
        assert abs(np.ravel(list(file.sample(ground[:, :2]))) - ground[:, 2]).max() * scale[2] < 0.4
        if crs is None:
            assert file.crs is None
            return
        system = parse_crs(file.crs.to_wkt())
    assert system.axis_info[0].unit_conversion_factor == pytest.approx(scale[0], rel=1e-9)
    if not units:
        assert [part.to_epsg() for part in system.sub_crs_list] == list(map(int, crs[5:].split("+")))


def test_degrees_give_a_raster_in_degrees(site):
    cloud, result, above = site
    xy = (cloud.xyz[:, :2] - CORNER) / (78_700, 111_200) + (-3, 45)
    cloud = pp.PointCloud(np.column_stack([xy, cloud.xyz[:, 2]]), crs="EPSG:4326")
    dtm, ground = pp.make_rasters(cloud, result, resolution=1).dtm, cloud.xyz[result.label == 2]
    assert dtm.values.shape[0] == pytest.approx(100, abs=2)
    assert np.nanmedian(abs(dtm.at(ground[:, :2]) - ground[:, 2])) < 0.01
    assert np.median(abs(heights_above_ground(cloud, result) - above)) < 0.01


@pytest.mark.parametrize("ground", [0, 1, 2, 3])
def test_hardly_any_ground(ground):
    xy = scatter(20, 4)
    cloud, result = labelled(xy, np.full(len(xy), 5.0), np.where(np.arange(len(xy)) < ground, 2, 6))
    dtm, dsm, _ = pp.make_rasters(cloud, result)
    assert np.array_equal(np.unique(dtm.values), [5 if ground else np.nan], equal_nan=True) and (dsm.values == 5).all()


@pytest.mark.parametrize(("ground", "warning"), [(0, "no point is ground"), (2, "only 2 points are"), (20, None)])
def test_a_terrain_of_stray_points_comes_with_one_warning(ground, warning, said):
    xy = scatter(20, 50)
    cloud, result = labelled(xy, np.full(len(xy), 5.0), np.where(np.arange(len(xy)) < ground, 2, 6))
    for make in (pp.make_rasters, heights_above_ground):
        said.clear()
        make(cloud, result)
        assert [warning in message for message in said.messages] == ([True] if warning else [])


def test_what_makes_no_raster_is_refused(site):
    cloud, result, _ = site
    for resolution, message in {0: "from 0.001", np.nan: "from 0.001", 0.005: "far finer"}.items():
        with pytest.raises(pp.SettingError, match=message):
            pp.make_rasters(cloud, result, resolution)
    with pytest.raises(pp.DataError, match="geocentric"):
        pp.make_rasters(replace(cloud, crs="EPSG:4978"), result)
    far_apart = replace(cloud, xyz=cloud.xyz + np.outer(np.arange(len(cloud)) % 2, (300_000, 300_000, 0)))
    with pytest.raises(pp.DataError, match=r"spans 300 km.*coarser --resolution"):
        pp.make_rasters(far_apart, result)
    with pytest.raises(pp.DataError, match="no points"):
        pp.make_rasters(cloud.select(slice(0)), result.select(slice(0)))
    with pytest.raises(pp.ModelError, match="ground"):
        pp.make_rasters(cloud, replace(result, classes=pp.ClassSet(classes={"floor": (2,)})))


@given(st.integers(0, 99), st.integers(1, 18))
def test_the_filters_agree_with_scipy(seed, radius):
    values = np.random.default_rng(seed).random((37, 45))
    assert np.array_equal(
        morphology.closed(values, radius), ndimage.grey_closing(values, 2 * radius + 1, mode="nearest")
    )


@given(st.integers(0, 99), st.integers(1, 8))
def test_the_octagon_is_a_square_and_a_cross_in_turns(seed, radius):
    grown = mask = np.random.default_rng(seed).random((37, 45)) < 0.01
    for step in range(radius):
        grown = ndimage.binary_dilation(grown, ndimage.generate_binary_structure(2, 2 - step % 2))
    assert np.array_equal(morphology.dilated(mask, radius, octagon=True), grown)
    assert np.array_equal(morphology.eroded(~mask, radius, octagon=True), ~grown)


def test_a_full_disk_leaves_no_raster(site, tmp_path):
    resource, dsm = pytest.importorskip("resource"), pp.make_rasters(*site[:2]).dsm
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        with pytest.raises(pp.FileError, match="can't be written"):
            dsm.save(tmp_path / "dsm.tif")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def overview_of(cloud, result):
    mosaic = Mosaic(_terrain(cloud, result, None)[0], "site")
    overview = Overview(mosaic)
    for key, glance in mosaic.each(overview.glance):
        overview.add(key, glance)
    return overview


@pytest.mark.parametrize(("width", "rise"), [(3, 3.7), (5, -3.7), (8, 3.7), (15, 3.7), (28, -3.7), (45, 3.7)])
def test_a_lump_of_any_width_is_listed_once_even_on_a_slope_and_across_blocks(width, rise):
    xy, middle = scatter(max(40, 4.5 * width), 2.5), np.random.default_rng(int(width)).uniform(-2, 2, 2)
    z = slope(xy) + rise * (np.hypot(*(xy - middle).T) < width / 2)
    (spike,) = overview_of(*labelled(xy, z)).spikes()
    assert np.hypot(*(spike[1:3] - CORNER - middle)) < width and spike.size == pytest.approx(3.7, abs=0.4)


def test_hills_and_an_embankment_are_no_spikes():
    xy = scatter(200, 2.5)
    assert not overview_of(*labelled(xy, hills(xy) + (3 - abs(xy[:, 0] - 50) / 2).clip(0, 2))).spikes()


@pytest.mark.parametrize(
    ("crs", "latitude"), [(3857, 60), (3857, -35), (3395, 70), (4087, 55), (6933, 50), (4326, 65), (32631, 50)]
)
def test_area_density_and_resolution_are_the_grounds_in_any_projection(crs, latitude):
    xy = scatter(100, 3)
    onto_map = pyproj.Transformer.from_crs(f"+proj=aeqd +lat_0={latitude} +lon_0=3 +ellps=WGS84", crs, always_xy=True)
    overview = overview_of(
        *labelled(np.column_stack(onto_map.transform(*xy.T)), slope(xy), corner=0, crs=f"EPSG:{crs}")
    )
    assert overview.totals["area"] == pytest.approx(10_000, rel=0.05) and overview.totals["pulses"] == len(xy)
    assert 2 <= np.nanmean(overview.maps["pulses"]) < 2 * 2.5**2  # the step from a pixel of 2 to one of 5


def test_an_unknown_object_is_one_place_across_chunks_and_files():
    cloud, result = labelled(
        np.array([[0, 0], [2, 0], [4, 6], [9, 9], [8, 8]]), np.arange(5), [1, 1, 1, 1, 6], corner=0
    )
    result.instance[:], delivery = (7, 7, 7, 8, 9), Delivery("survey")
    for name, chunks in {"a": ([0], [1, 3]), "b": ([2, 4],)}.items():
        found = []
        for rows in chunks:
            found = unknown_objects(cloud.select(rows), result.select(rows), found)
        delivery.add(name, 3, {}, found)
    found = [(one.place, one.id, one.file, one.at) for one in delivery.largest_unknown()]
    assert found == [((3, 2, 2, 1), 7, "a", (1, 0)), ((1, 9, 9, 3), 8, "a", (9, 9))]
