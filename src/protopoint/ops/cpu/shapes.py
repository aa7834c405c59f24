"""Kernels for `ops/shapes.py`. Lengths are in voxels; sums are float64, since they hold squared positions."""

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu import features
from protopoint.ops.cpu.simd import lowest_bit
from protopoint.support.threads import inlined, kernel

# Sums over voxels, by column: 1, x, x x', colour, lightness squared, n n' and n (n . x), for a normal n
PLACE, SQUARES, COLOUR, CONTRAST, NORMALS, PLANES, SUMS = 1, 4, 10, 13, 14, 20, 23
OWN = np.r_[features.COUNT, features.ABOVE_NEIGHBOURS : features.HAS, features.ATTRIBUTES + 3 : features.ONE]
SCALES, OF_SHAPE, OF_COLOUR = 5, 11, 4
FIRST_SHAPE = len(OWN) + 1
FIRST_COLOUR = FIRST_SHAPE + SCALES * OF_SHAPE
WIDTH = 96
_PER_OFFSET = 1 / features.OFFSET_GAIN
_FACING_SCALE = 3  # a normal points to the middle of this one: into the room, or away from the street
_BEND, _TINT = 6.5, 2.0  # what a link loses for a squared sine between normals, and for a squared change of colour


@inlined
def _add_outer(sums: ndarray, row: int, first: int, x: float, y: float, z: float, weight: float) -> None:
    for column, value in enumerate((x * x, y * y, z * z, x * y, x * z, y * z)):
        sums[row, first + column] += weight * value


@inlined
def _between(m: tuple, a: tuple, b: tuple) -> float:
    """a' M b, for a symmetric matrix as (xx, yy, zz, xy, xz, yz)."""
    straight = m[0] * a[0] * b[0] + m[1] * a[1] * b[1] + m[2] * a[2] * b[2]
    across = m[3] * (a[0] * b[1] + a[1] * b[0]) + m[4] * (a[0] * b[2] + a[2] * b[0])
    return straight + across + m[5] * (a[1] * b[2] + a[2] * b[1])


@inlined
def _dot(a: tuple, b: tuple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def _three(rows: ndarray, row: int, first: int) -> tuple:
    return rows[row, first], rows[row, first + 1], rows[row, first + 2]


@inlined
def _mean(sums: ndarray, row: int, first: int) -> tuple:
    share = 1 / sums[row, 0]
    return share * sums[row, first], share * sums[row, first + 1], share * sums[row, first + 2]


@inlined
def _minus(a: tuple, b: tuple) -> tuple:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def _covariance(sums: ndarray, row: int) -> tuple:
    x, y, z = _mean(sums, row, PLACE)
    straight = _minus(_mean(sums, row, SQUARES), (x * x, y * y, z * z))
    return straight + _minus(_mean(sums, row, SQUARES + 3), (x * y, x * z, y * z))


@kernel
def gather(
    first: int, stop: int, children: ndarray, cells: ndarray, inputs: ndarray, sums: ndarray, out: ndarray
) -> None:
    """Each cell's sums but those of normals, and the means of its voxels' own inputs."""
    for cell in range(first, stop):
        sums[cell], out[cell] = 0, 0
        for v in children[cell]:
            if v >= 0:
                x, y, z = _three(inputs, v, features.MEAN)
                x, y, z = cells[v, 0] + _PER_OFFSET * x, cells[v, 1] + _PER_OFFSET * y, cells[v, 2] + _PER_OFFSET * z
                for column, value in enumerate((1.0, x, y, z)):
                    sums[cell, column] += value
                _add_outer(sums, cell, SQUARES, x, y, z, 1.0)
                for channel in range(3):
                    sums[cell, COLOUR + channel] += inputs[v, features.ATTRIBUTES + channel]
                sums[cell, CONTRAST] += inputs[v, features.ATTRIBUTES] ** 2
                for column in range(len(OWN)):
                    out[cell, column] += inputs[v, OWN[column]]
        for column in range(len(OWN)):
            out[cell, column] /= sums[cell, 0]


@kernel
def add_up(first: int, stop: int, table: ndarray, masks: ndarray, sums: ndarray, out: ndarray) -> None:
    for row in range(first, stop):
        taps, total = np.intp(masks[row]), out[row]
        total[:] = 0
        while taps:
            other, taps = sums[np.uintp(table[row, lowest_bit(taps)])], taps & taps - 1
            for column in range(SUMS):
                total[column] += other[column]


@kernel
def find_normals(first: int, stop: int, around: ndarray, sums: ndarray, normals: ndarray) -> None:
    """From the sums `around` each cell, and into its own too. The normal is the adjugate's main axis."""
    for cell in range(first, stop):
        xx, yy, zz, xy, xz, yz = _covariance(around, cell)
        xx, yy, zz = xx + 0.03, yy + 0.02, zz + 0.01  # a lone point, or a level line, faces up
        xx, yy, zz, xy, xz, yz = (
            yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy,
            xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
        )  # fmt: skip
        for _ in range(4):  # squarings
            xx, yy, zz, xy, xz, yz = (
                xx * xx + xy * xy + xz * xz, xy * xy + yy * yy + yz * yz, xz * xz + yz * yz + zz * zz,
                xx * xy + xy * yy + xz * yz, xx * xz + xy * yz + xz * zz, xy * xz + yy * yz + yz * zz,
            )  # fmt: skip
        x, y, z = (xz, yz, zz) if zz >= max(xx, yy) else (xx, xy, xz) if xx >= yy else (xy, yy, yz)
        length = max(np.sqrt(x * x + y * y + z * z), 1e-300)
        normal = x / length, y / length, z / length
        _add_outer(sums, cell, NORMALS, normal[0], normal[1], normal[2], sums[cell, 0])
        offset = _dot(normal, _three(sums, cell, PLACE))
        for axis in range(3):
            normals[cell, axis], sums[cell, PLANES + axis] = normal[axis], offset * normal[axis]


@kernel
def describe(first: int, stop: int, sums: ndarray, normals: ndarray, scales: tuple, rows: tuple, out: ndarray) -> None:
    """`scales` are sums over ever more space, and `rows` says where each cell finds its own in them."""
    for cell in range(first, stop):
        place, n, colour = _mean(sums, cell, PLACE), _three(normals, cell, 0), _mean(sums, cell, COLOUR)
        if _dot(n, _minus(_mean(scales[_FACING_SCALE], rows[_FACING_SCALE][cell], PLACE), place)) < -1e-4:  # not a tie
            n = -n[0], -n[1], -n[2]
        along, out[cell, FIRST_SHAPE - 1] = (-n[1], n[0], 0.0), n[2]
        for channel in range(3):
            out[cell, FIRST_COLOUR + channel] = colour[channel]
        for scale in range(SCALES):
            wide, row, unit = scales[scale], rows[scale][cell], 1 / (1 << scale)
            middle, spread = _minus(_mean(wide, row, PLACE), place), _covariance(wide, row)
            facing = _mean(wide, row, NORMALS) + _mean(wide, row, NORMALS + 3)
            parallel = _between(facing, n, n)
            depth = (_dot(_mean(wide, row, PLANES), n) - _between(facing, n, place)) / (parallel + 0.05)
            variances = _between(spread, n, n), _between(spread, along, along), spread[2], sum(spread[:3])
            at = FIRST_SHAPE + scale * OF_SHAPE
            out[cell, at] = np.log(np.float32(wide[row, 0] * unit * unit))
            for k, offset in enumerate((_dot(middle, n), abs(_dot(middle, along)), middle[2])):
                out[cell, at + 1 + k] = unit * offset
            for k, variance in enumerate(variances):
                out[cell, at + 4 + k] = unit * np.sqrt(np.float32(max(variance, 0.0) + 1e-3))
            out[cell, at + 8], out[cell, at + 9] = parallel, facing[2]
            out[cell, at + 10] = depth / np.sqrt(np.float32(abs(depth) + 0.5))  # behind the parallel surfaces around

            finer, colour, at = colour, _mean(wide, row, COLOUR), FIRST_COLOUR + 3 + scale * OF_COLOUR
            for channel in range(3):
                out[cell, at + channel] = colour[channel] - finer[channel]
            contrast = wide[row, CONTRAST] / wide[row, 0] - colour[0] ** 2
            out[cell, at + 3] = np.sqrt(np.float32(max(contrast, 0.0) + 1e-4))
        for channel in range(3):
            out[cell, at + OF_COLOUR + channel] = out[cell, FIRST_COLOUR + channel] - colour[channel]


@kernel
def link(
    first: int, stop: int, table: ndarray, masks: ndarray, normals: ndarray, shapes: ndarray, out: ndarray
) -> None:
    """Weights that add up to 1 over a cell's neighbours, and fade where the surface bends or changes colour."""
    for cell in range(first, stop):
        out[cell], taps, total = 0, np.intp(masks[cell]), 0.0
        while taps:
            tap, taps = lowest_bit(taps), taps & taps - 1
            other = table[cell, tap]
            change = _minus(_three(shapes, cell, FIRST_COLOUR), _three(shapes, other, FIRST_COLOUR))
            bend = 1 - _dot(_three(normals, cell, 0), _three(normals, other, 0)) ** 2
            out[cell, tap] = np.exp(np.float32(-min(_BEND * bend + _TINT * _dot(change, change), 20)))
            total += out[cell, tap]
        for tap in range(27):
            out[cell, tap] /= total


@kernel
def diffuse(first: int, stop: int, table: ndarray, masks: ndarray, weights: ndarray, x: ndarray, out: ndarray) -> None:
    for cell in range(first, stop):
        taps, total = np.intp(masks[cell]), np.float32(0)
        while taps:
            tap, taps = np.uintp(lowest_bit(taps)), taps & taps - 1
            total += weights[cell, tap] * x[np.uintp(table[cell, tap])]
        out[cell] = total
