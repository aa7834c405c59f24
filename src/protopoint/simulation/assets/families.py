"""Seeded families of random shapes, which give the object embedding any number of kinds to tell apart.

A family has one of the BUILDS and its own proportions. Its members differ a little in size, proportions and parts.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from protopoint.simulation.rng import Rng

LOWEST = 0.1  # metres: a lower thing can't be told from the surface that it lies on
BOX, SOFT, DRUM, BALL = (0.0, 0.0, 0.0), (0.4, 0.4, 0.4), (1.0, 1.0, 0.0), (1.0, 1.0, 1.0)  # radii, as shares of halves

Triple = tuple[float, float, float]


class Part(NamedTuple):
    """A `world.Rounded`, in the thing's own frame."""

    centre: Triple
    halves: Triple
    radii: Triple = BOX
    heading: float = 0.0
    pitch: float = 0.0
    roll: float = 0.0
    tone: int = 0  # parts of one tone share a paint


class Draft:
    """A member in the making, which should reach about `a` each way along x, `b` along y, and `height` up.

    `plan` is seeded by the family, so a build must draw from it in the same order whatever `rng` has drawn.
    """

    def __init__(self, plan: Rng, rng: Rng, longest: float) -> None:
        self.plan, self.rng, self.longest = plan, rng, longest
        self.a = self.b = self.height = 0.0
        self.parts: list[Part] = []

    def about(self, low: float, high: float) -> float:
        """The family's value in this range, varied for the member."""
        return self.plan.scale(low, high) * self.rng.uniform(0.9, 1.1)

    def usually(self, probability: float) -> bool:
        """Whether the member has a part that this share of families have."""
        return self.plan.chance(probability) and self.rng.chance(0.8)

    def rounding(self) -> Triple:
        return self.plan.pick({BOX: 4, SOFT: 2, DRUM: 2, BALL: 1})

    def proportion(self, width: tuple[float, float], height: tuple[float, float]) -> None:
        """Both are ranges of multiples of the length."""
        wide = self.about(*width)
        high = self.about(*height)
        length = self.longest / max(1, wide, high)
        self.a = length / 2
        self.b = length * wide / 2
        self.height = max(length * high, LOWEST)

    def lump(
        self, centre: Triple, halves: Triple, rounding: Triple, turns: Sequence[float] = (0, 0, 0), tone: int = 0
    ) -> None:
        radii = halves[0] * rounding[0], halves[1] * rounding[1], halves[2] * rounding[2]
        self.parts.append(Part(centre, halves, radii, turns[0], turns[1], turns[2], tone))

    def box(
        self, x: float, y: float, low: float, high: float, a: float, b: float, rounding: Triple = BOX, tone: int = 0
    ) -> None:
        self.lump((x, y, (low + high) / 2), (a, b, (high - low) / 2), rounding, tone=tone)

    def rod(self, start: Sequence[float], end: Sequence[float], radius: float, tone: int = 1) -> None:
        dx, dy, dz = (last - first for first, last in zip(start, end, strict=True))
        centre = start[0] + dx / 2, start[1] + dy / 2, start[2] + dz / 2
        turns = math.atan2(dy, dx), math.atan2(dz, math.hypot(dx, dy)), 0.0
        self.lump(centre, (math.hypot(dx, dy, dz) / 2 + radius / 2, radius, radius), (0, 1, 1), turns, tone)

    def corners(self, share: float = 1.0) -> list[tuple[float, float]]:
        return [(i * share * self.a, j * share * self.b) for i, j in ((1, 1), (-1, 1), (-1, -1), (1, -1))]

    def girth(self) -> float:
        """A radius for its rods."""
        return self.longest * self.about(0.012, 0.04)

    def tumble(self, spread: float) -> list[float]:
        return [self.plan.gauss(0, spread) + self.rng.gauss(0, 0.15 * spread) for _ in range(3)]


def _single(d: Draft) -> None:
    """A box, a drum or a ball, perhaps with a lid or a knob."""
    d.proportion((0.3, 1), (0.25, 2.5))
    rounding = d.rounding()
    d.box(0, 0, 0, d.height, d.a, d.b, rounding)
    wide = d.about(0.2, 1.1)
    if d.usually(0.35):
        d.box(0, 0, 0.92 * d.height, 1.08 * d.height, wide * d.a, wide * d.b, rounding, tone=1)


def _compound(d: Draft) -> None:
    """Boxes that grow out of one another: steps, L shapes and T shapes."""
    d.proportion((0.35, 1), (0.35, 1.6))
    rounding = d.rounding()
    base = d.height * d.about(0.2, 0.8)
    d.box(0, 0, 0, base, d.a, d.b, rounding)
    for k in range(d.plan.randint(1, 4)):
        x, y = d.plan.uniform(-0.65, 0.65) * d.a, d.plan.uniform(-0.65, 0.65) * d.b
        a, b, top = d.a * d.about(0.15, 0.8), d.b * d.about(0.2, 1.3), d.height * d.about(0.6, 1)
        own = d.plan.choice([rounding, d.rounding()])
        if k == 0 or d.rng.chance(0.85):
            d.box(x, y, 0.3 * base, top, a, b, own, tone=k % 3)


def _turned(d: Draft) -> None:
    """Stacked slices: cones, pyramids, vases and spools."""
    d.proportion((0.75, 1), (0.5, 3))
    rounding = d.plan.choice([DRUM, DRUM, BOX])
    cone = [1.0, d.about(0.08, 0.6)]
    vase = [d.about(0.25, 1) for _ in range(d.plan.randint(3, 5))]
    profile = d.plan.choice([cone, cone, cone[::-1], vase, vase])
    levels = np.linspace(0, 1, 9)
    for k, (low, high) in enumerate(pairwise(levels)):
        wide = float(np.interp((low + high) / 2, np.linspace(0, 1, len(profile)), profile))
        d.box(0, 0, low * d.height, high * d.height, wide * d.a, wide * d.b, rounding, tone=int(k in (4, 5)))
    if d.usually(0.4):
        d.box(0, 0, 0, 0.06 * d.height, 1.15 * d.a, 1.15 * d.b, tone=2)


def _slabs(d: Draft) -> None:
    """Slabs or planks lying flat, one on another."""
    d.proportion((0.1, 1), (0.04, 0.25))
    rounding = d.plan.choice([BOX, BOX, SOFT, DRUM])
    askew = d.plan.choice([0, 0.1, 0.5])
    layers = np.linspace(0, d.height, d.plan.choice([1, 1, 2, 3, 4]) + 1)
    for k, (low, high) in enumerate(pairwise(layers)):
        halves = d.a * d.about(0.7, 1), d.b * d.about(0.7, 1), (high - low) / 2
        d.lump((0, 0, (low + high) / 2), halves, rounding, (d.tumble(askew)[0], 0, 0), tone=k % 2)


def _logs(d: Draft) -> None:
    """Long and low: a pipe or a beam, straight or bent, or a bundle of them."""
    d.proportion((0.06, 0.4), (0.06, 0.3))
    radius = d.height / 2
    bend = d.plan.choice([0, 0, 2]) * d.b
    course = [(x * d.a, d.plan.uniform(-1, 1) * bend) for x in np.linspace(-1, 1, 4 if bend else 2)]
    for k in range(d.plan.choice([1, 1, 2, 3])):
        shift = d.rng.gauss(0, 0.08) * d.a
        for start, end in pairwise([(x + shift, y + 1.8 * k * radius, radius) for x, y in course]):
            d.rod(start, end, radius, tone=k % 2)


def _slatted(d: Draft) -> None:
    """Slats on two bearers, lying flat or standing on feet."""
    upright = d.plan.chance(0.5)
    d.proportion(*(((0.15, 0.5), (0.4, 1.8)) if upright else ((0.4, 1), (0.08, 0.35))))
    count, filled, girth = d.plan.randint(3, 8), d.about(0.3, 0.75), d.girth()
    for side in (-1, 1):
        x = side * 0.85 * d.a
        d.box(x, 0, 0, 2 * girth if upright else 0.85 * d.height, 1.5 * girth, d.b, tone=1)
        if upright:
            d.box(x, 0, 0, d.height, girth, girth, tone=1)
    for share in (np.arange(count) + 0.5) / count:
        if upright:
            d.lump((0, girth, share * d.height), (d.a, girth / 2, filled * d.height / count / 2), BOX)
        else:
            d.box(0, (2 * share - 1) * d.b, 0.8 * d.height, d.height, d.a, filled * d.b / count)


def _frame(d: Draft) -> None:
    """Rods: a cage, a trestle or a tripod, perhaps with a panel."""
    d.proportion((0.25, 1), (0.35, 2.2))
    girth = d.girth()
    narrow_a, narrow_b = d.plan.choice([(1, 1), (1, 1), (1, 0.05), (0.5, 0.5), (0.05, 0.05)])
    feet = np.array([(x, y, 0) for x, y in d.corners()[: d.plan.choice([3, 4, 4, 4])]])
    heads = feet * (narrow_a, narrow_b, 0) + (0, 0, d.height)
    for foot, head in zip(feet, heads, strict=True):
        d.rod(foot, head, girth, tone=0)
    for share in np.linspace(1, d.about(0.1, 0.5), d.plan.randint(1, 3)):
        ring = feet + share * (heads - feet)
        for start, end in pairwise([*ring, ring[0]]):
            d.rod(start, end, girth)
    if d.usually(0.4):
        d.rod(feet[0], heads[1], girth)
    if d.usually(0.35):
        d.box(0, narrow_b * d.b, 0.6 * d.height, d.height, d.a, girth, tone=2)


def _body(d: Draft, low: float) -> None:
    """What legs or wheels carry, with perhaps a back, a handle or a head."""
    top = low + (d.height - low) * d.about(0.1, 0.9)
    girth = d.girth()
    d.box(0, 0, low, top, d.a, d.b, d.plan.choice([BOX, BOX, SOFT, DRUM]))
    extra = d.plan.choice(["none", "back", "handle", "head"])
    if extra == "back":
        d.box(-0.85 * d.a, 0, low, 1.3 * d.height, 0.12 * d.a, d.b, tone=2)
    elif extra == "handle":
        course = [(-0.6, -0.6, top), (-1.2, -0.6, 1.3 * d.height), (-1.2, 0.6, 1.3 * d.height), (-0.6, 0.6, top)]
        for start, end in pairwise([(u * d.a, v * d.b, z) for u, v, z in course]):
            d.rod(start, end, girth)
    elif extra == "head":
        d.box(0.8 * d.a, 0, (low + top) / 2, 1.2 * d.height, 0.35 * d.a, 0.6 * d.b, BALL, tone=2)


def _legged(d: Draft) -> None:
    d.proportion((0.3, 1), (0.4, 1.6))
    low, girth, splay = d.height * d.about(0.25, 0.8), d.girth(), d.about(1, 1.7)
    for x, y in d.corners(0.65):
        d.rod((splay * x, splay * y, 0), (x, y, low), girth)
    _body(d, low)


def _wheeled(d: Draft) -> None:
    d.proportion((0.3, 0.8), (0.35, 1.3))
    wheel = min(d.height, d.a) * d.about(0.15, 0.45)
    for x, y in d.corners(0.7):
        d.lump((x, 1.2 * y, wheel), (wheel, 0.2 * d.b, wheel), (1, 0, 1), tone=1)
    _body(d, wheel)


def _tub(d: Draft) -> None:
    """Open at the top, and perhaps with something in it."""
    d.proportion((0.45, 1), (0.25, 1.5))
    sides, wall = d.plan.choice([4, 4, 8]), d.girth() / 2
    turn = (np.arange(sides + 1) + 0.5) * math.tau / sides
    rim = np.column_stack([d.a * np.cos(turn), d.b * np.sin(turn)]) / math.cos(math.pi / sides)
    for start, end in pairwise(rim):
        (x, y), (dx, dy) = (start + end) / 2, (end - start) / 2
        d.lump((x, y, d.height / 2), (math.hypot(dx, dy), wall, d.height / 2), BOX, (math.atan2(dy, dx), 0, 0))
    d.box(0, 0, 0, 0.15 * d.height, d.a, d.b, BOX if sides == 4 else DRUM)
    if d.usually(0.4):
        d.box(0, 0, 0, d.height * d.rng.uniform(0.9, 1.4), 0.8 * d.a, 0.8 * d.b, BALL, tone=1)


def _post(d: Draft) -> None:
    """Tall and thin: a foot, a stem, and one or two heads."""
    d.proportion((0.4, 1), (1.5, 5))
    foot = d.about(0.5, 1.2)
    d.box(0, 0, 0, d.height * d.about(0.03, 0.2), foot * d.a, foot * d.a, d.rounding(), tone=2)
    d.rod((0, 0, 0.03 * d.height), (0, 0, 0.95 * d.height), d.girth())
    for level in (0.9, 0.55)[: d.plan.choice([1, 1, 2])]:
        halves = d.a * d.about(0.6, 1.2), d.b * d.about(0.15, 1.2), d.height * d.about(0.04, 0.25)
        d.lump((0, 0, level * d.height), halves, d.rounding(), d.tumble(d.plan.choice([0, 0, 0.5])))


def _heap(d: Draft) -> None:
    """Tumbled lumps. The centre of each lies in a mound, which holds them together."""
    d.proportion((0.5, 1), (0.2, 0.9))
    rounding = d.plan.choice([BALL, BALL, SOFT, BOX])
    d.box(0, 0, 0, 0.8 * d.height, 0.8 * d.a, 0.8 * d.b, (0.9, 0.9, 0.6))
    for k in range(d.plan.randint(2, 9)):
        angle = d.plan.angle() + d.rng.gauss(0, 0.25)
        halves = d.a * d.about(0.2, 0.55), d.b * d.about(0.2, 0.55), d.height * d.about(0.15, 0.4)
        centre = 0.55 * d.a * math.cos(angle), 0.55 * d.b * math.sin(angle), d.height * d.about(0.3, 0.55)
        d.lump(centre, halves, rounding, (angle, *d.tumble(0.3)[1:]), tone=k % 3)


def _leaning(d: Draft) -> None:
    """A plate that leans on a prop, or on its mirror image."""
    d.proportion((0.4, 1.6), (0.3, 1.6))
    thick = d.longest * d.about(0.012, 0.08)
    tent = d.plan.chance(0.5)
    run = d.a if tent else 2 * d.a
    halves = math.hypot(run, d.height) / 2, d.b, thick
    for side in (-1, 1) if tent else (-1,):
        centre = side * (d.a - run / 2), 0.0, d.height / 2
        d.lump(centre, halves, BOX, (0, -side * math.atan2(d.height, run), 0))
    if not tent:
        d.box(0.6 * d.a, 0, 0, 0.8 * d.height, d.a * d.about(0.05, 0.35), d.b * d.about(0.15, 0.9), tone=1)


def _tumbled(d: Draft) -> None:
    """A chain of boxes at any angle, each of which holds the centre of the next."""
    d.proportion((0.4, 1), (0.4, 1.2))
    centre = 0.0, 0.0, 0.0
    for k in range(d.plan.randint(1, 4)):
        halves = d.a * d.about(0.4, 1), d.b * d.about(0.15, 0.8), d.height * d.about(0.1, 0.45)
        d.lump(centre, halves, d.rounding(), d.tumble(0.6), tone=k % 3)
        x, y, z = centre + 0.85 * halves[0] * axes_of(d.parts[-1])[0]
        centre = x, y, z


def _hoop(d: Draft) -> None:
    """A ring that lies flat, or an arch."""
    flat = d.plan.chance(0.5)
    d.proportion((0.7, 1), (0.12, 0.35) if flat else (0.4, 1.3))
    if flat:
        course = [(d.a * math.cos(t), d.b * math.sin(t), 0.0) for t in np.linspace(0, math.tau, 11)]
    else:
        course = [(d.a * math.cos(t), 0.0, d.height * math.sin(t)) for t in np.linspace(0, math.pi, 8)]
    radius = d.height / 2 if flat else 2 * d.girth()
    for start, end in pairwise(course):
        d.rod(start, end, radius, tone=0)


BUILDS: tuple[Callable[[Draft], None], ...] = (
    _single, _compound, _turned, _slabs, _logs, _slatted, _frame, _legged, _wheeled, _tub, _post, _heap, _leaning,
    _tumbled, _hoop, _single, _compound,
)  # fmt: skip


def member(family: int, rng: Rng, sizes: tuple[float, float]) -> list[Part]:
    """One thing of a family, in metres, standing on z = 0 about the origin.

    The family's usual longest side lies within `sizes`.
    """
    plan = Rng(f"family {family}")
    longest = plan.scale(*sizes) * rng.uniform(0.85, 1.15)
    draft = Draft(plan, rng, longest)
    BUILDS[family % len(BUILDS)](draft)

    low, high = _bounds(draft.parts)
    scale = max(longest / (high - low).max(), 1.001 * LOWEST / (high - low)[2])
    foot = np.append((low + high)[:2] / 2, low[2])
    return [
        part._replace(
            centre=_triple(scale * (np.array(part.centre) - foot)),
            halves=_triple(scale * np.array(part.halves)),
            radii=_triple(scale * np.array(part.radii)),
        )
        for part in draft.parts
    ]


def footprint(parts: Sequence[Part]) -> Triple:
    """How far the parts reach from the origin along x and along y, and their height."""
    low, high = _bounds(parts)
    return float(max(high[0], -low[0])), float(max(high[1], -low[1])), float(high[2])


def _triple(values: np.ndarray) -> Triple:
    x, y, z = values.tolist()
    return x, y, z


def axes_of(part: Part) -> np.ndarray:
    """Its own axes, as rows."""
    cos_h, cos_p, cos_r = math.cos(part.heading), math.cos(part.pitch), math.cos(part.roll)
    sin_h, sin_p, sin_r = math.sin(part.heading), math.sin(part.pitch), math.sin(part.roll)
    ahead = cos_h * cos_p, sin_h * cos_p, sin_p
    left = np.array([-sin_h, cos_h, 0])
    up = np.array([-cos_h * sin_p, -sin_h * sin_p, cos_p])
    return np.array([ahead, cos_r * left + sin_r * up, cos_r * up - sin_r * left])


def _bounds(parts: Sequence[Part]) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest corner. A part is a sharp box that has been grown by an ellipsoid."""
    axes = np.array([axes_of(part) for part in parts])
    centres = np.array([part.centre for part in parts])
    halves = np.array([part.halves for part in parts])[:, :, None]
    radii = np.array([part.radii for part in parts])[:, :, None]
    reach = (np.abs(axes) * (halves - radii)).sum(axis=1) + np.linalg.norm(axes * radii, axis=1)
    return (centres - reach).min(axis=0), (centres + reach).max(axis=0)
