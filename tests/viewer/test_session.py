import hashlib
import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from scenes import BALL, BOX, CONE, FLOOR, POLE, yard

import protopoint as pp
from protopoint.viewer import Session


def key_of(client, colouring):
    return json.loads(client.get(f"api/{colouring}").headers["colour-key"])


def test_every_panel_counts_the_whole_cloud_alike_though_part_is_drawn(client, session):
    client.lasso(left=130, act="teach", code=BOX)
    seen, cloud, codes = client.get("api/overview").json(), session.cloud, session.labelling.codes
    assert seen["shown"] <= 5000 < seen["points"] == len(cloud)
    assert [row["count"] for row in seen["legend"]] == [(codes == row["code"]).sum() for row in seen["legend"]]
    assert "rgb" not in seen["colourings"]
    for name in seen["colourings"]:
        assert len(client.get(f"api/{name}").content) == 3 * seen["shown"]
    errors, authors = (
        {row["name"]: row["count"] for row in key_of(client, name)["entries"]} for name in ("error", "author")
    )
    assert errors["right"] == (codes == cloud.label).sum() and errors["unknown"] == seen["legend"][-1]["count"]
    assert sum(errors.values()) == sum(authors.values()) == len(cloud) and authors["taught by you"] == seen["own"]
    objects = seen["unknown_objects"]
    assert 0 < sum(row["points"] for row in objects["listed"]) == objects["points"] <= errors["unknown"]
    assert (
        client.act("visit", what="object", number=objects["listed"][0]["id"]).json()["selected"]
        == objects["listed"][0]["points"]
    )
    assert client.act("visit", what="suggestion", number=0).json()["selected"] == seen["suggestions"][0]["points"]


def test_outliers_leave_the_heights_their_colours_and_doubt_is_bright(yard_model, serve, connect, tmp_path):
    cloud = yard(50, strangers=True)
    cloud.xyz[:60, 2] += 300 * (-1) ** np.arange(60)
    session = Session(cloud, yard_model, folder=tmp_path)
    with connect(serve(session).url) as client:
        height, doubt = (
            np.frombuffer(client.get(f"api/{name}").content, np.uint8).reshape(-1, 3).sum(1)
            for name in ("height", "confidence")
        )
    assert np.median(height[cloud.label == BALL]) > np.median(height[cloud.label == FLOOR]) + 80
    confidence = session.labelling.confidence
    assert doubt[confidence <= 90].min() > doubt[confidence >= 99].max() + 50


def test_a_drawn_point_is_explained_as_its_row_of_the_file(client, session, yard_model):
    found = client.act("explain", shown=4000).json()["evidence"]
    expected = yard_model.explain(session.cloud, session.display.rows[4000])
    assert found["point"] == expected.point != 4000 and found["position"] == list(expected.position)
    assert [match["similarity"] for match in found["model"]["matches"]] == [one.similarity for one in expected.matches]
    assert len(found["model"]["patches"][1]["xyz"]) == expected.winner.exemplar.xyz.size


def test_a_lasso_selects_undrawn_points_too_but_no_hidden_class(client, session):
    east = session.cloud.xyz[:, 0] - session.display.origin[0]
    assert client.lasso(left=100).json()["selected"] == (east >= 0).sum()
    client.lasso(left=120, combine="remove")
    client.lasso(right=79, combine="add", sight={"hidden": [FLOOR]})
    floor = session.labelling.codes == FLOOR
    assert np.array_equal(session.selection, ((east >= 0) & (east < 2)) | ((east < -2) & ~floor))


def test_a_relabelled_clump_joins_the_object_that_it_touches_or_is_one_of_its_own(session):
    cloud, before = session.cloud, session.labelling
    box = before.thing_at(np.flatnonzero(before.codes == BOX)[0])
    foot = (cloud.label == FLOOR) & (np.abs(cloud.xyz - cloud.xyz[box].mean(0))[:, :2].max(1) < 1)
    session.label(foot | (ball := cloud.label == BALL), BOX, teach=False)
    assert np.mean(session.labelling.thing_at(box.argmax())[foot]) > 0.9
    assert np.mean(session.labelling.thing_at(np.flatnonzero(ball)[1]) == ball) > 0.99
    pole = before.thing_at(np.flatnonzero(before.codes == POLE)[0])  # of a class without objects
    assert 100 < pole.sum() < 130 and np.ptp(cloud.xyz[pole, :2], axis=0).max() < 1


def test_correcting_one_thing_again_and_again_mends_all_of_it(tmp_path):
    cloud = yard()
    box = cloud.instance == 1
    session = Session(replace(cloud, label=np.where(box, POLE, cloud.label)), labels="file", folder=tmp_path)
    mended = []
    for point in np.flatnonzero(box)[:8]:
        session.label(np.arange(len(cloud)) == point, BOX, teach=True)
        mended.append(np.mean(session.labelling.codes[box] == BOX))
    assert mended[0] < mended[-1] and mended[-1] > 0.8
    assert np.array_equal(session.labelling.codes[~box], cloud.label[~box])


def test_the_saved_model_knows_what_was_taught(session, source):
    for name, code in (("ball", BALL), ("cone", CONE)):
        session.label(session.cloud.label == code, session.add_class(name, code, insist=True), teach=True)
    session.save_model()
    model = pp.load(session.folder / "taught.safetensors")
    assert np.mean(model.segment(session.cloud).label == session.labelling.codes) > 0.93
    assert model.exemplars()[-1].digest == hashlib.sha256(source.read_bytes()).hexdigest()


def test_a_scan_with_no_classes_is_labelled_learnt_and_reopened(open_scan, source, yard_model):
    session, rng = open_scan(source, yard_model, labels="none"), np.random.default_rng(0)
    truth = np.where(session.cloud.label == FLOOR, 20, 21)
    with pytest.raises(pp.DataError, match="nothing to save"):
        session.save_cloud()
    for name, code in (("low", 20), ("high", 21)):
        with pytest.raises(pp.DataError, match="two classes"):
            session.learn(0.01)
        session.label((truth == code) & (rng.random(len(truth)) < 0.005), session.add_class(name, code), teach=True)
    session.label(odd := np.arange(len(truth)) < 30, 21, teach=False)
    quick = session.labelling.codes
    assert np.mean(quick == truth) > 0.95
    session.learn(0.03)
    assert (
        session.labelling.baseline.model.classes.names == ("low", "high") and (session.labelling.codes[odd] == 21).all()
    )
    assert np.array_equal(open_scan(source, yard_model, labels="none").labelling.codes, session.labelling.codes)
    session.undo()
    assert np.array_equal(session.labelling.codes, quick)


def test_learning_shows_its_progress_and_can_be_stopped(client, connect, viewer, session):
    session.label(session.cloud.label == BALL, BOX, teach=True)
    with ThreadPoolExecutor() as pool, connect(viewer.url) as other:
        learning = pool.submit(client.act, "learn", minutes=30)
        while other.get("api/pulse").json()["stage"] != "Training" and not learning.done():
            time.sleep(0.05)
        other.post("api/stop", json={}, headers={"Origin": other.root})
    assert "Stopped" in learning.result().json()["message"] and len(session.steps) == 1
    assert client.lasso(act="edit", code=BOX).is_success


def test_the_files_own_labels_can_be_the_start(open_scan, source, yard_model):
    session = open_scan(source, None, labels="file", classes=yard_model.classes)
    assert session.legend.names == {FLOOR: "floor", BOX: "box", POLE: "pole", BALL: "class-8", CONE: "class-9"}
    assert np.array_equal(session.labelling.codes, session.cloud.label)


def test_a_model_that_has_learnt_nothing_is_not_saved(client, session):
    assert "model is unchanged" in client.act("save", what="model").text
    session.label(session.cloud.label == BALL, BOX, teach=False)
    refusal = client.act("save", what="model")
    assert refusal.status_code == 400 and "Save cloud keeps your 500 edited points" in refusal.text
    session.label((session.cloud.label == FLOOR) & (session.labelling.codes == FLOOR), FLOOR, teach=True)
    assert "already agrees" in client.act("save", what="model").text
    assert not list(session.folder.glob("*.safetensors"))


def test_a_small_correction_is_saved_though_wide_strokes_only_confirm_its_class(session):
    cloud, before = session.cloud, session.labelling.codes
    corrected = (cloud.label == POLE) & (cloud.xyz[:, 2] < 1) & (before != FLOOR)
    session.label((before == FLOOR) | corrected, FLOOR, teach=True)
    session.label(cloud.label == BALL, BOX, teach=False)
    assert "Save cloud keeps your 500 edited points" in session.save_model()
    answers = pp.load(session.folder / "taught.safetensors").segment(replace(cloud, label=None)).label
    assert corrected.sum() < 0.05 * (before == FLOOR).sum() and np.mean(answers[corrected] == FLOOR) > 0.88


def test_saving_never_replaces_a_file(client, session):
    session.label(session.cloud.label == BALL, BOX, teach=True)
    for name in ("taught.safetensors", "yard-labelled.ply"):
        (session.folder / name).write_text("mine")
    assert "taught-2.safetensors" in client.act("save", what="model").json()["message"]
    assert "yard-labelled-2.ply" in client.act("save", what="cloud").json()["message"]
    assert sum(path.read_bytes() == b"mine" for path in session.folder.iterdir()) == 2
    assert len(pp.read(session.folder / "yard-labelled-2.ply")) == len(session.cloud)


def test_an_earlier_runs_answers_are_not_taken_for_the_truth(yard_model, open_scan, tmp_path):
    for name, cloud in (("labelled", yard()), ("bare", replace(yard(), label=None))):
        pp.write(tmp_path / f"{name}.ply", cloud, yard_model.segment(cloud))
        truth = open_scan(tmp_path / f"{name}.ply", yard_model).truth
        assert np.array_equal(truth and truth.codes, cloud.label)


@pytest.mark.parametrize("xyz", [np.zeros((0, 3)), np.ones((1, 3)), np.ones((30, 3)), np.full((2, 3), np.nan)])
@pytest.mark.parametrize("labels", ["model", "none"])
def test_a_cloud_with_next_to_nothing_in_it_opens(yard_model, serve, connect, tmp_path, xyz, labels):
    cloud = pp.PointCloud(xyz, rgb=np.full(xyz.shape, 200, np.uint8))
    with connect(serve(Session(cloud, yard_model, labels=labels, folder=tmp_path)).url) as client:
        client.lasso(act="teach", code=client.act("add-class", name="all").json()["added"])
        seen = client.get("api/overview").json()
        assert seen["shown"] == seen["own"] == np.isfinite(xyz[:, 0]).sum() and np.isfinite(seen["box"]).all()
        assert all(client.get(f"api/{name}").is_success for name in seen["colourings"])
