"""Labels and files as people have them."""

import logging
from dataclasses import replace

import numpy as np
import pytest
from scenes import BOX, CLASSES, FLOOR, POLE, QUICK, quick_train, yard

import protopoint as pp
from protopoint.datasets import open_dataset
from protopoint.support.progress import silent
from protopoint.training.data import plan
from protopoint.training.data.corpus import Corpus
from protopoint.training.data.scans import Labelled
from protopoint.training.optim import loop
from protopoint.training.recipe import load_recipe

NOT_FLOOR = 100
PARTIAL = pp.ClassSet(classes=CLASSES.classes, negated={"floor": (NOT_FLOOR,)})


@pytest.mark.parametrize("head", ["protoseg", "linear", "apf", "dmlnet", "real"])
def test_every_head_learns_from_labels_that_only_rule_a_class_out(head):
    """Only two points say what stands on the floor."""
    clouds = [yard(seed) for seed in range(2)]
    for cloud in clouds:
        named = [np.flatnonzero(cloud.label == code)[0] for code in (BOX, POLE)]
        cloud.label = np.where((cloud.label == FLOOR) | np.isin(np.arange(len(cloud)), named), cloud.label, NOT_FLOOR)
    model = quick_train(clouds, epochs=8, classes=PARTIAL, settings={"head.name": head, "balance": 0, "windows": 2})
    cloud = yard(100)
    assert np.mean((model.segment(cloud).nearest_class == FLOOR) == (cloud.label == FLOOR)) > 0.9


def test_a_class_file_takes_negated_codes_under_several_classes(tmp_path):
    (path := tmp_path / "c.toml").write_text("[classes]\na=[1]\nb=[2]\nc=[3]\n[not]\na=[100, 101]\nb=[101]")
    ruled_out = pp.ClassSet.read(path).ruled_out(np.array([100, 101, 1]))
    assert ruled_out.tolist() == [[True, False, False], [True, True, False], [False] * 3]
    for wrong, why in {"d=[100]": "not a class", "a=[2]": "listed twice", "a=[9]\nb=[9]": "every class"}.items():
        path.write_text(f"[classes]\na=[1]\nb=[2]\n[not]\n{wrong}")
        with pytest.raises(pp.SettingError, match=why):
            pp.ClassSet.read(path)


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        ([0, 1, 2], {"ground": (2,), "not-ground": (1,)}),
        ([0, 2], {"ground": (2,), "not-ground": (0,)}),
        ([1, 2, 7, 9], {"ground": (2,), "low-noise": (7,), "water": (9,), "not-ground": (1,)}),
        ([1, 2, 6], {"ground": (2,), "building": (6,)}),
    ],
)
def test_beside_bare_earth_alone_the_unclassified_points_are_the_rest(codes, expected):
    cloud = pp.PointCloud(np.zeros((len(codes), 3)), label=codes, asprs=True)
    assert open_dataset([cloud]).classes.classes == expected


def test_one_class_is_nothing_to_learn():
    with pytest.raises(pp.DataError, match="only one class"):
        quick_train([replace(yard(), label=np.full(len(yard()), 5), instance=None)], classes=None)


def test_scattered_labels_are_spread_but_outlined_things_and_a_few_classes_of_one_scan_are_not():
    def known(labels, others=(), **settings):
        dataset = open_dataset([replace(cloud, label=labels), *others], classes=classes)
        scan = Corpus(dataset, load_recipe(None, QUICK | settings), 0, np.inf, silent).scans[0].labelled
        return np.mean(scan.classes == classes.encode(cloud.label[scan.rows]))

    cloud, classes = yard(lots=6), CLASSES.with_class("fourth", 20).with_class("fifth", 21)
    scattered = np.where(np.arange(len(cloud)) % 200 == 0, cloud.label, 0)
    assert known(scattered) > 0.9 and known(scattered, spread=False) < 0.01
    assert known(np.where(scattered == 1, 0, scattered), [yard()]) < 0.01
    assert known(np.where(np.abs(cloud.xyz[:, :2] - 2).max(1) < 1.3, cloud.label, 0)) < 0.03


def test_sparse_labels_promise_no_accuracy(caplog):
    cloud = yard(lots=6)
    cloud.label = np.where(np.arange(len(cloud)) % 300 == 0, cloud.label, 0)
    with caplog.at_level(logging.WARNING, "protopoint"):
        model = quick_train([cloud], settings={"windows": 2})
    assert not model.card.scores and "too few to measure" in caplog.text
    assert model.segment(yard(100)).confidence.max() < 100


def test_withheld_points_are_no_part_of_a_training_scan():
    withheld = yard().label == POLE
    scan = Labelled.of(replace(yard(), fields={"withheld": withheld}, asprs=True), CLASSES)
    assert np.array_equal(scan.rows, np.flatnonzero(~withheld))


def test_tiny_files_have_no_say_in_the_voxel_size():
    whole, tiny = (Labelled.of(cloud, CLASSES) for cloud in (yard(), yard().select(slice(0, None, 1500))))
    assert plan.choose_voxel_size([tiny, whole, tiny]) == plan.choose_voxel_size([whole])


def test_the_real_near_empty_folder_gets_the_voxel_of_its_full_file(real_data):
    dataset = open_dataset(real_data / "odd/near_empty_training")
    tiny, full = (Labelled.of(scan.load(), dataset.classes) for scan in dataset.scans)
    assert plan.choose_voxel_size([tiny, full]) == plan.choose_voxel_size([full]) < 1


@pytest.mark.parametrize("per_metre", [100, 1000])
def test_files_in_mixed_units_are_refused_by_name(per_metre):
    other = replace(yard(1), xyz=yard(1).xyz * per_metre, name="other.ply")
    with pytest.raises(pp.DataError, match=r"other\.ply.*--units"):
        pp.train([yard(), other], classes=CLASSES, epochs=0.1, start_from="scratch")


def test_a_checkpoint_that_cannot_be_written_costs_one_warning(tmp_path, monkeypatch, caplog):
    def full_disk(path, *_, **__):
        raise pp.FileError(f"{path}: can't be written: No space left on device")

    monkeypatch.setattr(loop, "_CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr("protopoint.training.optim.checkpoint.write_tensors", full_disk)
    with caplog.at_level(logging.WARNING, "protopoint"):
        model = quick_train(checkpoint=tmp_path / "run.checkpoint", settings={"windows": 2})
    assert model.card.training["steps"] > 3 and caplog.text.count("No space left") == 1
