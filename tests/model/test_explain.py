import numpy as np
import pytest
from scenes import CLASSES, by_majority, quick_train, yard

import protopoint as pp
from protopoint.datasets import open_dataset
from protopoint.training.calibrate.anchors import Anchors
from protopoint.training.calibrate.windows import embeddings_of


@pytest.mark.parametrize("head", ["protoseg", "apf", "linear"])
def test_the_rules_give_every_point_its_class_or_its_objects(yard_model, head):
    model = yard_model if head == "protoseg" else quick_train(settings={"head.name": head})
    cloud = yard(100, strangers=True)
    fired = np.array([rule.holds(model.similarities(cloud)) for rule in model.rules()])
    assert (fired.sum(0) == 1).all()
    result = model.segment(cloud, false_alarm=0)
    assert np.array_equal(by_majority(np.array(model.classes.codes)[fired.argmax(0)], result), result.nearest_class)


@pytest.mark.parametrize("tile_size", [None, 8])
def test_an_explanation_is_the_answer_that_segment_gave(yard_model, tile_size):
    cloud = yard(100, strangers=True)
    result = yard_model.segment(cloud, tile_size=tile_size)
    for point in range(0, len(cloud), 700):
        found = yard_model.explain(cloud, point=point, tile_size=tile_size)
        assert (found.label, found.winner.code, found.confidence) == (
            result.label[point],
            result.nearest_class[point],
            result.confidence[point],
        )
        assert found.unknown_score == result.unknown_score[point]
        assert (found.object is not None) == (result.instance[point] > 0)
        assert found.object or found.winner.similarity >= found.runner_up.similarity
        assert found.winner.exemplar.class_name == found.winner.class_name


def test_each_anchored_prototype_is_a_real_training_point_of_its_class():
    clouds = [yard(seed) for seed in range(3)]
    model = quick_train(clouds, epochs=4, settings={"head.anchored": True})
    by_digest = {scan.digest(): scan.load() for scan in open_dataset(clouds, classes=CLASSES).scans}
    assert len({(one.digest, one.point) for one in model.exemplars()}) == 9
    for number, exemplar in enumerate(model.exemplars()):
        cloud = by_digest[exemplar.digest]
        assert cloud.label[exemplar.point] in CLASSES.classes[exemplar.class_name]
        assert model.similarities(cloud)[number, exemplar.point] == pytest.approx(1, abs=1e-5)
    assert "is a training point" in model.explain(clouds[0], 0).exemplar_note


def test_anchors_that_are_set_after_the_run_change_fewer_answers_than_the_nearest_points(monkeypatch):
    def changed_by_follow(anchors):
        embeddings = embeddings_of(anchors.network, anchors.windows)
        before = anchors.network.head.class_scores(embeddings).argmax(0)
        follow(anchors)
        changes.append(int((anchors.network.head.class_scores(embeddings).argmax(0) != before).sum()))

    follow, changes = Anchors.follow, []
    monkeypatch.setattr(Anchors, "follow", changed_by_follow)
    for steady in (Anchors.steady, lambda anchors: None):
        monkeypatch.setattr(Anchors, "steady", steady)
        quick_train(settings={"head.anchored": True, "anchored_share": 0})
    assert changes[0] < changes[1]


def test_other_models_say_that_they_show_the_nearest_real_point():
    assert "nearest real" in quick_train(settings={"head.anchored": False}).explain(yard(), 0).exemplar_note


def test_a_point_that_is_not_there_is_refused(yard_model):
    with pytest.raises(pp.DataError, match="has no point 900"):
        yard_model.explain(yard(lots=1), 900)
