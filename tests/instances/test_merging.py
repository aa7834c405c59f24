import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scenes import BOX, POLE, yard

import protopoint as pp
from protopoint.instances import merging
from protopoint.instances.branch import ObjectBranch, ObjectSettings

SETTINGS = ObjectSettings()
WAVES = ObjectBranch((16,), SETTINGS).waves.detach()


def merged(seed, centre=(0, 0, 0), look=0, confidence=0.5, size=30):
    """A sure object of 200 voxels about the origin, and a group on its rim, of a class with larger objects."""
    rng, groups, radius = np.random.default_rng(seed), np.repeat([0, 1], [200, size]), np.array([5.0, 11.0])
    positions = rng.normal(0, 3, (len(groups), 3)) + np.outer(groups, [6, 0, 0])
    offsets = (np.outer(groups, centre) + rng.normal(0, 0.3, positions.shape) - positions) / radius[groups, None]
    outputs = torch.from_numpy(np.hstack([offsets, 4 * np.eye(13)[groups * look]])).float()
    sure, order = np.array([0.95, confidence]), rng.permutation(len(groups))
    voxels = outputs[order], positions[order], groups[order]
    return merging.merge_objects(*voxels, radius, np.array([50, 50]), sure, WAVES, SETTINGS).tolist()


@given(st.integers(0, 1000))
def test_a_doubtful_group_joins_the_larger_object_that_it_votes_for_and_resembles(seed):
    assert merged(seed) == [0, 0]


@pytest.mark.parametrize("change", [{"confidence": 0.9}, {"look": 1}, {"centre": (6, 0, 0)}, {"size": 200}])
def test_a_group_stays_if_it_is_sure_unlike_elsewhere_or_no_smaller(change):
    assert merged(0, **change) == [0, 1]


def test_merged_points_take_their_object_s_class_unless_it_is_frozen(yard_model, monkeypatch):
    """Poles are made a thing, and every group is sent to the first, which is a box."""
    monkeypatch.setattr("protopoint.segment.objects.merge_objects", lambda *given: np.zeros(len(given[3]), int))
    card, cloud = yard_model.card, yard(100)
    parts = card.architecture.model_copy(update={"objects": ObjectSettings(across_classes=True)})
    classes, sizes = card.classes.model_copy(update={"things": ("box", "pole")}), card.objects["box"]
    changes = {"architecture": parts, "classes": classes, "objects": {"box": sizes, "pole": sizes}}
    model = pp.Model(card.model_copy(update=changes), yard_model.network)

    before, after = yard_model.segment(cloud, false_alarm=0), model.segment(cloud, false_alarm=0)
    poles = before.label == POLE
    assert poles.any() and np.array_equal(after.label, np.where(poles, BOX, before.label))
    assert np.array_equal(after.instance, after.label == BOX) and after.confidence[poles].max() <= 50
    assert model.explainer(cloud, false_alarm=0).explain(int(poles.argmax())).label == BOX
    frozen = model.segment(cloud, false_alarm=0, freeze=[POLE])
    assert np.array_equal(frozen.label == POLE, cloud.label == POLE)
