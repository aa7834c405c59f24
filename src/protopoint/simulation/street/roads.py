"""Carriageways, and the land beside them as strips: bays, verges, pavements and gardens."""

import math
from typing import NamedTuple

import numpy as np

from protopoint.simulation.rng import texture
from protopoint.simulation.street.place import SIZE, Place
from protopoint.simulation.world import Plot, Values, between
from protopoint.support.threads import kernel

REACH = 90.0  # metres along a road, each way from its origin
_PER_METRE = 4  # entries in a side's table of lots
_COARSE = 121  # nodes along a side of the smooth rasters


class Road(NamedTuple):
    """An arc. `s` runs along it from `x`, `y`."""

    x: float
    y: float
    heading: float
    bend: float  # its curvature, never 0
    half: float  # of its width
    corner: float = 0.0  # the radius of the kerbs where it joins the roads before it
    through: bool = True  # or it starts at its origin

    def at(self, s: Values, left: Values) -> tuple[Values, Values, Values]:
        """x, y and the heading there."""
        wave = np if isinstance(s, np.ndarray) else math
        heading, radius = self.heading + self.bend * s, 1 / self.bend
        x = self.x - radius * math.sin(self.heading) + (radius - left) * wave.sin(heading)
        return x, self.y + radius * math.cos(self.heading) - (radius - left) * wave.cos(heading), heading


class Side(NamedTuple):
    """Of a road. `out` is measured from the carriageway's edge."""

    road: Road
    sign: int  # 1 on the left

    def at(self, s: Values, out: Values) -> tuple[Values, Values, Values]:
        return self.road.at(s, self.sign * (self.road.half + out))

    def plot(self, s: float, out: float, a: float = 0.0, b: float = 0.0, turn: float = 0.0) -> Plot:
        """With the road on its right."""
        x, y, heading = self.at(s, out)
        return Plot(x, y, heading + turn + math.pi * (self.sign < 0), a, b)

    def line(self, place: Place, start: float, end: float, out: float, piece: float = 2.5) -> np.ndarray:
        """(N, 4) x and y of both ends of each piece. It follows a corner halfway round, and stops at other roads."""
        x, y, _ = self.at(np.linspace(start, end, math.ceil((end - start) / piece) + 1), out)
        lack = out - place.read(place.away, x, y)
        kept = (lack < 3) & (lack > -0.5) & (np.maximum(np.abs(x - SIZE / 2), np.abs(y - SIZE / 2)) < SIZE / 2)
        if (lack[kept] > 0.1).any():
            here, east, north = (place.read(place.away, x + i, y + j) for i, j in ((0, 0), (0.2, 0), (0, 0.2)))
            x, y = x + 5 * lack * (east - here), y + 5 * lack * (north - here)
        pieces = np.column_stack([x[:-1], y[:-1], x[1:], y[1:]])
        length = np.hypot(np.diff(x), np.diff(y))
        return pieces[kept[:-1] & kept[1:] & (length > 0.2) & (length < 1.7 * piece)]


class Strip(NamedTuple):
    """Ground of one kind, out to the distance `outer` from the carriageway."""

    outer: float
    label: int
    shine: float
    step: float = 0.0  # up from the strip before
    slope: float = 0.0
    lumps: float = 0.0  # their deviation in metres
    depth: float = 0.0  # how far a ray gets into grass or leaves, on average
    mottle: float = 0.015  # the deviation of its shine


class Stretch(NamedTuple):
    side: int  # twice its road's index, and one more on the left
    start: float
    strips: list[Strip]


def pave(place: Place, roads: list[Road], tarmac: Strip, stretches: list[Stretch], hills: float, verge: float) -> None:
    """Each stretch lasts until the next on its side. Banks begin at `verge` from the carriageway."""
    rng, strips = place.rng, [tarmac]
    first = np.zeros((2 * len(roads), int(2 * REACH * _PER_METRE)), np.int16)
    for side, start, own in stretches:
        first[side, max(int((start + REACH) * _PER_METRE), 0) :] = len(strips)
        strips += [*own[:-1], own[-1]._replace(outer=math.inf)]
    place.strips = np.array(strips, np.float32).view([(name, "f4") for name in Strip._fields])[:, 0]

    x, y = np.indices((_COARSE, _COARSE)) * SIZE / (_COARSE - 1) - SIZE / 2
    level = hills * (rng.gauss(0, 0.03) * x + rng.gauss(0, 0.012) * y + 0.3 * rng.field(x, y, rng.uniform(90, 300)))
    level += rng.uniform(0, 0.035) * rng.field(x, y, 30) + rng.uniform(0, 0.008) * rng.field(x, y, 9)
    banks = hills * (rng.uniform(0, 0.9) * rng.field(x, y, rng.scale(40, 200)) + rng.gauss(0, 0.8) * np.tanh(y / 6))
    shape = verge, rng.uniform(3, 10) + 2 * hills, rng.uniform(-0.005, 0.05), rng.scale(0.6, 2.5)
    table = np.array([(*road, math.cos(road.heading), math.sin(road.heading)) for road in roads])
    place.away, place.strip = np.empty_like(place.height), np.empty(place.height.shape, np.int16)
    rasters = place.height, place.away, place.strip, level.astype("f4"), banks.astype("f4"), texture(512, 2, 3.5)
    _lay(*rasters, place.step, table, first, place.strips, *shape)


@kernel
def _lay(
    height: np.ndarray, away: np.ndarray, strip: np.ndarray, level: np.ndarray, banks: np.ndarray, noise: np.ndarray,
    step: float, roads: np.ndarray, first: np.ndarray, strips: np.ndarray, verge: float, bank_width: float,
    camber: float, tufts: float,
) -> None:  # fmt: skip
    coarse = (len(level) - 1) / (len(height) - 1)
    for i in range(len(height)):
        for j in range(len(height)):
            # The distance from all roads, with rounded corners, and which of them is nearest.
            out, nearest, side, ahead, inward = 1e3, 1e3, 0, 0.0, 1.0
            for k in range(len(roads)):
                x, y, bend, corner = i * step - roads[k, 0], j * step - roads[k, 1], roads[k, 3], roads[k, 5]
                u, v = x * roads[k, 7] + y * roads[k, 8], y * roads[k, 7] - x * roads[k, 8]
                left = (1 - math.sqrt((bend * u) ** 2 + (1 - bend * v) ** 2)) / bend
                own = abs(left) - roads[k, 4]
                if u < 0 and not roads[k, 6]:
                    own = max(own, -5 * u - roads[k, 4])
                if own < nearest:
                    nearest, side, ahead, inward = own, 2 * k + (left > 0), bend * u, 1 - bend * v
                joined = corner > 0 and max(own, out) < corner
                out = corner - math.sqrt((corner - own) ** 2 + (corner - out) ** 2) if joined else min(out, own)

            z, row = between(level, i * coarse, j * coarse), 0
            if out < 0:
                z += camber * 4 * out / (out - 3.5)
            else:
                s = math.atan2(ahead, inward) / roads[side // 2, 3]
                row, inner = first[side, min(max(int((s + REACH) * _PER_METRE), 0), first.shape[1] - 1)], 0.0
                while row and out > strips[row].outer:
                    z += strips[row].step + strips[row].slope * (strips[row].outer - inner)
                    row, inner = row + 1, 1.0 * strips[row].outer
                z += strips[row].step + strips[row].slope * (out - inner)
                if strips[row].lumps:
                    rough = noise[int(i * tufts) & 511, int(j * tufts) & 511] + 0.6 * noise[5 * j & 511, 5 * i & 511]
                    z += strips[row].lumps * rough * min(1.0, 0.3 + 2 * (out - inner))
                climb = min(max((out - verge) / bank_width, 0.0), 1.0)
                z += between(banks, i * coarse, j * coarse) * climb * climb * (3 - 2 * climb)
            height[i, j], away[i, j], strip[i, j] = z, out, row
