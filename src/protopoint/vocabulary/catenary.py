"""The curve of a wire that hangs between two supports. Lengths are in metres."""

from dataclasses import dataclass, replace

import numpy as np
from numpy import ndarray

# The square term of each parabola is drawn to a usual value, or a few metres of wire would bend any way at all.
_USUAL_BEND, _BEND_WEIGHT, _SWAY_WEIGHT = 4e-4, 1e3, 4e6
_BENDS = 1e-5, 0.05  # the tautest and the slackest


@dataclass(frozen=True)
class Catenary:
    """A place on it is given by `t`, the distance on the map from `origin` along `heading`."""

    origin: ndarray  # (3,)
    heading: ndarray  # (2,) of unit length
    hang: ndarray  # (3,) the parabola in t that touches it at 0: height, slope and bend
    sway: ndarray  # (3,) the parabola by which the wind blows it to the left
    start: float
    end: float
    girth: tuple[float, float] = (0.0, 0.0)  # half its width and height, which are those of a bundle of wires

    @staticmethod
    def fit(xyz: ndarray) -> "Catenary":
        """By least squares."""
        origin = xyz.mean(axis=0)
        plan, z = xyz[:, :2] - origin[:2], xyz[:, 2] - origin[2]
        heading = np.linalg.eigh(plan.T @ plan)[1][:, 1]
        heading = heading * np.copysign(1, heading[0])
        t, left = plan @ heading, plan @ (-heading[1], heading[0])
        powers = np.vander(t, 3, increasing=True)
        sway, hang = _parabola(powers, left, 0.0, _SWAY_WEIGHT), _hanging(powers, z)
        for _ in range(2):  # each time without what the catenary adds to its parabola
            hang = _hanging(powers, z - _heights(hang, t) + powers @ hang)
        curve = Catenary(origin, heading, hang, sway, float(t.min()), float(t.max()))
        _, aside, above = curve.offsets(xyz)
        return replace(curve, girth=(float(np.median(np.abs(aside))), float(np.median(np.abs(above)))))

    @property
    def span(self) -> float:
        return self.end - self.start

    @property
    def left(self) -> ndarray:
        return np.array([-self.heading[1], self.heading[0]])

    def at(self, t: ndarray) -> ndarray:
        """(N, 3)."""
        plan = np.outer(t, self.heading) + np.outer(np.polyval(self.sway[::-1], t), self.left)
        return self.origin + np.column_stack([plan, _heights(self.hang, t)])

    def line(self, step: float) -> ndarray:
        """Its points from end to end, at most `step` apart on the map."""
        return self.at(np.linspace(self.start, self.end, int(self.span / step) + 2))

    def offsets(self, xyz: ndarray) -> tuple[ndarray, ndarray, ndarray]:
        """Each point's `t`, and how far it lies to the left of the curve there, and above it."""
        t = (xyz[:, :2] - self.origin[:2]) @ self.heading
        away = xyz - self.at(t)
        return t, away[:, :2] @ self.left, away[:, 2]


def _heights(hang: ndarray, t: ndarray) -> ndarray:
    height, slope, bend = hang
    phase = np.arcsinh(slope)
    rate = 2 * bend / np.cosh(phase)  # 1 over the catenary's constant
    return height + (np.cosh((rate * t + phase).clip(-20, 20)) - np.cosh(phase)) / rate


def _hanging(powers: ndarray, z: ndarray) -> ndarray:
    """The nearest parabola that sags."""
    free = _parabola(powers, z, _USUAL_BEND, _BEND_WEIGHT)
    bend = float(np.clip(free[2], *_BENDS))
    return free if bend == free[2] else np.append(np.linalg.lstsq(powers[:, :2], z - bend * powers[:, 2])[0], bend)


def _parabola(powers: ndarray, values: ndarray, usual: float, weight: float) -> ndarray:
    prior = np.array([1e-9, 1e-9, weight])
    return np.linalg.solve(powers.T @ powers + np.diag(prior), powers.T @ values + prior * (0, 0, usual))
