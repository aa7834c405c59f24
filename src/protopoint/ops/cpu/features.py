"""Kernels for the network's inputs. Lengths are in voxels, and every value is local."""

from typing import Any

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.morton import GRID_SHIFT, mix
from protopoint.ops.cpu.simd import lowest_bit, prefetch
from protopoint.support.threads import inlined, kernel

# A voxel's inputs, by column.
COUNT, MEAN, SPREAD, BOTTOM, TOP, ABOVE_NEIGHBOURS = 0, 1, 4, 10, 11, 12
ABOVE, BELOW, HAS, ATTRIBUTES, ONE = 13, 16, 19, 22, 28
MOMENTS = BOTTOM  # the columns before it hold the count, the means and the spreads
VOXEL_WIDTH, POINT_WIDTH = 32, 16
POINT_ONE = 14  # the column of a point's inputs that is always 1
ATTRIBUTE_COLUMNS = {  # of a voxel, and of a point: they are 0 without the attribute
    "colour": ([HAS, ATTRIBUTES, ATTRIBUTES + 1, ATTRIBUTES + 2], [8, 9, 10]),
    "intensity": ([HAS + 1, ATTRIBUTES + 3], [11]),
    "returns": ([HAS + 2, ATTRIBUTES + 4, ATTRIBUTES + 5], [12, 13]),
}
OFFSET_GAIN = 3.0  # brings an offset of +-0.5 to about unit spread
HUE_GAIN = 1 / 24

# Heights are measured in three windows of upright columns: 1 and 3 x 3 narrow ones, and 5 x 5 wide ones.
NARROW, WIDE = 2, 4  # log2 of a column's width
RIM = 2
SURFACE_SIDES = 4  # of the 8 columns around a cell, those that a surface reaches into
TAP_RISE = (np.arange(27) % 3 - 1).astype(np.float32)
FAR = np.float32(1e9)


@inlined
def _offset(xyz: ndarray, point: int, axis: int, per_metre: float, cell: int) -> float:
    return min(max(xyz[point, axis] * per_metre + GRID_SHIFT - cell, 0.0), 1.0) - 0.5


@inlined
def _look_ahead(xyz: ndarray, colour: ndarray, intensity: ndarray, returns: ndarray, rows: ndarray, at: int) -> None:
    """Points are read voxel by voxel, which is not their order in memory."""
    point = rows[np.uintp(min(at + 24, len(rows) - 1))]
    prefetch(xyz, point)
    prefetch(colour, point * (len(colour) > 0))
    prefetch(intensity, point * (len(intensity) > 0))
    prefetch(returns, point * (len(returns) > 0))


@kernel
def relative(intensity: float, reference: float) -> float:
    return 4 * (intensity + 1e-30) / (intensity + reference + 2e-30) - 2


@kernel
def shade(value: float) -> float:
    return value * (1 / 64) - 2


@kernel
def _height(voxels: float) -> np.float32:
    return np.sqrt(min(max(np.float32(voxels), np.float32(0)), np.float32(200))) * np.float32(0.35)


@kernel
def summarise(
    first: int,
    stop: int,
    points: tuple[ndarray, ndarray, ndarray, ndarray],
    grid: tuple[ndarray, ndarray, ndarray, ndarray],
    per_metre: float,
    out: ndarray,
    bottoms: ndarray,
) -> None:
    """Each voxel's own statistics, and its lowest point from its middle, or the mean of several that are equally low.

    Duplicated points count once.
    """
    xyz, colour, intensity, returns = points
    corner, cells, order, starts = grid
    longest = 1
    for v in range(first, stop):
        longest = max(longest, starts[v + 1] - starts[v])
    slots = 512
    while slots < 4 * longest:
        slots *= 2
    seen = np.full((slots, 2), -1, np.int64)
    bits, intensity_bits = xyz.view(np.int64), intensity.view(np.int32)
    for v in range(first, stop):
        n = sx = sy = sz = xx = yy = zz = xy = xz = yz = red = green = blue = bright = later = earlier = 0.0
        bottom, top, low_x, low_y, lows = 0.5, -0.5, 0.0, 0.0, 0.0
        for at in range(starts[v], starts[v + 1]):
            p = np.uintp(order[at])
            _look_ahead(xyz, colour, intensity, returns, order, at)
            mark = mix(mix(mix(0, bits[p, 0]), bits[p, 1]), bits[p, 2])
            if len(colour):
                mark = mix(mark, colour[p, 0] * 65536 + colour[p, 1] * 256 + colour[p, 2])
            if len(intensity):
                mark = mix(mark, intensity_bits[p])
            if len(returns):
                mark = mix(mark, returns[p])
            slot = np.uintp(mark & slots - 1)
            while seen[slot, 0] == v and seen[slot, 1] != mark:  # other voxels' entries count as free
                slot = np.uintp(np.intp(slot) + 1 & slots - 1)
            if seen[slot, 0] == v:
                continue
            seen[slot, 0], seen[slot, 1] = v, mark
            x = _offset(xyz, p, 0, per_metre, corner[0] + cells[v, 0])
            y = _offset(xyz, p, 1, per_metre, corner[1] + cells[v, 1])
            z = _offset(xyz, p, 2, per_metre, corner[2] + cells[v, 2])
            kept, joins = 1.0 if z >= bottom else 0.0, 1.0 if z <= bottom else 0.0
            low_x, low_y, lows = kept * low_x + joins * x, kept * low_y + joins * y, kept * lows + joins
            n, sx, sy, sz, bottom, top = n + 1, sx + x, sy + y, sz + z, min(bottom, z), max(top, z)
            xx, yy, zz, xy, xz, yz = xx + x * x, yy + y * y, zz + z * z, xy + x * y, xz + x * z, yz + y * z
            if len(colour):
                red, green, blue = red + colour[p, 0], green + colour[p, 1], blue + colour[p, 2]
            if len(intensity):
                bright += intensity[p]
            if len(returns):
                later, earlier = later + (returns[p] & 1), earlier + (returns[p] >> 1)
        bottoms[v, 0], bottoms[v, 1], bottoms[v, 2] = low_x / lows, low_y / lows, bottom
        share = 1 / n
        x, y, z = sx * share, sy * share, sz * share
        out[v, COUNT] = 2 - 3 * np.sqrt(share)
        out[v, MEAN], out[v, MEAN + 1], out[v, MEAN + 2] = OFFSET_GAIN * x, OFFSET_GAIN * y, OFFSET_GAIN * z
        out[v, SPREAD] = 5 * np.sqrt(max(xx * share - x * x, 0.0))
        out[v, SPREAD + 1] = 5 * np.sqrt(max(yy * share - y * y, 0.0))
        out[v, SPREAD + 2] = 5 * np.sqrt(max(zz * share - z * z, 0.0))
        out[v, SPREAD + 3] = 25 * (xy * share - x * y)
        out[v, SPREAD + 4] = 25 * (xz * share - x * z)
        out[v, SPREAD + 5] = 25 * (yz * share - y * z)
        out[v, BOTTOM], out[v, TOP] = OFFSET_GAIN * bottom, OFFSET_GAIN * top
        has_colour = len(colour) > 0
        out[v, HAS], out[v, HAS + 1], out[v, HAS + 2] = has_colour, len(intensity) > 0, len(returns) > 0
        out[v, ATTRIBUTES] = shade(red * share) * has_colour
        out[v, ATTRIBUTES + 1] = (green - red) * share * HUE_GAIN
        out[v, ATTRIBUTES + 2] = (blue - green) * share * HUE_GAIN
        out[v, ATTRIBUTES + 3] = bright * share  # made relative in `relate`
        out[v, ATTRIBUTES + 4], out[v, ATTRIBUTES + 5] = 2 * later * share, 2 * earlier * share
        out[v, ONE], out[v, ONE + 1], out[v, ONE + 2], out[v, ONE + 3] = 1, 0, 0, 0


@kernel
def thickness(inputs: ndarray, voxels: ndarray) -> ndarray:
    """About how far these voxels' points lie from a plane. It is 0 for three points or fewer."""
    found = np.empty(len(voxels), np.float32)
    for i, v in enumerate(voxels):
        xx, yy, zz = inputs[v, SPREAD] ** 2, inputs[v, SPREAD + 1] ** 2, inputs[v, SPREAD + 2] ** 2
        xy, xz, yz = inputs[v, SPREAD + 3], inputs[v, SPREAD + 4], inputs[v, SPREAD + 5]
        volume = xx * yy * zz + 2 * xy * xz * yz - xx * yz * yz - yy * xz * xz - zz * xy * xy
        faces = xx * yy + xx * zz + yy * zz - xy * xy - xz * xz - yz * yz
        found[i] = np.sqrt(max(volume, 0) / (max(faces, 0) + 1e-3)) / 5  # of the covariance's least eigenvalue
    return found


@kernel
def columns(codes: ndarray, cells: ndarray, coarse_masks: ndarray, inputs: ndarray) -> tuple[ndarray, ndarray]:
    """Narrow and wide grids of (lowest, highest, intensity sum, voxels, lowest surface).

    Stray echoes must not pass for the ground. `coarse_masks`, of level 2, tell them by their few neighbours.
    """
    far_x, far_y = cells[:, 0].max(), cells[:, 1].max()
    narrow = np.zeros(((far_x >> NARROW) + 2 * RIM + 1, (far_y >> NARROW) + 2 * RIM + 1, 5), np.float32)
    wide = np.zeros(((far_x >> WIDE) + 2 * RIM + 1, (far_y >> WIDE) + 2 * RIM + 1, 5), np.float32)
    coarse, sides = -1, 0
    for v in range(len(codes)):
        if v == 0 or codes[v] >> 6 != codes[v - 1] >> 6:
            coarse, sides = coarse + 1, -1
            for column in range(9):
                sides += coarse_masks[coarse] >> 3 * column & 7 != 0
        if sides >= 1:
            _enter(narrow, NARROW, cells, inputs, v, sides >= SURFACE_SIDES)
            _enter(wide, WIDE, cells, inputs, v, sides >= SURFACE_SIDES)
    return narrow, wide


@inlined
def _enter(grid: ndarray, width: int, cells: ndarray, inputs: ndarray, v: int, on_surface: bool) -> None:
    i, j = (cells[v, 0] >> width) + RIM, (cells[v, 1] >> width) + RIM
    low, high = cells[v, 2] + inputs[v, BOTTOM] / OFFSET_GAIN, cells[v, 2] + inputs[v, TOP] / OFFSET_GAIN
    surface = low if on_surface else FAR
    if grid[i, j, 3]:
        low, high, surface = min(low, grid[i, j, 0]), max(high, grid[i, j, 1]), min(surface, grid[i, j, 4])
    grid[i, j, 0], grid[i, j, 1], grid[i, j, 4] = low, high, surface
    grid[i, j, 2] += inputs[v, ATTRIBUTES + 3]
    grid[i, j, 3] += 1


@kernel
def _window(grid: ndarray, x: int, y: int, reach: int) -> tuple[Any, Any, float]:
    """The lowest surface or, with none, point; the highest point; and the mean intensity, or -1."""
    low, high, surface, bright, count = FAR, -FAR, FAR, 0.0, 0.0
    for i in range(x + RIM - reach, x + RIM + reach + 1):
        for j in range(y + RIM - reach, y + RIM + reach + 1):
            if grid[i, j, 3]:
                low, high, surface = (min(low, grid[i, j, 0]), max(high, grid[i, j, 1]), min(surface, grid[i, j, 4]))
                bright, count = bright + grid[i, j, 2], count + grid[i, j, 3]
    return surface if surface < FAR else low, high, bright / count if count else -1.0


@kernel
def relate(
    first: int,
    stop: int,
    codes: ndarray,
    cells: ndarray,
    table: ndarray,
    masks: ndarray,
    grids: tuple[ndarray, ndarray],
    bottoms: ndarray,
    inputs: ndarray,
    context: ndarray,
) -> None:
    """Adds what a voxel takes from those around it. `context` gets (lowest neighbour, usual intensity)."""
    narrow, wide = grids
    low0 = high0 = low1 = high1 = low2 = high2 = usual = 0.0
    for v in range(first, stop):
        x, y = cells[v, 0], cells[v, 1]
        prefetch(inputs, v + 32)
        prefetch(table, v + 32)
        if v == first or codes[v] >> 3 * NARROW != codes[v - 1] >> 3 * NARROW:
            low0, high0, _ = _window(narrow, x >> NARROW, y >> NARROW, 0)
            low1, high1, _ = _window(narrow, x >> NARROW, y >> NARROW, 1)
        if v == first or codes[v] >> 3 * WIDE != codes[v - 1] >> 3 * WIDE:
            low2, high2, usual = _window(wide, x >> WIDE, y >> WIDE, RIM)
        lowest, taps = FAR, np.intp(masks[v])
        while taps:
            tap = np.uintp(lowest_bit(taps))
            taps &= taps - 1
            lowest = min(lowest, bottoms[np.uintp(table[v, tap]), 2] + TAP_RISE[tap])
        rise = inputs[v, MEAN + 2] * (1 / OFFSET_GAIN)
        z = cells[v, 2] + rise
        inputs[v, ABOVE_NEIGHBOURS] = rise - lowest
        inputs[v, ABOVE], inputs[v, BELOW] = _height(z - low0), _height(high0 - z)
        inputs[v, ABOVE + 1], inputs[v, BELOW + 1] = _height(z - low1), _height(high1 - z)
        inputs[v, ABOVE + 2], inputs[v, BELOW + 2] = _height(z - low2), _height(high2 - z)
        bright = inputs[v, ATTRIBUTES + 3]
        context[v, 0], context[v, 1] = lowest, usual if usual >= 0 else bright
        inputs[v, ATTRIBUTES + 3] = relative(bright, context[v, 1])


@kernel
def describe_points(
    rows: ndarray,
    voxel_of: ndarray,
    points: tuple[ndarray, ndarray, ndarray, ndarray],
    corner: ndarray,
    cells: ndarray,
    per_metre: float,
    inputs: ndarray,
    context: ndarray,
    out: ndarray,
) -> None:
    """What sets each of these points apart from the rest of its voxel."""
    xyz, colour, intensity, returns = points
    out.fill(0)
    for i in range(len(rows)):
        p, v = np.uintp(rows[i]), np.uintp(voxel_of[i])
        _look_ahead(xyz, colour, intensity, returns, rows, i)
        prefetch(inputs, v + 32)
        offset = 0.0
        for axis in range(3):
            offset = _offset(xyz, p, axis, per_metre, corner[axis] + cells[v, axis])
            out[i, axis] = OFFSET_GAIN * offset
            out[i, 3 + axis] = 2 * (OFFSET_GAIN * offset - inputs[v, MEAN + axis])
        out[i, 6] = 2 * (OFFSET_GAIN * offset - inputs[v, BOTTOM])
        out[i, 7] = 2 * (offset - context[v, 0])
        if len(colour):
            red, green, blue = np.float32(colour[p, 0]), np.float32(colour[p, 1]), np.float32(colour[p, 2])
            out[i, 8], out[i, 9], out[i, 10] = (shade(red), (green - red) * HUE_GAIN, (blue - green) * HUE_GAIN)
        if len(intensity):
            out[i, 11] = relative(intensity[p], context[v, 1])
        if len(returns):
            out[i, 12], out[i, 13] = returns[p] & 1, returns[p] & 2
        out[i, POINT_ONE] = 1
