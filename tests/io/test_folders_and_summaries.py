import os
import sys
from pathlib import Path

import numpy as np
import pytest

from protopoint import io
from protopoint.errors import FileError
from protopoint.vocabulary.cloud import PointCloud


def test_only_the_clouds_in_a_folder_are_found(tmp_path, make_cloud):
    clouds = ["A.LAZ", "b.csv", "c.txt", "d.npy", "relevé 2/e.ply"]
    for name in [*clouds, ".hidden.laz", ".trash/f.laz"]:
        io.write(tmp_path / name, make_cloud())
    others = {
        "README.txt": "Flown on 3 May 2021, at 900 m.\n",
        "tiles.csv": "tile,points,area,year\n1,20,30,2021\n",
        "poses.txt": "1 0 0 0 0 1 0 0 0 0 1 0\n",
        "firmware.bin": "\x01\x02\x03\x04" * 64,
        "photo.jpg": "",
    }
    for name, text in others.items():
        (tmp_path / name).write_text(text)
    np.save(tmp_path / "labels.npy", np.arange(9))
    (tmp_path / "relevé 2" / "loop").symlink_to(tmp_path)
    assert io.find_clouds([tmp_path, tmp_path / "b.csv"]) == [tmp_path / name for name in clouds]


def test_a_folder_with_no_clouds_is_an_error(tmp_path):
    with pytest.raises(FileError, match="no point clouds"):
        io.find_clouds(tmp_path)


def test_outputs_keep_their_names_where_the_format_can_be_written():
    names = [io.output_name(Path(name)).name for name in ("a.LAZ", "a.e57", "a.ptx", "a.pts", "a.bin", "a.COPC.laz")]
    assert names == ["a.LAZ", "a.e57.laz", "a.ptx.laz", "a.pts.csv", "a.label", "a.COPC.laz"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems' file names are always Unicode")
@pytest.mark.parametrize("suffix", ["laz", "ply", "pcd", "csv", "npy", "npz"])
def test_a_file_s_name_may_be_in_windows_1252(tmp_path, make_cloud, suffix):
    path = tmp_path / os.fsdecode(f"relevé.{suffix}".encode("cp1252"))
    io.write(path, make_cloud())
    np.testing.assert_allclose(io.read(*io.find_clouds(tmp_path)).xyz, make_cloud().xyz, rtol=0, atol=1e-6)


def test_a_summary_is_in_metres_and_ignores_points_with_no_position(tmp_path):
    x, y = np.mgrid[0.25:20:0.5, 0.25:10:0.5].reshape(2, -1)
    feet = np.vstack([np.column_stack([x, y, x * 0]) / 0.3048, [[np.nan] * 3]])
    label = np.where(np.arange(801) < 300, 2, 6)
    io.write(tmp_path / "a.ply", PointCloud(feet, label=label, instance=label // 6, crs="EPSG:2994", asprs=True))
    summary = io.describe(tmp_path / "a.ply")
    assert (summary.points, summary.invalid_points, summary.objects, summary.units) == (801, 1, 1, "ft")
    assert summary.size_metres == pytest.approx((19.5, 9.5, 0))
    assert summary.density == pytest.approx(4, rel=0.1)
    assert (summary.class_counts, summary.class_names) == ({2: 300, 6: 501}, {2: "ground", 6: "building"})
    assert "Oregon" in summary.crs and list(summary.fields) == ["xyz", "label", "instance"]
