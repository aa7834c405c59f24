import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import shell, sweep

import protopoint as pp
from protopoint.model import scan_kind
from protopoint.model.choice import Verdict
from protopoint.model.scan_kind import kind_of, kind_of_parts
from protopoint.simulation import simulate
from protopoint.vocabulary.points import turning

RNG = np.random.default_rng(0)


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


def ball(radius, points=20_000):
    xyz = RNG.normal(size=(points, 3))
    return radius * xyz / np.linalg.norm(xyz, axis=1, keepdims=True)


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
    "room in centimetres": (ROOM * 100, None),
    "street in centimetres": (sweep(64) * 100, None),
}


@pytest.mark.parametrize("name", SCANS)
def test_each_kind_is_told(name):
    xyz, kind = SCANS[name]
    assert kind_of(xyz) == kind


@given(st.sampled_from(list(SCANS)), st.floats(0, 7), st.floats(-6e6, 6e6), st.integers(0, 99))
def test_the_kind_does_not_depend_on_heading_place_order_or_misses(name, angle, shift, seed):
    xyz, kind = SCANS[name]
    moved = np.vstack([xyz @ turning(angle) + [shift, shift / 3, shift / 1e4], np.zeros((500, 3)), [[np.nan] * 3]])
    assert kind_of(np.random.default_rng(seed).permutation(moved)) == kind


@given(st.lists(st.tuples(*[st.sampled_from([0, 1, -2.5, 1e5, 1e300, np.inf, np.nan])] * 3)), st.integers(1, 2500))
def test_degenerate_clouds_get_an_answer(rows, copies):
    assert kind_of(np.tile(np.reshape(rows, (-1, 3)).astype(float), (copies, 1))) in ("aerial", None)


@pytest.mark.parametrize(
    ("kind", "scanner"),
    [("aerial", "image-matching"), ("aerial", "drone"), ("indoor", "hand-held"), ("indoor", "tripod"),
     ("street", "16"), ("street", "profiler")],
)  # fmt: skip
def test_simulated_scans(kind, scanner):
    assert {kind_of(simulate(kind, seed, scanner=scanner).xyz) for seed in range(2)} == {kind}


def test_only_a_slice_makes_it_read_on(monkeypatch):
    monkeypatch.setattr(scan_kind, "_LARGE", 25_000)
    xyz = storey(ceiling=True)
    parts = np.array_split(xyz[np.argsort(xyz[:, 2])], 4)
    assert kind_of(parts[0]) == "aerial" and kind_of_parts(parts) == "indoor"
    unread = iter([drone_survey(100, 4), ROOM])
    assert kind_of_parts(unread) == "aerial" and next(unread) is ROOM


def test_a_turned_room_on_its_side_is_refused():
    with pytest.raises(pp.DataError, match="--up y"):
        Verdict.of([pp.PointCloud((shell(30_000, [3, 2.6, 2.7]) @ turning(0.6))[:, [0, 2, 1]])])


@pytest.mark.parametrize(
    ("kind", "folders"), [("aerial", "aerial trees isprs crowns hard"), ("indoor", "office home"), ("street", "street")]
)
def test_real_scans(real_data, kind, folders):
    paths = [path for folder in folders.split() for path in sorted((real_data / folder).rglob("*"))]
    paths = [path for path in paths if path.suffix in (".laz", ".ply", ".bin")][::4]
    assert {Verdict.of([pp.read(path)]).kind for path in paths} == {kind}
