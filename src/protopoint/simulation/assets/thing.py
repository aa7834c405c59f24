"""A thing that is put together from parts."""

import math
from typing import Any

from protopoint.simulation.world import Plot, Rod, Rounded, World

MATT, GLOSS, GLASS, REFLECTOR, LEAVES, CLIPPED, ROUGH, WIRY = range(8)  # paints: how a surface answers a pulse
FULL = 99.0  # a radius that rounds as much as can be
BALL, DRUM = (FULL, FULL, FULL), (FULL, FULL, 0.0)

Triple = tuple[float, float, float]


class Thing:
    """Stands on the ground. Its parts are placed by `u` along its heading, `v` to its left, and their height.

    With a `kind`, which is a name or the number of a family, it is an object and has an id.
    """

    def __init__(
        self,
        world: World,
        at: Plot,
        label: int,
        shine: float,
        paint: int = MATT,
        rolls: bool = False,
        kind: str | int | None = None,
    ) -> None:
        self.world, self.at, self.z = world, at, world.ground(at.x, at.y)
        self.detail = world.detail_at(at.x, at.y)
        self.looks: dict[str, Any] = {"label": label, "shine": shine, "paint": paint}
        self.looks["instance"] = 0 if kind is None else world.new_id(kind)
        self.cos, self.sin, self.slope, self.lean = math.cos(at.heading), math.sin(at.heading), 0.0, 0.0
        if rolls:
            front, back = world.ground(*at.at(0.6 * at.a, 0)), world.ground(*at.at(-0.6 * at.a, 0))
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
        self.world.add(Rounded(*looks, *self.point(u, v, (low + high) / 2), a, b, (high - low) / 2, *radii, **more))

    def rod(self, start: Triple, end: Triple, radius: float, **more: Any) -> None:
        more = self.looks | more
        looks = more.pop("label"), more.pop("instance"), more.pop("shine")
        self.world.add(Rod(*looks, *self.point(*start), *self.point(*end), radius, **more))

    def disc(self, u: float, v: float, w: float, radius: float, half_width: float, **more: Any) -> None:
        """Upright, as a wheel is."""
        self.box(u, v, w - half_width, w + half_width, radius, radius, DRUM, roll=math.pi / 2, **more)
