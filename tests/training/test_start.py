from dataclasses import replace

import numpy as np
import pytest
import torch
from scenes import BOX, FLOOR, POLE, shell, yard

import protopoint as pp
from protopoint.simulation import simulate
from protopoint.training import run

BRIEF = {"epochs": 0.01, "device": "cpu"}
SMALL = {"crops": 1, "crop_voxels": 500, "windows": 1}
ROOM_CLASSES = pp.ClassSet(classes={"Floor": (40,), "the rest": (41,)})


class Started(Exception):
    pass


@pytest.fixture
def start(monkeypatch):
    """`train`, up to its first step. It gives the card and the network."""

    def stop(_, card, network):
        raise Started(card, network)

    def start(data, **options):
        with pytest.raises(Started) as stopped:
            pp.train(data, **BRIEF | options)
        return stopped.value.args

    monkeypatch.setattr(run, "_describe", stop)
    return start


def room():
    xyz = shell(6000, [5, 4, 2.7])
    return pp.PointCloud(xyz, label=40 + (xyz[:, 2] > 0))


@pytest.fixture(scope="module")
def suburb():
    return simulate("aerial", 4, world="suburb", scanner="linear", size=60, density=6, faults=())


@pytest.mark.usefixtures("stand_ins")
@pytest.mark.parametrize(
    ("options", "log"),
    [
        ({}, "the ready model indoor"),
        ({"settings": {"head.prototypes": 2, "voxel_size": 0.2}}, "the ready model indoor"),
        ({"classes": ROOM_CLASSES.model_copy(update={"unseen": (9,)})}, "scratch, since a ready model may know"),
        ({"settings": {"backbone.expansion": 1}}, "scratch, since the run has a network"),
        ({"settings": {"head.name": "linear"}}, "scratch, since the run has a network"),
        ({"settings": {"wide_context": True}}, "scratch, since the ready model indoor has other inputs"),
        ({"start_from": "scratch"}, ""),
    ],
)
def test_auto_is_the_ready_model_unless_there_is_a_reason(start, yard_model, said, options, log):
    _, network = start(room(), **{"classes": ROOM_CLASSES} | options)
    assert log in said.text
    inherited = network.backbone.stem.weight[0, 0] == yard_model.network.backbone.stem.weight[0, 0]
    assert inherited == log.startswith("the ready")


def test_an_object_or_a_mix_of_kinds_starts_from_scratch(start, suburb, said):
    start(replace(room(), xyz=room().xyz / 10), classes=ROOM_CLASSES)
    start([replace(suburb, label=40 + (suburb.label == 2)), room()], classes=ROOM_CLASSES, settings={"voxel_size": 1})
    assert said.text.count("scratch, since no ready model fits") == 2


def test_renamed_classes_are_told_apart_before_the_first_step(start, yard_model):
    classes = pp.ClassSet(classes={"c": (POLE,), "a": (FLOOR,), "b": (BOX,)}, things=("c",))
    card, network = start([yard(seed) for seed in range(3)], classes=classes, start_from=yard_model)
    fresh = pp.Model(card.model_copy(update={"calibration": yard_model.card.calibration}), network)
    before, after = (pp.evaluate(model, [yard(100)], objects=False) for model in (yard_model, fresh))
    assert after.closed_set_miou > before.closed_set_miou - 3 > 70


def test_an_attribute_that_the_model_never_read_changes_nothing_at_first(start, suburb):
    painted = replace(suburb, rgb=np.random.default_rng(0).integers(256, size=(len(suburb), 3), dtype=np.uint8))
    aerial = pp.load("aerial", "cpu")
    aerial.card = aerial.card.model_copy(update={"attributes": ("intensity", "returns")})
    card, network = start(painted, start_from=aerial)
    assert "colour" in card.attributes and "colour" not in aerial.card.attributes
    ours, theirs = (
        model.segment(replace(painted, label=None), objects=False, embeddings=True).embeddings
        for model in (pp.Model(card.model_copy(update={"calibration": aerial.card.calibration}), network), aerial)
    )
    torch.testing.assert_close(torch.as_tensor(ours), torch.as_tensor(theirs))


def test_the_bands_are_measured_where_the_labels_change(start):
    rng = np.random.default_rng(0)
    xyz = rng.random((20_000, 3)) * [40, 40, 8] * np.where(np.arange(20_000)[:, None] % 2, 1, [1, 1, 0])

    def heights(plants):
        cloud = pp.PointCloud(xyz, label=np.where(xyz[:, 2] > 0, plants, 2), asprs=True)
        return start(cloud, start_from="aerial")[0].vegetation_heights

    assert heights(3 + np.searchsorted([0.5, 1.5], xyz[:, 2])) == (0.5, 1.5)
    assert heights(3 + np.searchsorted([2, 5], xyz[:, 2])) == (2, 5)
    assert heights(rng.integers(3, 6, len(xyz))) is None
    assert heights(5) is None


def test_a_run_from_the_aerial_model_keeps_its_skill_noise_and_credits(suburb):
    aerial, codes = pp.load("aerial", "cpu"), np.arange(256)
    codes[[2, 3, 4, 5, 6, 7]] = 100, 101, 101, 101, 102, 103
    named = {"soil": (100,), "green": (101,), "house": (102,), "Low noise": (103,)}
    data = replace(suburb, label=codes[suburb.label], asprs=False)
    model = pp.train(data, classes=pp.ClassSet(classes=named), settings=SMALL, **BRIEF)
    assert model.card.credits == aerial.card.credits and model.card.always_known == (103,)
    assert pp.evaluate(model, data).closed_set_oa > 90
