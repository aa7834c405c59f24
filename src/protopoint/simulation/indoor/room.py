"""A room while it is being furnished: its walls, its style, and the space that is taken."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from protopoint.simulation.indoor import paints
from protopoint.simulation.indoor.kinds import Kind
from protopoint.simulation.indoor.solids import QUARTER, Place, Span, about

_TOUCH = 0.012  # metres by which things may overlap
_JOINT = 0.13  # the widest gap between units of one run


@dataclass(eq=False)
class Wall:
    """Its place is at its middle, and faces the room."""

    place: Place
    length: float
    outer: bool = True
    holes: list[tuple[Span, Span]] = field(default_factory=list)


class Top(NamedTuple):
    """A level part of a piece of furniture, at its place's height, on which things may be left."""

    place: Place
    x: Span
    y: Span
    use: Kind  # decides what is left there
    mess: float  # as a share of the room's

    @property
    def wide(self) -> float:
        return self.x[1] - self.x[0]

    @property
    def deep(self) -> float:
        return self.y[1] - self.y[0]


def _bounds(place: Place, x: Span, y: Span, margin: float) -> tuple[float, float, float, float]:
    """West, east, south and north."""
    xs, ys, _ = zip(*(place.point(u, v, 0) for u in x for v in y), strict=True)
    return min(xs) - margin, max(xs) + margin, min(ys) - margin, max(ys) + margin


class Room:
    """`place` is the middle of its floor. `home` decides the labels of cupboards, counters and armchairs."""

    def __init__(self, place: Place, length: float, width: float, height: float, home: bool) -> None:
        self.place, self.length, self.width, self.height, self.home = place, length, width, height, home
        self.rng = rng = place.rng
        self.walls = [
            Wall(place.at(turn=side * QUARTER).at(y=-across / 2), along)
            for side, (along, across) in enumerate([(length, width), (width, length)] * 2)
        ]
        self.plaster = paints.plaster(rng, home)
        self.veneer, self.mess = paints.veneer(rng), rng.scale(0.45, 4)
        if home and rng.chance(0.08):  # panelled to match its furniture
            self.plaster = self.veneer.times(rng.uniform(0.8, 1.3))
        self.trim = paints.one_of(rng, paints.white, paints.wood, paints.white if home else paints.grey, paints.metal)
        self.seat_seed = rng.getrandbits(32)
        self.tops: list[Top] = []
        self._taken: list[tuple[float, ...]] = []
        self._runs: list[tuple[Place, tuple[float, ...]]] = []

    @property
    def area(self) -> float:
        return self.length * self.width

    def finish(self) -> paints.Paint:
        """Furniture often matches."""
        return self.veneer if self.rng.chance(0.7) else paints.veneer(self.rng)

    def claim(self, place: Place, x: Span, y: Span, z: Span, force: bool = False) -> bool:
        """Takes this space, if it is in the room and free."""
        west, east, south, north = _bounds(place, x, y, -_TOUCH)
        if not force:
            if max(self.place.x - west, east - self.place.x) > self.length / 2 or z[1] > self.height:
                return False
            if max(self.place.y - south, north - self.place.y) > self.width / 2:
                return False
            for a, b, c, d, low, high in self._taken:
                if west < b and east > a and south < d and north > c and z[0] < high and z[1] > low:
                    return False
        self._taken.append((west, east, south, north, *z))
        return True

    def offer(self, place: Place, x: Span, y: Span, use: Kind = Kind.TABLE, mess: float = 1.0) -> None:
        """Notes a top, to be covered once the furniture stands."""
        self.tops.append(Top(place, x, y, use, mess))

    def unit(self, place: Place, label: int, kind: Kind, wide: float, deep: float, level: float = 0) -> Place:
        """A fitted unit. It belongs to the same object as an earlier one that it adjoins at this level."""
        bounds = west, east, south, north = _bounds(place, about(0, wide), (0, deep), _JOINT / 2)
        for run, (a, b, c, d, height) in self._runs:
            alike = run.label == label and place.interior.kinds[run.instance] == kind and height == level
            if alike and west < b and east > a and south < d and north > c:
                place = place.part_of(run)
                break
        else:
            place = place.new(label, kind)
        self._runs.append((place, (*bounds, level)))
        return place

    def on_wall(
        self, width: float, depth: float, z: Span, walls: list[Wall] | None = None, packed: bool = False
    ) -> tuple[Wall, float] | None:
        """Takes a free stretch of some wall, and tells its middle. Things gather in corners and side by side;
        if `packed`, from the wall's start."""
        rng = self.rng
        for _ in range(14):
            wall = rng.choice(walls or self.walls)
            slack = (wall.length - width) / 2
            if slack < 0:
                continue
            first = rng.uniform(-slack, slack)
            in_turn = np.arange(-slack, slack if packed or rng.chance(0.45) else -slack, 0.11)
            for x in [*in_turn * (1 if packed else rng.sign()), first]:
                if self.claim(wall.place, about(x, width), (0, max(depth, 0.05)), z):
                    return wall, float(x)
        return None

    def by_wall(self, width: float, depth: float, z: Span, walls: list[Wall] | None = None) -> Place | None:
        found = self.on_wall(width, depth, z, walls)
        return found and found[0].place.at(found[1])

    def anywhere(
        self, width: float, depth: float, height: float, margin: float = 0, askew: float = 0.15
    ) -> Place | None:
        """The middle of the back of a free place on the floor."""
        rng = self.rng
        for _ in range(16):
            turn = rng.angle() if rng.chance(askew) else rng.randrange(4) * QUARTER + rng.gauss(0, 0.02)
            x, y = (size * rng.triangular(-0.5, 0.5) for size in (self.length, self.width))
            place = self.place.at(x, y, 0, turn).at(y=-depth / 2)
            if self.claim(place, about(0, width + 2 * margin), (-margin, depth + margin), (0, height)):
                self._taken.pop()
                self.claim(place, about(0, width), (0, depth), (0, height), force=True)
                return place
        return None

    def somewhere(self, width: float, depth: float, height: float, free: float = 0.15) -> Place | None:
        """By a wall, or with the chance `free` away from one."""
        if self.rng.chance(free):
            return self.anywhere(width, depth, height)
        gap = self.rng.scale(0.005, 0.12)
        place = self.by_wall(width, depth + gap, (0, height))
        return place and place.at(y=gap)

    def against_furniture(self, width: float, depth: float, height: float) -> Place | None:
        """The middle of the back of a free place on the floor that touches something standing there."""
        standing = [taken for taken in self._taken if taken[4] == 0 and taken[5] < self.height]
        for west, east, south, north, _, _ in self.rng.choices(standing, k=10) if standing else []:
            x, y = self.rng.uniform(west, east), self.rng.uniform(south, north)
            side = self.rng.randrange(4)
            x, y = [(x, north), (west, y), (x, south), (east, y)][side]
            place = Place(self.place.interior, x, y, 0, side * QUARTER).at(y=_TOUCH)
            if self.claim(place, about(0, width), (0, depth), (0, height)):
                return place
        return None

    def on_floor(self, width: float, depth: float, height: float) -> Place | None:
        """The middle of a place for something loose: against furniture, by a wall or in the open."""
        place = self.against_furniture(width, depth, height) if self.rng.chance(0.4) else None
        place = place or self.somewhere(width, depth, height, free=0.3)
        return place and place.at(y=depth / 2)

    def on_top(self, top: Top, width: float, depth: float, height: float) -> Place | None:
        """The middle of a free place on it. Things may overhang a little."""
        slack_x, slack_y = (top.wide - 0.85 * width) / 2, (top.deep - 0.85 * depth) / 2
        if min(slack_x, slack_y) < 0:
            return None
        z = top.place.z + 0.02, top.place.z + max(height, 0.03)
        for _ in range(5):
            x = sum(top.x) / 2 + self.rng.uniform(-slack_x, slack_x)
            y = sum(top.y) / 2 + self.rng.uniform(-slack_y, slack_y)
            place = top.place.at(x, y)
            if self.claim(place, about(0, width), about(0, depth), z):
                return place
        return None

    def standpoints(self) -> np.ndarray:
        """Places for a scanner: the clearest of some drawn at random."""
        size, taken = np.array([self.length, self.width]), np.array([(0.0,) * 6, *self._taken])
        offsets = self.rng.many.uniform(-0.5, 0.5, (300, 2)) * (size - 0.7)
        places, taken = offsets + self.place[1:3], taken[(taken[:, 4] < 1.8) & (taken[:, 5] > 0.3)]
        gaps = np.maximum(taken[:, [0, 2]] - places[:, None], places[:, None] - taken[:, [1, 3]]).max(axis=2)
        clearance = np.where(taken[:, 5] < 1.1, gaps.clip(0.1), gaps).min(axis=1, initial=9)
        return places[clearance >= min(0.25, np.sort(clearance)[-25])]
