"""A square of land and the solids on it. It knows nothing of scanners."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numba
import numpy as np

from protopoint.simulation.codes import Codes
from protopoint.simulation.kinds import OUTDOOR
from protopoint.simulation.rng import Rng
from protopoint.support.threads import inlined, kernel
from protopoint.vocabulary.object_kinds import FIRST_FAMILY

WILD, TENDED, PAVED, BUILT, WET = range(5)  # what the land is used for; a use gives way to those after it
DRY = -1e6  # the water level where there is none
SHEER = 1e3  # a pitch that is upright
STRAIGHT, TANK, BARREL, DOME = range(4)

Values = Any  # a number, or an array with one for each of many solids


class Plot(NamedTuple):
    """A turned rectangle, reaching `a` each way along its heading and `b` across."""

    x: Values
    y: Values
    heading: Values
    a: Values
    b: Values

    @staticmethod
    def between(x0: float, y0: float, x1: float, y1: float, b: float) -> Plot:
        return Plot((x0 + x1) / 2, (y0 + y1) / 2, math.atan2(y1 - y0, x1 - x0), math.hypot(x1 - x0, y1 - y0) / 2, b)

    def at(self, u: Values, v: Values) -> tuple[Values, Values]:
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        return self.x + u * cos - v * sin, self.y + u * sin + v * cos

    def local(self, x: Values, y: Values) -> tuple[Values, Values]:
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        return (x - self.x) * cos + (y - self.y) * sin, (y - self.y) * cos - (x - self.x) * sin

    def part(self, u: Values, v: Values, a: Values, b: Values, turn: Values = 0.0) -> Plot:
        return Plot(*self.at(u, v), self.heading + turn, a, b)

    def grown(self, margin: float) -> Plot:
        return Plot(self.x, self.y, self.heading, self.a + margin, self.b + margin)

    def within(self, rng: Rng, a: float, b: float) -> Plot:
        u, v = max(self.a - a, 0), max(self.b - b, 0)
        return self.part(rng.uniform(-u, u), rng.uniform(-v, v), a, b)

    def sides(self) -> Iterator[Plot]:
        """Each edge, as a line with the inside on its left."""
        for quarter in range(4):
            long, deep = (self.b, self.a) if quarter % 2 else (self.a, self.b)
            yield self.part(0, 0, long, deep, quarter * math.pi / 2).part(0, -deep, long, 0.0)

    def rows(self, along: float, across: float) -> tuple[np.ndarray, np.ndarray]:
        """The u and v of a lattice that fills it."""
        u, v = np.meshgrid(np.arange(along / 2 - self.a, self.a, along), np.arange(across / 2 - self.b, self.b, across))
        return u.ravel(), v.ravel()


class Block(NamedTuple):
    """A box from `z` up, under a roof."""

    label: Values
    instance: Values
    shine: Values  # reflectance
    x: Values
    y: Values
    heading: Values
    a: Values
    b: Values
    z: Values
    height: Values
    rise: Values = 0.0  # of the roof, at most
    pitch: Values = SHEER  # of the roof's long sides
    hip: Values = SHEER  # of its ends
    tilt_a: Values = 0.0  # shears the whole block
    tilt_b: Values = 0.0
    skew_front: Values = 0.0  # slants an end, seen from above
    skew_back: Values = 0.0
    curve: Values = STRAIGHT
    opacity: Values = 1.0  # the chance of an echo; below 1, as for glass and mesh, the pulse may go on
    paint: Values = 0  # a whole number of the builder's own, which comes back with each hit


class Rod(NamedTuple):
    label: Values
    instance: Values
    shine: Values
    x: Values
    y: Values
    z: Values
    to_x: Values
    to_y: Values
    to_z: Values
    radius: Values
    opacity: Values = 1.0
    paint: Values = 0


class Crown(NamedTuple):
    """Foliage from `z` up: a cloud of leaves with a lumpy outline."""

    label: Values
    instance: Values
    shine: Values
    x: Values
    y: Values
    heading: Values
    a: Values
    b: Values
    z: Values
    height: Values
    density: Values  # the share of light stopped in a metre
    waist: Values = 0.4  # where it is widest, as a share of its height
    taper: Values = 0.0  # 1 is a cone, 0 an ellipsoid, and below -0.3 a clipped hedge
    lumps: Values = 0.15
    gaps: Values = 0.0  # leaves grow where a pattern of deviation 1 exceeds this
    fronds: Values = 0.0  # a palm's
    paint: Values = 0


class Rounded(NamedTuple):
    """A box about the centre `x`, `y`, `z`, reaching `a` each way along its heading, `b` across and `c` up.

    Its corners are an ellipsoid's, with radii up to `a`, `b` and `c`: none make a sharp box, two a cylinder, and all
    three an ellipsoid.
    """

    label: Values
    instance: Values
    shine: Values
    x: Values
    y: Values
    z: Values
    a: Values
    b: Values
    c: Values
    round_a: Values = 0.0
    round_b: Values = 0.0
    round_c: Values = 0.0
    heading: Values = 0.0
    pitch: Values = 0.0  # lifts its front
    roll: Values = 0.0  # lifts its left
    taper: Values = 0.0  # the share of its length and width that it has lost at the top, from 0 to 1
    rake_front: Values = 0.0  # how far an end leans in at the top
    rake_back: Values = 0.0
    opacity: Values = 1.0
    paint: Values = 0


Solid = Block | Rod | Crown | Rounded
SHAPES = Block, Rod, Crown, Rounded  # solids are numbered in this order


def records_of(shape: Any, solids: Sequence[Solid] | np.ndarray) -> np.ndarray:
    """Solids of one shape, or a table with a row for each, as the caster reads them."""
    table = np.ascontiguousarray(solids, np.float32).reshape(-1, len(shape._fields))
    return table.view([(name, "f4") for name in shape._fields])[:, 0]


class Land(NamedTuple):
    """A world's rasters, as the caster reads them."""

    exists: bool
    step: float
    height: np.ndarray
    water: np.ndarray
    shine: np.ndarray
    herbs: np.ndarray
    herb_density: np.ndarray
    labels: tuple[int, int, int]  # of water, herbs and the ground


_NOWHERE = np.full((2, 2), DRY, np.float32)
NO_LAND = Land(False, 1.0, _NOWHERE, _NOWHERE, _NOWHERE, _NOWHERE, _NOWHERE, (0, 0, 0))


class World:
    """Metres, with x and y from 0 to `size`. `detail` is the smallest thing worth building."""

    most_nodes = 360  # along a side of its rasters
    codes = Codes()
    numbers_trees = True  # each is an object

    def __init__(self, size: float, detail: float, rng: Rng, cell: float | None = None) -> None:
        """`cell` is that of the caster's grid."""
        self.size, self.detail, self.rng = size, detail, rng
        nodes = int(np.clip(size / detail, 48, self.most_nodes))
        self.step = size / (nodes - 1)
        self.cell = float(cell or max(2.0, 5 * self.step))
        self.x, self.y = np.indices((nodes, nodes), np.float32) * np.float32(self.step)
        self.height, self.shine = np.zeros_like(self.x), np.full_like(self.x, 0.4)
        self.herbs, self.herb_density = np.zeros_like(self.x), np.ones_like(self.x)  # grass, crops, ferns and reeds
        self.water, self.use = np.full_like(self.x, DRY), np.full_like(self.x, WILD)
        self._single: dict[type, list] = {shape: [] for shape in SHAPES}
        self._many: dict[type, list] = {shape: [] for shape in SHAPES}
        self._kinds = [0]  # of each object id

    def add(self, solid: Solid) -> None:
        self._single[type(solid)].append(solid)

    def add_many(self, solids: Solid, where: Values = True) -> None:
        """Any of its values may be arrays, and so may `where`, which says which of them are added."""
        shape = np.broadcast(where, *solids).shape
        table = np.empty((*shape, len(solids)), np.float32)
        for column, values in enumerate(solids):
            table[..., column] = values
        rows = table if where is True else table[np.broadcast_to(where, shape)]
        self._many[type(solids)].append(rows.reshape(-1, len(solids)))

    def table(self, shape: Any) -> np.ndarray:
        """All solids of one shape, as records."""
        single = np.array(self._single[shape], np.float32).reshape(-1, len(shape._fields))
        return records_of(shape, np.concatenate([single, *self._many[shape]]))

    @property
    def land(self) -> Land:
        labels = self.codes.water, self.codes.leaves, self.codes.ground
        return Land(True, self.step, self.height, self.water, self.shine, self.herbs, self.herb_density, labels)

    def detail_at(self, x: Values, y: Values) -> Values:
        return self.detail

    def new_id(self, kind: str | int, count: int = 1) -> int:
        """The first of `count` unused object ids. `kind` is one of OUTDOOR, or the number of a family."""
        self._kinds += [self._number_of(kind)] * count
        return len(self._kinds) - count

    def set_kind(self, instance: int, kind: str) -> None:
        self._kinds[instance] = self._number_of(kind)

    def _number_of(self, kind: str | int) -> int:
        return 1 + OUTDOOR.index(kind) if isinstance(kind, str) else FIRST_FAMILY + kind

    def kinds_of(self, instance: np.ndarray) -> np.ndarray:
        return np.array(self._kinds, np.uint16)[instance]

    def field(self, wavelength: float) -> np.ndarray:
        return self.rng.field(self.x, self.y, wavelength)

    def patches(self, wavelength: float) -> np.ndarray:
        return self.rng.patches(self.x, self.y, wavelength)

    def anywhere(self, a: float, b: float, edge: float = 0.1) -> Plot:
        x, y = (self.size * self.rng.uniform(edge, 1 - edge) for _ in "xy")
        return Plot(x, y, self.rng.angle(), a, b)

    def holds(self, plot: Plot, margin: float = 0.0) -> bool:
        return -margin < plot.x < self.size + margin and -margin < plot.y < self.size + margin

    def ground(self, x: float, y: float) -> float:
        return _between(self.height, x / self.step, y / self.step)

    def read(self, raster: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return _all_between(raster, np.asarray(x / self.step, float), np.asarray(y / self.step, float))

    def span(self, raster: np.ndarray, plot: Plot) -> tuple[float, float]:
        """The lowest and highest value in a plot."""
        return _span(raster, *self._in_nodes(plot))

    def is_free(self, plot: Plot, up_to: int = TENDED) -> bool:
        return self.holds(plot, plot.a + 2) and self.span(self.use, plot)[1] <= up_to

    def take(self, plot: Plot) -> bool:
        """Claims a plot for a thing to stand on, if it is free."""
        if is_free := self.is_free(plot, PAVED):
            self.claim(plot, BUILT)
        return is_free

    def claim(self, plot: Plot, use: int, shine: float = -1.0, herbs: float = 0.0, density: float = 1.0) -> None:
        rasters = self.use, self.shine, self.herbs, self.herb_density
        _claim(*rasters, *self._in_nodes(plot), use, float(shine), float(herbs), float(density))

    def grade(self, plot: Plot, z: float, tilt: float = 0.0, bank: float = 1.0, reach: float = 8.0) -> None:
        """Cuts and fills a plot to a plane, with banks of slope `bank` that fade out at `reach`."""
        shape = float(z), float(tilt * self.step), float(bank * self.step), max(reach / self.step, 1.5)
        _grade(self.height, self.use, *self._in_nodes(plot), *shape)

    def _in_nodes(self, plot: Plot) -> tuple[float, ...]:
        x, y, heading, a, b = plot
        x, y, a, b = (float(length / self.step) for length in (x, y, a, b))  # other types would be compiled for too
        return x, y, math.cos(heading), math.sin(heading), a, b


@inlined
def between(raster: np.ndarray, u: float, v: float) -> float:
    """Bilinear, and level beyond the edges."""
    last = len(raster) - 1.001
    u, v = min(max(u, 0.0), last), min(max(v, 0.0), last)
    i, j = int(u), int(v)
    u, v = u - i, v - j
    near, far = raster[i, j] * (1 - v) + raster[i, j + 1] * v, raster[i + 1, j] * (1 - v) + raster[i + 1, j + 1] * v
    return near * (1 - u) + far * u


@kernel
def _between(raster: np.ndarray, u: float, v: float) -> float:
    return between(raster, u, v)


@kernel
def _all_between(raster: np.ndarray, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    values = np.empty(len(u))
    for k in range(len(u)):
        values[k] = between(raster, u[k], v[k])
    return values


@numba.njit(error_model="numpy")  # a generator that comes from the cache can't be called by a newly compiled kernel
def _nodes(side: int, x: float, y: float, cos: float, sin: float, a: float, b: float) -> Iterator[tuple]:
    """Each node in a rectangle, with its place along and across it."""
    wide, deep = a * abs(cos) + b * abs(sin), a * abs(sin) + b * abs(cos)
    for i in range(max(0, int(x - wide)), min(side, int(x + wide) + 1)):
        for j in range(max(0, int(y - deep)), min(side, int(y + deep) + 1)):
            u, v = (i - x) * cos + (j - y) * sin, (j - y) * cos - (i - x) * sin
            if abs(u) <= a and abs(v) <= b:
                yield i, j, u, v


@kernel
def _span(raster: np.ndarray, x: float, y: float, cos: float, sin: float, a: float, b: float) -> tuple[float, float]:
    low = high = between(raster, x, y)
    for i, j, _, _ in _nodes(len(raster), x, y, cos, sin, a, b):
        low, high = min(low, raster[i, j]), max(high, raster[i, j])
    return low, high


@kernel
def _claim(
    uses: np.ndarray, shines: np.ndarray, heights: np.ndarray, densities: np.ndarray, x: float, y: float, cos: float,
    sin: float, a: float, b: float, use: int, shine: float, height: float, density: float,
) -> None:  # fmt: skip
    for i, j, _, _ in _nodes(len(uses), x, y, cos, sin, a, b):
        if uses[i, j] <= use:
            uses[i, j], heights[i, j], densities[i, j] = use, height, density
            if shine >= 0:
                shines[i, j] = shine


@kernel
def _grade(
    height: np.ndarray, uses: np.ndarray, x: float, y: float, cos: float, sin: float, a: float, b: float, z: float,
    tilt: float, bank: float, reach: float,
) -> None:  # fmt: skip
    for i, j, u, v in _nodes(len(height), x, y, cos, sin, a + reach, b + reach):
        away = math.sqrt(max(abs(u) - a, 0) ** 2 + max(abs(v) - b, 0) ** 2)
        if away < reach and uses[i, j] < (PAVED if away > 0 else BUILT):
            plane = z + tilt * min(max(u, -a), a)
            graded = min(max(height[i, j], plane - bank * away), plane + bank * away)
            height[i, j] += (graded - height[i, j]) * min(1.0, 2.5 * (1 - away / reach))
