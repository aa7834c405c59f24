import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import protopoint as pp
from protopoint.simulation import simulate
from protopoint.training.data.rehearsal import Meanings
from protopoint.vocabulary.classes import IGNORED, ClassSet

THEIRS = ClassSet(classes={"wall": (2,), "table": (7,), "column": (4,), "ceiling": (0,)})
OURS = ClassSet(classes={"wall": (10,), "table": (11,), "desk": (12,)}, things=("table", "desk"))
CALLED = np.array([[9000, 50, 20, 500], [30, 2000, 900, 100], [400, 0, 0, 20], [5, 0, 0, 4000]])


def test_namesakes_stay_and_the_rest_follows_what_the_model_called_our_points():
    meanings = Meanings.of(THEIRS, {0: 0, 1: 1}, CALLED)
    assert meanings.likeliest.tolist() == [0, 1, 0, IGNORED]
    assert meanings.possible.astype(int).tolist() == [[1, 0, 0], [0, 1, 1], [1, 0, 0], [0, 0, 0]]


def test_a_scene_takes_our_classes_and_keeps_its_objects():
    scene = pp.PointCloud(np.eye(5, 3) + 1, label=np.array([2, 7, 4, 0, 99]), instance=np.array([0, 5, 0, 0, 0]))
    scan = Meanings.of(THEIRS, {0: 0, 1: 1}, CALLED).labelled(scene, OURS)
    assert scan.classes.tolist() == [0, 1, 0, IGNORED, IGNORED] and scan.objects.tolist() == [0, 1, 0, 0, 0]
    assert scan.negations.tolist() == [0, 2, 0, 0, 0]


@given(st.integers(0, 1000))
def test_the_likeliest_meaning_is_a_possible_one_and_never_another_namesake(seed):
    rng = np.random.default_rng(seed)
    meanings = Meanings.of(THEIRS, {0: 0, 1: 1}, rng.integers(0, 1000, (4, 4)) * (rng.random((4, 4)) < 0.6))
    assert meanings.likeliest[:2].tolist() == [0, 1] and not meanings.possible[[0, 1], [1, 0]].any()
    for likeliest, possible in zip(meanings.likeliest, meanings.possible, strict=True):
        assert possible[likeliest] if possible.any() else likeliest == IGNORED


def test_rehearsal_keeps_a_class_that_the_labels_lack_and_shows_the_users_points_for_the_rest():
    classes = ClassSet(classes={"floor": (1,), "wall": (2,), "chair": (8,)}, things=("chair",))
    room = simulate("indoor", 1, world="office", scanner="fused", rooms=1, spacing=0.05)
    room = room.select(room.label != 8)
    settings = {"rehearsal": 0.5, "simulate.scenes": 2, "windows": 3, "crops": 2, "crop_voxels": 2000}
    model = pp.train([room], classes=classes, epochs=1, start_from="indoor", settings=settings)
    assert model.card.shares[2] > 0 and model.card.recipe["simulate"]["kind"] == "indoor"
    floor = [one.point for one in model.exemplars() if one.class_name == "floor"]
    assert (room.label[floor] == 1).all()
    other = simulate("indoor", 2, world="meeting-room", scanner="fused", rooms=1, spacing=0.04)
    assert pp.evaluate(model, [other], classes=classes, objects=False).closed_set_iou["chair"] > 60
