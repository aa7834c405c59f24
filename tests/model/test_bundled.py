from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree

import protopoint as pp
from protopoint.model.ready import locate
from protopoint.simulation import outliers, simulate
from protopoint.vocabulary.points import turning

GROUND, TREE, BUILDING, LOW_NOISE, WATER, WIRE, BRIDGE, HIGH_NOISE = 2, 5, 6, 7, 9, 14, 17, 18
PLAIN = {"scanner": "linear", "density": 8, "size": 90, "faults": (), "thinned": False, "normalised": False}
# A kind of hard scan: the scene, and the classes that must be found in it
KINDS = {
    "cliffs": ({"world": "cliffs"}, [GROUND]),
    "cloud overhead": ({"world": "suburb", "faults": (outliers.cloud,)}, [GROUND, BUILDING, HIGH_NOISE]),
    "range noise": ({"world": "suburb", "scanner": "drone", "noise": 0.08, "density": 40, "size": 45}, [GROUND, TREE]),
    "first returns": ({"world": "suburb", "returns": "first", "numbered": False}, [GROUND, TREE, BUILDING]),
    "great roof": ({"world": "hall", "roof_size": 140, "size": 220, "density": 2}, [GROUND, BUILDING]),
    "low noise": ({"world": "farmland", "faults": (outliers.low_points,)}, [GROUND, LOW_NOISE]),
    "normalised": ({"world": "forest", "normalised": True}, [GROUND, TREE]),
    "image matching": ({"world": "suburb", "scanner": "image-matching", "distorted": False}, [GROUND, TREE, BUILDING]),
    "single photon": ({"world": "suburb", "scanner": "single-photon", "faults": (outliers.photons,)},
                      [GROUND, BUILDING, HIGH_NOISE]),
    "strips that disagree": ({"world": "suburb", "strips": 2, "misfit": 0.3}, [GROUND, BUILDING]),
    "power lines": ({"world": "corridor"}, [GROUND, WIRE]),
}  # fmt: skip
SEEDS = {
    "power lines": (4, 5),  # the first with pylons in view
    "image matching": range(1, 7),  # its blur differs much between scenes
}


@pytest.fixture(scope="module")
def model():
    return pp.load("aerial", "cpu")


def test_the_bundled_model_is_small_credited_and_anchored(model):
    assert locate("aerial").stat().st_size < 10_000_000
    assert set(model.classes.codes) == {2, 3, 4, 5, 6, 7, 9, 14, 15, 17, 18, 70, 71, 72} and model.classes.asprs
    assert model.card.credits and model.card.limits and model.card.anchored
    assert all(len(exemplar.xyz) for exemplar in model.exemplars())


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_hard_scan_is_labelled(model, kind):
    choices, codes = KINDS[kind]
    scans = [simulate("aerial", seed, **PLAIN | choices) for seed in SEEDS.get(kind, (1, 2))]
    truth = np.concatenate([scan.label for scan in scans])
    found = np.concatenate([model.segment(replace(scan, label=None), objects=False).label for scan in scans])
    recalls = {code: np.mean(found[truth == code] == code) for code in codes}
    assert all(recall > 0.8 for recall in recalls.values()), recalls


def test_low_wires_through_trees_are_labelled(model):
    found = []
    for seed in (1, 5):  # the first with dozens of such points
        scan = simulate("aerial", seed, world="corridor", **PLAIN)
        wire = scan.label == WIRE
        in_trees = KDTree(scan.xyz[scan.label == TREE]).query(scan.xyz[wire])[0] < 1.5
        found += model.segment(replace(scan, label=None), objects=False).label[wire][in_trees].tolist()
    assert np.mean(np.equal(found, WIRE)) > 0.8


@settings(max_examples=3, deadline=None)
@given(st.integers(0, 999), st.floats(0, 3))
def test_a_wire_is_followed_through_a_crown_and_takes_little_of_it(model, seed, heading):
    rng = np.random.default_rng(seed)
    along = rng.uniform(-45, 45, 250)
    wire = np.column_stack([along, 0 * along, 11 + along**2 / 1500]) + rng.normal(0, 0.03, (250, 3))
    field = rng.uniform([-50, -15, 0], [50, 15, 0.03], (12_000, 3))
    crown = rng.normal(size=(1500, 3))
    crown *= 5 * rng.uniform(0.5, 1, (1500, 1)) / np.linalg.norm(crown, axis=1, keepdims=True)
    scan = pp.PointCloud(np.vstack([wire, np.add(crown, (0, 1, 9)), field]) @ turning(heading), units="m", up="z")
    found = model.segment(scan, objects=False, false_alarm=0).label == WIRE
    assert found[:250][np.abs(along) < 4].mean() > 0.8 and found[250:].sum() < 30

    kept = replace(scan, label=np.repeat([TREE, 1], [250, 13_500]) * (np.abs(np.resize(along, 13_750)) < 4), asprs=True)
    assert (model.segment(kept, keep_classes=[TREE]).label[kept.label == TREE] == TREE).all()


def test_noise_is_never_unknown(model):
    scan = simulate("aerial", 1, **PLAIN | KINDS["single photon"][0])
    result = model.segment(replace(scan, label=None), false_alarm=0.2, objects=False)
    noise = np.isin(result.nearest_class, [LOW_NOISE, HIGH_NOISE])
    assert noise.any() and result.unknown.any() and not result.unknown[noise].any()


def test_it_beats_the_best_peer_on_real_tiles_and_keeps_its_false_alarm_rate(model, real_data):
    scores = pp.evaluate(model, real_data / "aerial/val", classes=real_data / "aerial/classes.toml")
    assert scores.miou > 92
    assert all(scan.false_alarm < 3 for scan in scores.scans)


@pytest.mark.xfail(strict=True, reason="ground and low vegetation still trade places")
def test_moving_and_turning_a_real_tile_changes_few_labels(model, real_data):
    for path in sorted((real_data / "aerial/val").glob("*.laz")):
        tile = replace(pp.read(path), label=None)
        moved = replace(tile, xyz=(tile.xyz - tile.xyz.min(0) + 0.37) @ turning(1.0))
        assert np.mean(model.segment(tile, objects=False).label != model.segment(moved, objects=False).label) <= 0.02


def test_street_trees_are_not_unknown_objects(model, real_data):
    tile = pp.read(real_data / "aerial/val/ahn4_amsterdam_2496_9727.laz")
    result = model.segment(replace(tile, label=None))
    assert result.unknown[result.nearest_class == TREE].mean() < 0.02


def test_rare_classes_do_no_harm_where_they_are_absent(model, real_data):
    for name in ("train/ign_urban_77060_627755", "val/ign_village_0563_6449"):
        tile = pp.read(real_data / f"aerial/{name}.laz")
        absent = np.setdiff1d([WATER, WIRE, BRIDGE], tile.label)
        assert np.isin(model.segment(tile, objects=False).label, absent).mean() < 0.005
