"""Triangulates the ground around gaps and draws the triangles on a raster. x and y are in cells."""

import numpy as np
from numpy import ndarray

from protopoint.ops.ground import circumcircle
from protopoint.ops.morphology import dilated
from protopoint.support.threads import inlined, kernel

_SPREAD = sum((np.arange(1 << 16) >> bit & 1) << 2 * bit for bit in range(16))  # for Morton codes


class Tin:
    """A Delaunay triangulation."""

    def __init__(self, xyz: ndarray) -> None:
        import startinpy

        # Insertion is fastest along a space-filling curve, in rounds that each hold eight times more.
        x, y = np.floor(xyz[:, :2]).astype(np.int64).T & 0xFFFF
        draw = (x * 40503 + y * 30011 + x * y) % 61
        order = ((1 * (draw > 0) + (draw > 7)) << 32 | _SPREAD[x] | _SPREAD[y] << 1).argsort()  # type: ignore[index]
        mesh, self.xyz = startinpy.DT(), xyz.take(order, axis=0)
        if len(xyz):
            mesh.insert(self.xyz)
        self.triangles, self.hull = np.zeros((0, 3), np.int64), np.arange(len(xyz))
        if mesh.number_of_triangles():  # its vertex 0 is at infinity
            self.triangles, self.hull = mesh.triangles.astype(np.int64) - 1, mesh.convex_hull().astype(np.int64) - 1
        self.circles = _circles(self.xyz, self.triangles)

    def draw(self, heights: ndarray, largest: float, outside: ndarray | None = None) -> None:
        """Fills the NaN cells under triangles whose circumradius is at most `largest`.

        `outside` marks those whose circumcentre is outside the survey. Under one with an angle over 165 degrees
        the cells become inf: such slivers line the survey's edge, and bridge whole valleys there.
        """
        outside = np.zeros(len(self.triangles), bool) if outside is None else outside
        _draw(self.xyz, self.triangles, self.circles[:, 2].copy(), largest, outside, heights)

    def shore(self, least: float, known: ndarray) -> ndarray:
        """(N, 4): the vertices that touch an empty circle over `least` in radius, with their largest.

        `known` marks the cells that hold ground, which may have been left out of the triangulation.
        """
        radii = _clearances(self.xyz, self.triangles, self.circles, least, dilated(known, 2))
        radii[self.hull] = np.inf
        return np.column_stack([self.xyz[radii > 0], radii[radii > 0]])


@inlined
def _squared(a: tuple, b: tuple) -> float:
    return (a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2


@inlined
def _height(a: tuple, b: tuple, c: tuple, x: float, y: float) -> float:
    """NaN outside the anticlockwise triangle. Positions are binary fractions, so the test is exact."""
    wa = (b[0] - x) * (c[1] - y) - (c[0] - x) * (b[1] - y)
    wb = (c[0] - x) * (a[1] - y) - (a[0] - x) * (c[1] - y)
    wc = (a[0] - x) * (b[1] - y) - (b[0] - x) * (a[1] - y)
    return (wa * a[2] + wb * b[2] + wc * c[2]) / (wa + wb + wc) if min(wa, wb, wc) >= 0 else np.nan


@inlined
def _corners(xyz: ndarray, triangles: ndarray, t: int) -> tuple:
    i, j, k = triangles[t, 0], triangles[t, 1], triangles[t, 2]
    return (xyz[i, 0], xyz[i, 1], xyz[i, 2]), (xyz[j, 0], xyz[j, 1], xyz[j, 2]), (xyz[k, 0], xyz[k, 1], xyz[k, 2])


@kernel
def _circles(xyz: ndarray, triangles: ndarray) -> ndarray:
    """Each triangle's circumcentre and circumradius."""
    circles = np.empty((len(triangles), 3))
    for t in range(len(triangles)):
        x, y, squared_radius = circumcircle(xyz, triangles[t, 0], triangles[t, 1], triangles[t, 2])
        circles[t, 0], circles[t, 1], circles[t, 2] = x, y, np.sqrt(squared_radius)
    return circles


@kernel
def _clearances(xyz: ndarray, triangles: ndarray, circles: ndarray, least: float, near_ground: ndarray) -> ndarray:
    radii = np.zeros(len(xyz))
    for t in np.flatnonzero(circles[:, 2] > least):
        for i in triangles[t]:
            inwards = 6 / circles[t, 2]  # that cell lies in the circle, with two more on every side
            x, y = xyz[i, 0] + inwards * (circles[t, 0] - xyz[i, 0]), xyz[i, 1] + inwards * (circles[t, 1] - xyz[i, 1])
            if not (0 <= x < len(near_ground) and 0 <= y < len(near_ground) and near_ground[int(y), int(x)]):
                radii[i] = max(radii[i], circles[t, 2])
    return radii


@kernel
def _draw(xyz: ndarray, triangles: ndarray, radii: ndarray, largest: float, outside: ndarray, heights: ndarray) -> None:
    for t in np.flatnonzero(radii <= largest):
        a, b, c = _corners(xyz, triangles, t)
        barred = outside[t] and radii[t] ** 2 > 4 * max(_squared(a, b), _squared(b, c), _squared(a, c))
        south, north = min(a[1], b[1], c[1]), max(a[1], b[1], c[1])
        for row in range(max(int(south + 0.5), 0), min(int(north + 0.5), len(heights))):
            y, west, east = row + 0.5, np.inf, -np.inf
            for p, q in ((a, b), (b, c), (c, a)):
                if (p[1] < y) != (q[1] < y):
                    x = p[0] + (y - p[1]) * (q[0] - p[0]) / (q[1] - p[1])
                    west, east = min(west, x), max(east, x)
            for column in range(int(min(max(west, 0), len(heights))), int(min(max(east + 1, 0), len(heights)))):
                if np.isnan(heights[row, column]):
                    z = _height(a, b, c, column + 0.5, y)
                    heights[row, column] = np.inf if barred and not np.isnan(z) else z
