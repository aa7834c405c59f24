"""From a ragged outline to straight edges, square with each other wherever the outline allows it.

Each ring is cut into the runs that minimise their squared distances from their lines, plus a price for each run.
A line along or across one of the building's main directions is cheaper than one at a free angle.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.support.threads import inlined, kernel

_FREE = 1.8  # times the price of an edge, for one at a free angle
_ALIGNED = np.radians(7)
_MOST_DIRECTIONS = 4
_LEAST_WING = 80  # vertices on the edges of a further main direction
_LEAST_STEP = 1.3  # between two edges in line
_CORNER_REACH = 4.0  # steps that a corner may lie from the outline, which closing and sparse points have rounded


def squared(rings: list[ndarray], outwards: float, price: float) -> list[ndarray]:
    """The corners of one building's rings, whose vertices are about 1 apart, with the inside on their left.

    Each edge costs `price` and moves `outwards`. A ring too small for three edges has fewer than three corners.
    """
    # The vertex farthest from the middle is a corner, so no edge is cut by the ring's start.
    rings = [np.roll(ring, -np.square(ring - ring.mean(0)).sum(1).argmax(), axis=0) for ring in rings]
    directions = _main_directions(np.concatenate([_edges(ring, np.zeros(0), 2 * price) for ring in rings]))
    return [_corners(ring, _edges(ring, directions, price), outwards) for ring in rings]


def _main_directions(edges: ndarray) -> ndarray:
    """Angles that long edges share, up to quarter turns. A curve's chords share none after the first."""
    length, angle, found = edges[:, 1] - edges[:, 0], edges[:, 4], list[float]()
    while len(angle) and len(found) < _MOST_DIRECTIONS:
        turn = (angle - angle[np.argsort(-length)[:64], None] + np.pi / 4) % (np.pi / 2) - np.pi / 4
        best = turn[((abs(turn) < _ALIGNED) @ length**2).argmax()]
        along = abs(best) < _ALIGNED
        if found and (length[along].sum() < _LEAST_WING or length[along].mean() < _LEAST_WING / 4):
            break
        # The variance of a fitted angle falls with the cube of the length.
        found.append((angle - best)[along][0] + np.average(best[along], weights=length[along] ** 3))
        length, angle = length[~along], angle[~along]
    return np.array(found)


@inlined
def _spread(sums: ndarray, start: int, stop: int) -> tuple[float, float, float]:
    """Of a run about its mean: half of xx + yy, half of xx - yy, and xy."""
    first, last = np.uintp(start), np.uintp(stop)
    count, x, y = float(stop - start), sums[0, last] - sums[0, first], sums[1, last] - sums[1, first]
    xx, yy = sums[2, last] - sums[2, first] - x * x / count, sums[3, last] - sums[3, first] - y * y / count
    return (xx + yy) / 2, (xx - yy) / 2, sums[4, last] - sums[4, first] - x * y / count


@kernel
def _least_costs(sums: ndarray, cost: ndarray, earliest: int, stop: int, least: ndarray) -> None:
    """For each start, the cost up to it plus the run's distances from its best line. The loop is vectorised."""
    for start in range(earliest, stop):
        whole, a, b = _spread(sums, start, stop)
        least[np.uintp(start)] = cost[np.uintp(start)] + whole - np.sqrt(a * a + b * b)


@kernel
def _edges(ring: ndarray, directions: ndarray, price: float) -> ndarray:
    """(E, 6): each run's start and stop, its mean x and y, its line's angle, and whether that is free."""
    count = len(ring)
    sums, cosines, sines = np.zeros((5, count + 1)), np.cos(2 * directions), np.sin(2 * directions)
    for i in range(count):
        x, y = ring[i, 0], ring[i, 1]
        for k, value in enumerate((x, y, x * x, y * y, x * y)):
            sums[k, i + 1] = sums[k, i] + value
    cost, starts, ways = np.zeros(count + 1), np.zeros(count + 1, np.int64), np.zeros(count + 1, np.int64)
    earliest, least = 0, np.empty(count)
    for stop in range(1, count + 1):
        cost[stop], cheapest = np.inf, price if len(directions) else _FREE * price
        _least_costs(sums, cost, earliest, stop, least)
        for start in range(stop - 1, earliest - 1, -1):
            if least[np.uintp(start)] + cheapest > cost[stop]:
                continue
            whole, a, b = _spread(sums, start, stop)
            best, way = least[start] + _FREE * price, -1
            for k in range(len(directions)):
                lean = a * cosines[k] + b * sines[k]
                own = 2 * k + (lean < 0)  # along direction k, or across it
                along = cost[start] + whole - abs(lean) + price * (1 + 0.2 * k)
                along += price if start and own == ways[start] else 0  # a step between parallel edges is an edge too
                best, way = min(best, along), own if along < best else way
            if best < cost[stop]:
                cost[stop], starts[stop], ways[stop] = best, start, way
        # A run that has lost by more than its price never wins again.
        while earliest < stop - 1 and least[earliest] > cost[stop]:
            earliest += 1
    edges, row, stop = np.empty((count, 6)), count, count
    while stop:
        row, start, way = row - 1, starts[stop], ways[stop]
        _, a, b = _spread(sums, start, stop)
        angle = np.arctan2(b, a) / 2 if way < 0 else directions[way // 2] + np.pi / 2 * (way % 2)
        if np.cos(angle) * (ring[stop - 1, 0] - ring[start, 0]) < np.sin(angle) * (ring[start, 1] - ring[stop - 1, 1]):
            angle += np.pi
        x, y = (sums[0, stop] - sums[0, start]) / (stop - start), (sums[1, stop] - sums[1, start]) / (stop - start)
        for k, value in enumerate((1.0 * start, 1.0 * stop, x, y, angle, 1.0 * (way < 0))):
            edges[row, k] = value
        stop = start
    return edges[row:]


class _Line(NamedTuple):
    """Points and headings are complex numbers."""

    middle: complex
    heading: complex
    start: complex  # the first vertex of its run
    length: float

    def foot_of(self, point: complex) -> complex:
        return self.middle + self.heading * ((point - self.middle) / self.heading).real

    def meeting(self, other: "_Line", near: complex, reach: float) -> complex | None:
        if abs(sine := (other.heading / self.heading).imag) < 1e-6:
            return None
        corner = self.middle + self.heading * (other.heading * (other.middle - self.middle).conjugate()).imag / sine
        return corner if abs(corner - near) < reach else None


def _corners(ring: ndarray, edges: ndarray, outwards: float) -> ndarray:
    """Where each edge meets the next; a step joins two that meet too far off."""
    heading, starts = np.exp(1j * edges[:, 4]), ring[edges[:, 0].astype(int)] @ (1, 1j)
    columns = edges[:, 2:4] @ (1, 1j) - 1j * heading * outwards, heading, starts, edges[:, 1] - edges[:, 0]
    lines = [_Line(*line) for line in zip(*(column.tolist() for column in columns), strict=True)]
    for rounding in (0, 2, 1, 0):
        for _ in range(len(lines)):
            lines = _tidied(lines[1:] + lines[:1], rounding) if len(lines) > 3 + rounding else lines
    corners: list[complex] = []
    for before, line in zip(lines[-1:] + lines, lines, strict=False):
        one, other = before.foot_of(line.start), line.foot_of(line.start)
        bends = 1e-6 < abs(line.heading - before.heading) < 1 and abs(one - other) < 2 * _LEAST_STEP
        corner = before.meeting(line, line.start, 1.5 * _CORNER_REACH)
        corners += [corner] if corner else [(one + other) / 2] if bends else [one, other]
    return np.array(corners).view(float).reshape(-1, 2)


def _tidied(lines: list[_Line], rounding: int) -> list[_Line]:
    """Without the `rounding` edges after the first, if they only round a corner; with 0, joins two in line."""
    before, *between, after = lines[: rounding + 2]
    if not between:
        length = before.length + after.length
        longer = max(before, after, key=lambda line: line.length)
        middle = before.middle + (after.middle - before.middle) * after.length / length
        apart = abs(before.foot_of(after.start) - after.foot_of(after.start))
        if abs(after.heading - before.heading) < _ALIGNED and apart < _LEAST_STEP:
            return [_Line(middle, longer.heading, before.start, length), *lines[2:]]
    elif sum(line.length for line in between) < 3.5 * _CORNER_REACH:
        middle = (between[0].start + after.start) / 2
        is_bay = (after.heading / before.heading).imag < 0  # closing rounds these more
        if before.meeting(after, middle, _CORNER_REACH * (1 if is_bay else 0.6)):
            return [before, after._replace(start=middle), *lines[rounding + 2 :]]
    return lines
