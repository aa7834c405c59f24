from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import CLASSES, yard

import protopoint as pp
from protopoint.instances.sizes import ObjectSize, centres_of, radii_of
from protopoint.training.calibrate import object_sizes
from protopoint.training.data.augment import restyle
from protopoint.training.data.scans import Labelled


@given(st.integers(0, 1000), st.integers(1, 6))
def test_centres_and_radii_match_a_loop_over_the_objects(seed, count):
    rng = np.random.default_rng(seed)
    xyz, objects = rng.normal(6e6, 2, (40, 3)), rng.permutation(np.arange(40) % count)
    members = [xyz[objects == number] for number in range(count)]
    np.testing.assert_allclose(centres_of(xyz, objects), [own.mean(0) for own in members], atol=1e-6, rtol=0)
    np.testing.assert_allclose(
        radii_of(xyz, objects, centres_of(xyz, objects)), [np.sqrt(own.var(0).sum()) for own in members], atol=1e-6
    )


def vote_cell(count, gap):
    ids = np.repeat(np.arange(count), 200)
    xyz = np.random.default_rng(0).normal(0, 3**-0.5, (len(ids), 3)) + np.outer(ids, [gap, 0, 0])
    return object_sizes._measure([(xyz, ids + 1)], 0.4).vote_cell


def test_the_vote_cell_is_finer_the_closer_a_class_s_objects_stand():
    assert object_sizes.FINEST_VOTE_CELL == vote_cell(60, 1) < vote_cell(60, 2.2) < vote_cell(60, 10)


def test_a_class_of_few_objects_is_left_to_components_unless_they_touch():
    assert vote_cell(1, 0) is vote_cell(10, 10) is None
    assert vote_cell(10, 1) is not None


def test_the_yard_s_boxes_are_found_by_their_votes(yard_model):
    assert yard_model.card.learns_objects and yard_model.card.objects["box"].vote_cell


def test_a_class_s_confidence_floor_is_its_own_or_else_borrowed(yard_model):
    def floor(confidence, classes):
        sizes = object_sizes.with_confidence_floors(yard_model.card, np.array(confidence), np.array(classes))
        return sizes["box"].least_confidence

    assert floor([0.3] * 9000 + [0.5] * 9000, [0] * 9000 + [1] * 9000) == 0.5
    assert floor([0.3] * 9000, [0] * 9000) == 0.3
    assert floor([1.0] * 9000, [1] * 9000) < 0.7
    assert floor([], []) == 0


def test_a_doubtful_object_keeps_its_class_and_loses_its_id(yard_model):
    def with_floor(floor):
        size = yard_model.card.objects["box"].model_copy(update={"least_confidence": floor})
        card = yard_model.card.model_copy(update={"objects": {"box": size}})
        return pp.Model(card, yard_model.network).segment(yard(100), false_alarm=0)

    every = with_floor(0)
    sureness = np.bincount(every.instance, every.confidence)[1:] / np.bincount(every.instance)[1:] / 100
    floor = (sureness.min() + sureness.max()) / 2
    sure = with_floor(floor)
    assert np.array_equal(sure.label, every.label)
    assert np.array_equal(sure.instance > 0, np.append(False, sureness >= floor)[every.instance])
    assert 0 < sure.instance.max() < every.instance.max()


@pytest.mark.parametrize("coloured", [False, True])
def test_restyled_objects_stay_on_their_feet_and_the_rest_stays_put(coloured):
    cloud = yard()
    before = Labelled.of(replace(cloud, rgb=np.full((len(cloud), 3), 90, np.uint8) if coloured else None), CLASSES)
    after = restyle(before, np.random.default_rng(0))
    assert np.array_equal(after.points.xyz[before.objects == 0], cloud.xyz[before.objects == 0])
    for number in range(1, before.objects.max() + 1):
        old, new = cloud.xyz[before.objects == number], after.points.xyz[before.objects == number]
        assert new[:, 2].min() == old[:, 2].min() and not np.allclose(new, old)
        np.testing.assert_allclose(new[:, :2].mean(0), old[:, :2].mean(0))
    if coloured:  # a tint for each box, the floor and the poles
        assert len(np.unique(after.points.colour, axis=0)) == before.objects.max() + 2


@pytest.mark.parametrize(
    ("ground", "voxel_size", "learnt", "forms"),
    [(2, 0.75, True, ["tree", "building", None]), (2, 0.75, False, [None, "building", None]),
     (2, 0.1, True, [None] * 3), (9, 0.75, True, [None] * 3)],
)  # fmt: skip
def test_only_an_aerial_surveys_trees_and_buildings_are_grouped_from_above(ground, voxel_size, learnt, forms):
    classes = pp.ClassSet(classes={"below": (ground,), "arbre": (5,), "maison": (6,), "pylon": (15,)}, asprs=True)
    corpus, size = SimpleNamespace(classes=classes, voxel_size=voxel_size), ObjectSize.of_unknown(1)
    size = size.model_copy(update={"learnt": learnt})
    assert [object_sizes._form_from_above(corpus, name, size) for name in classes.names[1:]] == forms
