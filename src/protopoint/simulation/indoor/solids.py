"""Interiors are built of one solid: a box whose edges are rounded, as far as a cylinder or an ellipsoid."""

import math
from typing import NamedTuple

import numpy as np

from protopoint.simulation.indoor.kinds import Kind
from protopoint.simulation.indoor.paints import Paint
from protopoint.simulation.rng import Rng
from protopoint.simulation.shapes import with_axes
from protopoint.simulation.world import Rounded, records_of

CEILING, FLOOR, WALL, BEAM, COLUMN, WINDOW, DOOR, TABLE, CHAIR, SOFA, BOOKCASE, BOARD, CLUTTER = range(13)
BED, CABINET, CURTAIN, TOILET, SINK, BATHTUB, STAIRS = range(13, 20)

Span = tuple[float, float]
Triple = tuple[float, float, float]
# Radii. A roll lies along x.
SHARP, DRUM, BALL, ROLL = (0.0, 0.0, 0.0), (9.0, 9.0, 0.0), (9.0, 9.0, 9.0), (0.0, 9.0, 9.0)
QUARTER = math.pi / 2


def about(middle: float, size: float) -> Span:
    return middle - size / 2, middle + size / 2


class Solids(NamedTuple):
    """An interior's solids, a row for each."""

    centres: np.ndarray
    axes: np.ndarray  # (N, 3, 3): each row is one of a solid's own directions
    halves: np.ndarray
    radii: np.ndarray
    records: np.ndarray  # with the labels, as the caster takes them


class Interior:
    def __init__(self, rng: Rng) -> None:
        self.rng = rng
        self.kinds: list[int] = [Kind.SURFACE]  # by object id
        self.solids: list[Rounded] = []
        self.paints: list[Paint] = []  # of each solid
        self.lamps: list[Triple] = []
        self.standpoints: list[np.ndarray] = []  # for each room, the places on its floor that are clear
        self.extent = np.zeros((2, 2))  # the least and the greatest x, y within the outer walls

    def as_arrays(self, thinnest: float = 0.0) -> Solids:
        """With bars, such as legs and handles, made at least this thick."""
        table = records_of(Rounded, self.solids)
        bars = (table["label"] > COLUMN) & (np.median([table[axis] for axis in "abc"], axis=0) < thinnest / 2)
        for axis in "abc":
            table[axis] = np.maximum(table[axis], bars * thinnest / 2)
        records = with_axes(table)
        centres, halves, radii = (
            np.column_stack([records[name] for name in names])
            for names in ("xyz", "abc", ("round_a", "round_b", "round_c"))
        )
        return Solids(centres, records["axes"].copy(), halves, radii, table)


class Place(NamedTuple):
    """Where something is built, and as what. Its x runs across it, and its y from its back to its front."""

    interior: Interior
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    heading: float = 0.0
    label: int = CLUTTER
    instance: int = 0

    @property
    def rng(self) -> Rng:
        return self.interior.rng

    def point(self, x: float, y: float, z: float) -> Triple:
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        return self.x + x * cos - y * sin, self.y + x * sin + y * cos, self.z + z

    def at(self, x: float = 0, y: float = 0, z: float = 0, turn: float = 0) -> "Place":
        return Place(self.interior, *self.point(x, y, z), self.heading + turn, self.label, self.instance)

    def new(self, label: int, kind: int = Kind.SURFACE) -> "Place":
        """Starts an object of this kind, or a surface, which has no id."""
        if kind == Kind.SURFACE:
            return self._replace(label=label, instance=0)
        self.interior.kinds.append(kind)
        return self._replace(label=label, instance=len(self.interior.kinds) - 1)

    def part_of(self, other: "Place") -> "Place":
        return self._replace(label=other.label, instance=other.instance)

    def box(self, paint: Paint, x: Span, y: Span, z: Span, radius: float | Triple = 0.0, lean: float = 0.0) -> None:
        """`lean` tips its top backwards, about its middle."""
        centre = self.point((x[0] + x[1]) / 2, (y[0] + y[1]) / 2, (z[0] + z[1]) / 2)
        halves = abs(x[1] - x[0]) / 2, abs(y[1] - y[0]) / 2, abs(z[1] - z[0]) / 2
        radii = radius if isinstance(radius, tuple) else (radius,) * 3
        self.interior.solids.append(
            Rounded(self.label, self.instance, 1, *centre, *halves, *radii, self.heading, 0, lean)
        )
        self.interior.paints.append(paint)

    def post(self, paint: Paint, x: float, y: float, z: Span, width: float, radius: float | Triple = DRUM) -> None:
        self.box(paint, about(x, width), about(y, width), z, radius)

    def rod(self, paint: Paint, start: Triple, end: Triple, width: float) -> None:
        x, y, z = (b - a for a, b in zip(start, end, strict=True))
        middle = self.at(start[0] + x / 2, start[1] + y / 2, start[2] + z / 2, math.atan2(x, -y))
        span = about(0, width)
        middle.box(paint, span, span, about(0, math.hypot(x, y, z)), DRUM, math.atan2(math.hypot(x, y), z))

    def rim(self, paint: Paint, x: Span, y: Span, z: Span, width: float, sill: bool = True) -> None:
        """An upright frame, inside `x` and `z`."""
        inner = x[0] + width, x[1] - width
        for side in (x[0], inner[0]), (inner[1], x[1]):
            self.box(paint, side, y, z)
        for level in [(z[1] - width, z[1]), (z[0], z[0] + width)][: 1 + sill]:
            self.box(paint, inner, y, level)

    def tub(self, paint: Paint, x: Span, y: Span, z: Span, thickness: float, bottom: Span, radius: float = 0) -> None:
        """Four sides, and a plate at the heights `bottom`."""
        inner = x[0] + thickness, x[1] - thickness
        for side in (x[0], inner[0]), (inner[1], x[1]):
            self.box(paint, side, y, z, radius)
        for side in (y[0], y[0] + thickness), (y[1] - thickness, y[1]):
            self.box(paint, (inner[0] - radius, inner[1] + radius), side, z, radius)
        self.box(paint, inner, (y[0] + thickness, y[1] - thickness), bottom)


def pierced(whole: tuple[Span, Span], holes: list[tuple[Span, Span]]) -> list[tuple[Span, Span]]:
    """Rectangles that cover the whole but for the holes."""
    parts = [whole]
    for (left, right), (low, high) in holes:
        before, parts = parts, []
        for u, v in before:
            cut = max(u[0], left), min(u[1], right)
            if cut[0] >= cut[1] or low >= v[1] or high <= v[0]:
                parts.append((u, v))
            else:
                around = ((u[0], left), v), ((right, u[1]), v), (cut, (v[0], low)), (cut, (high, v[1]))
                parts += [(a, b) for a, b in around if a[0] < a[1] and b[0] < b[1]]
    return parts
