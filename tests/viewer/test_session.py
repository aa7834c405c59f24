import hashlib
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scenes import BALL, BOX, CONE, FLOOR, yard

import protopoint as pp
from protopoint.demo.town import CRANE, make_town
from protopoint.viewer import Session
from protopoint.viewer.overview import overview


def test_the_legend_and_the_errors_count_the_whole_cloud_though_part_is_drawn(client, session, yard_model):
    seen, cloud = client.get("api/overview").json(), session.cloud
    label = yard_model.segment(cloud).label
    assert seen["shown"] <= 5000 < seen["points"] == len(cloud)
    assert [row["count"] for row in seen["legend"]] == [(label == row["code"]).sum() for row in seen["legend"]]
    assert "rgb" not in seen["colourings"]
    for name in seen["colourings"]:
        assert len(client.get(f"api/{name}").content) == 3 * seen["shown"]
    key = json.loads(client.get("api/error").headers["colour-key"])
    counts = {entry["name"]: entry["count"] for entry in key["entries"]}
    assert counts["right"] == (label == cloud.label).sum()
    assert counts["no true class"] == np.isin(cloud.label, [BALL, CONE]).sum()


def test_a_drawn_point_is_explained_as_its_row_of_the_file(client, session, yard_model):
    found = client.act("explain-point", shown=4000).json()
    expected = yard_model.explain(session.cloud, session.display.rows[4000])
    assert found["point"] == expected.point != 4000 and found["position"] == list(expected.position)
    assert [match["similarity"] for match in found["matches"]] == [one.similarity for one in expected.matches]
    assert len(found["patches"][1]["xyz"]) == expected.winner.exemplar.xyz.size


def test_a_lasso_selects_undrawn_points_too_but_no_hidden_class(client, session):
    east = session.cloud.xyz[:, 0] - session.display.origin[0]
    assert client.lasso(low=(0, -1)).json()["selected"] == (east >= 0).sum()
    client.lasso(low=(0.2, -1), combine="remove")
    client.lasso(high=(-0.2, 1), combine="add", hidden=[0])
    floor = session.labelling.result.label == FLOOR
    assert np.array_equal(session.selection, ((east >= 0) & (east < 2)) | ((east < -2) & ~floor))


def test_undoing_goes_back_through_every_lesson(session, source):
    labels = []
    for name, code in (("ball", BALL), ("cone", CONE)):
        labels.append(session.labelling.result.label)
        session.select(session.cloud.label == code)
        assert overview(session)["code"] == code
        session.teach(name, code)
    assert session.model.exemplars()[-1].digest == hashlib.sha256(source.read_bytes()).hexdigest()
    for before in reversed(labels):
        assert not np.array_equal(session.labelling.result.label, before)
        session.undo()
        assert np.array_equal(session.labelling.result.label, before)


def test_a_refused_lesson_leaves_the_selection_for_another_try(client, session):
    selected = client.lasso(low=(0, 0)).json()["selected"]
    assert "already belongs to box" in client.act("teach", name="shrub", code=BOX).text
    assert session.selection.sum() == selected and len(session.steps) == 1


def test_saving_never_replaces_a_file(client, session):
    session.folder.mkdir()
    for name in ("taught.safetensors", "yard-labelled.ply"):
        (session.folder / name).write_text("mine")
    assert "taught-2.safetensors" in client.act("save", what="model").json()["message"]
    assert "yard-labelled-2.ply" in client.act("save", what="cloud").json()["message"]
    assert sorted(path.read_bytes() == b"mine" for path in session.folder.iterdir()) == [False, False, True, True]
    assert len(pp.read(session.folder / "yard-labelled-2.ply")) == len(session.cloud)


def test_the_page_shows_the_models_answers_and_the_saved_cloud_keeps_classes_that_it_lacks(tmp_path):
    town, model = make_town(size=30), pp.load("aerial")
    session = Session(town, model, source=tmp_path / "town.laz", folder=tmp_path)
    assert CRANE not in session.labelling.result.label
    assert f"{(model.classes.encode(town.label) < 0).sum():,} points keep" in session.save_cloud()
    assert np.array_equal(pp.read(tmp_path / "town-labelled.laz").label, model.segment(town).label)


def test_an_earlier_runs_answers_are_not_taken_for_the_truth(yard_model, tmp_path):
    for name, cloud in (("labelled", yard()), ("bare", replace(yard(), label=None))):
        pp.write(tmp_path / f"{name}.ply", cloud, yard_model.segment(cloud))
        assert np.array_equal(Session(pp.read(tmp_path / f"{name}.ply"), yard_model).truth, cloud.label)


@pytest.mark.parametrize("xyz", [np.zeros((0, 3)), np.ones((1, 3)), np.full((2, 3), np.nan)])
def test_a_cloud_with_next_to_nothing_in_it_opens(yard_model, serve, connect, xyz):
    session = Session(pp.PointCloud(xyz, rgb=np.full(xyz.shape, 200, np.uint8)), yard_model)
    with connect(serve(session).url) as client:
        seen = client.get("api/overview").json()
        assert seen["shown"] == np.isfinite(xyz[:, 0]).sum() and np.isfinite(seen["box"]).all()
        assert all(client.get(f"api/{name}").is_success for name in seen["colourings"])


@pytest.mark.skipif(sys.platform == "win32", reason="Windows can't send Ctrl-C to one process")
def test_the_command_saves_an_unsaved_lesson_when_it_is_stopped(yard_model_file, source, tmp_path, connect):
    command = [sys.executable, "-m", "protopoint", "view", source, "--model", yard_model_file, "--no-browser"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            with connect(process.stdout.readline().split()[-1]) as client:
                client.lasso(low=(0.2, 0.2), hidden=[0])
                assert client.act("teach", name="corner", code=20).json()["lessons"] == ["corner"]
        finally:
            process.terminate()
    assert process.returncode == 0 and "corner" in pp.load(tmp_path / "taught.safetensors").classes.names
