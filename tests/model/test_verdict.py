"""A scan's kind, unit and pose, on plain shapes, on simulated scans that training never saw, and on real ones."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import shell, sweep
from scipy.spatial.transform import Rotation

import protopoint as pp
from protopoint.model import verdict
from protopoint.model.choice import ready_model
from protopoint.model.classifier import scores
from protopoint.model.verdict import Verdict, levelled
from protopoint.simulation import simulate
from protopoint.training.scan_classifier.examples import examples_of
from protopoint.training.scan_classifier.fit import fit
from protopoint.training.scan_classifier.scenes import scene_of
from protopoint.vocabulary import frame
from protopoint.vocabulary.points import turning

RNG = np.random.default_rng(0)
Y_UP = frame.levelling("y").T
UNSEEN = 9000  # training takes the first few hundred seeds


def judged(xyz, expected=None, **stated):
    return Verdict.of([pp.PointCloud(xyz, **stated)], expected)


def thinned(xyz, cell):
    return xyz[np.unique(np.floor(xyz / cell) @ [1, 1e5, 1e10], return_index=True)[1]]


def drive(half_width):
    """Sweeps from along 60 m of road."""
    return np.vstack([sweep(16, half_width, 200) + np.array([x, 0, 0]) for x in np.linspace(0, 60, 40)])


def storey(ceiling):
    rooms = [shell(4000, [5, 4, 2.7], seed) + np.array([5.2 * (seed % 8), 4.2 * (seed // 8), 0]) for seed in range(32)]
    return (xyz := np.vstack(rooms))[ceiling | (xyz[:, 2] < 2.3)]


def drone_survey(side, density=400):
    """A field and a house, whose walls are seen too."""
    xyz = RNG.random((density * side**2, 3)) * [side, side, 0.05]
    xyz[(np.abs(xyz[:, :2] - side / 2) < side / 5).all(axis=1), 2] += 6
    house = shell(density * side**2 // 6, [0.4 * side, 0.4 * side, 6]) + np.array([0.3 * side, 0.3 * side, 0])
    return np.vstack([xyz, house[house[:, 2] > 0]])


def village(density, seed=0):
    """Rolling ground with flat roofs and trees, in 20,000 points."""
    rng, side = np.random.default_rng(seed), np.sqrt(20_000 / density)
    x, y, chance, height = rng.random((4, 20_000)) * [[side], [side], [1], [20]]
    roofs, trees = (x % 40 < 12) & (y % 40 > 25), (x % 40 > 2) & (y % 40 < 10) & (chance < 0.4)
    return np.column_stack([x, y, np.sin(x / 30) + 7 * roofs + height * trees])


def ball(radius, points=20_000):
    xyz = RNG.normal(size=(points, 3))
    return radius * xyz / np.linalg.norm(xyz, axis=1, keepdims=True)


def faces(*boxes):
    """Points on flat boxes, each given by two corners, at the same density."""
    areas = np.array([np.sort(np.ptp(box, axis=0))[1:].prod() for box in boxes])
    counts = (areas / areas.sum() * 20_000).astype(int)
    return np.vstack([RNG.uniform(*box, (count, 3)) for box, count in zip(boxes, counts, strict=True)])


ROOM = shell(30_000, [5, 4, 2.7])
SCANS = {
    "room": (ROOM, "indoor"),
    "room with no ceiling": (ROOM[ROOM[:, 2] < 2], "indoor"),
    "hall": (shell(60_000, [22, 15, 8]), "indoor"),
    "storey": (storey(ceiling=True), "indoor"),
    "storey with no ceiling": (storey(ceiling=False), "indoor"),
    "64 beams": (sweep(64), "street"),
    "16 beams": (sweep(16), "street"),
    "16 beams in the open": (sweep(16, half_width=1000), "street"),
    "drive": (drive(9), "street"),
    "drive, evenly thinned": (thinned(drive(9), 0.15), "street"),
    "drive in the open": (drive(1000), "street"),
    "drone over a garden": (drone_survey(12), "aerial"),
    "drone": (drone_survey(30, 150), "aerial"),
    "aircraft": (drone_survey(100, 4), "aerial"),
    "small object": (ball(0.1), None),
    "statue": (ball(1) * [1, 0.8, 3], None),
    "object in millimetres": (ball(80), None),
    "random points": (RNG.random((20_000, 3)) * [50, 50, 20], None),
    "random blob": (RNG.normal(size=(20_000, 3)) * 10, None),
}


@pytest.mark.parametrize("name", SCANS)
def test_each_kind_is_told(name):
    xyz, kind = SCANS[name]
    found = judged(xyz)
    assert (found.kind, found.up) == (kind, None)
    assert found.is_sure or np.ptp(xyz[:, 2]) < 1e-9  # a perfect plane shows neither its unit nor its upper side


@given(st.sampled_from(list(SCANS)), st.floats(0, 7), st.floats(-6e6, 6e6), st.integers(0, 99))
def test_the_kind_does_not_depend_on_heading_place_order_or_misses(name, angle, shift, seed):
    xyz, kind = SCANS[name]
    moved = np.vstack([xyz @ turning(angle) + [shift, shift / 3, shift / 1e4], np.zeros((500, 3)), [[np.nan] * 3]])
    found = judged(np.random.default_rng(seed).permutation(moved))
    assert (found.kind, found.up) == (kind, None)


@given(st.lists(st.tuples(*[st.sampled_from([0, 1, -2.5, 1e5, 1e300, np.inf, np.nan])] * 3)), st.integers(1, 2500))
def test_degenerate_clouds_get_an_answer(rows, copies):
    found = judged(np.tile(np.reshape(rows, (-1, 3)).astype(float), (copies, 1)))
    assert found.kind in ("aerial", None) and found.up is None


@pytest.mark.parametrize(
    ("kind", "choices"),
    [
        ("aerial", {"scanner": "image-matching"}),
        ("aerial", {"scanner": "drone", "world": "suburb"}),
        ("indoor", {"scanner": "hand-held", "tilt": 0.0}),
        ("indoor", {"scanner": "tripod"}),
        ("street", {"scanner": "16"}),
        ("street", {"scanner": "profiler"}),
        ("forest", {"scanner": "tripods", "size": 12}),
    ],
)
def test_simulated_scans(kind, choices):
    found = Verdict.of([simulate(kind, UNSEEN, **choices)])
    assert (found.kind, found.up, found.is_sure) == (kind, None, True)


def test_only_a_slice_makes_it_read_on(monkeypatch):
    monkeypatch.setattr(verdict, "_LARGE", 25_000)
    xyz = storey(ceiling=True)
    parts = [pp.PointCloud(part) for part in np.array_split(xyz[np.argsort(xyz[:, 2])], 4)]
    assert Verdict.of(parts[:1]).kind != "indoor" and Verdict.of(parts).kind == "indoor"
    unread = iter([pp.PointCloud(drone_survey(100, 4)), parts[0]])
    assert Verdict.of(unread).kind == "aerial" and next(unread) is parts[0]


@given(st.sampled_from([0.15, 1, 10, 100, 1000]), st.integers(0, 1000))
def test_a_survey_passes_in_metres_and_is_refused_in_millimetres_or_centimetres(density, seed):
    xyz = village(density, seed)
    assert levelled(pp.PointCloud(xyz)).up is None
    for units, scale in (("mm", 1000), ("cm", 100)):
        with pytest.raises(pp.DataError, match="--units"):
            ready_model(judged(xyz * scale))
        if density < 1000:  # the densest is only 4 m wide, and looks like no place in any unit
            with pytest.raises(pp.DataError, match=f"can't be in metres.*--units {units}"):
                levelled(pp.PointCloud(xyz * scale))
        for stated in ({"units": units}, {"units": "m"}, {"crs": "EPSG:2154"}):
            assert "--units" not in str(judged(xyz * scale, **stated).doubt)


@pytest.mark.parametrize(("kind", "scanner", "told"), [("street", "32", "cm mm ft"), ("indoor", "fused", "cm mm")])
def test_following_the_advice_on_units_gives_the_right_model(kind, scanner, told):
    metres = simulate(kind, UNSEEN, scanner=scanner).xyz
    for units in told.split():
        xyz = metres / frame.METRES_PER[units]
        with pytest.raises(pp.DataError, match="in metres") as refusal:
            ready_model(judged(xyz))
        assert re.search(r"--units (\w+)", str(refusal.value))[1] == units
        assert ready_model(judged(xyz, units=units)) == kind


@pytest.mark.parametrize(
    "stated", [{"units": "m"}, {"up": "z"}, {"units": "cm", "up": "y"}, {"crs": "EPSG:2154"}], ids=str
)
def test_no_refusal_asks_for_what_was_stated(stated):
    settled, refusals = ("units", "up") if "crs" in stated else tuple(stated), []
    for xyz in (ball(0.1), ball(80), ROOM * 100, ROOM @ Y_UP, village(10) @ Y_UP * 1000):
        found = judged(xyz, **stated)
        assert found.up is None or "up" not in settled
        try:
            ready_model(found)
        except pp.DataError as error:
            refusals.append(str(error))
    assert refusals and not [text for text in refusals for option in settled if f"--{option}" in text]


@settings(max_examples=40)
@given(st.sampled_from([16, 64]), st.floats(8, 40), st.floats(0, 360), st.sampled_from(["z", "-z", "y", "-y"]))
def test_a_sweep_is_levelled_from_any_pose(beams, tilt, heading, axis):
    turn = Rotation.from_euler("zyz", (heading, tilt, 3 * heading), degrees=True).as_matrix().T
    turn = turn @ frame.levelling(axis).T
    found = judged(sweep(beams) @ turn)
    assert found.kind == "street" and frame.levelling(found.up)[:, 2] @ turn[2] > np.cos(np.radians(2))


@pytest.mark.parametrize(
    "xyz", [village(0.15), village(10), shell(20_000, [4, 6, 2.6])], ids=["sparse", "dense", "room"]
)
def test_y_up_is_levelled_or_refused_unless_the_axis_is_given(xyz):
    for scale, units in ((1, None), (1000, "mm")):
        found = judged(xyz @ Y_UP * scale, units=units)
        assert found.up == "y" or "--up y" in found.doubt.advice
    for up in ("y", "z"):
        assert levelled(cloud := pp.PointCloud(xyz @ Y_UP, up=up)) is cloud


@pytest.mark.parametrize(
    "xyz",
    [
        shell(20_000, [30, 1.5, 2.8]),
        faces([(0, 0, 0), (40, 0.05, 20)], [(0, 0, 0), (40, 3, 0)]),
        faces([(0, 0, 0), (40, 0, 12)], [(0, 3, 0), (40, 3, 12)], [(0, 0, 0), (40, 3, 0)]),
        faces([(0, 0, 0), (300, 1, 120)], [(0, -20, 0), (300, 0, 0)]),
        village(10) * [1, 0.02, 1],
        np.zeros((5000, 3)),
        np.full((5000, 3), np.nan),
    ],
    ids=["corridor", "facade", "alley", "cliff", "slice", "one place", "no place"],
)
def test_upright_scans_that_are_mostly_wall_are_left_as_they_are(xyz):
    assert levelled(cloud := pp.PointCloud(xyz)) is cloud


@pytest.mark.parametrize(
    ("stated", "pose", "said"),
    [
        ({}, np.eye(3), "be in metres and have z up. If that is wrong, give --units or --up"),
        ({"units": "m"}, np.eye(3), "have z up. If that is wrong, give --up"),
        ({}, Y_UP, "be in metres. If that is wrong, give --units"),
        ({"crs": "EPSG:2154"}, np.eye(3), ""),
    ],
)
def test_the_user_is_told_what_was_assumed(caplog, stated, pose, said):
    with caplog.at_level("INFO", "protopoint"):
        levelled(pp.PointCloud(sweep() @ pose, **stated))
    assert caplog.text.partition("is taken to ")[2].strip() == said


def test_a_hill_is_never_levelled_for_the_aerial_model_or_on_a_map():
    tilted = Rotation.from_euler("y", 20, degrees=True).apply(sweep())
    assert judged(tilted).up is not None
    assert judged(tilted, "aerial").up is None
    assert judged(tilted + np.array([650_000, 6_860_000, 40])).up is None
    assert judged(tilted, crs="EPSG:2154").up is None


def test_training_gives_weights_like_the_bundled_ones():
    examples = list(examples_of("street", scene_of("street", UNSEEN), 20, 0))
    weights, bundled = fit(examples, epochs=2), scores.bundled_weights()
    assert {name: values.shape for name, values in weights.items()} == {name: bundled[name].shape for name in bundled}
    assert all(np.isfinite(values).all() for values in weights.values())


@pytest.mark.parametrize(
    ("kind", "folders"),
    [("aerial", "aerial trees isprs crowns hard"), ("indoor", "office home"), ("street", "street sensors"),
     ("forest", "forest")],
)  # fmt: skip
def test_real_scans_are_told_even_without_their_crs(real_data, kind, folders):
    paths = [path for folder in folders.split() for path in sorted((real_data / folder).rglob("*"))]
    for path in [path for path in paths if path.suffix in (".laz", ".ply", ".bin")][2::4]:
        found = judged(pp.read(path).metres())
        assert (found.kind, found.is_sure) == (kind, True), path
        # A few of the homes were scanned askew.
        assert found.up is None or "home" in path.parts, path


def test_a_real_survey_with_y_up_is_levelled(real_data):
    assert levelled(pp.read(real_data / "odd" / "y_up.ply")).up == "y"
