"""The many scans that one scene could have been: cut, thinned, repeated, or with some classes taken out."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from protopoint.model.classifier.sample import SIZE
from protopoint.simulation import codes
from protopoint.simulation.indoor import solids
from protopoint.simulation.rng import Rng
from protopoint.training.scan_classifier.scenes import Scene
from protopoint.vocabulary.points import turning

_IN_HAND = 2 * SIZE  # points, once a scene is cut
_AIRBORNE, _CLOSE_RANGE = 140, 220  # points a square metre: woods are aerial below the one, and forest above the other
_STREET_GROUND, _STREET_BUILDING = [40, 44, 48, 60, 72], 50
_FOREST_GROUND, _UNDERGROWTH = 2, 3
_DRIVES = ("profiler", "built-up", "stacked")


def aerial(scene: Scene, rng: Rng) -> tuple[Scene, str]:
    treatment = rng.pick({"whole": 3, "cut": 3, "strip": 1.5, "repeated": 1.5, "trees": 0.9, "scraps": 0.7})
    if treatment == "cut":
        scene = _cut(scene, rng, least=10)
    elif treatment == "strip":
        scene = _strip(scene, rng, rng.scale(4, 60))
    elif treatment == "repeated":
        scene = _repeated(scene, rng.randint(1, 7), rng.randint(2, 7))
    elif treatment == "scraps":
        scene = _scraps(scene, rng)
    elif treatment == "trees":
        trees = scene.where((scene.label == codes.VEGETATION) & (scene.instance > 0))
        scene = _some_objects(trees, rng, round(rng.scale(3, 40))) if len(trees) > 1000 else scene
    if rng.chance(0.18):
        scene = _without(scene, rng.choice([[3, 4, 5], [3, 4, 5, 6], [codes.WATER], [codes.GROUND, 3, codes.WATER]]))
    taller = rng.scale(0.75, 1.4) if rng.chance(0.88) else rng.scale(1.4, 2.2)
    scene = _stretched(scene.thinned(_IN_HAND), rng.scale(0.75, 1.4), taller)
    if rng.chance(0.25):
        scene = _in_relief(scene, rng)
    density = _density(scene)
    wanted = rng.pick({density: 4, density * rng.scale(0.02, 1): 2, rng.scale(2, 100): 3, rng.scale(100, 1500): 1.3})
    is_wooded = np.mean(scene.label == codes.VEGETATION) > 0.55 and np.mean(scene.label == codes.BUILDING) < 0.01
    if is_wooded and "image" not in scene.name and treatment != "scraps":
        if wanted > _CLOSE_RANGE and len(scene) >= SIZE and density > 3:
            return _denser(scene, wanted / density), "forest"
        wanted = min(wanted, _AIRBORNE)
    if treatment == "scraps":
        wanted = density * rng.scale(0.1, 2)
    if rng.chance(0.15):
        scene = _with_strays(scene, rng, rng.scale(10, 400))
    return _denser(scene, wanted / density), "aerial"


def street(scene: Scene, rng: Rng) -> tuple[Scene, str]:
    is_drive = scene.name.endswith(_DRIVES)
    if rng.chance(0.15):
        others = np.setdiff1d(scene.label[:2000], _STREET_GROUND + [_STREET_BUILDING] * rng.chance(0.7)).tolist()
        scene = _without(scene, rng.pick({tuple(others): 4, tuple(_STREET_GROUND): 1}))
    if rng.chance(0.2):
        scene = _most_or_all(scene, np.hypot(scene.xyz[:, 0], scene.xyz[:, 1]) < rng.scale(14, 60))
    if rng.chance(0.12):
        bearings = np.arctan2(scene.xyz[:, 1], scene.xyz[:, 0] * rng.sign())
        scene = _most_or_all(scene, np.abs(bearings) < rng.uniform(0.6, 1.7))
    if is_drive and rng.chance(0.15):  # one side of the road
        scene = _most_or_all(scene, scene.xyz[:, 1] * rng.sign() > rng.uniform(-2, 3))
    if is_drive and rng.chance(0.2):
        scene = _cut(scene, rng, least=15)
    elif rng.chance(0.5 if is_drive else 0.1):
        scene, is_drive = _driven(scene, rng), True
    if rng.chance(0.2):
        scene = scene.thinned(3 * _IN_HAND).evened(rng.scale(0.08, 0.4))
    scene = _stretched(scene.thinned(_IN_HAND), rng.scale(0.8, 1.3), rng.scale(0.85, 1.2))
    if not is_drive and rng.chance(0.3):
        scene = _seen_farther(scene, rng)
    if rng.chance(0.2):
        scene = _built_higher(scene, rng)
    if is_drive and rng.chance(0.5):  # a single sweep leans with its vehicle, so its ground is level
        scene = _on_a_hill(scene, rng, 13)
    if rng.chance(0.06):
        scene = _with_strays(scene, rng, rng.scale(3, 50))
    return _denser(scene, rng.pick({1.0: 6, rng.scale(0.03, 1): 2, rng.scale(1, 100 if is_drive else 4): 2})), "street"


def indoor(scene: Scene, rng: Rng) -> tuple[Scene, str]:
    if rng.chance(0.08):
        scene = scene.where(scene.label <= solids.WALL) if np.mean(scene.label <= solids.WALL) > 0.3 else scene
    if rng.chance(0.2):
        scene = _without(scene, [solids.CEILING, solids.BEAM])
    treatment = rng.pick({"whole": 4.5, "cut": 3, "repeated": 1, "hall": 1})
    if treatment == "cut":
        scene = _cut(scene, rng, least=1.6)
    elif treatment == "repeated":
        scene = _repeated(scene, rng.randint(1, 6), rng.randint(2, 9))
    elif treatment == "hall":
        scene = _stretched(scene, wider := rng.scale(1.3, 5), rng.uniform(1, min(wider, 3.5)))
    scene = _stretched(scene.thinned(_IN_HAND), rng.scale(0.7, 1.25), rng.scale(0.88, 1.15))
    if rng.chance(0.2):
        storeys, rise = round(rng.scale(1.6, 8)), np.ptp(scene.xyz[:, 2]) + rng.uniform(0.05, 0.6)
        lifts = rng.many.integers(storeys, size=(len(scene), 1)) * np.array([0, 0, rise])
        scene = _denser(scene.at(scene.xyz + lifts), storeys)
    if rng.chance(0.06):
        scene = _with_strays(scene, rng, rng.scale(0.5, 10))
    return _denser(scene, rng.pick({1.0: 4, rng.scale(0.02, 1): 3, rng.scale(1, 300): 2})), "indoor"


def forest(scene: Scene, rng: Rng) -> tuple[Scene, str]:
    treatment = rng.pick({"whole": 3, "cut": 3, "repeated": 1.2, "trees": 1.8, "tree": 1.2})
    trees = scene.where(scene.instance > 0)
    if treatment == "cut":
        scene = _cut(scene, rng, least=6)
    elif treatment == "repeated":
        scene = _repeated(scene, rng.randint(1, 4), rng.randint(2, 4))
    elif treatment == "tree" and len(trees):
        scene = _some_objects(trees, rng, 1)
    elif treatment == "trees" and len(trees):
        chosen = _some_objects(trees, rng, rng.randint(3, 20))
        is_near = (np.abs(scene.xyz[:, :2] - chosen.xyz[:, :2].mean(axis=0)) < rng.uniform(5, 12)).all(axis=1)
        scene = scene.where(np.isin(scene.instance, chosen.instance) | is_near & (scene.label == _FOREST_GROUND))
    if rng.chance(0.4):  # as cleaning or thinning leaves it
        share = rng.choice([0, rng.scale(0.02, 0.5)])
        is_low = np.isin(scene.label, [_FOREST_GROUND, _UNDERGROWTH])
        scene = scene.where(~is_low | (rng.many.random(len(scene)) < share))
    if rng.chance(0.3):
        scene = scene.thinned(3 * _IN_HAND).evened(rng.scale(0.05, 0.3))
    scene = _stretched(scene.thinned(_IN_HAND), rng.scale(0.65, 1.4), rng.scale(0.7, 1.5))
    if rng.chance(0.3):
        scene = _on_a_hill(scene, rng, 25)
    scene = _denser(scene, rng.scale(_CLOSE_RANGE, 30_000) / _density(scene))
    return _with_strays(scene, rng, rng.scale(3, 50)) if rng.chance(0.06) else scene, "forest"


VARIATIONS: dict[str, Callable[[Scene, Rng], tuple[Scene, str]]] = {
    "aerial": aerial,
    "street": street,
    "indoor": indoor,
    "forest": forest,
}


def _density(scene: Scene) -> float:
    """Points a square metre, where there are any."""
    side = np.sqrt(np.ptp(scene.xyz[:, 0]) * np.ptp(scene.xyz[:, 1])) / 16 + 1e-6
    squares = len(np.unique(np.floor(scene.xyz[:2000, :2] / side) @ [1, 1e4]))
    return len(scene) * scene.weight / (squares * side**2)


def _denser(scene: Scene, factor: float) -> Scene:
    return scene.standing_for(max(len(scene) * scene.weight * factor, 150))


def _without(scene: Scene, labels: list[int] | tuple[int, ...]) -> Scene:
    return _most_or_all(scene, ~np.isin(scene.label, labels))


def _most_or_all(scene: Scene, chosen: np.ndarray) -> Scene:
    """The chosen points, unless they are too few to be a scan."""
    return scene.where(chosen) if chosen.mean() > 0.1 else scene


def _with_strays(scene: Scene, rng: Rng, reach: float) -> Scene:
    """Some points are false echoes, up to `reach` metres above the scene, below it, or both."""
    is_stray = rng.many.random(len(scene)) < rng.scale(0.002, 0.08)
    lowest, highest = rng.choice([(-1, 1), (-1, rng.random()), (0, 1), (-1, 0), (0.9, 1)])
    lifts = is_stray * rng.many.uniform(lowest, highest, len(scene)) * reach
    return scene.at(scene.xyz + np.outer(lifts, [0, 0, 1]))


def _scraps(scene: Scene, rng: Rng) -> Scene:
    """Plots and slivers that lie far apart, as a file of samples or the rim of a survey holds them."""
    pieces = [_cut(scene, rng, least=15).thinned(_IN_HAND)]
    gap, size = rng.scale(50, 2000), len(pieces[0])
    for _ in range(rng.randint(1, 5)):
        is_sliver = rng.chance(0.5)
        piece = _strip(scene, rng, 4) if is_sliver else _cut(scene, rng, least=15)
        piece = piece.thinned(max(round(size * rng.scale(0.02, 1)), 1))
        longer = rng.scale(1, 10) if is_sliver else 1
        pieces.append(piece.at(piece.xyz * longer ** np.array([1, 1, 0]) + rng.many.normal(0, gap, 3) * [1, 1, 0.03]))
    order = rng.many.permutation(sum(map(len, pieces)))
    xyz, label, instance = (np.concatenate(column)[order] for column in zip(*map(_columns, pieces), strict=True))
    return replace(pieces[0], xyz=xyz, label=label, instance=instance)


def _columns(scene: Scene) -> tuple[np.ndarray, ...]:
    return scene.xyz, scene.label, scene.instance


def _stretched(scene: Scene, across: float, up: float) -> Scene:
    return scene.at(scene.xyz * [across, across, up])


def _on_a_hill(scene: Scene, rng: Rng, steepest: float) -> Scene:
    """The ground climbs, mostly along x, while walls and stems stay upright."""
    uphill = turning(rng.gauss(0, 0.4))[0] * rng.sign() * math.tan(math.radians(steepest * rng.random() ** 1.3))
    return scene.at(scene.xyz + np.outer(scene.xyz @ uphill, [0, 0, 1]))


def _in_relief(scene: Scene, rng: Rng) -> Scene:
    """Under it are mountains, or a terrace with a steep face."""
    size = np.ptp(scene.xyz[:, :2], axis=0).max()
    wavelength = size * rng.scale(0.4, 4)
    heights = rng.field(scene.xyz[:, 0], scene.xyz[:, 1], wavelength)
    if rng.chance(0.35):
        heights = np.clip((heights - np.median(heights)) * rng.scale(1, 8), -0.5, 0.5)
    return scene.at(scene.xyz + np.outer(heights * min(wavelength * rng.scale(0.01, 0.2), 200), [0, 0, 1]))


def _seen_farther(scene: Scene, rng: Rng) -> Scene:
    """As by a scanner of longer range: what is distant recedes along its rays, and what is near stays."""
    beyond = np.hypot(scene.xyz[:, 0], scene.xyz[:, 1]) / rng.scale(4, 25)
    return scene.at(scene.xyz * beyond.clip(1, 30)[:, None] ** rng.uniform(0.15, 0.6))


def _built_higher(scene: Scene, rng: Rng) -> Scene:
    """What stands over the traffic is taller."""
    overhead = (scene.xyz[:, 2] - np.quantile(scene.xyz[:2000, 2], 0.2) - 2).clip(0)
    return scene.at(scene.xyz + np.outer(overhead * rng.scale(0.3, 3), [0, 0, 1]))


def _plan_around_a_point(scene: Scene, rng: Rng) -> np.ndarray:
    """(2, N): how far each point is from one of them, along two level directions."""
    axes = turning(rng.angle() * rng.chance(0.4) + math.pi / 2 * rng.chance(0.5))[:2].astype(np.float32)
    return np.abs(axes @ (scene.xyz - rng.choice(scene.xyz[:100])).T)


def _cut(scene: Scene, rng: Rng, least: float) -> Scene:
    along, across = _plan_around_a_point(scene, rng)
    half = max(along[:500].max() * rng.scale(0.2, 0.8), least / 2)
    if rng.chance(0.2):
        return scene.where(np.hypot(along, across) < half)
    return scene.where((along < half * rng.scale(1, 2)) & (across < half))


def _strip(scene: Scene, rng: Rng, width: float) -> Scene:
    strip = scene.where(_plan_around_a_point(scene, rng)[0] < width / 2)
    return strip if len(strip) > 1500 else scene


def _some_objects(scene: Scene, rng: Rng, count: int) -> Scene:
    """The object of one point, and its neighbours."""
    ids = scene.instance[np.argsort(np.hypot(*(scene.xyz[:5000, :2] - scene.xyz[rng.randrange(len(scene)), :2]).T))]
    nearest = ids[np.sort(np.unique(ids, return_index=True)[1])]
    return scene.where(np.isin(scene.instance, nearest[:count]))


def _repeated(scene: Scene, rows: int, columns: int) -> Scene:
    """Mirrored, so that the ground runs on. Each point goes to one of the copies."""
    scene = scene.thinned(_IN_HAND)
    low, high = np.quantile(scene.xyz[:2000, :2], [0.005, 0.995], axis=0)
    copy = np.column_stack(np.divmod(np.arange(len(scene)) % (rows * columns), columns))
    within = np.where(copy % 2, high - scene.xyz[:, :2], scene.xyz[:, :2] - low)
    xyz = np.column_stack([within + copy * (high - low), scene.xyz[:, 2]])
    return replace(scene, xyz=xyz, weight=scene.weight * rows * columns)


def _driven(scene: Scene, rng: Rng) -> Scene:
    """Copies along a route that bends, turns corners, climbs and has gaps."""
    scene, copies = scene.thinned(_IN_HAND), round(rng.scale(2, 30))
    step = np.ptp(np.quantile(scene.xyz[:2000, 0], [0.1, 0.9])) * rng.uniform(0.3, 1.1)
    xyz, place, heading, climb = np.empty((len(scene), 3)), np.zeros(3), 0.0, rng.scale(0.003, 0.05)
    for copy in range(copies):
        xyz[copy::copies] = scene.xyz[copy::copies] * [rng.sign(), rng.sign(), 1] @ turning(heading) + place
        place += step * rng.pick({1: 15, 3: 1}) * (turning(heading)[0] + [0, 0, rng.gauss(0, climb)])
        heading += rng.gauss(0, 0.05) + rng.chance(0.12) * rng.sign() * math.pi / 2
    return replace(scene, xyz=xyz, weight=scene.weight * copies)
