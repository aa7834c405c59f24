import csv

import laspy
import numpy as np
import pytest

from protopoint import io


@pytest.mark.parametrize("kind", ["las", "ply", "pcd", "e57", "text"])
def test_every_public_test_file_comes_back_with_its_points(real_data, tmp_path, make_result, kind):
    if kind == "e57":
        pytest.importorskip("pye57")
    rows = csv.DictReader((real_data / "formats/expected.tsv").read_text().splitlines(), delimiter="\t")
    rows = [row for row in rows if row["file"].startswith(kind)]
    assert rows
    for row in rows:
        cloud = io.read(real_data / "formats" / row["file"])
        assert len(cloud) == int(row["records"]), row["file"]
        placed = np.isfinite(cloud.xyz).all(axis=1)
        assert np.isfinite(cloud.metres()[placed]).all(), row["file"]
        out = tmp_path / io.output_name(real_data / row["file"]).name.replace(".copc", ".plain")  # in order
        io.write(out, cloud, make_result(cloud))
        np.testing.assert_allclose(io.read(out).xyz[placed], cloud.xyz[placed], rtol=0, atol=1e-8)


def test_las_files_keep_every_dimension_and_record_but_the_copc_index(real_data, tmp_path, make_result):
    def records(las):
        found = [r for r in [*las.vlrs, *(las.evlrs or [])] if r.user_id not in ("copc", "laszip encoded")]
        return [(r.user_id, r.record_id, r.record_data_bytes()) for r in found if r.record_id != 4]

    for path in (real_data / "formats/las").iterdir():
        cloud = io.read(path)
        out = tmp_path / path.name.replace(".copc", ".plain")
        io.write(out, cloud, make_result(cloud))
        before, after = laspy.read(path), laspy.read(out)
        assert records(after) == records(before), path.name
        assert not after.vlrs.get_by_id("copc") and after.header.version == before.header.version
        for name in set(before.point_format.dimension_names) - {"classification"}:
            kept = name if name in after.point_format.dimension_names else f"input_{name}"
            np.testing.assert_array_equal(after[kept], before[name], f"{path.name}: {name}")
    waveforms = (real_data / "formats/las/laspy_simple1_3.las").read_bytes()[62728:]
    start = laspy.read(tmp_path / "laspy_simple1_3.las").header.start_of_waveform_data_packet_record
    assert (tmp_path / "laspy_simple1_3.las").read_bytes()[start:] == waveforms


def test_the_tile_with_three_extra_bytes_records_reopens_in_laspy(real_data, tmp_path, make_result):
    path = real_data / "aerial/val/ign_village_0563_6449.laz"
    chunk = next(io.read_chunks(path, points=2000))
    io.write(tmp_path / "a.laz", chunk, make_result(chunk))
    with laspy.open(path) as file:
        before = file.read_points(2000).array.view(np.uint8).reshape(2000, -1)
    after = laspy.read(tmp_path / "a.laz")
    names = list(after.point_format.extra_dimension_names)
    assert names[:6] == ["Deviation", "input_confidence", "Distance", "Group", "Normal", "nearest_class"]
    np.testing.assert_array_equal(after.points.array.view(np.uint8).reshape(2000, -1)[:, 17:53], before[:, 17:])


def test_copc_reads_in_chunks(real_data):
    path = real_data / "formats/las/laspy_simple.copc.laz"
    np.testing.assert_array_equal(np.vstack([c.xyz for c in io.read_chunks(path, points=300)]), laspy.read(path).xyz)


@pytest.mark.parametrize(
    ("name", "units"),
    [
        ("laspy_autzen.las", "ft"),
        ("laspy_test1_4.las", "us-ft"),
        ("pdal_lots_of_vlr.las", "us-ft"),
        ("laspy_simple.copc.laz", "m, height in us-ft"),
        ("laspy_plane.laz", "m"),
    ],
)
def test_units_come_from_real_headers(real_data, name, units):
    assert io.describe(real_data / "formats/las" / name).units == units


def test_posed_and_spherical_e57_scans_land_where_they_should(real_data):
    pye57 = pytest.importorskip("pye57")
    folder = real_data / "formats/e57"
    posed, whole = (
        io.read(folder / f"{name}.e57").xyz for name in ("bunny_three_posed_scans", "libe57format_bunnyDouble")
    )
    np.testing.assert_allclose(np.sort(posed, axis=0), np.sort(whole[::10], axis=0), atol=1e-5)
    with pye57.E57(str(folder / "e57_tiny_spherical.e57")) as file:
        theirs = file.read_scan(0)
    ours = io.read(folder / "e57_tiny_spherical.e57").xyz
    np.testing.assert_allclose(ours[np.isfinite(ours[:, 0])].T, [theirs[f"cartesian{a}"] for a in "XYZ"], atol=1e-6)
