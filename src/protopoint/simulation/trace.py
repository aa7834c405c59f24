"""Follows rays from a scanner that stands in a world, each to the first thing that it hits."""

import math
from typing import NamedTuple

import numpy as np

from protopoint.simulation.shapes import (
    FAR,
    below,
    block_normal,
    enter_block,
    enter_rod,
    enter_rounded,
    in_plan,
    meet_land,
    next_leaves,
    within_box,
)
from protopoint.simulation.world import between
from protopoint.support.threads import kernel

LAND = -1  # in place of a solid's index


def rows_where(mask: np.ndarray, columns: tuple[np.ndarray, ...]) -> list[np.ndarray]:
    index = np.flatnonzero(mask)
    return [values.take(index, axis=0) for values in columns]


class Hits(NamedTuple):
    """In the order of the rays; those that hit nothing are left out."""

    ray: np.ndarray
    distance: np.ndarray
    xyz: np.ndarray
    normal: np.ndarray  # of unit length, facing the ray
    solid: np.ndarray  # its index among the world's solids, or LAND
    shine: np.ndarray
    label: np.ndarray
    instance: np.ndarray
    paint: np.ndarray

    def select(self, mask: np.ndarray) -> "Hits":
        return Hits(*rows_where(mask, self))


@kernel
def first_hits(
    origin: np.ndarray, direction: np.ndarray, reach: float, spread: float, land: bool, height: np.ndarray, step: float,
    blocks: np.ndarray, rods: np.ndarray, crowns: np.ndarray, rounded: np.ndarray, bounds: np.ndarray,
    starts: np.ndarray, members: np.ndarray, levels: np.ndarray, cell: float, table: np.ndarray,
    rng: np.random.Generator,
) -> tuple:  # fmt: skip
    room, total = len(direction), 0
    rays, distances, solids = np.empty(room, np.int32), np.empty(room), np.empty(room, np.int32)
    xyz, normals, tested = np.empty((room, 3)), np.empty((room, 3), np.float32), np.full(len(bounds), -1, np.int32)
    side, size, ceiling = round(math.sqrt(len(levels))), (len(height) - 1) * step, levels[:, 2].max()
    for number in range(room):
        k = min(number, len(origin) - 1)
        x, y, z = origin[k, 0], origin[k, 1], origin[k, 2]
        dx, dy, dz = direction[number, 0] + 1e-9, direction[number, 1] + 1e-9, direction[number, 2] + 1e-9
        ray = x, y, z, dx, dy, dz
        near, stop = below(0.0, reach, z - ceiling, dz)
        for start, rate in ((x, dx), (y, dy)):
            near, stop = below(near, stop, 1e-4 - start, -rate)
            near, stop = below(near, stop, start - size + 1e-4, rate)
        if near >= stop:
            continue

        # Walk the cells under the ray, until the nearest hit lies behind.
        i, j, hit, normal = int((x + dx * near) / cell), int((y + dy * near) / cell), LAND - 1, (0.0, 0.0, 1.0)
        over_x, over_y = 1 / dx, 1 / dy
        while near < stop and 0 <= i < side and 0 <= j < side:
            leave_i, leave_j = ((i + (dx > 0)) * cell - x) * over_x, ((j + (dy > 0)) * cell - y) * over_y
            far, here = min(leave_i, leave_j), i * side + j
            low, high = min(z + dz * near, z + dz * far), max(z + dz * near, z + dz * far)
            if land and low < levels[here, 1]:
                first, last = below(near, min(far, stop), z - levels[here, 1], dz)
                t = meet_land(height, step, ray, first, last) if first <= last else FAR
                if t < stop:
                    stop, hit = t, LAND
            for entry in range(starts[here], starts[here + 1] if low < levels[here, 2] else 0):
                solid = members[entry]
                if tested[solid] == number or bounds[solid, 5] < low or bounds[solid, 2] > high:
                    continue
                tested[solid] = number
                first, last = within_box(bounds, solid, ray, 0.0, stop)
                if first >= last:
                    continue
                nx, ny, nz, opacity = 0.0, 0.0, 0.0, 1.0
                if solid >= len(bounds) - len(rounded):
                    box = rounded[solid - len(bounds) + len(rounded)]
                    (t, nx, ny, nz), opacity = enter_rounded(box, ray), box.opacity
                elif solid < len(blocks):
                    t, opacity = enter_block(blocks[solid], in_plan(blocks[solid], ray), 0.0), blocks[solid].opacity
                elif solid < len(blocks) + len(rods):
                    rod = rods[solid - len(blocks)]
                    (t, nx, ny, nz), opacity = enter_rod(rod, ray, spread * first), rod.opacity
                else:
                    crown = crowns[solid - len(blocks) - len(rods)]
                    t = next_leaves(crown, in_plan(crown, ray), first, last, 1 / crown.density, table, rng)
                    nx, ny, nz = -dx, -dy, -dz
                if 0 < t < stop and (opacity >= 1 or rng.random() < opacity):
                    stop, hit, normal = t, solid, (nx, ny, nz)
            near = far
            if leave_i < leave_j:
                i += 1 if dx > 0 else -1
            else:
                j += 1 if dy > 0 else -1
        if hit < LAND:
            continue

        if hit == LAND:
            u, v = (x + dx * stop) / step, (y + dy * stop) / step
            level = between(height, u, v)
            normal = level - between(height, u + 0.1, v), level - between(height, u, v + 0.1), 0.1 * step
        elif hit < len(blocks):
            normal = block_normal(blocks[hit], in_plan(blocks[hit], ray), stop)
        nx, ny, nz = normal
        unit = math.copysign(1 / math.sqrt(nx * nx + ny * ny + nz * nz + 1e-24), -(nx * dx + ny * dy + nz * dz))
        normals[total, 0], normals[total, 1], normals[total, 2] = nx * unit, ny * unit, nz * unit
        xyz[total, 0], xyz[total, 1], xyz[total, 2] = x + dx * stop, y + dy * stop, z + dz * stop
        rays[total], distances[total], solids[total] = number, stop, hit
        total += 1
    return rays[:total], distances[:total], xyz[:total], normals[:total], solids[:total]
