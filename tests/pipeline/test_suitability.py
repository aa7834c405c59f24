import numpy as np
import pytest

import protopoint as pp
from protopoint.pipeline import segment_files
from protopoint.survey.suitability import check_aerial


def box(rng, points, size):
    xyz = rng.random((points, 3))
    xyz[np.arange(points), rng.integers(3, size=points)] = rng.integers(2, size=points)
    return xyz * size


def test_a_room_is_refused_unless_the_model_is_named(tmp_path):
    pp.write(tmp_path / "room.ply", pp.PointCloud(box(np.random.default_rng(0), 40_000, [5, 4, 2.7])))
    with pytest.raises(pp.DataError, match=r"room.ply: looks like an indoor.*protopoint train.*--model aerial"):
        segment_files(tmp_path / "room.ply", tmp_path / "out.ply")
    assert segment_files(tmp_path / "room.ply", tmp_path / "out.ply", "aerial").points == 40_000


def test_a_spinning_scanners_sweep_is_refused():
    turn, dip = np.meshgrid(np.linspace(0, 2 * np.pi, 1500), np.radians(np.linspace(1.5, 24, 50)))
    reach = 1.7 / np.tan(dip)
    xyz = np.stack([reach * np.cos(turn), reach * np.sin(turn), 0 * reach], axis=-1).reshape(-1, 3)
    with pytest.raises(pp.DataError, match="from the ground"):
        check_aerial(pp.PointCloud(xyz))


@pytest.mark.parametrize("side", [4, 12, 30])
def test_a_dense_drone_survey_passes(side):
    rng = np.random.default_rng(0)
    xyz = rng.random((800 * side**2, 3)) * [side, side, 0.05]
    xyz[(np.abs(xyz[:, :2] - side / 2) < side / 5).all(axis=1), 2] += 6
    walls = box(rng, 100 * side**2, [0.4 * side, 0.4 * side, 6]) + np.array([0.3 * side, 0.3 * side, 0])
    assert check_aerial(pp.PointCloud(np.vstack([xyz, walls]))) is None


def test_the_town_and_its_crops_pass(town):
    for side in (3, 10, 30, 1000):
        assert check_aerial(town.select(np.abs(town.xyz - town.xyz.mean(axis=0))[:, :2].max(axis=1) < side)) is None


def test_real_surveys_pass_and_real_rooms_and_streets_do_not(real_data):
    for path in [*real_data.glob("aerial/*/*.laz"), *real_data.glob("trees/*/*.laz")]:
        check_aerial(pp.read(path))
    for pattern in ("office/train/*.ply", "home/train/*.ply", "street/train/**/*.bin"):
        paths = sorted(real_data.glob(pattern))[::4]
        assert paths
        for path in paths:
            with pytest.raises(pp.DataError):
                check_aerial(pp.read(path))
