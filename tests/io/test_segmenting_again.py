from dataclasses import replace

import numpy as np
import pytest

from protopoint import io
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

every_format = pytest.mark.parametrize("suffix", ["las", "laz", "ply", "pcd", "csv", "xyz", "npy", "npz"])


def run(path, cloud, label, nearest=None, codes=(2, 5, 6), **rules):
    """Segments with a model that gives these answers, and reads the output."""
    label, nearest = (np.broadcast_to(np.uint8(v), len(cloud)) for v in (label, label if nearest is None else nearest))
    ones = np.ones(len(cloud), np.uint8)
    result = Result(label, nearest, ones, ones / 2, ones.astype("u4"), ClassSet.from_labels(codes, asprs=True))
    io.write(path, cloud, result.keeping(cloud, **rules), overwrite=True)
    return io.read(path)


def edited(cloud, label):
    io.write(cloud.name, replace(cloud, label=np.array(label, np.uint8)), overwrite=True)
    return io.read(cloud.name)


def survey(label):
    return PointCloud(np.arange(3.0 * len(label)).reshape(-1, 3), label=label, asprs=True)


@every_format
def test_a_user_s_edits_survive_every_later_run(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    cloud = run(path, survey([1, 1, 2, 1, 1, 7, 1]), [6, 6, 6, 1, 6, 6, 6], nearest=6)
    # Another class, none, the producer's again, the nearest of an unknown, one the model lacks, and noise no more.
    mine = [5, 1, 2, 6, 9, 2]
    cloud = edited(cloud, [*mine, 6])
    for answer in (5, 2, 1, 6):  # some runs agree with an edit, which must not make it theirs
        cloud = run(path, cloud, answer)
        assert cloud.label.tolist() == [*mine, answer]
        assert cloud.fields["input_class"].tolist() == [1, 1, 2, 1, 1, 7, 1]


@every_format
def test_our_earlier_answers_give_way_and_the_producer_s_noise_and_water_do_not(tmp_path, suffix):
    path, wide = tmp_path / f"a.{suffix}", (2, 6, 7, 14, 70)
    cloud = run(path, survey([1, 1, 1, 2, 7, 9]), [14, 7, 1, 1, 2, 2], [14, 7, 70, 6, 2, 2], wide)
    assert cloud.label.tolist() == [14, 7, 1, 1, 7, 9]
    for answer in (6, 2):
        cloud = run(path, cloud, answer)
        assert cloud.label.tolist() == [answer] * 4 + [7, 9]


@every_format
def test_an_unlabelled_input_never_gets_our_answers_as_its_input_class(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    cloud = edited(run(path, PointCloud(np.eye(3)), 14, codes=(14,)), [14, 14, 2])
    cloud = run(path, cloud, 6)
    assert cloud.label.tolist() == [6, 6, 2] and "input_class" not in cloud.fields


def test_options_go_by_the_labels_as_they_now_are(tmp_path):
    cloud = edited(run(tmp_path / "a.laz", survey([1, 1, 1, 1]), [6, 6, 1, 2]), [6, 1, 1, 2])
    assert run(tmp_path / "b.laz", cloud, 5, only_unclassified=True).label.tolist() == [6, 1, 5, 2]
    kept = run(tmp_path / "b.laz", cloud, 5, keep_classes=[2])
    assert kept.label.tolist() == [5, 1, 5, 2]
    assert run(tmp_path / "b.laz", kept, 6).label.tolist() == [6, 1, 6, 6]


def test_edits_survive_cloudcompare_s_names(tmp_path):
    cloud = run(tmp_path / "a.ply", survey([1, 1]), 6)
    fields = {f"scalar_{name}": values.astype("f4") for name, values in cloud.fields.items()}
    io.write(tmp_path / "b.ply", PointCloud(cloud.xyz, fields=fields | {"scalar_label": np.float32([6, 5])}))
    again = run(tmp_path / "c.ply", io.read(tmp_path / "b.ply"), 2)
    assert again.label.tolist() == [2, 5] and set(again.fields) == set(cloud.fields)


def test_points_merged_in_from_elsewhere_are_labelled(tmp_path):
    cloud = run(tmp_path / "a.npz", survey([1, 1, 1]), 6)
    merged = replace(cloud, label=[6, 1, 7], fields={n: v * [1, 0, 0] for n, v in cloud.fields.items()})
    assert run(tmp_path / "b.npz", merged, 2).label.tolist() == [2, 2, 7]


def test_without_written_class_an_edit_is_a_label_that_no_run_could_have_given(tmp_path):
    cloud = run(tmp_path / "a.npz", survey([1, 1, 1]), [14, 1, 14], 14, codes=(14,))
    cloud = replace(cloud, label=[14, 1, 5], fields={n: v for n, v in cloud.fields.items() if n != "written_class"})
    for answer in (5, 2):
        cloud = run(tmp_path / "b.npz", cloud, answer)
        assert cloud.label.tolist() == [answer, answer, 5]
