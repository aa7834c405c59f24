from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import BALL, BOX, CONE, by_majority, yard

import protopoint as pp
from protopoint.segment.tiles import MARGIN, Grid

FIELDS = ("label", "nearest_class", "confidence", "unknown_score", "instance")


def assert_same(a, b):
    for name in FIELDS:
        np.testing.assert_allclose(getattr(a, name), getattr(b, name), atol=2e-3, err_msg=name)


def joined(cloud, xyz):
    return pp.PointCloud(np.vstack([cloud.xyz, xyz]), intensity=np.append(cloud.intensity, np.full(len(xyz), 55)))


def test_the_model_learns_classes_and_objects(yard_model):
    scores = pp.evaluate(yard_model, [yard(100), yard(101)], false_alarm=0)
    assert scores.miou > 90
    assert scores.class_pq["box"] > 80


def test_what_was_never_seen_scores_high_and_forms_objects(yard_model):
    cloud = yard(100, strangers=True)
    result, strange = yard_model.segment(cloud), np.isin(cloud.label, [BALL, CONE])
    assert pp.evaluate(yard_model, [cloud]).auroc > 90
    unknown = result.label == yard_model.classes.unknown_code
    assert unknown[strange].mean() > max(0.5, 5 * unknown[~strange].mean())
    assert np.isin(result.nearest_class, yard_model.classes.codes).all()
    assert (result.instance[unknown & strange] > 0).mean() > 0.8


def test_a_planted_unknown_is_marked_whole_and_nothing_else_is(yard_model):
    cloud = yard(100, strangers=True)
    unknown, strange = yard_model.segment(cloud).unknown, np.isin(cloud.label, [BALL, CONE])
    assert unknown[strange].mean() > 0.95 and unknown[~strange].mean() < 0.03


def test_an_array_or_a_path_is_a_cloud(yard_model, tmp_path):
    cloud = pp.PointCloud(yard(100).xyz)
    pp.write(path := tmp_path / "yard.npz", cloud)
    for given_as in (cloud.xyz, cloud.xyz.tolist(), path, str(path)):
        assert_same(yard_model.segment(given_as), yard_model.segment(cloud))
    with pytest.raises(pp.DataError, match=r"not \(N, 3\)"):
        yard_model.segment(np.zeros((5, 2)))


def test_withheld_points_reach_no_network(yard_model):
    cloud = yard(100)
    both = joined(cloud, cloud.xyz[::2] + np.array([0, 0, 0.4]))
    withheld = np.arange(len(both)) >= len(cloud)
    result = yard_model.segment(replace(both, fields={"withheld": withheld}, label=np.full(len(both), 77), asprs=True))
    assert_same(result.select(~withheld), yard_model.segment(cloud))
    assert (result.label[withheld] == 77).all()


@pytest.mark.parametrize("tile_size", [None, 8])
def test_probabilities_and_embeddings_are_those_behind_the_labels(yard_model, tile_size):
    cloud = joined(yard(100), [[np.nan, 0, 0]])
    result = yard_model.segment(cloud, probabilities=True, embeddings=True, tile_size=tile_size)
    assert np.isnan(result.probabilities[-1]).all() and np.isnan(result.embeddings[-1]).all()
    result = result.select(slice(-1))
    own = np.take(yard_model.classes.codes, result.probabilities.argmax(1))
    assert np.array_equal(by_majority(own, result), result.nearest_class)
    from_head = yard_model.network.head(torch.from_numpy(result.embeddings)).softmax(1)
    np.testing.assert_allclose(result.probabilities, from_head, atol=1e-4)


def test_a_false_alarm_rate_of_0_marks_nothing(yard_model):
    result = yard_model.segment(yard(100, strangers=True), false_alarm=0)
    assert np.array_equal(result.label, result.nearest_class)


@settings(max_examples=5)
@given(st.integers(0, 1000))
def test_order_and_duplicates_change_nothing(yard_model, seed):
    cloud = yard(seed)
    rows = np.random.default_rng(seed).permutation(np.append(np.arange(len(cloud)), np.arange(0, len(cloud), 2)))
    assert_same(yard_model.segment(cloud.select(rows)), yard_model.segment(cloud).select(rows))


def test_coordinates_in_the_millions_are_as_good_as_near_the_origin(yard_model):
    cloud = yard(100)
    far = replace(cloud, xyz=cloud.xyz + np.array([640_000, 6_400_000, 320]))
    assert np.mean(yard_model.segment(far).label == yard_model.segment(cloud).label) > 0.999


def test_feet_and_another_up_axis_give_the_labels_of_metres(yard_model):
    cloud = yard(100)
    turned = replace(cloud, xyz=cloud.xyz[:, [0, 2, 1]] * [1, 1, -1] / 0.3048, units="ft", up="y")
    assert np.mean(yard_model.segment(turned).label == yard_model.segment(cloud).label) > 0.999


@pytest.mark.parametrize("stray", [[1e6, 0, 0], [5, 5, -1e6], [np.nan, 0, 0], [1, np.inf, 1], [1e300, -1e300, 3e38]])
def test_one_stray_point_leaves_the_others_as_they_were(yard_model, stray):
    cloud = yard(100)
    result = yard_model.segment(joined(cloud, [stray]))
    assert np.mean(result.label[:-1] == yard_model.segment(cloud).label) > 0.999
    if not np.isfinite(stray).all():
        assert (result.label[-1], result.confidence[-1], result.instance[-1]) == (yard_model.classes.unknown_code, 0, 0)


def test_what_lies_beyond_the_receptive_field_moves_all_scores_alike(yard_model):
    cloud = yard(100)
    both = yard_model.segment(joined(cloud, yard(5, strangers=True).xyz * 2 + [80, 0, 30]))
    moves = both.unknown_score[: len(cloud)] - yard_model.segment(cloud).unknown_score
    np.testing.assert_allclose(moves, np.median(moves), atol=2e-3)


@pytest.mark.parametrize("count", [0, 1, 3])
def test_tiny_clouds_pass_through(yard_model, count):
    result = yard_model.segment(yard().select(slice(count)))
    assert [len(getattr(result, name)) for name in FIELDS] == [count] * 5
    assert np.isin(result.nearest_class, yard_model.classes.codes).all()


def test_tiles_change_no_label_and_cut_no_object(yard_model):
    cloud = yard(100, lots=6)
    cloud.xyz += [2, 2, 0]  # the boxes now stand on the tiles' edges
    whole, tiled = (yard_model.segment(cloud, false_alarm=0), yard_model.segment(cloud, false_alarm=0, tile_size=8))
    assert np.mean(whole.label == tiled.label) > 0.995
    assert tiled.instance.max() == len(tiled.object_confidence) == pytest.approx(whole.instance.max(), abs=1)
    for box in np.unique(cloud.instance[cloud.label == BOX]):
        ids = tiled.instance[(cloud.instance == box) & (tiled.instance > 0)]
        assert np.bincount(ids).max() > 0.9 * len(ids)


def test_seams_matched_in_parts_give_the_same_objects(yard_model, monkeypatch):
    cloud = yard(100, lots=6)
    cloud.xyz += [2, 2, 0]
    at_once = yard_model.segment(cloud, tile_size=8)
    monkeypatch.setattr("protopoint.segment.stitch._SEAMS_AT_ONCE", 1000)
    assert np.array_equal(yard_model.segment(cloud, tile_size=8).instance, at_once.instance)


@given(st.integers(0, 1000), st.sampled_from([32, 64, 160]))
def test_a_tile_sees_exactly_the_points_within_its_margin(seed, size):
    xyz = np.random.default_rng(seed).integers(-200, 200, (200, 3)) + 0.5
    cores = np.zeros(len(xyz), int)
    for key, rows in Grid(1.0, size).cut(xyz):
        depth = Grid(1.0, size).tile(key).depth(np.floor(xyz).astype(int), np.zeros(3, int))
        assert np.array_equal(rows, np.flatnonzero(depth >= -MARGIN))
        cores += depth >= 0
    assert (cores == 1).all()


def test_missing_attributes_and_voting_still_segment_well(yard_model):
    assert pp.evaluate(yard_model, [replace(yard(100), intensity=None)]).miou > 85
    assert pp.evaluate(yard_model, [yard(100)], votes=4).miou > 90


def test_warming_up_changes_no_answer(yard_model):
    before = yard_model.segment(yard(100))
    yard_model.warmup(5000)
    assert_same(yard_model.segment(yard(100)), before)
