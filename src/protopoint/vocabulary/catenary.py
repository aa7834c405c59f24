"""The curve of a wire that hangs between two supports. Lengths are in metres."""

import math
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from protopoint.support.threads import kernel

# The square term of each parabola is drawn to a usual value, or a few metres of wire would bend any way at all.
# Each prior is that value, its weight, and the least and the most that the term may be.
_HANG = 4e-4, 1e3, 1e-5, 0.05
_SWAY = 0.0, 4e6, -math.inf, math.inf

Triple = tuple[float, float, float]


@dataclass(frozen=True)
class Catenary:
    """A place on it is given by `t`, the distance on the map from `origin` along `heading`."""

    origin: Triple
    heading: tuple[float, float]  # of unit length
    hang: Triple  # the parabola in t that touches it at 0: height, slope and bend
    sway: Triple  # the parabola by which the wind blows it to the left
    start: float
    end: float
    girth: tuple[float, float]  # half its width and height, which are those of a bundle of wires

    @staticmethod
    def fit(xyz: ndarray) -> "Catenary":
        """By least squares."""
        xyz = np.ascontiguousarray(xyz, float)
        shape = _fitted(xyz)
        offsets = _offsets(xyz, *shape)
        offsets[1:] = np.abs(offsets[1:])
        offsets.sort(axis=1)
        girth = (offsets[1:, len(xyz) // 2] + offsets[1:, (len(xyz) - 1) // 2]) / 2  # medians
        return Catenary(*shape, float(offsets[0, 0]), float(offsets[0, -1]), tuple(girth.tolist()))  # type: ignore[call-arg]

    @property
    def span(self) -> float:
        return self.end - self.start

    @property
    def left(self) -> ndarray:
        return np.array([-self.heading[1], self.heading[0]])

    def at(self, t: ndarray) -> ndarray:
        """(N, 3)."""
        return _places(np.ascontiguousarray(t, float), self.origin, self.heading, self.hang, self.sway)

    def line(self, step: float) -> ndarray:
        """Its points from end to end, at most `step` apart on the map."""
        return self.at(np.linspace(self.start, self.end, int(self.span / step) + 2))

    def offsets(self, xyz: ndarray) -> ndarray:
        """(3, N): each point's `t`, and how far it lies to the left of the curve there, and above it."""
        return _offsets(np.ascontiguousarray(xyz, float), self.origin, self.heading, self.hang, self.sway)


@kernel
def _height(hang: Triple, t: float) -> float:
    height, slope, bend = hang
    phase = math.asinh(slope)
    rate = 2 * bend / math.cosh(phase)  # 1 over the catenary's constant
    return height + (math.cosh(min(abs(rate * t + phase), 20.0)) - math.cosh(phase)) / rate


@kernel
def _value(parabola: Triple, t: float) -> float:
    return parabola[0] + t * (parabola[1] + t * parabola[2])


@kernel
def _places(t: ndarray, origin: Triple, heading: tuple, hang: Triple, sway: Triple) -> ndarray:
    xyz = np.empty((len(t), 3))
    for i in range(len(t)):
        left = _value(sway, t[i])
        xyz[i, 0] = origin[0] + t[i] * heading[0] - left * heading[1]
        xyz[i, 1] = origin[1] + t[i] * heading[1] + left * heading[0]
        xyz[i, 2] = origin[2] + _height(hang, t[i])
    return xyz


@kernel
def _offsets(xyz: ndarray, origin: Triple, heading: tuple, hang: Triple, sway: Triple) -> ndarray:
    offsets = np.empty((3, len(xyz)))
    for i in range(len(xyz)):
        x, y = xyz[i, 0] - origin[0], xyz[i, 1] - origin[1]
        offsets[0, i] = t = x * heading[0] + y * heading[1]
        offsets[1, i] = y * heading[0] - x * heading[1] - _value(sway, t)
        offsets[2, i] = xyz[i, 2] - origin[2] - _height(hang, t)
    return offsets


@kernel
def _fitted(xyz: ndarray) -> tuple:
    """Origin, heading, hang and sway."""
    origin = xyz[:, 0].mean(), xyz[:, 1].mean(), xyz[:, 2].mean()
    crossed = stretched = 0.0
    for i in range(len(xyz)):
        x, y = xyz[i, 0] - origin[0], xyz[i, 1] - origin[1]
        crossed, stretched = crossed + 2 * x * y, stretched + x * x - y * y
    angle = math.atan2(crossed, stretched) / 2  # of the plan's principal axis
    heading = math.cos(angle), math.sin(angle)

    # Each round takes away what the catenary adds to its parabola.
    hang, straight = (0.0, 0.0, _HANG[0]), (0.0, 0.0, 0.0)
    offsets = _offsets(xyz, origin, heading, hang, straight)
    t, heights = offsets[0], offsets[2]
    for _ in range(3):
        for i in range(len(t)):
            heights[i] = xyz[i, 2] - origin[2] - _height(hang, t[i]) + _value(hang, t[i])
        hang = _parabola(t, heights, _HANG)
    return origin, heading, hang, _parabola(t, offsets[1], _SWAY)


@kernel
def _parabola(t: ndarray, values: ndarray, prior: tuple) -> Triple:
    """The nearest to these values. `t` has a mean of 0."""
    usual, weight, least, most = prior
    t2, t3, t4, v0, v1, v2 = 1e-9, 0.0, 0.0, 0.0, 0.0, 0.0  # sums of the powers of t, and of the values times them
    for i in range(len(t)):
        square = t[i] * t[i]
        t2, t3, t4 = t2 + square, t3 + square * t[i], t4 + square * square
        v0, v1, v2 = v0 + values[i], v1 + values[i] * t[i], v2 + values[i] * square
    # The normal equations, with height and slope eliminated
    bend = (v2 - v0 * t2 / len(t) - v1 * t3 / t2 + weight * usual) / (t4 - t2 * t2 / len(t) - t3 * t3 / t2 + weight)
    bend = min(max(bend, least), most)
    return (v0 - bend * t2) / len(t), (v1 - bend * t3) / t2, bend
