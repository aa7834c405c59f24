"""A correction changes what the user plainly meant, and little else."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import BALL, BOX, CONE, FLOOR, POLE, yard

import protopoint as pp
from protopoint.support.progress import silent
from protopoint.teach.nodes import Nodes
from protopoint.viewer import Session
from protopoint.viewer.actions import Brush, WholeObject
from protopoint.viewer.baseline import Answers
from protopoint.viewer.finding import FindSimilar, Judge, NameKind
from protopoint.viewer.overview import overview

# A decimetre to a pixel, with the camera 100 m above the middle of the scan
FROM_ABOVE = {"matrix": [10, 0, 0, 0, 0, 10, 0, 0, 0, 0, 0, -1, 0, 0, 0, 100], "width": 200, "height": 200}
SIGHT = FROM_ABOVE | {"front_only": True, "diameter": 0.2, "limits": (1.6, 14)}


def act(session, action, **fields):
    return action.model_validate({"revision": session.revision} | fields).run(session, silent)


@settings(max_examples=4)
@given(st.integers(0, 1000))
def test_ten_dabs_that_graze_the_ground_mend_a_roof_and_leave_the_ground(tmp_path_factory, seed):
    cloud, rng = yard(seed, lots=2), np.random.default_rng(seed)
    top = (cloud.instance == 1) & (cloud.xyz[:, 2] > cloud.xyz[cloud.instance == 1, 2].max() - 0.01)
    label = np.where(top, POLE, cloud.label)
    session = Session(replace(cloud, label=label), labels="file", folder=tmp_path_factory.mktemp("work"))
    pixels, messages = 100 + (cloud.xyz - session.display.origin)[:, :2] * (10, -10), ""
    for _ in range(10):
        wrong = top & (session.labelling.codes != BOX)
        trail = [tuple(rng.choice(pixels[wrong if wrong.any() else top]).tolist())]
        messages += act(session, Brush, sight=SIGHT, trail=trail, radius=7, act="teach", code=BOX)["message"]
        assert np.array_equal(session.labelling.codes[~top], label[~top])
    assert np.mean(session.labelling.codes[top] == BOX) >= 0.9 and "only grazed" in messages


def test_a_stroke_that_only_confirms_a_class_leaves_what_its_rim_grazes(tmp_path):
    session = Session(cloud := yard(lots=2), labels="file", folder=tmp_path)
    box = cloud.xyz[cloud.instance == 1, :2] - session.display.origin[:2]
    middle = 100 + (box.min(axis=0) + box.max(axis=0)) / 2 * (10, -10)
    said = act(session, Brush, sight=SIGHT, trail=[tuple(middle.tolist())], radius=12, act="teach", code=BOX)["message"]
    assert "only grazed" in said and np.array_equal(session.labelling.codes, cloud.label)


def test_a_click_on_a_surface_teaches_its_patch_and_not_all_of_its_class(tmp_path):
    cloud = yard()
    box = cloud.instance == 1
    wrong = replace(cloud, label=np.where(box, FLOOR, cloud.label), instance=np.where(box, 0, cloud.instance))
    session = Session(wrong, labels="file", folder=tmp_path)
    act(session, WholeObject, sight=FROM_ABOVE, shown=int(np.argmax(cloud.xyz[:, 2] * box)), act="teach", code=BOX)
    assert np.sum(session.labelling.codes[box] == BOX) > 20
    assert np.mean(session.labelling.codes[cloud.label == FLOOR] != FLOOR) <= 0.003


def test_with_no_model_an_objects_look_alikes_are_found_by_shape_and_accepted_together(tmp_path):
    session = Session(cloud := yard(), labels="file", folder=tmp_path)
    poles, code = cloud.label == POLE, session.add_class("mast")
    session.select(session.labelling.thing_at(poles.argmax()))
    found = act(session, FindSimilar)["search"]
    assert [one["code"] for one in found["alike"]] == [POLE, POLE]
    act(session, Judge, verdict="accept-all", code=code)
    assert np.array_equal(session.labelling.codes == code, poles)
    session.undo()
    assert len(overview(session)["search"]["alike"]) == 2 and not session.labelling.own.any()


def test_a_kind_is_named_in_one_step_that_reopens_and_undoes(session, open_scan, source, yard_model):
    before, kinds = session.labelling, overview(session)["kinds"]
    after = act(session, NameKind, segment=kinds["listed"][0]["segment"], name="shrub")
    named = session.labelling.codes == session.legend.code_of("shrub")
    assert len(session.steps) == 1 and after["kinds"]["count"] == kinds["count"] - 1
    assert named.sum() > 100 and np.isin(session.cloud.label[named], (BALL, CONE)).mean() > 0.95
    chosen = session.labelling.own
    assert np.array_equal(session.labelling.instance[chosen], before.instance[chosen])
    assert np.array_equal(open_scan(source, yard_model).labelling.codes, session.labelling.codes)
    session.undo()
    assert session.legend == before.legend


def test_learn_with_no_strokes_changes_no_label(session, open_scan, source):
    session.label(session.cloud.label == BALL, BOX, teach=False)
    before = session.labelling
    assert not session.learn(0.01) and session.labelling is before

    from_file = open_scan(source, session.model, labels="file")  # here there is something to learn, for Save model
    assert from_file.learn(0.01) and np.array_equal(from_file.labelling.codes, from_file.cloud.label)
    assert np.array_equal(open_scan(source, session.model, labels="file").labelling.codes, from_file.cloud.label)


@pytest.mark.parametrize("seed", [0, 1])
def test_a_bad_learn_changes_only_doubtful_labels_as_was_taught(yard_model, tmp_path, monkeypatch, seed):
    cloud, rng = yard(seed), np.random.default_rng(seed)
    count, scores = len(cloud), np.zeros(len(cloud), np.float32)
    right = cloud.label, cloud.label, rng.integers(40, 100, count), scores, cloud.instance
    at_random = *[rng.choice([FLOOR, BOX, POLE], count)] * 2, np.full(count, 99), scores, np.zeros(count, np.uint32)

    def answer(model, *_):
        return Answers(model, pp.Result(*(right if model is yard_model else at_random), model.classes))

    monkeypatch.setattr(Answers, "of", answer)
    monkeypatch.setattr(Session, "_trained", lambda *_: yard_model)  # the journal gives back a copy
    session = Session(bare := replace(cloud, label=None), yard_model, folder=tmp_path)
    session.label(stroke := session.labelling.thing_at(np.argmax(cloud.label == POLE)), BOX, teach=True)
    before = session.labelling
    session.learn(0.01)
    after = session.labelling
    asked = (before.codes == POLE) & (at_random[0] == BOX) & (before.confidence < 70)
    assert asked.any() and np.array_equal(after.codes, np.where(asked, BOX, before.codes))
    assert np.array_equal(after.instance[~asked & ~stroke], cloud.instance[~asked & ~stroke])
    assert np.array_equal(Session(bare, yard_model, folder=tmp_path).labelling.codes, after.codes)
    session.erase(stroke)
    assert (session.labelling.codes[stroke & (right[2] >= 70)] == POLE).all()


def test_a_class_is_renamed_after_learn_and_no_two_have_one_colour(session, open_scan, source, yard_model):
    session.label(session.cloud.label == BALL, code := session.add_class("ball"), teach=True)
    session.learn(0.01)
    session.rename(code, "shrub")
    assert open_scan(source, yard_model).legend.names[code] == "shrub"
    with pytest.raises(pp.SettingError, match="the model uses"):
        session.rename(BOX, "crate")
    for number in range(30):
        session.add_class(f"class {number}")
    colours = [row["colour"] for row in overview(session)["legend"]]
    assert len(set(colours)) == len(colours)


def test_in_a_large_scan_the_rest_of_a_painted_cell_keeps_its_class(tmp_path, monkeypatch):
    monkeypatch.setattr(Nodes.of, "__defaults__", (None, 300))
    session = Session(cloud := yard(), labels="file", folder=tmp_path)
    grass = (cloud.label == FLOOR) & (cloud.xyz[:, 0] < 4) & (cloud.xyz[:, 2] > 0.02)
    session.label(grass, POLE, teach=True)
    assert len(session.labelling.footing.nodes) < 600 and np.array_equal(session.labelling.changed, grass)
