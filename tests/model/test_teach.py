from dataclasses import replace

import numpy as np
import pytest
import torch
from scenes import BALL, BOX, CONE, POLE, quick_train, yard

import protopoint as pp
from protopoint.demo.town import make_town


def shrubs(cloud):
    return np.isin(cloud.label, [BALL, CONE])


@pytest.fixture(scope="module")
def taught(yard_model):
    cloud = yard(50, strangers=True)
    few = np.random.default_rng(0).choice(np.flatnonzero(shrubs(cloud)), 20, replace=False)
    return yard_model.teach(replace(cloud, label=None), few, name="shrub", code=64)


def test_a_few_points_teach_a_class_that_is_found_elsewhere_and_is_no_longer_unknown(taught):
    cloud = yard(100, strangers=True)
    found = taught.segment(cloud).label == 64
    assert (found & shrubs(cloud)).sum() / (found | shrubs(cloud)).sum() > 0.8


def test_the_backbone_and_every_other_answer_stay_as_they_were(yard_model, taught):
    cloud = yard(100, strangers=True)
    torch.testing.assert_close(
        taught.network.backbone.state_dict(), yard_model.network.backbone.state_dict(), atol=0, rtol=0
    )
    before, after = yard_model.segment(cloud), taught.segment(cloud)
    rest = after.nearest_class != 64
    assert np.array_equal(before.nearest_class[rest], after.nearest_class[rest])
    assert np.mean(before.unknown_score[rest] == after.unknown_score[rest]) > 0.99
    assert "shrub" not in yard_model.classes.names


def test_a_taught_model_is_saved_whole_and_explains_by_the_taught_points(taught, tmp_path):
    taught.save(tmp_path / "taught.safetensors")
    loaded, cloud = pp.load(tmp_path / "taught.safetensors"), yard(50, strangers=True)
    result = loaded.segment(cloud)
    assert np.array_equal(result.label, taught.segment(cloud).label)
    assert shrubs(cloud)[loaded.explain(cloud, np.argmax(result.label == 64)).winner.exemplar.point]
    assert np.array_equal(loaded.rules()[-1].holds(loaded.similarities(cloud)), result.nearest_class == 64)


def test_a_later_lesson_corrects_an_earlier_one(taught):
    cloud = yard(50, strangers=True)
    corrected = taught.teach(cloud, shrubs(cloud), name="pole").segment(cloud)
    assert np.mean(corrected.label[shrubs(cloud)] == POLE) > 0.85
    assert np.mean(corrected.label[cloud.label == BOX] == BOX) > 0.9


def test_a_corrected_clump_is_mended_and_the_rest_of_its_class_is_left_alone():
    model, town = pp.load("aerial"), replace(make_town(size=50), label=None)
    before = model.segment(town)
    for old, new in ((6, 5), (5, 3)):  # the second is against the measured height
        own = before.label == old
        clump = own & (np.linalg.norm(town.xyz - town.xyz[own][town.xyz[own, 2].argmax()], axis=1) < 2)
        after = model.teach(town, clump, model.classes.names[model.classes.codes.index(new)]).segment(town).label
        assert np.mean(after[clump] == new) >= 0.9
        for code in (2, 5, 6):
            assert np.mean(after[(before.label == code) & ~clump] != code) <= 0.01


def test_a_class_taught_in_a_room_with_no_colour_is_found_in_rooms_that_have_some(real_data):
    model, rooms = pp.load("indoor"), [pp.read(real_data / f"office/train/office_{n}.ply") for n in (32, 2, 3)]
    assert rooms[0].colour() is None
    taught = model.teach(replace(rooms[0], label=None), rooms[0].label == 8, "seat", 64)
    for room in rooms[1:]:
        found, chairs = taught.segment(replace(room, label=None)).nearest_class == 64, room.label == 8
        assert (found & chairs).sum() / (found | chairs).sum() > 0.6


def test_a_correction_in_one_room_spoils_no_other(real_data):
    model, rooms = pp.load("indoor"), [pp.read(real_data / f"office/train/office_{n}.ply") for n in (5, 2, 13)]
    taught = model.teach(replace(rooms[0], label=None), rooms[0].label == 4, "column")
    for room in rooms[1:]:
        before, after = (one.segment(replace(room, label=None)).nearest_class == room.label for one in (model, taught))
        assert np.mean(before & ~after) < 0.002


def test_a_class_is_taught_with_no_memory_and_with_nothing_else_in_the_scan(yard_model):
    bare, cloud = pp.Model(yard_model.card, yard_model.network), yard(50, strangers=True)
    alone = pp.PointCloud(cloud.xyz[cloud.label == BALL][::4])
    for model, name, code in (bare, "ball", 64), (bare, "pole", POLE), (yard_model, "ball", 64):
        assert np.mean(model.teach(alone, np.ones(len(alone), bool), name, code).segment(alone).label == code) > 0.9


def test_mistakes_are_named(yard_model):
    cloud = yard()
    with pytest.raises(pp.DataError, match="no point"):
        yard_model.teach(cloud, np.zeros(len(cloud), bool), "shrub", 64)
    with pytest.raises(pp.DataError, match="mask"):
        yard_model.teach(cloud, np.ones(5, bool), "shrub", 64)
    with pytest.raises(pp.SettingError, match="already belongs to box"):
        yard_model.teach(cloud, [0], "shrub", BOX)
    with pytest.raises(pp.ModelError, match="ProtoSEG"):
        quick_train(settings={"head.name": "linear"}).teach(cloud, [0], "shrub", 64)
