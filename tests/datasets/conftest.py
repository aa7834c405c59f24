import json

import numpy as np
import pytest

from protopoint import io
from protopoint.vocabulary.cloud import PointCloud

XYZ = np.arange(18.0).reshape(6, 3)


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PROTOPOINT_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def kitti(tmp_path):
    for number in ("00", "08", "11"):
        sequence = tmp_path / "kitti/dataset/sequences" / number
        (sequence / "velodyne").mkdir(parents=True)
        (sequence / "poses.txt").write_text("1 0 0 0 0 1 0 0 0 0 1 0\n")
        np.arange(24, dtype="<f4").tofile(sequence / "velodyne/000000.bin")
        if number != "11":
            (sequence / "labels").mkdir()
            np.array([0, 40, 60, 7 << 16 | 252, 7 << 16 | 252, 70], "<u4").tofile(sequence / "labels/000000.label")
    return tmp_path / "kitti"


@pytest.fixture
def scannet(tmp_path):
    root = tmp_path / "scannet"
    for folder in ("scans/scene0000_00", "scans/scene0000_01", "scans/scene0011_00", "scans_test/scene0707_00"):
        stem = root / folder / folder.split("/")[1]
        io.write(f"{stem}_vh_clean_2.ply", PointCloud(XYZ, rgb=XYZ.astype("u1")))
        if "test" not in folder:
            io.write(f"{stem}_vh_clean_2.labels.ply", PointCloud(XYZ, label=[1, 1, 5, 5, 0, 5]))
            objects = [("wall", [90]), ("office chair", [4, 31]), ("office chair", [7])]
            groups = [{"objectId": i, "label": name, "segments": s} for i, (name, s) in enumerate(objects)]
            stem.with_suffix(".aggregation.json").write_text(json.dumps({"segGroups": groups}))
            segments = stem.with_name(f"{stem.name}_vh_clean_2.0.010000.segs.json")
            segments.write_text(json.dumps({"segIndices": [90, 90, 4, 31, 55, 7]}))
    (root / "scannetv2-labels.combined.tsv").write_text("id\traw_category\tnyu40id\n1\twall\t1\n10\toffice chair\t5\n")
    return root


@pytest.fixture
def s3dis(tmp_path):
    objects = {
        "ceiling_1": b"1.0 2.0 3.0 71 64 54\n1.5 2.5 3.0 185\x10187 182\n1.250 2.000 3.000 68 64 52\n\n",
        "chair_1": b"0.000 0.000 0.500 1 2 3\r\n",
        "chair_2": b"5.000 0.000 0.500 1.000000 2.000000 3.000000 \n",
        "stairs_1": b"9.000 0.000 0.100 9 9 9\n",
    }
    for room in ("Area_1/office_1", "Area_5/hallway_6", "Area_6/copyRoom_1"):
        folder = tmp_path / "s3dis/Stanford3dDataset_v1.2_Aligned_Version" / room / "Annotations"
        folder.mkdir(parents=True)
        (folder.parent / "copy_Room_1.txt").write_text("0 0 0 0 0 0\n")
        for name in (".DS_Store", "Icon\r", "._chair_1.txt"):
            (folder / name).write_bytes(b"\0\1")
        for name, text in objects.items():
            (folder / f"{name}.txt").write_bytes(text)
    return tmp_path / "s3dis"
