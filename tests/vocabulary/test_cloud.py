import numpy as np
import pyproj
import pytest

from protopoint.errors import DataError, SettingError
from protopoint.vocabulary.cloud import PointCloud

ORIGIN = np.zeros((2, 3))


@pytest.mark.parametrize(
    "rgb",
    [
        np.array([[255, 128, 0], [1, 2, 3]], "u1"),
        np.array([[255, 128, 0], [1, 2, 3]], "u2"),
        np.array([[255, 128, 0], [1, 2, 3]], "u2") * 256,
        np.array([[255, 128, 0], [1, 2, 3]]) * 257,
        np.array([[255, 128, 0], [1, 2, 3]]) / 255,
        np.array([[255.0, 128, np.nan], [1, 2, 3]]),
    ],
)
def test_colour_is_the_same_at_any_depth(rgb):
    assert PointCloud(ORIGIN, rgb=rgb).colour().tolist() == [[255, 128, 0], [1, 2, 3]]


def test_attributes_that_say_nothing_are_absent():
    cloud = PointCloud(ORIGIN, np.zeros((2, 3), "u2"), [7, 7], [1, 1], [1, 1])
    assert (cloud.colour(), cloud.brightness(), cloud.returns()) == (None, None, None)


def test_brightness_is_never_negative_or_nan():
    assert PointCloud(np.zeros((3, 3)), intensity=[-2048, 0, np.nan]).brightness().tolist() == [0, 2048, 0]


def test_a_part_is_read_like_the_whole():
    cloud = PointCloud(ORIGIN, rgb=np.array([[200] * 3, [60_000] * 3], "u2"), fields={"ring": [4, 5]})
    part = cloud.select(np.array([0]))
    assert (part.colour().tolist(), part.fields["ring"].tolist()) == ([[0, 0, 0]], [4])


def test_metres_with_z_up_are_not_copied():
    cloud = PointCloud(ORIGIN, crs="EPSG:2154")
    assert cloud.metres() is cloud.xyz


@pytest.mark.parametrize(
    ("about", "expected"),
    [
        ({"units": "ft"}, [0.3048] * 3),
        ({"crs": "EPSG:2263"}, [1200 / 3937] * 3),
        ({"crs": "EPSG:2263+5703"}, [1200 / 3937, 1200 / 3937, 1]),
        ({"crs": "EPSG:2263", "units": "mm"}, [0.001] * 3),
    ],
)
def test_units_come_from_the_option_or_else_the_crs(about, expected):
    np.testing.assert_allclose(PointCloud(np.ones((1, 3)), **about).metres(), [expected], rtol=1e-12)


@pytest.mark.parametrize("up", ["x", "-x", "y", "-Y", "+z", "-z"])
def test_the_up_axis_becomes_z_without_a_mirror(up):
    turned = PointCloud(np.eye(3), up=up).metres()
    assert turned["xyz".index(up[-1].lower()), 2] == (-1 if "-" in up else 1)
    assert np.linalg.det(turned) == pytest.approx(1) and turned.flags.c_contiguous


@pytest.mark.parametrize(
    "crs",
    [
        *(
            "EPSG:4326",
            "EPSG:4978",
            "EPSG:3857",
            "EPSG:3395",
            "EPSG:4087",
            "+proj=merc +ellps=WGS84 +units=ft +vunits=m",
        ),
        pytest.param(pyproj.CRS("EPSG:3857").to_wkt("WKT1_ESRI"), id="Auxiliary_Sphere"),
    ],
)
def test_degrees_world_maps_and_geocentric_axes_give_true_distances(crs):
    lon, lat, _ = pyproj.Geod(ellps="WGS84").fwd(10.2, 59.9, 30, 100)
    places = pyproj.Transformer.from_crs("EPSG:4979", crs, always_xy=True).transform([10.2, lon], [59.9, lat], [5, 25])
    step = np.diff(PointCloud(np.transpose(places), crs=crs).metres(), axis=0)[0]
    assert (np.hypot(*step[:2]), step[2]) == pytest.approx((100, 20), abs=0.01)


@pytest.mark.parametrize("crs", ["EPSG:2154", pyproj.CRS("EPSG:2154").to_wkt("WKT1_GDAL")], ids=["code", "wkt"])
@pytest.mark.parametrize("place", [(0, 0, 0), (650_000, 6_860_000, 0)])
def test_a_national_grid_is_not_projected_even_with_local_coordinates(crs, place):
    cloud = PointCloud(ORIGIN + place, crs=crs)
    assert cloud.metres() is cloud.xyz


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"xyz": np.zeros((3, 2))}, DataError),
        ({"label": [1]}, DataError),
        ({"label": [0.5, 1]}, DataError),
        ({"fields": {"ring": [1, 2, 3]}}, DataError),
        ({"units": "yards"}, SettingError),
        ({"up": "north"}, SettingError),
    ],
)
def test_wrong_arguments_are_refused(arguments, error):
    with pytest.raises(error):
        PointCloud(**{"xyz": ORIGIN} | arguments)


def test_withheld_is_none_unless_some_point_is_flagged():
    xyz = np.zeros((3, 3))
    assert PointCloud(xyz).withheld() is None
    assert PointCloud(xyz, fields={"withheld": np.zeros(3, np.uint8)}).withheld() is None
    assert PointCloud(xyz, fields={"withheld": np.array([0, 1, 0])}).withheld().tolist() == [False, True, False]
