import laspy
import numpy as np
import pyproj
import pytest

from protopoint import io
from protopoint.io.placing import place
from protopoint.vocabulary import frame
from protopoint.vocabulary.cloud import PointCloud

FOOT, US_FOOT = 0.3048, 1200 / 3937
WIDE = (2, 64)  # a code above 31 moves a file to LAS 1.4


def geo_keys(keys):
    rows, doubles, texts = [(1, 1, 0, len(keys))], [], ""
    for key, value in sorted(keys.items()):
        if isinstance(value, float):
            rows.append((key, 34736, 1, len(doubles)))
            doubles.append(value)
        elif isinstance(value, str):
            rows.append((key, 34737, len(value) + 1, len(texts)))
            texts += value + "|"
        else:
            rows.append((key, 0, 1, value))
    records = np.array(rows, "<u2").tobytes(), np.array(doubles, "<f8").tobytes(), texts.encode()
    return [laspy.VLR("LASF_Projection", 34735 + n, record_data=data) for n, data in enumerate(records) if data]


def wkt_record(crs):
    return laspy.VLR("LASF_Projection", 2112, record_data=pyproj.CRS(crs).to_wkt("WKT1_GDAL").encode() + b"\0")


def crs_records(las):
    return {r.record_id: r.record_data_bytes() for r in las.vlrs if r.user_id == "LASF_Projection"}


def wkt_of(las):
    """The system, from a header that gives it as LAS 1.4 asks."""
    assert las.header.global_encoding.wkt and str(las.header.version) == "1.4" and list(crs_records(las)) == [2112]
    return pyproj.CRS(crs_records(las)[2112].rstrip(b"\0").decode())


def keys_of(las):
    assert not las.header.global_encoding.wkt and list(crs_records(las)) == [34735]
    return {key.id: key.value_offset for key in las.vlrs.get("GeoKeyDirectoryVlr")[0].geo_keys}


def degrees(crs, x, y):
    system = pyproj.CRS(crs).to_2d()
    return pyproj.Transformer.from_crs(system, system.geodetic_crs, always_xy=True).transform(x, y)


@pytest.fixture
def through(tmp_path, make_las, make_result):
    def run(records=(), point_format=1, codes=(2, 6), version=None, wkt_bit=False, **options):
        las = make_las(point_format, version, points=5)
        las.vlrs.extend(records)
        las.header.global_encoding.wkt = wkt_bit
        las.write(tmp_path / "in.las")
        cloud = io.read(tmp_path / "in.las", **options)
        io.write(tmp_path / "out.las", cloud, make_result(cloud, codes), overwrite=True)
        back = io.read(tmp_path / "out.las")
        np.testing.assert_allclose(back.metres(), cloud.metres(), rtol=1e-12)
        return cloud, back, laspy.read(tmp_path / "out.las")

    return run


@pytest.mark.parametrize(
    ("keys", "across", "up", "datum"),
    [
        ({3072: 2263}, US_FOOT, US_FOOT, None),
        ({3072: 2263, 4099: 9001}, US_FOOT, 1, "unknown"),
        ({3072: 26915, 4096: 6360}, 1, US_FOOT, "North American Vertical Datum 1988"),
        ({3072: 26915, 3076: 9002}, FOOT, FOOT, None),
        ({3072: 26915, 3076: 9005}, 0.3047972654, 0.3047972654, None),
        ({3072: 26915, 3076: 32767, 3077: 0.25}, 0.25, 0.25, None),
        ({3072: 2263, 4096: 5703, 4099: 9003}, US_FOOT, US_FOOT, "North American Vertical Datum 1988"),
        ({3072: 2263, 4096: 5103, 4099: 9003}, US_FOOT, US_FOOT, "North American Vertical Datum 1988"),
        ({3072: 26915, 4096: 32767, 4098: 5102, 4099: 9002}, 1, FOOT, "National Geodetic Vertical Datum 1929"),
        ({3072: 26915, 4096: 32767, 4097: "Harbour datum"}, 1, 1, "Harbour datum"),
        ({4096: 5703}, 1, 1, "North American Vertical Datum 1988"),
        ({2048: 4269, 3072: 32767, 3076: 9002}, FOOT, FOOT, None),
    ],
)
def test_units_and_heights_come_from_the_keys_and_survive_the_move_to_wkt(through, keys, across, up, datum):
    cloud, _, out = through(geo_keys({1024: 1} | keys), codes=WIDE)
    np.testing.assert_allclose(cloud.metres(), cloud.xyz * [across, across, up], rtol=1e-12)
    system = wkt_of(out)
    assert [axis.unit_conversion_factor for axis in system.axis_info] == pytest.approx(
        [across, across, up][: 2 + bool(datum)]
    )
    assert datum is None or system.sub_crs_list[1].datum.name == datum
    if (code := keys.get(3072, 32767)) != 32767:
        scale = across / pyproj.CRS(code).axis_info[0].unit_conversion_factor
        assert degrees(system, 9e5, 2e5) == pytest.approx(degrees(code, 9e5 * scale, 2e5 * scale), abs=1e-9)
        assert scale == pytest.approx(1) or system.to_epsg() != code


@pytest.mark.parametrize(
    ("code", "keys"),
    [
        (26915, {2048: 4269, 3074: 16015}),
        (26915, {2050: 6269, 3075: 1, 3080: -93.0, 3081: 0.0, 3082: 5e5, 3083: 0.0, 3092: 0.9996}),
        (2994, {2056: 7019, 3075: 8, 3076: 9002, 3078: 43.0, 3079: 45.5, 3084: -120.5, 3085: 41.75, 3086: 1312335.958}),
        (24200, {2048: 4242, 3075: 9, 3080: -77.0, 3081: 18.0, 3082: 25e4, 3083: 15e4, 3092: 1.0}),
        (27572, {2048: 4807, 2054: 9105, 3075: 9, 3080: 0.0, 3081: 52.0, 3082: 6e5, 3083: 22e5, 3092: 0.99987742}),
        (5070, {2057: 6378137.0, 2059: 298.257222101, 3075: 11, 3078: 29.5, 3079: 45.5, 3080: -96.0, 3081: 23.0}),
        (3035, {2057: 6378137.0, 2058: 6356752.31414, 3075: 10, 3082: 4321e3, 3083: 321e4, 3088: 10.0, 3089: 52.0}),
        (3031, {2048: 4326, 3075: 15, 3081: -71.0, 3092: 1.0, 3095: 0.0}),
        (
            28992,
            {2048: 4289, 3075: 16, 3080: 5.387638889, 3081: 52.156160556, 3082: 155e3, 3083: 463e3, 3092: 0.9999079},
        ),
        (
            2056,
            {
                2048: 4150,
                3075: 9815,
                3082: 26e5,
                3083: 12e5,
                3088: 7.439583333,
                3089: 46.952405556,
                3094: 90.0,
                3096: 90.0,
            },
        ),
        (3395, {2048: 4326, 3075: 7, 3080: 0.0, 3092: 1.0}),
    ],
)
def test_a_user_defined_system_is_the_one_that_its_keys_spell_out(through, code, keys):
    cloud, _, out = through(geo_keys({1024: 1, 3072: 32767} | keys), codes=WIDE)
    for system in (cloud.crs, wkt_of(out)):
        assert degrees(system, 6e5, 4e5) == pytest.approx(degrees(code, 6e5, 4e5), abs=1e-7)


def test_ellipsoidal_heights_survive(through):
    _, _, out = through(geo_keys({1024: 1, 3072: 32632, 4096: 5030}), codes=WIDE)
    assert wkt_of(out).axis_info[2].name == "Ellipsoidal height"


def test_keys_that_cannot_be_read_are_kept(through, caplog):
    records = geo_keys({1024: 1, 2048: 4326, 3072: 32767, 3075: 25, 3076: 9002})
    _, back, out = through(records, codes=WIDE)
    assert crs_records(out) == {34735: records[0].record_data} and out.header.global_encoding.wkt
    assert back.units == frame.Units(FOOT, FOOT) and "can't be turned into WKT" in caplog.text


@pytest.mark.parametrize("had", [[], geo_keys({1024: 1, 3072: 2154, 3073: "Lambert"}), [wkt_record(2154)]])
@pytest.mark.parametrize(
    ("options", "keys"),
    [
        ({"crs": "EPSG:2263"}, {3072: 2263, 3076: 9003, 4099: 9003}),
        ({"crs": "EPSG:2263+5703"}, {3072: 2263, 3076: 9003, 4096: 5703, 4099: 9001}),
        ({"crs": "EPSG:26915", "units": "ft"}, {3072: 26915, 3076: 9002, 4099: 9002}),
        ({"crs": "EPSG:6247"}, {3072: 6247, 3076: 9001}),
    ],
)
def test_a_given_crs_replaces_the_file_s_as_keys_in_las_1_2_and_as_wkt_in_1_4(through, had, options, keys):
    _, _, out = through(had, **options)
    assert (str(out.header.version), keys_of(out)) == ("1.2", {1024: 1} | keys)
    _, _, out = through(had, point_format=6, **options)
    scale = FOOT if "units" in options else 1
    assert degrees(wkt_of(out), 1e5, 1e5) == pytest.approx(degrees(options["crs"], 1e5 * scale, 1e5 * scale), abs=1e-9)


def test_a_crs_with_no_code_takes_las_1_2_to_1_4_in_the_same_point_format(through):
    custom = "+proj=tmerc +lon_0=7.3 +x_0=650000 +ellps=GRS80 +towgs84=1,2,3"
    _, _, out = through(crs=custom, units="ft")
    assert out.point_format.id == 1
    assert degrees(wkt_of(out), 1e5, 1e5) == pytest.approx(degrees(custom, 1e5 * FOOT, 1e5 * FOOT), abs=1e-9)


@pytest.mark.parametrize("point_format", [1, 6])
@pytest.mark.parametrize("units", ["mm", "us-ft"])
def test_units_without_a_crs_are_recorded(through, point_format, units):
    _, back, _ = through(point_format=point_format, units=units)
    assert (back.crs, str(back.units)) == (None, units)


@pytest.mark.parametrize(("wkt_bit", "code"), [(True, 2154), (False, 26915)])
def test_the_wkt_bit_says_which_record_counts(through, wkt_bit, code):
    records = [*geo_keys({1024: 1, 3072: 26915}), wkt_record(2154)]
    cloud, back, _ = through(records, version="1.4", wkt_bit=wkt_bit)
    assert pyproj.CRS(cloud.crs).to_epsg() == pyproj.CRS(back.crs).to_epsg() == code
    assert wkt_of(through(records, version="1.4", wkt_bit=wkt_bit, codes=WIDE)[2]).to_epsg() == code


def test_the_wkt_bit_is_put_right(through):
    assert through(point_format=6)[2].header.global_encoding.wkt
    assert wkt_of(through([wkt_record(2154)], version="1.4")[2]).to_epsg() == 2154
    assert wkt_of(through(geo_keys({3072: 2154}), point_format=6)[2]).to_epsg() == 2154
    assert keys_of(through(geo_keys({3072: 2154}), version="1.4", wkt_bit=True)[2]) == {3072: 2154}


@pytest.mark.parametrize(("per_metre", "units"), [(1, "m"), (1 / US_FOOT, "us-ft")])
def test_metres_that_a_format_promises_stand_under_a_crs_in_feet_unless_the_place_rules_them_out(
    tmp_path, per_metre, units
):
    manhattan = np.array([[300_000.0, 60_000, 0]])
    cloud = place(PointCloud(manhattan * per_metre, units="m"), io.ReadOptions(crs="EPSG:2263"))  # as E57 does
    io.write(tmp_path / "a.laz", cloud)
    out = laspy.read(tmp_path / "a.laz")
    assert str(cloud.coordinate_units) == units
    assert degrees(wkt_of(out), *out.xyz[0, :2]) == pytest.approx((-74, 40.707), abs=1e-3)


@pytest.mark.parametrize("about", [{"crs": "EPSG:4979"}, {"crs": "EPSG:4326+6360"}, {"units": frame.Units(None, FOOT)}])
def test_degrees_keep_their_heights(tmp_path, about):
    cloud = PointCloud([[7, 46, 100], [7.001, 46, 200]], **about)
    io.write(tmp_path / "a.las", cloud)
    back = io.read(tmp_path / "a.las")
    np.testing.assert_allclose(back.metres(), cloud.metres(), atol=1e-6)
    assert (back.crs and pyproj.CRS(back.crs).name) == (cloud.crs and pyproj.CRS(cloud.crs).name)
