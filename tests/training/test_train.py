import signal
from dataclasses import replace

import numpy as np
import pytest
import torch
from scenes import BALL, BOX, CLASSES, CONE, FLOOR, quick_train, yard

import protopoint as pp
from protopoint.heads.apf import FeatureAdversary
from protopoint.training.data import corpus, plan
from protopoint.training.data.scans import Labelled
from protopoint.training.optim import loop


def same_weights(a, b):
    return all(
        torch.equal(x, y) for x, y in zip(a.network.state_dict().values(), b.network.state_dict().values(), strict=True)
    )


def test_a_run_with_epochs_and_a_seed_repeats():
    first = quick_train(seed=3)
    assert same_weights(first, quick_train(seed=3))
    assert not same_weights(first, quick_train(seed=4))


@pytest.mark.parametrize("head", ["protoseg", "real", "apf"])
def test_the_unseen_points_labels_change_nothing(head):
    clouds = [yard(seed, strangers=True) for seed in range(3)]
    swapped = [
        replace(cloud, label=np.select([cloud.label == BALL, cloud.label == CONE], [CONE, BALL], cloud.label))
        for cloud in clouds
    ]
    first, second = (quick_train(data, settings={"head.name": head}) for data in (clouds, swapped))
    assert same_weights(first, second)
    assert first.card.calibration == second.card.calibration


def test_val_only_reports():
    reported = quick_train(val=[yard(100)])
    assert same_weights(reported, quick_train())
    assert reported.card.scores["val mIoU"] == round(pp.evaluate(reported, [yard(100)]).miou, 1)


@pytest.mark.parametrize("head", ["linear", "dmlnet", "real", "apf"])
def test_every_head_learns(head):
    assert pp.evaluate(quick_train(epochs=16, settings={"head.name": head}), [yard(100)]).miou > 70


def test_apf_s_second_stage_leaves_the_backbone_untouched(monkeypatch):
    second_stage, seen = loop._second_stage, {}

    def watched(trainer, *rest):
        seen.update({name: value.clone() for name, value in trainer.network.state_dict().items()})
        second_stage(trainer, *rest)

    monkeypatch.setattr(loop, "_second_stage", watched)
    after = quick_train(epochs=6, settings={"head.name": "apf"}).network.state_dict()
    changed = {name for name in after if not torch.equal(after[name], seen[name])}
    assert {"head.prototypes", "head.mapper.narrow.weight"} <= changed
    assert all(name.startswith("head.") for name in changed)


def test_apf_s_second_stage_gets_fresh_crops_and_starts_sgd_s_schedule_again(monkeypatch):
    seen = []

    def step(stage, embeddings, labels):
        assert all(isinstance(one, torch.optim.SGD) for one in stage.optimisers)
        seen.append((embeddings.sum().item(), stage.optimisers[0].param_groups[0]["lr"]))

    monkeypatch.setattr(FeatureAdversary, "step", step)
    sgd = {"name": "sgd", "learning_rate": 0.01, "schedule": "per-epoch", "warm_up": 0, "clip": 0}
    settings = {"head.name": "apf", "head.second_stage": 0.5, "windows": 1}
    quick_train(epochs=4, settings=settings | {f"optimiser.{key}": value for key, value in sgd.items()})
    sums, rates = zip(*seen, strict=True)
    assert len(set(sums)) == len(sums) > 4
    assert rates[0] == 0.01 and rates[-1] == pytest.approx(0.009)


def test_without_the_gan_apf_has_no_second_stage(monkeypatch):
    monkeypatch.delattr(FeatureAdversary, "step")
    assert quick_train(settings={"head.name": "apf", "head.gan": False}).card.training["steps"] > 0


def test_fine_tuning_onto_other_classes_starts_from_what_the_model_knew(yard_model):
    classes = pp.ClassSet(classes={"box": (BOX,), "floor": (FLOOR,), "shrub": (BALL, CONE)})
    tuned = pp.train(
        [yard(seed, strangers=True) for seed in range(3)], classes=classes, epochs=0.1, start_from=yard_model
    )
    scores = pp.evaluate(tuned, [yard(100)])
    assert tuned.classes.classes == classes.classes and tuned.card.voxel_size == yard_model.card.voxel_size
    assert min(scores.iou["floor"], scores.iou["box"]) > 60  # after a single step


def test_ctrl_c_leaves_a_usable_model_and_resuming_gives_the_uninterrupted_one(tmp_path):
    def interrupt(stage, done, total):
        if stage == "Training" and 0.4 < done < 1:
            signal.raise_signal(signal.SIGINT)

    checkpoint = tmp_path / "run.checkpoint"
    stopped = quick_train(epochs=4, checkpoint=checkpoint, report=interrupt)
    assert stopped.interrupted and len(stopped.segment(yard(lots=1))) == 900
    resumed, whole = quick_train(epochs=4, checkpoint=checkpoint, resume=True), quick_train(epochs=4)
    torch.testing.assert_close(
        resumed.network.backbone.state_dict(), whole.network.backbone.state_dict(), atol=1e-4, rtol=0
    )
    with pytest.raises(pp.ModelError, match="other data"):
        quick_train(epochs=4, seed=1, checkpoint=checkpoint, resume=True)


def test_scans_that_do_not_fit_in_memory_take_turns(monkeypatch):
    held, take_turns = [], corpus.Corpus.take_turns

    def watched(self, *arguments):
        take_turns(self, *arguments)
        held.append({scan.source for scan in self.scans})

    monkeypatch.setattr(corpus.Corpus, "take_turns", watched)
    quick_train([yard(seed) for seed in range(12)], epochs=2, settings={"memory_gb": 0.002})
    assert max(map(len, held)) <= 4
    assert len(set.union(*held)) >= 11


def test_one_file_is_calibrated_on_squares_whose_labels_training_never_sees():
    from protopoint.training.data.holdout import split_by_squares

    whole = Labelled.of(yard(lots=6), CLASSES)
    training, held = split_by_squares(whole, 3, 0.1, np.random.default_rng(0))
    assert 0.03 < np.mean(held.classes >= 0) < 0.2
    assert np.array_equal(training.classes >= 0, held.classes < 0)
    assert "held-out accuracy" in quick_train([yard(lots=6)]).card.scores


@pytest.mark.parametrize("scale", [0.1, 10])
def test_the_voxel_size_follows_the_data(scale):
    sizes = [
        plan.choose_voxel_size([Labelled.of(replace(yard(), xyz=yard().xyz * factor), CLASSES)])
        for factor in (1, scale)
    ]
    assert sizes[1] == pytest.approx(sizes[0] * scale, rel=0.3)


def test_a_handful_of_points_still_trains():
    assert len(quick_train([yard(lots=1).select(np.array([0, 1, 500]))]).segment(yard(lots=1))) == 900


def test_data_with_no_labels_is_named(tmp_path):
    pp.write(tmp_path / "raw.ply", pp.PointCloud(yard().xyz))
    for classes in (None, CLASSES):
        with pytest.raises(pp.DataError, match=r"raw\.ply"):
            quick_train([tmp_path / "raw.ply"], classes=classes)


def test_easy_held_out_squares_do_not_put_the_threshold_below_the_training_places(monkeypatch):
    def only_bare_floor(scan, *_):
        held = (scan.points.xyz[:, 0] < 0.6) & (scan.classes == 0)
        return tuple(replace(scan, classes=np.where(hidden, -1, scan.classes)) for hidden in (held, ~held))

    monkeypatch.setattr("protopoint.training.data.holdout.split_by_squares", only_bare_floor)
    cloud = yard(lots=6)
    model = quick_train([cloud], epochs=3)
    assert pp.evaluate(model, [cloud]).false_alarm < 2
