from dataclasses import replace

import numpy as np
import pytest

from protopoint import io
from protopoint.datasets import find_scans, open_dataset, write_submission
from protopoint.datasets import s3dis as s3dis_module
from protopoint.errors import DataError, FileError, ModelError, SettingError
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.result import Result


def groups(folder, split=None):
    return [scan.group for scan in find_scans(folder, split=split)[0]]


def class_names(dataset, cloud):
    return [dataset.classes.names[i] if i >= 0 else None for i in dataset.classes.encode(cloud.label)]


def test_semantickitti_has_its_official_classes_and_splits(kitti):
    dataset = open_dataset(kitti)
    assert (dataset.benchmark, len(dataset.classes), len(dataset.classes.things)) == ("semantickitti", 19, 8)
    assert [scan.group for scan in dataset.scans] == ["00", "08"]
    cloud = dataset.scans[0].load()
    assert class_names(dataset, cloud) == [None, "road", "road", "car", "car", "vegetation"]
    assert cloud.instance.tolist() == [0, 0, 0, 7, 7, 0]
    assert [groups(kitti, split) for split in ("train", "val", "test")] == [["00"], ["08"], ["11"]]
    assert groups(kitti / "dataset/sequences/08") == ["08"]
    with pytest.raises(DataError, match="has no labels"):
        open_dataset(kitti, split="test")


def test_a_usual_split_applies_where_the_folder_has_it_and_none_is_named(kitti):
    def used(folder, **more):
        return [scan.group for scan in open_dataset(folder, usual_split="train", **more).scans]

    assert used(kitti) == ["00"]
    assert used(kitti, split="trainval") == ["00", "08"]
    assert used(kitti / "dataset/sequences/08") == ["08"]


def test_scannet_s_labels_come_from_its_objects_or_its_label_mesh(scannet):
    dataset = open_dataset(scannet)
    assert (len(dataset), len(dataset.classes), len(dataset.classes.things)) == (3, 20, 18)
    cloud = dataset.scans[0].load()
    assert class_names(dataset, cloud) == ["wall", "wall", "chair", "chair", None, "chair"]
    assert cloud.instance.tolist() == [1, 1, 2, 2, 0, 3]
    (scannet / "scannetv2-labels.combined.tsv").unlink()
    assert dataset.scans[0].load().label.tolist() == cloud.label.tolist()
    splits = [groups(scannet, split) for split in ("train", "val", "test")]
    assert splits == [["scene0000", "scene0000"], ["scene0011"], ["scene0707"]]


def test_the_real_scannet_scene_loads_and_keeps_its_faces(real_data, tmp_path):
    dataset = open_dataset(real_data / "layouts/scannet", split="train")
    cloud = dataset.scans[0].load()
    assert len(cloud) == 67_465 and {"wall", "floor"} < set(class_names(dataset, cloud))
    io.write(tmp_path / "a.ply", cloud)
    assert (tmp_path / "a.ply").read_bytes().endswith(dataset.scans[0].path.read_bytes()[-13 * 127_003 :])


def test_s3dis_loads_as_downloaded_and_reports_the_line_left_out(s3dis, caplog):
    dataset = open_dataset(s3dis, split="val")
    cloud = dataset.scans[0].load()
    assert class_names(dataset, cloud) == ["ceiling", "ceiling", "chair", "chair", "clutter"]
    assert (cloud.instance.tolist(), cloud.xyz[:, 0].tolist()) == ([1, 1, 2, 3, 4], [1, 1.25, 0, 5, 9])
    assert cloud.colour()[3].tolist() == [1, 2, 3]
    assert "hallway_6/Annotations/ceiling_1.txt: line 2 " in caplog.text


def test_any_s3dis_area_can_be_the_test_area(s3dis):
    assert groups(s3dis, "train") == ["Area_1/office_1", "Area_6/copyRoom_1"]
    assert groups(s3dis, "area-6") == ["Area_6/copyRoom_1"]
    assert groups(s3dis, "not-area-6") == ["Area_1/office_1", "Area_5/hallway_6"]
    with pytest.raises(SettingError, match="area-6, not-area-1"):
        groups(s3dis, "area-7")


def test_a_room_is_parsed_again_only_when_it_changes(s3dis, monkeypatch):
    parsed, parse = [], s3dis_module._parse_room
    monkeypatch.setattr(s3dis_module, "_parse_room", lambda files: parsed.append(files) or parse(files))
    scan = open_dataset(s3dis).scans[0]
    assert not parsed
    np.testing.assert_array_equal(scan.load().xyz, scan.load().xyz)
    assert len(parsed) == 1
    (scan.path / "Annotations/chair_1.txt").write_text("1 1 1 0 0 0\n2 2 2 0 0 0\n")
    assert len(scan.load()) == 6


def result_for(benchmark, nearest_class, instance):
    unknown, zeros = np.full(6, benchmark.classes.unknown_code), np.zeros(6)
    return Result(
        unknown, np.array(nearest_class), zeros, zeros, np.array(instance), benchmark.classes, np.array([0.5, 0.25, 1])
    )


def test_semantickitti_submissions_hold_raw_codes_and_ids_of_things(kitti, tmp_path):
    (scan,), benchmark = find_scans(kitti, split="test")
    result = result_for(benchmark, [10, 10, 30, 40, 40, 70], [1, 1, 2, 3, 0, 0])
    path = write_submission(tmp_path / "a", "semantickitti-semantic", scan, result)
    assert path == tmp_path / "a/sequences/11/predictions/000000.label"
    assert np.fromfile(path, "<u4").tolist() == [10, 10, 30, 40, 40, 70]
    path = write_submission(tmp_path / "b", "semantickitti-panoptic", scan, result)
    assert np.fromfile(path, "<u4").tolist() == [1 << 16 | 10, 1 << 16 | 10, 2 << 16 | 30, 40, 40, 70]
    with pytest.raises(FileError, match="object id 70000"):
        write_submission(tmp_path / "c", "semantickitti-panoptic", scan, replace(result, instance=np.full(6, 70_000)))
    with pytest.raises(ModelError, match="code 2"):
        write_submission(
            tmp_path / "c", "semantickitti-semantic", scan, replace(result, classes=ClassSet.from_labels([2], True))
        )


def test_scannet_submissions_hold_a_code_a_vertex_or_a_mask_an_object(scannet, tmp_path):
    (scan,), benchmark = find_scans(scannet, split="test")
    result = result_for(benchmark, [5, 5, 7, 1, 1, 39], [1, 1, 2, 3, 3, 0])
    assert write_submission(tmp_path / "a", "scannet-semantic", scan, result).read_text() == "5\n5\n7\n1\n1\n39\n"
    write_submission(tmp_path / "b", "scannet-instance", scan, result)
    lines = [line.split() for line in (tmp_path / "b/scene0707_00.txt").read_text().splitlines()]
    assert [line[1:] for line in lines] == [["5", "0.5000"], ["7", "0.2500"]]
    assert [(tmp_path / "b" / line[0]).read_text() for line in lines] == ["1\n1\n0\n0\n0\n0\n", "0\n0\n1\n0\n0\n0\n"]
