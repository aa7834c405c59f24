"""Things of no class, for teaching and testing what "unknown" means. None is a lattice or has a jib, since the demo's
crane must stay new to every model."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from protopoint.simulation.assets.catalogue import members
from protopoint.simulation.lookup import named
from protopoint.simulation.rng import Rng
from protopoint.simulation.world import PAVED, Plot, Rod, Rounded, World
from protopoint.vocabulary.object_kinds import FAMILIES

ODD = 199  # their label
_FAMILY_SIZES = 2.0, 25.0  # metres, in a scan from the air


class Sketch:
    """Puts parts on a plot, by `u` along it, `v` across and `w` up, all in units of its reach."""

    def __init__(self, world: World, plot: Plot, kind: str) -> None:
        self.world, self.plot, self.rng, self.foot = world, plot, world.rng, world.ground(plot.x, plot.y)
        self.looks = ODD, world.new_id(kind), world.rng.scale(0.1, 0.8)
        self.upright = world.rng.scale(0.6, 1.8)

    def _at(self, u: float, v: float, w: float) -> tuple[float, float, float]:
        return *self.plot.at(u * self.plot.a, v * self.plot.a), self.foot + w * self.upright * self.plot.a

    def lump(self, at: Sequence[float], half: Sequence[float], rounding: float = 0, tumble: float = 0) -> None:
        a, b, c = (length * self.plot.a for length in half)
        turns = (self.rng.gauss(start, tumble) for start in (self.plot.heading, 0, 0))
        self.world.add(Rounded(*self.looks, *self._at(*at), a, b, c, rounding * a, rounding * b, rounding * c, *turns))

    def tube(self, course: Iterable[Any], radius: float) -> None:
        for start, end in pairwise(course):
            self.world.add(Rod(*self.looks, *self._at(*start), *self._at(*end), radius * self.plot.a))

    def anywhere(self, spread: float, highest: float) -> tuple[float, float, float]:
        return self.rng.uniform(-spread, spread), self.rng.uniform(-spread, spread), self.rng.uniform(0.1, highest)


def _heap(sketch: Sketch, rng: Rng) -> None:
    rounding = rng.choice([0, 0, 0.5, 1])
    for _ in range(rng.randint(3, 14)):
        sketch.lump(sketch.anywhere(0.6, 1), [rng.scale(0.08, 0.5) for _ in "abc"], rounding, tumble=1)


def _rings(sketch: Sketch, rng: Rng) -> None:
    """Wheels and arches."""
    turn, lean, middle, radius = np.linspace(0, math.tau, 25), rng.gauss(0, 0.5), rng.random(), rng.scale(0.02, 0.15)
    for v in np.linspace(-0.6, 0.6, rng.randint(1, 4)):
        rim = np.column_stack([np.cos(turn), v + lean * np.sin(turn), middle + np.sin(turn)])
        sketch.tube(rim, radius)
        for end in rim[:: rng.randint(2, 4)] if middle > 0.7 else ():
            sketch.tube([(0, v, middle), end], radius / 2)


def _coil(sketch: Sketch, rng: Rng) -> None:
    """Slides, tracks and pipework."""
    along, rates = np.linspace(0, 1, 60), rng.many.uniform(5, 22, 3)
    rates[1] = rng.choice(list(rates[:2]))
    rise = along if rng.chance(0.5) else 0.55 + 0.45 * np.sin(rates[2] * along)
    course = np.column_stack([np.cos(rates[0] * along), rng.uniform(0.4, 1) * np.sin(rates[1] * along), rise])
    sketch.tube(course, radius := rng.scale(0.02, 0.14))
    for u, v, w in course[:: rng.randint(5, 30)]:
        sketch.tube([(u, v, 0), (u, v, w)], radius / 3)


def _beast(sketch: Sketch, rng: Rng) -> None:
    back, girth = rng.uniform(0.4, 0.9), rng.uniform(0.15, 0.35)
    sketch.lump((0, 0, back), (0.55, girth, girth), rounding=1)
    for u in np.linspace(-0.4, 0.4, rng.randint(2, 4)):
        for side in (-1, 1):
            knee = u, side * rng.uniform(girth, 0.7), back * rng.uniform(0.5, 1.2)
            sketch.tube([(u, 0, back), knee, (u, knee[1], 0)], girth / 4)
    for end in (-1, 1):
        sketch.tube([(0.4 * end, 0, back), tip := (end, rng.gauss(0, 0.2), rng.uniform(0.2, 1.5))], girth / 3)
    sketch.lump(tip, (0.16, 0.1, 0.1), rounding=1, tumble=0.4)


def _sails(sketch: Sketch, rng: Rng) -> None:
    """Steep plates and dishes, on posts."""
    for _ in range(rng.randint(1, 5)):
        u, v, w = sketch.anywhere(0.5, 0.7)
        sketch.lump((u, v, w + 0.4), (0.03, rng.uniform(0.3, 0.7), rng.uniform(0.3, 0.7)), rng.randint(0, 1), 0.7)
        sketch.tube([(u, v, 0), (u, v, w + 0.4)], 0.04)


def _star(sketch: Sketch, rng: Rng) -> None:
    middle, radius, knob = np.array([0, 0, rng.uniform(0.3, 1)]), rng.scale(0.03, 0.12), rng.uniform(0.03, 0.22)
    for arm in rng.many.normal(size=(rng.randint(4, 14), 3)):
        sketch.tube([middle, tip := middle + arm / np.linalg.norm(arm)], radius)
        sketch.lump(tip, [knob] * 3, rounding=1)


def _totem(sketch: Sketch, rng: Rng) -> None:
    sketch.tube([(0, 0, 0), (0, 0, top := rng.uniform(1.2, 2.2))], rng.scale(0.04, 0.15))
    for w in np.linspace(top, 0.5, rng.randint(1, 5)):
        wide = rng.uniform(0.25, 0.8)
        sketch.lump((*sketch.anywhere(0.2, 1)[:2], w), (wide, wide, rng.scale(0.05, wide)), rng.randint(0, 1), 0.3)


def _aircraft(sketch: Sketch, rng: Rng) -> None:
    sketch.lump((0, 0, 0.22), (1, 0.11, 0.12), rounding=1)
    for u, span, chord in ((0.1, rng.uniform(0.8, 1.1), 0.14), (-0.85, 0.35, 0.07)):
        sketch.lump((u, 0, 0.22), (chord, span, 0.015), rounding=0.5)
    sketch.lump((-0.88, 0, 0.42), (0.1, 0.012, 0.18))


def _turbine(sketch: Sketch, rng: Rng) -> None:
    sketch.upright = 1
    sketch.tube([(0, 0, 0), (0, 0, 1.7)], 0.05)
    sketch.lump((0, 0, 1.7), (0.16, 0.06, 0.06), rounding=0.5)
    for angle in rng.angle() + np.arange(3) * math.tau / 3:
        sketch.tube([(0.16, 0, 1.7), (0.16, math.cos(angle), 1.7 + math.sin(angle))], 0.035)


def _balloons(sketch: Sketch, rng: Rng) -> None:
    for _ in range(rng.randint(1, 4)):
        u, v, w = sketch.anywhere(0.7, 0.8)
        sketch.lump((u, v, w + 0.8), (0.35, 0.35, 0.45), rounding=1)
        sketch.tube([(0, 0, 0), (u, v, w + 0.4)], 0.01)


Shape = Callable[[Sketch, Rng], None]
TAUGHT: dict[str, Shape] = {
    "heap": _heap, "rings": _rings, "coil": _coil, "beast": _beast, "sails": _sails, "star": _star, "totem": _totem,
}  # fmt: skip
KEPT_OUT: dict[str, Shape] = {"aircraft": _aircraft, "turbine": _turbine, "balloons": _balloons}  # of all training


def add_oddities(world: World, names: Sequence[str], reach: tuple[float, float], within: float) -> None:
    """Each on free land if some is found, at most `within` metres from the middle along x and y."""
    rng = world.rng
    for name in names:
        for _ in range(12):
            half = rng.scale(*reach)
            if world.is_free(plot := world.anywhere(half, half / 2, max(0.5 - within / world.size, 0.1)), PAVED):
                named(TAUGHT | KEPT_OUT, name, "oddity")(Sketch(world, plot, name), rng)
                break


def add_family_member(world: World) -> None:
    """On free land if some is found, and of a family that is neither too small to see nor too large to fit."""
    rng = world.rng
    for _ in range(20):
        family = rng.randrange(FAMILIES)
        (item,) = members(rng, family, _FAMILY_SIZES, 1)
        plot = world.anywhere(item.a, item.b)
        visible = min(item.a, item.b) > 1.5 * world.detail and item.tall > 0.5
        if visible and max(item.a, item.b) <= world.size / 5 and world.is_free(plot, PAVED):
            return item.stand(world, plot, ODD)
