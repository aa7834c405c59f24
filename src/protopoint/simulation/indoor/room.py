"""A room while it is being furnished: its walls, its style, and the space that is taken."""

from dataclasses import dataclass, field

import numpy as np

from protopoint.simulation.indoor import paints
from protopoint.simulation.indoor.solids import QUARTER, Place, Span, about

_TOUCH = 0.012  # metres by which things may overlap


@dataclass(eq=False)
class Wall:
    """Its place is at its middle, and faces the room."""

    place: Place
    length: float
    outer: bool = True
    holes: list[tuple[Span, Span]] = field(default_factory=list)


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
        self.trim = paints.one_of(rng, paints.white, paints.wood, paints.white if home else paints.grey, paints.metal)
        self.seat_seed = rng.getrandbits(32)
        self._taken: list[tuple[float, ...]] = []

    @property
    def area(self) -> float:
        return self.length * self.width

    def finish(self) -> paints.Paint:
        """Furniture often matches."""
        return self.veneer if self.rng.chance(0.7) else paints.veneer(self.rng)

    def claim(self, place: Place, x: Span, y: Span, z: Span, force: bool = False) -> bool:
        """Takes this space, if it is in the room and free."""
        xs, ys, _ = zip(*(place.point(u, v, 0) for u in x for v in y), strict=True)
        west, east, south, north = min(xs) + _TOUCH, max(xs) - _TOUCH, min(ys) + _TOUCH, max(ys) - _TOUCH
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

    def standpoints(self) -> np.ndarray:
        """Places for a scanner: the clearest of some drawn at random."""
        size, taken = np.array([self.length, self.width]), np.array([(0.0,) * 6, *self._taken])
        offsets = self.rng.many.uniform(-0.5, 0.5, (300, 2)) * (size - 0.7)
        places, taken = offsets + self.place[1:3], taken[(taken[:, 4] < 1.8) & (taken[:, 5] > 0.3)]
        gaps = np.maximum(taken[:, [0, 2]] - places[:, None], places[:, None] - taken[:, [1, 3]]).max(axis=2)
        clearance = np.where(taken[:, 5] < 1.1, gaps.clip(0.1), gaps).min(axis=1, initial=9)
        return places[clearance >= min(0.25, np.sort(clearance)[-25])]
