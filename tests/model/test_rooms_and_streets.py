from dataclasses import replace

import numpy as np
import pytest

import protopoint as pp
from protopoint.model.ready import locate
from protopoint.simulation import simulate
from protopoint.simulation.assets.oddities import KEPT_OUT, ODD
from protopoint.simulation.street.place import CARRIER

LOOSE = 99  # clutter: bins, cones and any other object
OTHER_STRUCTURE = 38  # in homes, such as a toilet cubicle; to mark one is no false alarm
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


def test_things_that_the_street_model_was_never_shown_are_unknown_or_clutter():
    scan = simulate("street", 100, oddities=[*KEPT_OUT] * 2, **SCANS["street"])
    result = pp.load("street", "cpu").segment(replace(scan, label=None), objects=False)
    is_odd, false_alarms = scan.label == ODD, result.unknown[~np.isin(scan.label, [ODD, LOOSE])].mean()
    assert np.mean((result.unknown | (result.label == LOOSE))[is_odd]) > 2 / 3
    assert false_alarms < 0.01 and result.unknown[is_odd].mean() > 50 * false_alarms


@pytest.mark.parametrize("tile_size", [None, 3.2])
def test_each_storey_of_a_building_is_labelled_as_it_would_be_alone(tile_size, tmp_path):
    room = simulate("indoor", 100, storeys=1, **SCANS["indoor"] | {"spacing": 0.06})
    rise = np.array([0, 0, 3 * 1.6])  # whole cells of the coarsest level
    wing = room.select(np.flatnonzero(room.xyz[:, 0] < np.quantile(room.xyz[:, 0], 0.8)))
    building = pp.PointCloud(np.vstack([room.xyz, wing.xyz + rise]), np.vstack([room.rgb, wing.rgb]))
    pp.write(tmp_path / "building.ply", building)
    pp.segment_files(tmp_path / "building.ply", tmp_path / "out.ply", model="indoor", tile_size=tile_size)
    model = pp.load("indoor", "cpu")
    alone = np.concatenate([model.segment(replace(storey, label=None)).label for storey in (room, wing)])
    assert np.mean(pp.read(tmp_path / "out.ply").label == alone) > 0.98


def test_the_scanners_own_vehicle_is_unclassified_and_no_object():
    scan = simulate("street", 100, sees_carrier=True, elevations=tuple(np.linspace(-30, 10, 32)), **SCANS["street"])
    result, own = pp.load("street", "cpu").segment(replace(scan, label=None)), scan.label == CARRIER
    assert own.sum() > 100 and np.mean(result.label[own] == 1) > 0.95
    assert np.mean(result.instance[own] > 0) < 0.05 and not result.unknown[own].any()


@pytest.mark.parametrize(("kind", "folder"), [("indoor", "office"), ("indoor", "home"), ("street", "street")])
def test_real_scans_keep_the_false_alarm_rate(kind, folder, real_data):
    model = pp.load(kind, "cpu")
    for path in sorted(path for path in (real_data / folder / "val").rglob("*") if path.suffix in (".ply", ".bin"))[:3]:
        cloud = pp.read(path)
        has_class = ~np.isin(cloud.label, OTHER_STRUCTURE if folder == "home" else [])
        assert model.segment(replace(cloud, label=None), objects=False).unknown[has_class].mean() < 0.03
