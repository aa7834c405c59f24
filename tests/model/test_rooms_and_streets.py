from dataclasses import replace

import numpy as np
import pytest

import protopoint as pp
from protopoint.model.ready import locate
from protopoint.simulation import simulate
from protopoint.simulation.assets.oddities import KEPT_OUT, ODD

LOOSE = 99  # bins, cones and the like, which have no class either
SCANS = {
    "indoor": {"world": "office", "scanner": "fused", "rooms": 1, "spacing": 0.04},
    "street": {"world": "town", "scanner": "32"},
}


@pytest.mark.parametrize(("kind", "things"), [("indoor", 8), ("street", 10)])
def test_a_ready_model_is_small_and_gives_classes_objects_and_evidence(kind, things):
    model, scan = pp.load(kind, "cpu"), simulate(kind, 100, **SCANS[kind])
    assert locate(kind).stat().st_size < 10_000_000 and model.card.limits and model.card.anchored
    assert all(len(exemplar.xyz) for exemplar in model.exemplars())
    known = np.isin(scan.label, model.classes.codes)
    for cloud in (replace(scan, label=None, instance=None), pp.PointCloud(scan.xyz)):
        result = model.segment(cloud)
        assert np.mean(result.label[known] == scan.label[known]) > 0.85
        assert np.mean(result.instance[result.label == things] > 0) > 0.8


def test_things_that_the_street_model_was_never_shown_are_marked_far_more_often_than_the_rest():
    scan = simulate("street", 100, oddities=[*KEPT_OUT] * 2, **SCANS["street"])
    unknown = pp.load("street", "cpu").segment(replace(scan, label=None), objects=False).unknown
    assert unknown[scan.label == ODD].mean() > 1 / 3 and unknown[~np.isin(scan.label, [ODD, LOOSE])].mean() < 0.01


@pytest.mark.parametrize(("kind", "folder"), [("indoor", "office"), ("indoor", "home"), ("street", "street")])
def test_real_scans_keep_the_false_alarm_rate(kind, folder, real_data):
    model = pp.load(kind, "cpu")
    for path in sorted(path for path in (real_data / folder / "val").rglob("*") if path.suffix in (".ply", ".bin"))[:3]:
        assert model.segment(replace(pp.read(path), label=None), objects=False).unknown.mean() < 0.03
