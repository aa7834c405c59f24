import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree
from typer.testing import CliRunner

import protopoint as pp
from protopoint.cli.app import app
from protopoint.simulation import LANDSCAPES, SCANNERS, class_file, outliers, simulate
from protopoint.simulation.aerial import vegetation
from protopoint.simulation.aerial.scanners import Scanner, survey
from protopoint.simulation.rng import Rng
from protopoint.simulation.world import World
from protopoint.vocabulary.cloud import ATTRIBUTES

CODES = {2, 3, 4, 5, 6, 7, 9, 14, 15, 17, 18, 70, 71, 72}
EXACT = Scanner(density=6, noise=0, misfit=0, strips=1, pattern="lines")


def same(one, other):
    return all(np.array_equal(getattr(one, name), getattr(other, name)) for name in ("xyz", *ATTRIBUTES))


def level_land(wooded=False, **settings):
    world = World(50, 0.4, Rng(1))
    if wooded:
        vegetation.woods(world, 1, {"broadleaf": 1})
        vegetation.shrubs(world, *world.rng.many.uniform(0, 50, (2, 150)), 1.2)
    return survey(world, replace(EXACT, **settings), Rng(2))


@settings(max_examples=60, deadline=None)
@given(st.integers(), st.sampled_from(list(LANDSCAPES)), st.sampled_from(list(SCANNERS)), st.floats(10, 120))
def test_any_scanner_sees_any_world(seed, world, scanner, size):
    scan = simulate("aerial", seed, world=world, scanner=scanner, size=size, density=4000 / size**2)
    assert np.isfinite(scan.xyz).all() and scan.asprs and set(scan.label.tolist()) <= CODES
    assert ((scan.xyz[:, :2] >= 0) & (scan.xyz[:, :2] <= size + 0.01)).all()
    assert ((scan.return_number >= 1) & (scan.return_number <= scan.number_of_returns)).all()
    assert scan.instance[np.isin(scan.label, (6, 15, 70, 72))].all()
    assert not scan.instance[~np.isin(scan.label, (5, 6, 15, 70, 72))].any()
    objects = np.unique(np.column_stack([scan.instance, scan.label])[scan.instance > 0], axis=0)
    assert len(objects) == len(np.unique(objects[:, 0]))  # an object has one class


def test_a_seed_gives_the_same_scan_on_any_thread():
    def scan(seed):
        return simulate("aerial", seed, size=60, density=3)

    alone = [scan(seed) for seed in range(6)]
    with ThreadPoolExecutor(3) as pool:
        assert all(map(same, alone, pool.map(scan, range(6))))
    assert not same(alone[0], alone[1])


def test_every_class_is_common_enough_to_learn_and_is_in_the_class_file():
    scenes = sum(
        np.bincount(simulate("aerial", seed, size=110, density=1.5).label, minlength=256) > 0 for seed in range(100)
    )
    assert set(np.flatnonzero(scenes >= 8)) == set(np.flatnonzero(scenes)) == CODES
    classes = pp.ClassSet.read(class_file("aerial"))
    assert sorted(classes.encode(np.array(sorted(CODES)))) == list(range(len(CODES)))


@pytest.mark.parametrize("seed", range(4))
def test_a_great_roof_has_its_size_and_some_ground_beside_it(seed):
    scan = simulate("aerial", seed, world="hall", scanner="linear", roof_size=200, density=0.3, gaps=False)
    largest = scan.instance == np.bincount(scan.instance[scan.label == 6]).argmax()
    assert np.ptp(scan.xyz[largest, :2], axis=0).max() > 140 and (scan.label == 2).mean() > 0.05


@pytest.mark.parametrize(("density", "grass"), [(12, 0.08), (1, 0.25)])
def test_vegetation_is_banded_by_its_true_height(density, grass):
    scan = level_land(wooded=True, density=density)
    for code, (low, high) in {2: (0, grass), 3: (grass, 0.5), 4: (0.5, 1.5), 5: (1.5, 75)}.items():
        z = scan.xyz[scan.label == code, 2]
        assert low - 0.01 <= z.min() and z.max() <= high + 0.01
    assert len(np.unique(scan.instance[scan.label == 5])) > 10


@pytest.mark.parametrize("pattern", ["lines", "zigzag", "ellipse", "scatter", "images"])
def test_every_pattern_has_the_density_asked_for(pattern):
    assert len(level_land(pattern=pattern)) == pytest.approx(6 * 50**2, rel=0.1)


def test_range_noise_and_misfit_move_the_ground_and_leave_its_label():
    noisy, doubled = level_land(noise=0.08), level_land(misfit=0.3, strips=2)
    assert (noisy.label == 2).all() and (doubled.label == 2).all()
    z = doubled.xyz[:, 2]
    assert noisy.xyz[:, 2].std() == pytest.approx(0.08, rel=0.12)
    assert z[z > 0].mean() - z[z < 0].mean() == pytest.approx(0.3, abs=0.04)


def test_last_returns_see_more_ground_than_first_and_cameras_least():
    scans = [level_land(True, **how) for how in ({"returns": "last"}, {"returns": "first"}, {"pattern": "images"})]
    last, first, images = ((scan.label == 2).mean() for scan in scans)
    assert last > first > images


@pytest.mark.parametrize("fault", [*outliers.CHANCES, outliers.photons])
def test_noise_is_clear_of_the_land_and_named_by_its_side(fault):
    scan = level_land(faults=(fault,))
    z = scan.xyz[:, 2]
    assert (scan.label != 2).any()
    assert np.array_equal(scan.label, np.select([z < -0.59, z > 1.49], [7, 18], 2))


def test_normalised_ground_is_exactly_zero():
    scan = simulate("aerial", 0, world="mountain", scanner="linear", size=60, density=2, normalised=True)
    assert (scan.label == 2).any() and not scan.xyz[scan.label == 2, 2].any()


@pytest.mark.parametrize(
    ("kind", "choices", "cause"),
    [("lunar", {}, "aerial"), ("aerial", {"world": "moon"}, "quarry"), ("aerial", {"density": 0}, "above 0")],
)
def test_a_wrong_choice_is_named(kind, choices, cause):
    with pytest.raises(pp.SettingError, match=cause):
        simulate(kind, 0, **choices)


def test_torch_is_not_imported():
    code = "import sys, protopoint.simulation; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_command_writes_the_seeds_scans_and_replaces_nothing_unasked(tmp_path):
    def run(*more):
        return CliRunner().invoke(app, ["simulate", "aerial", "-o", str(tmp_path), "--seed", "7", *more])

    assert run("--scenes", "2").exit_code == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["aerial-00007.laz", "aerial-00008.laz", "classes.toml"]
    read, made = pp.read(tmp_path / "aerial-00008.laz"), simulate("aerial", 8)
    assert np.allclose(read.xyz, made.xyz, atol=1e-3) and same(replace(read, xyz=made.xyz), made)

    (tmp_path / "classes.toml").write_text("mine")
    assert "already exists" in str(run("--scenes", "3").exception)
    assert (tmp_path / "classes.toml").read_text() == "mine" and not (tmp_path / "aerial-00009.laz").exists()
    assert run("--scenes", "1", "--overwrite").exit_code == 0
    assert (tmp_path / "classes.toml").read_bytes() == class_file("aerial").read_bytes()


@pytest.mark.parametrize("kind", ["street", "indoor"])
def test_other_kinds_of_scan_are_not_taken_for_asprs_codes(kind, tmp_path):
    assert CliRunner().invoke(app, ["simulate", kind, "-o", str(tmp_path), "--scenes", "1"]).exit_code == 0
    assert not pp.read(tmp_path / f"{kind}-00000.laz").asprs
    classes = pp.ClassSet.read(tmp_path / "classes.toml", asprs=True)
    assert not classes.asprs and pp.load(kind, "cpu").classes == classes


def test_colour_is_added_without_changing_the_points_and_trees_are_greener_than_roofs():
    choices = {"world": "suburb", "scanner": "image-matching", "size": 70, "density": 6}
    plain, coloured = (simulate("aerial", 3, colour=flag, **choices) for flag in (False, True))
    assert plain.rgb is None and np.array_equal(plain.xyz, coloured.xyz)
    greenness = coloured.rgb[:, 1] / coloured.rgb.sum(axis=1)
    assert greenness[coloured.label == 5].mean() > greenness[coloured.label == 6].mean() + 0.01


def test_a_camera_sees_the_ground_under_a_roof_on_posts():
    def under_roofs(distorted):
        cloud = simulate("aerial", 3, world="village", scanner="image-matching", density=8.0, distorted=distorted)
        roofs, ground = (cloud.xyz[cloud.label == code] for code in (6, 2))
        gaps, nearest = KDTree(ground[:, :2]).query(roofs[:, :2])
        return np.count_nonzero((gaps < 0.1) & (roofs[:, 2] - ground[nearest, 2] > 2))

    assert under_roofs(True) > 10 * under_roofs(False) + 100
