from dataclasses import replace

import pytest

import protopoint as pp
from protopoint.model.ready import locate


def test_the_bundled_model_is_small_credited_and_anchored():
    model = pp.load("aerial")
    assert locate("aerial").stat().st_size < 5_000_000
    assert model.classes.codes == (2, 3, 4, 5, 6) and model.classes.asprs
    assert model.card.credits and model.card.limits and model.card.anchored
    assert all(len(exemplar.xyz) for exemplar in model.exemplars())


def test_it_beats_the_best_peer_on_real_tiles_and_mostly_keeps_its_false_alarm_rate(real_data):
    scores = pp.evaluate(pp.load("aerial"), real_data / "aerial/val", classes=real_data / "aerial/classes.toml")
    assert scores.miou > 78.7
    assert sum(scan.false_alarm < 3 for scan in scores.scans) >= 3  # of 4: the card names the other's fault


def test_a_real_tile_is_labelled_as_well_near_the_origin(real_data):
    model, tile = pp.load("aerial"), pp.read(real_data / "aerial/train/ign_urban_77060_627755.laz")
    # By whole coarse cells: any other move also shifts the voxel grid, which is no matter of precision.
    moved = replace(tile, xyz=tile.xyz - tile.xyz.min(0) // 64 * 64)
    far, near = (pp.evaluate(model, [cloud], classes=real_data / "aerial/classes.toml").miou for cloud in (tile, moved))
    assert near == pytest.approx(far, abs=0.5)
