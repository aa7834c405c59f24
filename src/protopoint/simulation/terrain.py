"""Bare earth and water: the relief, and the landforms cut into it."""

import math

import numpy as np

from protopoint.simulation.world import BUILT, DRY, PAVED, TENDED, WET, Plot, World


def relief(world: World, slope: float) -> None:
    """Fractal hills whose usual gradient is `slope`."""
    dice = world.dice
    hillside, persistence, ridged = dice.random(), dice.uniform(0.5, 0.85), dice.chance(0.6)
    world.height += slope * hillside * world.anywhere(0, 0).local(world.x, world.y)[0]
    wavelength, gradient = dice.scale(90, 500), slope * (0.2 + 0.75 * math.sqrt(1 - hillside**2))
    while wavelength > 2.5 * world.step:
        octave = world.field(wavelength)
        if ridged and wavelength > 25:  # sharp crests or gullies
            octave = dice.sign() * np.sqrt(octave * octave + dice.scale(0.001, 0.1))
        world.height += gradient * wavelength / math.tau * octave
        wavelength, gradient = wavelength / 2.3, gradient * persistence
    bumps = dice.scale(0.006, 0.06) * (1 + 3 * slope) if slope else dice.uniform(0, 0.005)
    world.height += bumps * (world.field(dice.uniform(3, 9)) + 0.5 * world.field(max(1.2, 2.5 * world.step)))
    world.shine[:] = dice.uniform(0.25, 0.55) * np.exp(dice.uniform(0.05, 0.3) * world.patches(dice.scale(8, 80)))


def _ramp(values: np.ndarray) -> np.ndarray:
    return np.clip(values, 0, 1)


def _across(world: World, line: Plot, wander: float) -> np.ndarray:
    """The signed distance from a line that winds by about `wander`."""
    distance, wavelength = line.local(world.x, world.y)[1], world.dice.uniform(12, 25) * max(wander, 2)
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
    return math.tan(math.radians(world.dice.uniform(45, 88)))


def cliff(world: World) -> None:
    dice = world.dice
    highest = min(60, max(world.size / 2, 7))
    drop, gradient = dice.choice([dice.scale, dice.uniform])(4, highest), _gradient(world)
    distance = _across(world, world.anywhere(0, 0, 0.25), dice.scale(0.2, 12))
    if dice.chance(0.7):
        distance += dice.scale(0.1, 0.8) * world.patches(dice.scale(4, 15))
    face = _ramp(distance * gradient / drop)
    scree = dice.choice([0, 0.1, 0.25]) * _ramp(1 + distance / (0.6 * drop))
    world.height += drop * np.maximum(face, scree) * (1 + dice.choice([0, 0.2]) * world.field(12 * drop))
    _lay_bare(world, (face > 0) & (face < 1) & (gradient > 1.7 or dice.chance(0.5)))


def bank(world: World) -> None:
    """A step, a dyke, a ditch or a gully."""
    dice = world.dice
    rise, gradient = dice.scale(0.4, 7), dice.scale(0.35, 2.5)
    distance = _across(world, world.anywhere(0, 0), dice.scale(0.05, 10))
    if dice.chance(0.4):
        world.height += rise * _ramp(distance * gradient * dice.choice([1, 8]) / rise)
    else:
        world.height += dice.sign() * rise * _ramp(1 - (np.abs(distance) - dice.scale(0.2, 5)) * gradient / rise)


def gullies(world: World) -> None:
    """A net of ravines, or turned over, of sharp ridges."""
    dice = world.dice
    wavelength = dice.scale(70, 350)
    u, v = world.anywhere(0, 0).local(world.x, world.y)
    away = np.abs(dice.field(u / dice.uniform(1, 2.5), v, wavelength) + 0.12 * world.field(wavelength / 4))
    width, gradient = dice.uniform(0.3, 1.2), dice.scale(0.25, 1.1)
    world.height += dice.choice([1, 1, -1]) * gradient * wavelength / math.tau * width * np.tanh(away / width)


def terraces(world: World) -> None:
    dice = world.dice
    rise, riser = dice.scale(0.8, 6), dice.scale(0.03, 0.4)
    level = world.height / rise
    stepped = rise * (np.floor(level) + _ramp((level % 1 - 0.5) / riser + 0.5))
    share = _ramp(3 * (world.field(world.size * 1.5) + dice.uniform(0, 2))) * dice.uniform(0.8, 1)
    world.height += share * (stepped - world.height)


def quarry(world: World) -> None:
    """A pit, or a spoil heap, in benches."""
    dice = world.dice
    radius = world.size * dice.uniform(0.15, 0.45)
    plot = world.anywhere(radius * dice.uniform(1, 1.8), radius, 0.25)
    depth = _inside(world, plot, dice.uniform(0.04, 0.2))
    bench, gradient, way = dice.scale(2.5, 22), _gradient(world), -1 if dice.chance(0.8) else 1
    tread = bench / gradient + dice.scale(3, 25)
    steps = np.minimum(depth / tread, dice.randint(1, 6))
    worked = bench * (np.floor(steps) + _ramp(steps % 1 * tread * gradient / bench))
    rubble = dice.scale(0.02, 0.3) * world.patches(8) + dice.scale(0.3, 4) * _ramp(world.field(35) - 1.2)
    surface = world.ground(plot.x, plot.y) + way * worked + rubble
    dug = way * surface > way * world.height
    world.height[dug] = surface[dug]
    _lay_bare(world, dug & (world.patches(40) < dice.uniform(0.5, 3)), dice.choice([TENDED, PAVED]))


def platform(world: World) -> None:
    """A mesa, a knoll or made ground: raised and level, yet not a roof."""
    dice = world.dice
    radius, natural = world.size * dice.scale(0.05, 0.35), dice.chance(0.65)
    plot = world.anywhere(radius * dice.uniform(1, 2.5), radius)
    rise, gradient = dice.scale(1, min(max(radius, 2), 30 if natural else 8)), dice.scale(0.5, 8 if natural else 2.5)
    share = _ramp(_inside(world, plot, natural * dice.uniform(0.08, 0.25)) * gradient / rise)
    top = world.ground(plot.x, plot.y) + rise + dice.scale(0.02, 0.3) * world.patches(20)
    world.height += share * np.maximum(top - world.height, 0)


def bastion(world: World) -> None:
    """Earth behind sheer walls, as in a fort, a citadel or a raised garden. Its top is uneven, as no roof is."""
    dice = world.dice
    radius = min(world.size * dice.uniform(0.1, 0.35), 90)
    plot = world.anywhere(radius * dice.uniform(1, 1.8), radius, 0.25)
    inside = _inside(world, plot, 0)
    for _ in range(dice.randint(0, 4)):
        corner = plot.within(dice, 0, 0).grown(radius * dice.uniform(0.2, 0.7))._replace(heading=dice.angle())
        inside = np.maximum(inside, _inside(world, corner, 0))
    rampart = dice.scale(0.3, 4) * _ramp(1.3 - np.abs(inside / dice.uniform(3, 12) - 1))
    mounds = dice.scale(0.15, 1.5) * world.field(dice.scale(20, 70)) + dice.scale(0.03, 0.25) * world.patches(8)
    wall = dice.scale(2, 14)
    top = world.ground(plot.x, plot.y) + wall + rampart + mounds
    for _ in dice.times(1.5):  # sunken yards and passages
        yard = plot.within(dice, dice.scale(2, 20), dice.scale(1.5, 8))
        top -= min(dice.uniform(2, 5), wall) * (_inside(world, yard, 0) > 0)
    world.height += _ramp(inside * dice.scale(1.5, 30) / wall) * np.maximum(top - world.height, 0)
    _lay_bare(world, (inside > -2) & dice.chance(0.7), dice.choice([TENDED, BUILT]))


def retaining_walls(world: World) -> None:
    """Level plots cut into a slope and built out from it, as in a hill town."""
    dice = world.dice
    heading = dice.angle()
    for _ in range(min(int(world.size**2 / dice.uniform(1200, 5000)) + 1, 60)):
        plot = world.anywhere(dice.scale(8, 50), dice.scale(5, 25), 0)._replace(heading=heading + dice.gauss(0, 0.2))
        level = world.ground(plot.x, plot.y) + dice.gauss(0, 1)
        world.grade(plot, level, dice.gauss(0, 0.03), dice.choice([0.8, 20, 20]))


def rocks(world: World) -> None:
    """Outcrops and boulders."""
    dice = world.dice
    region = _ramp(world.patches(dice.scale(25, 150)) + dice.uniform(-0.8, 0.8))
    for wavelength in (dice.scale(8, 30), max(dice.scale(2, 7), 3 * world.step)):
        lumps = np.maximum(world.patches(wavelength) - dice.uniform(0, 1.6), 0) ** dice.uniform(0.5, 1)
        world.height += region * lumps * wavelength * dice.uniform(0.03, 0.16)


def dunes(world: World) -> None:
    dice = world.dice
    wavelength = dice.scale(12, 90)
    phase = _across(world, world.anywhere(0, 0), wavelength / 4) / wavelength % 1
    crest = np.minimum(phase / 0.72, (1 - phase) / 0.28) ** 1.4
    world.height += crest * wavelength * dice.uniform(0.04, 0.12) * _ramp(0.7 + 0.3 * world.field(2 * wavelength))


def _flood(world: World, ashore: np.ndarray, freeboard: float, gradient: float) -> None:
    """Fills the land where `ashore`, the distance from the water's edge, is negative."""
    dice, near = world.dice, (ashore < 2 * world.step) & (world.water == DRY)
    if not (near & (ashore < 0)).any():
        return
    level = float(world.height[near].min()) - freeboard
    bank_width = (float(np.median(world.height[near])) - level) / gradient
    shaped = level + (world.height - level) * _ramp(ashore / bank_width) + np.clip(ashore * gradient, -0.3, 0)
    world.height[:] = np.where(world.water == DRY, shaped, world.height)
    world.water[near] = level
    _lay_bare(world, ashore < 0, WET)
    if gradient < 2 and dice.chance(0.4):
        reeds = (np.abs(ashore) < dice.scale(1, 10) * (world.patches(30) + 0.3)) & (ashore > -3)
        world.herbs[reeds], world.herb_density[reeds] = dice.uniform(0.8, 3), dice.scale(0.5, 4)
        _lay_bare(world, reeds, BUILT)


def _levellest(world: World, a: float, b: float, edge: float) -> Plot:
    """Of a few places for water, the one that needs the least digging."""
    places = [world.anywhere(a, b, edge) for _ in range(6)]
    return min(places, key=lambda place: np.ptp(world.span(world.height, place)))


def river(world: World) -> Plot:
    """A river, or a canal between quays. Returns its course."""
    dice = world.dice
    course = _levellest(world, world.size, dice.scale(2, max(3, min(60, world.size / 5))), 0.25)
    canal = dice.chance(0.35)
    ashore = np.abs(_across(world, course, 0 if canal else dice.scale(0.5, 8))) - course.b
    _flood(world, ashore, dice.scale(0.2, 4), dice.choice([0.7, 30, 30]) if canal else dice.scale(0.15, 2))
    return course


def lake(world: World) -> None:
    dice = world.dice
    radius = world.size * dice.scale(0.06, 0.45)
    inside = _inside(world, _levellest(world, radius * dice.uniform(1, 2), radius, 0), dice.choice([0, 0.1, 0.2, 0.3]))
    _flood(world, -inside, dice.scale(0.1, 2), dice.scale(0.05, 1.5))


def sea(world: World) -> None:
    dice = world.dice
    ashore = _across(world, world.anywhere(0, 0, 0.25), dice.scale(0.2, 15))
    if world.height[ashore < 0].sum() * (ashore >= 0).sum() > world.height[ashore >= 0].sum() * (ashore < 0).sum():
        ashore = -ashore  # the sea is on the lower side
    _flood(world, ashore, dice.scale(0.4, 5), dice.scale(0.03, 8))


def island(world: World) -> None:
    dice = world.dice
    radius = world.size * dice.uniform(0.2, 0.42)
    inside = _inside(world, world.anywhere(radius * dice.uniform(1, 1.6), radius, 0.4), dice.uniform(0.06, 0.2))
    _flood(world, inside, dice.scale(0.5, 12), dice.scale(0.15, 6))


def ditches(world: World) -> None:
    """A polder's."""
    dice = world.dice
    u, v = world.anywhere(0, 0).local(world.x, world.y)
    apart, half = dice.scale(18, 90), max(dice.scale(0.5, 4), 0.7 * world.step)
    ashore = np.minimum(np.abs(v % apart - apart / 2) - half, np.abs(u) - half * dice.uniform(1, 3))
    _flood(world, ashore, dice.uniform(0.15, 1), dice.uniform(0.4, 1.5))
