"""Files saved by earlier releases. Never regenerate one: a new format version adds its own."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from scenes import BALL, yard

import protopoint as pp
from protopoint.model.storage import read_model
from protopoint.network import CPU, Wanted
from protopoint.network.card import FORMAT_VERSION
from protopoint.ops.scene import Scene
from protopoint.vocabulary.points import Points

STORED = Path(__file__).parent / "stored"


def heights_as_stored(ground, xyz, cell, ceiling):
    """The stored bands of vegetation were measured from planes through the means of 3 x 3 cells, not from a TIN."""
    found, unsettled = np.full(len(xyz), np.nan), np.ones(len(xyz), bool)
    for size in cell * 2.0 ** np.arange(4):
        cells, cell_of = np.unique(np.floor(ground[:, :2] / size), axis=0, return_inverse=True)
        means = np.column_stack([np.bincount(cell_of, axis) / np.bincount(cell_of) for axis in ground.T])
        for row in np.flatnonzero(unsettled):
            near = means[abs(cells - np.floor(xyz[row, :2] / size)).max(axis=1) <= 1] - xyz[row]
            if len(near):
                terms = np.column_stack([np.ones(len(near)), near[:, :2] / size])
                weighted = terms.T / (np.square(terms[:, 1:]).sum(axis=1) + 0.25)
                found[row] = -np.linalg.solve(weighted @ terms + np.diag([0, 0.05, 0.05]), weighted @ near[:, 2])[0]
            unsettled[row] = len(near) < 4
    return found


def share_in_like_objects(stored, found):
    """Of the points that had an object, those whose object is still found, at an IoU of 0.5."""
    kept = 0
    for number in np.unique(stored[stored > 0]):
        own = stored == number
        theirs = found == np.bincount(found[own], minlength=2)[1:].argmax() + 1
        kept += own.sum() * ((own & theirs).sum() > 0.5 * (own | theirs).sum())
    return kept / np.count_nonzero(stored)


@pytest.mark.parametrize("name", ["format-2", "format-3"])
def test_a_stored_model_gives_its_stored_answers(name, monkeypatch):
    model, expected = pp.load(STORED / f"{name}.safetensors", "cpu"), np.load(STORED / f"{name}.npz")
    monkeypatch.setattr("protopoint.ops.heights.heights_above", heights_as_stored)
    inputs = {key: expected[key] for key in ("xyz", "rgb", "intensity", "return_number", "number_of_returns")}
    result = model.segment(pp.PointCloud(**inputs))
    # Another CPU rounds differently, which may tip a few points.
    for field in ("label", "nearest_class"):
        assert np.mean(getattr(result, field) == expected[field]) > 0.998
    assert np.mean(np.abs(result.confidence.astype(int) - expected["confidence"]) <= 1) > 0.998
    # Objects and unknown marks may improve. Stored scores were raised where a whole thing was unfamiliar.
    difference = result.unknown_score - expected["unknown_score"]
    assert np.mean(difference < 0.01) > 0.998 and np.mean(np.abs(difference) < 0.01) > 0.9
    assert share_in_like_objects(expected["instance"], result.instance) > 0.9
    assert model.card.lessons == 1 and model.memory is not None
    assert [one.point for one in model.exemplars()] == expected["exemplar_points"].tolist()


def test_an_older_file_is_saved_again_whole_in_the_present_format(tmp_path):
    old = pp.load(STORED / "format-2.safetensors", "cpu")
    old.save(tmp_path / "new.safetensors")
    assert pp.load(tmp_path / "new.safetensors").card == old.card and old.card.format_version == FORMAT_VERSION
    before, after = load_file(STORED / "format-2.safetensors"), read_model(tmp_path / "new.safetensors")[1]
    # The waves embedded a vote's place, which is now compared directly. The branch's levels are now a list.
    del before["network.objects.waves"]
    for level, name in enumerate(["fine", "coarse"]):
        before[f"network.objects.from_levels.{level}.weight"] = before.pop(f"network.objects.{name}.weight")
    torch.testing.assert_close(before, after, rtol=0, atol=0)


def test_a_format_2_model_takes_another_lesson_and_keeps_its_first(tmp_path):
    old, cloud = pp.load(STORED / "format-2.safetensors", "cpu"), yard(50, strangers=True)
    old.teach(replace(cloud, label=None), cloud.label == BALL, "another", 77).save(tmp_path / "new.safetensors")
    before, after = (model.segment(cloud).nearest_class for model in (old, pp.load(tmp_path / "new.safetensors")))
    assert np.mean(after[cloud.label == BALL] == 77) > 0.85
    assert np.array_equal(before[after != 77], after[after != 77])


@pytest.mark.parametrize("name", ["format-2", "format-3"])
def test_lessons_change_only_the_points_that_they_take_and_forward_ignores_them(name):
    network, stored = pp.load(STORED / f"{name}.safetensors", "cpu").network, np.load(STORED / f"{name}.npz")
    points = Points.of(pp.PointCloud(**{key: stored[key] for key in ("xyz", "rgb", "intensity")}))
    scene, wanted = Scene.of(network.prepare(points), np.arange(len(points)), CPU), Wanted(class_scores=True)
    with torch.no_grad():
        after = network.answer(scene, wanted)
        del network.lessons
        before = network(scene, wanted)
    changed = before.nearest != after.nearest
    assert before.taught is None and changed.any() and after.taught[changed].float().mean() > 0.9
