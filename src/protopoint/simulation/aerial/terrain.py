"""Bare earth and water: the relief, and the landforms cut into it."""

import math

import numpy as np

from protopoint.simulation.world import BUILT, DRY, PAVED, TENDED, WET, Plot, World


def relief(world: World, slope: float) -> None:
    """Fractal hills whose usual gradient is `slope`."""
    rng = world.rng
    hillside, persistence, ridged = rng.random(), rng.uniform(0.5, 0.85), rng.chance(0.6)
    world.height += slope * hillside * world.anywhere(0, 0).local(world.x, world.y)[0]
    wavelength, gradient = rng.scale(90, 500), slope * (0.2 + 0.75 * math.sqrt(1 - hillside**2))
    while wavelength > 2.5 * world.step:
        octave = world.field(wavelength)
        if ridged and wavelength > 25:  # sharp crests or gullies
            octave = rng.sign() * np.sqrt(octave * octave + rng.scale(0.001, 0.1))
        world.height += gradient * wavelength / math.tau * octave
        wavelength, gradient = wavelength / 2.3, gradient * persistence
    bumps = rng.scale(0.006, 0.06) * (1 + 3 * slope) if slope else rng.uniform(0, 0.005)
    world.height += bumps * (world.field(rng.uniform(3, 9)) + 0.5 * world.field(max(1.2, 2.5 * world.step)))
    world.shine[:] = rng.uniform(0.25, 0.55) * np.exp(rng.uniform(0.05, 0.3) * world.patches(rng.scale(8, 80)))


def _ramp(values: np.ndarray) -> np.ndarray:
    return np.clip(values, 0, 1)


def _across(world: World, line: Plot, wander: float) -> np.ndarray:
    """The signed distance from a line that winds by about `wander`."""
    distance, wavelength = line.local(world.x, world.y)[1], world.rng.uniform(12, 25) * max(wander, 2)
    return distance + wander * (world.field(wavelength) + 0.2 * world.field(wavelength / 4))


def _inside(world: World, plot: Plot, ragged: float) -> np.ndarray:
    """How far within a plot's outline each node is: square if man-made, rounder if ragged."""
    u, v = plot.local(world.x, world.y)
    if not ragged:
        return np.minimum(plot.a - np.abs(u), plot.b - np.abs(v))
    return plot.b * (1 - np.sqrt((u / plot.a) ** 2 + (v / plot.b) ** 2) + ragged * world.patches(3 * plot.b))


def _lay_bare(world: World, mask: np.ndarray, use: int = TENDED) -> None:
    world.use[mask] = np.maximum(world.use[mask], use)


def _gradient(world: World) -> float:
    """Of a rock face: 45 to 88 degrees."""
    return math.tan(math.radians(world.rng.uniform(45, 88)))


def cliff(world: World) -> None:
    rng = world.rng
    highest = min(60, max(world.size / 2, 7))
    drop, gradient = rng.choice([rng.scale, rng.uniform])(4, highest), _gradient(world)
    distance = _across(world, world.anywhere(0, 0, 0.25), rng.scale(0.2, 12))
    if rng.chance(0.7):
        distance += rng.scale(0.1, 0.8) * world.patches(rng.scale(4, 15))
    face = _ramp(distance * gradient / drop)
    scree = rng.choice([0, 0.1, 0.25]) * _ramp(1 + distance / (0.6 * drop))
    world.height += drop * np.maximum(face, scree) * (1 + rng.choice([0, 0.2]) * world.field(12 * drop))
    _lay_bare(world, (face > 0) & (face < 1) & (gradient > 1.7 or rng.chance(0.5)))


def bank(world: World) -> None:
    """A step, a dyke, a ditch or a gully."""
    rng = world.rng
    rise, gradient = rng.scale(0.4, 7), rng.scale(0.35, 2.5)
    distance = _across(world, world.anywhere(0, 0), rng.scale(0.05, 10))
    if rng.chance(0.4):
        world.height += rise * _ramp(distance * gradient * rng.choice([1, 8]) / rise)
    else:
        world.height += rng.sign() * rise * _ramp(1 - (np.abs(distance) - rng.scale(0.2, 5)) * gradient / rise)


def gullies(world: World) -> None:
    """A net of ravines, or turned over, of sharp ridges."""
    rng = world.rng
    wavelength = rng.scale(70, 350)
    u, v = world.anywhere(0, 0).local(world.x, world.y)
    away = np.abs(rng.field(u / rng.uniform(1, 2.5), v, wavelength) + 0.12 * world.field(wavelength / 4))
    width, gradient = rng.uniform(0.3, 1.2), rng.scale(0.25, 1.1)
    world.height += rng.choice([1, 1, -1]) * gradient * wavelength / math.tau * width * np.tanh(away / width)


def terraces(world: World) -> None:
    rng = world.rng
    rise, riser = rng.scale(0.8, 6), rng.scale(0.03, 0.4)
    level = world.height / rise
    stepped = rise * (np.floor(level) + _ramp((level % 1 - 0.5) / riser + 0.5))
    share = _ramp(3 * (world.field(world.size * 1.5) + rng.uniform(0, 2))) * rng.uniform(0.8, 1)
    world.height += share * (stepped - world.height)


def quarry(world: World) -> None:
    """A pit, or a spoil heap, in benches."""
    rng = world.rng
    radius = world.size * rng.uniform(0.15, 0.45)
    plot = world.anywhere(radius * rng.uniform(1, 1.8), radius, 0.25)
    depth = _inside(world, plot, rng.uniform(0.04, 0.2))
    bench, gradient, way = rng.scale(2.5, 22), _gradient(world), -1 if rng.chance(0.8) else 1
    tread = bench / gradient + rng.scale(3, 25)
    steps = np.minimum(depth / tread, rng.randint(1, 6))
    worked = bench * (np.floor(steps) + _ramp(steps % 1 * tread * gradient / bench))
    rubble = rng.scale(0.02, 0.3) * world.patches(8) + rng.scale(0.3, 4) * _ramp(world.field(35) - 1.2)
    surface = world.ground(plot.x, plot.y) + way * worked + rubble
    dug = way * surface > way * world.height
    world.height[dug] = surface[dug]
    _lay_bare(world, dug & (world.patches(40) < rng.uniform(0.5, 3)), rng.choice([TENDED, PAVED]))


def platform(world: World) -> None:
    """A mesa, a knoll or made ground: raised and level, yet not a roof."""
    rng = world.rng
    radius, natural = world.size * rng.scale(0.05, 0.35), rng.chance(0.65)
    plot = world.anywhere(radius * rng.uniform(1, 2.5), radius)
    rise, gradient = rng.scale(1, min(max(radius, 2), 30 if natural else 8)), rng.scale(0.5, 8 if natural else 2.5)
    share = _ramp(_inside(world, plot, natural * rng.uniform(0.08, 0.25)) * gradient / rise)
    top = world.ground(plot.x, plot.y) + rise + rng.scale(0.02, 0.3) * world.patches(20)
    world.height += share * np.maximum(top - world.height, 0)


def bastion(world: World) -> None:
    """Earth behind sheer walls, as in a fort, a citadel or a raised garden. Its top is uneven, as no roof is."""
    rng = world.rng
    radius = min(world.size * rng.uniform(0.1, 0.35), 90)
    plot = world.anywhere(radius * rng.uniform(1, 1.8), radius, 0.25)
    inside = _inside(world, plot, 0)
    for _ in range(rng.randint(0, 4)):
        corner = plot.within(rng, 0, 0).grown(radius * rng.uniform(0.2, 0.7))._replace(heading=rng.angle())
        inside = np.maximum(inside, _inside(world, corner, 0))
    rampart = rng.scale(0.3, 4) * _ramp(1.3 - np.abs(inside / rng.uniform(3, 12) - 1))
    mounds = rng.scale(0.15, 1.5) * world.field(rng.scale(20, 70)) + rng.scale(0.03, 0.25) * world.patches(8)
    wall = rng.scale(2, 14)
    top = world.ground(plot.x, plot.y) + wall + rampart + mounds
    for _ in rng.times(1.5):  # sunken yards and passages
        yard = plot.within(rng, rng.scale(2, 20), rng.scale(1.5, 8))
        top -= min(rng.uniform(2, 5), wall) * (_inside(world, yard, 0) > 0)
    world.height += _ramp(inside * rng.scale(1.5, 30) / wall) * np.maximum(top - world.height, 0)
    _lay_bare(world, (inside > -2) & rng.chance(0.7), rng.choice([TENDED, BUILT]))


def retaining_walls(world: World) -> None:
    """Level plots cut into a slope and built out from it, as in a hill town."""
    rng = world.rng
    heading = rng.angle()
    for _ in range(min(int(world.size**2 / rng.uniform(1200, 5000)) + 1, 60)):
        plot = world.anywhere(rng.scale(8, 50), rng.scale(5, 25), 0)._replace(heading=heading + rng.gauss(0, 0.2))
        level = world.ground(plot.x, plot.y) + rng.gauss(0, 1)
        world.grade(plot, level, rng.gauss(0, 0.03), rng.choice([0.8, 20, 20]))


def rocks(world: World) -> None:
    """Outcrops and boulders."""
    rng = world.rng
    region = _ramp(world.patches(rng.scale(25, 150)) + rng.uniform(-0.8, 0.8))
    for wavelength in (rng.scale(8, 30), max(rng.scale(2, 7), 3 * world.step)):
        lumps = np.maximum(world.patches(wavelength) - rng.uniform(0, 1.6), 0) ** rng.uniform(0.5, 1)
        world.height += region * lumps * wavelength * rng.uniform(0.03, 0.16)


def dunes(world: World) -> None:
    rng = world.rng
    wavelength = rng.scale(12, 90)
    phase = _across(world, world.anywhere(0, 0), wavelength / 4) / wavelength % 1
    crest = np.minimum(phase / 0.72, (1 - phase) / 0.28) ** 1.4
    world.height += crest * wavelength * rng.uniform(0.04, 0.12) * _ramp(0.7 + 0.3 * world.field(2 * wavelength))


def _flood(world: World, ashore: np.ndarray, freeboard: float, gradient: float) -> None:
    """Fills the land where `ashore`, the distance from the water's edge, is negative."""
    rng, near = world.rng, (ashore < 2 * world.step) & (world.water == DRY)
    if not (near & (ashore < 0)).any():
        return
    level = float(world.height[near].min()) - freeboard
    bank_width = (float(np.median(world.height[near])) - level) / gradient
    shaped = level + (world.height - level) * _ramp(ashore / bank_width) + np.clip(ashore * gradient, -0.3, 0)
    world.height[:] = np.where(world.water == DRY, shaped, world.height)
    world.water[near] = level
    _lay_bare(world, ashore < 0, WET)
    if gradient < 2 and rng.chance(0.4):
        reeds = (np.abs(ashore) < rng.scale(1, 10) * (world.patches(30) + 0.3)) & (ashore > -3)
        world.herbs[reeds], world.herb_density[reeds] = rng.uniform(0.8, 3), rng.scale(0.5, 4)
        _lay_bare(world, reeds, BUILT)


def _levellest(world: World, a: float, b: float, edge: float) -> Plot:
    """Of a few places for water, the one that needs the least digging."""
    places = [world.anywhere(a, b, edge) for _ in range(6)]
    return min(places, key=lambda place: np.ptp(world.span(world.height, place)))


def river(world: World) -> Plot:
    """A river, or a canal between quays. Returns its course."""
    rng = world.rng
    course = _levellest(world, world.size, rng.scale(2, max(3, min(60, world.size / 5))), 0.25)
    canal = rng.chance(0.35)
    ashore = np.abs(_across(world, course, 0 if canal else rng.scale(0.5, 8))) - course.b
    _flood(world, ashore, rng.scale(0.2, 4), rng.choice([0.7, 30, 30]) if canal else rng.scale(0.15, 2))
    return course


def lake(world: World) -> None:
    rng = world.rng
    radius = world.size * rng.scale(0.06, 0.45)
    inside = _inside(world, _levellest(world, radius * rng.uniform(1, 2), radius, 0), rng.choice([0, 0.1, 0.2, 0.3]))
    _flood(world, -inside, rng.scale(0.1, 2), rng.scale(0.05, 1.5))


def sea(world: World) -> None:
    rng = world.rng
    ashore = _across(world, world.anywhere(0, 0, 0.25), rng.scale(0.2, 15))
    if world.height[ashore < 0].sum() * (ashore >= 0).sum() > world.height[ashore >= 0].sum() * (ashore < 0).sum():
        ashore = -ashore  # the sea is on the lower side
    _flood(world, ashore, rng.scale(0.4, 5), rng.scale(0.03, 8))


def island(world: World) -> None:
    rng = world.rng
    radius = world.size * rng.uniform(0.2, 0.42)
    inside = _inside(world, world.anywhere(radius * rng.uniform(1, 1.6), radius, 0.4), rng.uniform(0.06, 0.2))
    _flood(world, inside, rng.scale(0.5, 12), rng.scale(0.15, 6))


def ditches(world: World) -> None:
    """A polder's."""
    rng = world.rng
    u, v = world.anywhere(0, 0).local(world.x, world.y)
    apart, half = rng.scale(18, 90), max(rng.scale(0.5, 4), 0.7 * world.step)
    ashore = np.minimum(np.abs(v % apart - apart / 2) - half, np.abs(u) - half * rng.uniform(1, 3))
    _flood(world, ashore, rng.uniform(0.15, 1), rng.uniform(0.4, 1.5))
