"""A world with roads, and things that are put together from parts."""

import math
from typing import Any

import numpy as np

from protopoint.simulation.kinds import STREET
from protopoint.simulation.rng import Rng
from protopoint.simulation.world import BUILT, TENDED, Plot, Rod, Rounded, World

GHOST, CAR, BICYCLE, TRUCK, PERSON, ROAD, SIDEWALK, BUILDING, FENCE = 0, 10, 11, 18, 30, 40, 48, 50, 51
VEGETATION, TRUNK, TERRAIN, POLE, SIGN, CLUTTER = 70, 71, 72, 80, 81, 99
MATT, GLOSS, GLASS, REFLECTOR, LEAVES, CLIPPED, ROUGH, WIRY = range(8)  # paints: how a surface answers a pulse
SIZE, STEP = 120.0, 0.125  # metres
FULL = 99.0  # a radius that rounds as much as can be
BALL, DRUM = (FULL, FULL, FULL), (FULL, FULL, 0.0)

Triple = tuple[float, float, float]


class Place(World):
    """`roads.pave` lays its land."""

    most_nodes = 1000
    kind_names = STREET
    away: np.ndarray  # each node's distance from the carriageway, negative on it
    strip: np.ndarray  # each node's row of `strips`
    strips: np.ndarray

    def __init__(self, rng: Rng) -> None:
        super().__init__(SIZE, STEP, rng, cell=1.25)

    def remoteness(self, x: float, y: float) -> float:
        """From the middle, where the scanner is. Far things need fewer parts."""
        return math.hypot(x - SIZE / 2, y - SIZE / 2)

    def overgrow(self, plot: Plot) -> None:
        """Labellers count the grass and soil under a bush as part of it."""
        self.claim(plot, TENDED, herbs=1)

    def take(self, plot: Plot, away: float = -math.inf) -> bool:
        """Claims a plot, if it is free and at least this far from the carriageway."""
        if not self.holds(plot) or self.span(self.use, plot)[1] >= BUILT or self.span(self.away, plot)[0] < away:
            return False
        self.claim(plot, BUILT)
        return True


class Thing:
    """Stands on the ground. Its parts are placed by `u` along its heading, `v` to its left, and their height.

    With a `kind`, which is a name or the number of a family, it is an object and has an id.
    """

    def __init__(
        self,
        place: Place,
        at: Plot,
        label: int,
        shine: float,
        paint: int = MATT,
        rolls: bool = False,
        kind: str | int | None = None,
    ) -> None:
        self.place, self.at, self.z = place, at, place.ground(at.x, at.y)
        self.looks: dict[str, Any] = {"label": label, "shine": shine, "paint": paint}
        self.looks["instance"] = 0 if kind is None else place.new_id(kind)
        self.cos, self.sin, self.slope, self.lean = math.cos(at.heading), math.sin(at.heading), 0.0, 0.0
        if rolls:
            front, back = place.ground(*at.at(0.6 * at.a, 0)), place.ground(*at.at(-0.6 * at.a, 0))
            self.z, self.slope = (front + back) / 2, min(max((front - back) / (1.2 * at.a), -0.2), 0.2)

    def point(self, u: float, v: float, w: float) -> Triple:
        u, v, w = u - self.slope * w, v + self.lean * w, w + self.slope * u
        return self.at.x + u * self.cos - v * self.sin, self.at.y + u * self.sin + v * self.cos, self.z + w

    def box(
        self, u: float, v: float, low: float, high: float, a: float, b: float, radii: Any = (0, 0, 0), **more: Any
    ) -> None:
        more = self.looks | more
        more["heading"], more["pitch"] = self.at.heading + more.get("heading", 0), self.slope + more.get("pitch", 0)
        more["roll"] = more.get("roll", 0) - self.lean
        looks = more.pop("label"), more.pop("instance"), more.pop("shine")
        self.place.add(Rounded(*looks, *self.point(u, v, (low + high) / 2), a, b, (high - low) / 2, *radii, **more))

    def rod(self, start: Triple, end: Triple, radius: float, **more: Any) -> None:
        more = self.looks | more
        looks = more.pop("label"), more.pop("instance"), more.pop("shine")
        self.place.add(Rod(*looks, *self.point(*start), *self.point(*end), radius, **more))

    def disc(self, u: float, v: float, w: float, radius: float, half_width: float, **more: Any) -> None:
        """Upright, as a wheel is."""
        self.box(u, v, w - half_width, w + half_width, radius, radius, DRUM, roll=math.pi / 2, **more)
