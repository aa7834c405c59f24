"""The one ground surface, on which vegetation bands, objects' heights, `--height` and the DTM all rest.

Each square cell's most central ground point is a vertex of a Delaunay TIN. The TIN is read at the cells' centres,
and the surface is bilinear between them. Neither the points' order nor their duplicates can change it.

A triangle depends only on the vertices in its circumcircle, so here each centre finds its own among the cells around
it. `products.terrain` carries the same TIN across wider gaps. Rasters are by row from the south, and column.
"""

import numpy as np
from numpy import ndarray

from protopoint.support.threads import inlined, kernel

_BITS = 7
STEPS = 1 << _BITS  # positions along a cell's side
NO_VERTEX = np.iinfo(np.int32).max  # the place of an empty cell
REACH = 14  # cells: the farthest that a centre looks, which a tile's band beyond its core covers
_WINDOWS = (1, 2, 3, 4, 6, 9, REACH)  # cells each way, tried in turn
# A search starts from a triangle whose circle holds the largest window. Its corners have no height.
_START = REACH * np.array([[-2, -1, 0], [2, -1, 0], [0, 2.25, 0]])
_MOST_NEAR = len(_START) + (2 * REACH + 1) ** 2  # vertices
_NUMBER_MASK = (1 << _MOST_NEAR.bit_length()) - 1


@inlined
def vertex_of(place: int, height: float, x: int, y: int, z: float) -> tuple[int, float]:
    """A cell's place and height once it has seen one more ground point, at `x` and `y` in steps.

    A place packs the squared distance from the centre, then y and x. Of two points in one place the lower is kept.
    """
    x, y = x & STEPS - 1, y & STEPS - 1
    squared = (2 * x + 1 - STEPS) ** 2 + (2 * y + 1 - STEPS) ** 2
    here = (squared * STEPS + y) * STEPS + x
    is_better = (here < place) | ((here == place) & (z < height))
    return min(here, place), (height, z)[np.uintp(is_better)]  # with no branch to mispredict


@inlined
def between_centres(surface: ndarray, x: float, y: float) -> float:
    """The surface at a position in cells, which is at least half a cell inside the raster."""
    column, row = int(x - 0.5), int(y - 0.5)
    u, v = x - 0.5 - column, y - 0.5 - row
    south = surface[row, column] * (1 - u) + surface[row, column + 1] * u
    north = surface[row + 1, column] * (1 - u) + surface[row + 1, column + 1] * u
    return south * (1 - v) + north * v


@kernel
def find_vertices(xyz: ndarray, cell: float, corner: ndarray, rows: int, columns: int) -> tuple[ndarray, ndarray]:
    """Each vertex's height (-inf for none) and place, on the raster whose first cell is `corner`."""
    ground = np.full((rows, columns), -np.inf, np.float32)
    place = np.full((rows, columns), NO_VERTEX, np.int32)
    for i in range(len(xyz)):
        east = np.floor(xyz[i, 0] / cell * STEPS) - corner[0] * STEPS
        north = np.floor(xyz[i, 1] / cell * STEPS) - corner[1] * STEPS
        if 0 <= east < columns * STEPS and 0 <= north < rows * STEPS:
            x, y = int(east), int(north)
            at = np.uintp(y >> _BITS), np.uintp(x >> _BITS)
            place[at], ground[at] = vertex_of(place[at], ground[at], x, y, np.float32(xyz[i, 2]))
    return ground, place


@kernel
def read_tin(ground: ndarray, place: ndarray, wanted: ndarray, reach: int) -> tuple[ndarray, ndarray]:
    """The heights at the `wanted` centres from the vertices within `reach` cells, and which of them are settled.

    No farther vertex could change a settled height. The others are the best that the near ones tell, or NaN if there
    are none. Centres within `reach` of the raster's edge are left out.
    """
    heights, settled = np.full(ground.shape, np.nan, np.float32), np.zeros(ground.shape, np.bool_)
    vertices, before = _listed(ground, place)
    near = np.empty((3, _MOST_NEAR)).T  # vertices, with x and y from the centre. Searches read whole columns
    near[: len(_START)] = _START
    for row in range(reach, ground.shape[0] - reach):
        for column in range(reach, ground.shape[1] - reach):
            if not wanted[row, column]:
                continue
            triangle, count, searched = (0, 1, 2), len(_START), -1
            for window in _WINDOWS:
                if window > reach or settled[row, column]:
                    break
                count = _add_vertices(vertices, before, row, column, searched, window, near, count)
                triangle, (x, y, squared_radius) = _delaunay_triangle(near, count, triangle)
                settled[row, column] = max(abs(x), abs(y)) + np.sqrt(squared_radius) <= window + 0.5
                searched = window
            heights[row, column] = _height_at_centre(near, triangle)
    return heights, settled


@inlined
def _listed(ground: ndarray, place: ndarray) -> tuple[ndarray, ndarray]:
    """The vertices row by row, with x and y from the first cell's centre; and how many come before each cell."""
    rows, columns = ground.shape
    vertices, before = np.empty((ground.size + 1, 3)), np.empty((rows, columns + 1), np.uint32)
    count = 0
    for row in range(rows):
        for column in range(columns):
            packed, before[row, column] = place[row, column], count
            vertices[count, 0] = column + ((packed & STEPS - 1) + 0.5) / STEPS - 0.5
            vertices[count, 1] = row + ((packed >> _BITS & STEPS - 1) + 0.5) / STEPS - 0.5
            vertices[count, 2] = ground[row, column]
            count += packed != NO_VERTEX  # with no branch to mispredict
        before[row, columns] = count
    return vertices, before


@inlined
def _add_vertices(
    vertices: ndarray, before: ndarray, row: int, column: int, searched: int, window: int, near: ndarray, count: int
) -> int:
    """Appends those of the window that lie outside the `searched` one, and gives the new count."""
    for north in range(-window, window + 1):
        line = np.uintp(row + north)
        first, stop = np.intp(before[line, column - window]), np.intp(before[line, column + window + 1])
        gap, skipped = stop, np.intp(0)
        if abs(north) <= searched:
            gap = np.intp(before[line, column - searched])
            skipped = np.intp(before[line, column + searched + 1]) - gap
        for k in range(first, stop - skipped):
            vertex, free = np.uintp(k + skipped * (k >= gap)), np.uintp(count)
            near[free, 0] = vertices[vertex, 0] - column
            near[free, 1] = vertices[vertex, 1] - row
            near[free, 2] = vertices[vertex, 2]
            count += 1
    return count


@inlined
def _delaunay_triangle(near: ndarray, count: int, triangle: tuple) -> tuple:
    """From any anticlockwise triangle that holds the centre, the one whose circumcircle is empty, with that circle.

    The vertex that is deepest in the circle replaces one corner, in such a way that the centre stays inside.
    """
    a, b, c = triangle
    while True:
        x, y, squared_radius = circumcircle(near, a, b, c)
        deepest = _nearest(near, count, x, y)
        if deepest < 0 or not _squared_distance(near, deepest, x, y) < squared_radius * (1 - 1e-9):
            break
        to_a, to_b, to_c = _turn(near, deepest, a), _turn(near, deepest, b), _turn(near, deepest, c)
        if to_b >= 0 >= to_c and to_b > to_c:
            a = deepest
        elif to_c >= 0 >= to_a and to_c > to_a:
            b = deepest
        else:
            c = deepest
    return (a, b, c), (x, y, squared_radius)


@inlined
def _nearest(near: ndarray, count: int, x: float, y: float) -> int:
    """Or -1. A vertex's number replaces the last bits of its squared distance, so that the search needs no branch."""
    least = np.int64(np.iinfo(np.int64).max)
    for vertex in range(len(_START), count):
        bits = np.float64(_squared_distance(near, vertex, x, y)).view(np.int64)  # they rise with the distance
        least = np.minimum(least, bits & ~_NUMBER_MASK | vertex)
    return int(least & _NUMBER_MASK) if count > len(_START) else -1


@inlined
def _squared_distance(near: ndarray, vertex: int, x: float, y: float) -> float:
    return (near[np.uintp(vertex), 0] - x) ** 2 + (near[np.uintp(vertex), 1] - y) ** 2


@inlined
def circumcircle(xy: ndarray, a: int, b: int, c: int) -> tuple[float, float, float]:
    """The centre and the squared radius of the circle through these rows."""
    bx, by = xy[b, 0] - xy[a, 0], xy[b, 1] - xy[a, 1]
    cx, cy = xy[c, 0] - xy[a, 0], xy[c, 1] - xy[a, 1]
    b_squared, c_squared, scale = bx * bx + by * by, cx * cx + cy * cy, 0.5 / (bx * cy - by * cx)
    x, y = (cy * b_squared - by * c_squared) * scale, (bx * c_squared - cx * b_squared) * scale
    return xy[a, 0] + x, xy[a, 1] + y, x * x + y * y


@inlined
def _turn(near: ndarray, first: int, second: int) -> float:
    """Positive if anticlockwise about the centre. Positions are binary fractions, so this is exact."""
    return near[first, 0] * near[second, 1] - near[first, 1] * near[second, 0]


@inlined
def _height_at_centre(near: ndarray, triangle: tuple) -> float:
    """A corner of the starting triangle has no weight, so past the outermost vertices their heights carry on."""
    a, b, c = triangle
    weight_a = _turn(near, b, c) * (a >= len(_START))
    weight_b = _turn(near, c, a) * (b >= len(_START))
    weight_c = _turn(near, a, b) * (c >= len(_START))
    return (weight_a * near[a, 2] + weight_b * near[b, 2] + weight_c * near[c, 2]) / (weight_a + weight_b + weight_c)
