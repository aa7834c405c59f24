from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import CLASSES, quick_train, yard
from scipy.special import logit

import protopoint as pp
from protopoint.errors import SettingError
from protopoint.instances.catalogue import is_mapped
from protopoint.instances.score import LEAST_THING_SCORE, UNFITTED, Signs, fit_scorer, scores_of
from protopoint.instances.sizes import centres_of, radii_of
from protopoint.training.calibrate import object_classes
from protopoint.training.data.augment import restyle
from protopoint.training.data.object_targets import ObjectTeacher
from protopoint.training.data.scans import Labelled

TUNING = {"crop_voxels": 1200, "crops": 2, "loss_points": 512, "windows": 4}


@given(st.integers(0, 1000), st.integers(1, 6))
def test_centres_and_radii_match_a_loop_over_the_objects(seed, count):
    rng = np.random.default_rng(seed)
    xyz, objects = rng.normal(6e6, 2, (40, 3)), rng.permutation(np.arange(40) % count)
    members = [xyz[objects == number] for number in range(count)]
    np.testing.assert_allclose(centres_of(xyz, objects), [own.mean(0) for own in members], atol=1e-6, rtol=0)
    np.testing.assert_allclose(
        radii_of(xyz, objects, centres_of(xyz, objects)), [np.sqrt(own.var(0).sum()) for own in members], atol=1e-6
    )


def votes(count, gap, always_votes=False, numbered=1.0):
    ids = np.repeat(np.arange(count), 200)
    xyz = np.random.default_rng(0).normal(0, 3**-0.5, (len(ids), 3)) + np.outer(ids, [gap, 0, 0])
    return object_classes._measure([(xyz, (ids + 1) * (ids < numbered * count))], 0.4, always_votes)[1]


def test_a_class_of_few_objects_is_left_to_components_unless_they_touch_or_the_start_model_votes():
    assert not votes(1, 0) and not votes(10, 10)
    assert votes(10, 1) and votes(60, 10) and votes(10, 10, always_votes=True)
    assert not votes(10, 10, always_votes=True, numbered=0.3)


def test_the_yard_s_boxes_are_found_by_their_votes_and_each_has_an_embedding(yard_model):
    assert yard_model.card.finds_things and yard_model.card.objects["box"].votes
    cloud = yard(100)
    result = yard_model.segment(cloud, false_alarm=0)
    assert result.instance.max() == 6 == len(result.object_confidence)
    assert all(np.bincount(cloud.instance[result.instance == n]).max() > 450 for n in range(1, 7))
    np.testing.assert_allclose(np.linalg.norm(result.object_embeddings, axis=1), np.ones(6), atol=1e-5)
    assert len(yard_model.object_exemplars()) == len(yard_model.card.catalogue.prototypes) > 0


def test_an_object_that_scores_too_low_loses_its_id(yard_model):
    def with_bias(bias):
        scorer = np.add(yard_model.card.catalogue.thing_scorer, np.eye(len(Signs()))[0] * bias)
        catalogue = yard_model.card.catalogue.model_copy(update={"thing_scorer": tuple(scorer)})
        model = pp.Model(yard_model.card.model_copy(update={"catalogue": catalogue}), yard_model.network)
        return model.segment(yard(100), false_alarm=0)

    every = with_bias(0)
    odds = logit(every.object_confidence)
    middle = (odds.min() + odds.max()) / 2
    some = with_bias(logit(LEAST_THING_SCORE) - middle)
    assert np.array_equal(some.instance > 0, np.append(False, odds > middle)[every.instance])
    assert 0 < some.instance.max() < every.instance.max()


@given(st.integers(0, 1000))
def test_a_scorer_is_recovered_from_many_objects_and_kept_with_none(seed):
    rng = np.random.default_rng(seed)
    true, signs = rng.normal(0, 0.5, len(Signs())), rng.normal(size=(3000, len(Signs())))
    np.testing.assert_allclose(fit_scorer(signs, scores_of(signs, true), UNFITTED), true, atol=0.02)
    assert fit_scorer(signs[:0], np.zeros(0), UNFITTED) == pytest.approx(UNFITTED, abs=1e-4)


def test_training_on_labels_with_no_ids_keeps_the_objects(yard_model):
    scans = [replace(yard(seed), instance=None) for seed in range(20, 23)]
    tuned = pp.train(scans, classes=CLASSES, epochs=4, start_from=yard_model, settings=TUNING, device="cpu")
    assert tuned.card.finds_things and tuned.card.objects["box"].votes
    assert pp.evaluate(tuned, [yard(100)], classes=CLASSES).pq_things > 85


def test_learning_objects_only_leaves_every_points_own_class_as_it_was(yard_model):
    scans, settings = [yard(seed) for seed in range(20, 23)], TUNING | {"objects_only": True}
    tuned = pp.train(scans, classes=CLASSES, epochs=1, start_from=yard_model, settings=settings, device="cpu")
    assert np.array_equal(tuned.similarities(yard(100)), yard_model.similarities(yard(100)))
    assert tuned.card.calibration == yard_model.card.calibration
    assert not tuned.network.objects.mix.widen.equal(yard_model.network.objects.mix.widen)
    with pytest.raises(SettingError, match="objects_only needs --from"):
        quick_train(scans, settings={"objects_only": True})


def test_kept_prototypes_stay_where_the_start_models_are(yard_model):
    scans, settings = [yard(20)], TUNING | {"keeps_prototypes": True, "head.anchored": False}
    tuned = pp.train(scans, classes=CLASSES, epochs=1, start_from=yard_model, settings=settings, device="cpu")
    np.testing.assert_allclose(tuned.network.head.prototypes, yard_model.network.head.prototypes, atol=1e-6)
    assert not tuned.network.refiner.detail.weight.equal(yard_model.network.refiner.detail.weight)
    with pytest.raises(SettingError, match="keeps_prototypes needs --from"):
        quick_train(scans, settings={"keeps_prototypes": True})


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
    ("ground", "voxel_size", "voted", "forms"),
    [(2, 0.75, True, ["tree", "building", None]), (2, 0.75, False, [None, "building", None]),
     (2, 0.1, True, [None] * 3), (9, 0.75, True, [None] * 3)],
)  # fmt: skip
def test_only_an_aerial_surveys_trees_and_buildings_are_grouped_from_above(ground, voxel_size, voted, forms):
    classes = pp.ClassSet(classes={"below": (ground,), "arbre": (5,), "maison": (6,), "pylon": (15,)}, asprs=True)
    corpus = SimpleNamespace(classes=classes, voxel_size=voxel_size)
    assert [object_classes._form_from_above(corpus, name, voted) for name in classes.names[1:]] == forms


def test_a_real_object_with_no_label_is_not_taken_for_a_thing_of_no_class(yard_model):
    def with_unlabelled_objects(cloud):
        return replace(cloud, label=np.where(cloud.instance % 2 == 1, 0, cloud.label), instance=None)

    scans = [with_unlabelled_objects(yard(seed)) for seed in range(20, 23)]
    tuned = pp.train(scans, classes=CLASSES, epochs=1, start_from=yard_model, settings=TUNING, device="cpu")
    assert tuned.card.catalogue.prototypes and not tuned.card.catalogue.strangers


def test_a_surveys_plants_are_no_things_even_where_they_get_no_ids(yard_model):
    classes = pp.ClassSet(classes={"ground": (2,), "plants": (5, 3, 4), "other": (70,)}, asprs=True)
    card = yard_model.card.model_copy(update={"classes": classes, "objects": {}})
    assert ObjectTeacher(card, 40).votes[:3].tolist() == [True, False, True]
    assert [is_mapped(classes, name, None) for name in classes.names] == [False, True, False]
