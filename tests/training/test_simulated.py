import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import protopoint as pp
from protopoint.datasets import open_dataset
from protopoint.simulation import class_file, simulate
from protopoint.support.progress import silent
from protopoint.training.data import corpus, faults
from protopoint.training.data.scans import BlockedScan, Labelled
from protopoint.training.recipe import load_recipe

CLASSES = pp.ClassSet.read(class_file("aerial"), asprs=True)


def small(kind, seed):
    return simulate(kind, seed, world="suburb", scanner="linear", size=30, density=8, faults=())


def test_fresh_scenes_take_their_share_and_replace_the_oldest(monkeypatch):
    monkeypatch.setattr(corpus, "simulate", small)
    recipe = load_recipe(changes={"simulate.kind": "aerial", "simulate.scenes": 2, "simulate.share": 0.8})
    scans, rng = (
        corpus.Corpus(open_dataset([small("aerial", 0)], classes=CLASSES), recipe, 0, np.inf, silent),
        np.random.default_rng(0),
    )
    assert np.mean([scans.is_simulated(scans.draw(rng)[0].source) for _ in range(1000)]) == pytest.approx(0.8, abs=0.04)
    first = [scan.source for scan in scans.scans]
    for step in range(3):
        scans.take_turns(1e9, step)
    assert len(scans.scans) == 3 and {scan.source for scan in scans.scans} & set(first) == {0}
    assert not {scan.source for scan in scans.held_out[1:]} & {scan.source for scan in scans.scans}


@pytest.fixture(scope="module")
def crop():
    scan = BlockedScan.of(Labelled.of(small("aerial", 1), CLASSES), 0, 0.75, len(CLASSES), wide_context=True)
    return scan.crop(np.arange(len(scan.labelled)))


@given(st.sampled_from(list(faults.FAULTS)), st.integers(0, 1000), st.sampled_from([1, 60, None]))
def test_a_fault_changes_no_label_but_to_noise_or_none(crop, fault, seed, points):
    crop = crop.take(np.arange(len(crop))[:points])
    changed, own = fault(crop, CLASSES, np.random.default_rng(seed)), np.full(crop.rows.max() + 1, -1)
    own[crop.rows] = crop.classes
    assert len(changed) and np.isfinite(changed.points.xyz).all()
    assert {len(values) for values in changed.points.columns.values()} == {len(changed)}
    noise = np.isin(changed.classes, CLASSES.encode(np.array([7, 18])))
    assert ((changed.classes == own[changed.rows]) | (changed.classes < 0) | noise).all()


def test_fresh_scenes_are_of_the_worlds_and_scanners_that_a_recipe_names(monkeypatch):
    asked = []
    monkeypatch.setattr(corpus, "simulate", lambda kind, seed, **choices: asked.append(choices) or small(kind, seed))
    named = {"simulate.worlds": ["fort", "village"], "simulate.scanners": ["drone"], "simulate.scenes": 6}
    recipe = load_recipe(changes={"simulate.kind": "aerial", **named})
    corpus.Corpus(open_dataset([small("aerial", 0)], classes=CLASSES), recipe, 0, np.inf, silent)
    assert {(choices["world"], choices["scanner"]) for choices in asked} == {("fort", "drone"), ("village", "drone")}
