"""The ray caster. It follows pulses among solids and over land, to the echoes that a receiver tells apart.

Every scanner goes through it: those in the air, on a vehicle and in a room, and the lamps that light a room too.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from protopoint.simulation.grid import HIGHEST_LAND, LOWEST_LAND, TOP, Grid
from protopoint.simulation.rng import texture
from protopoint.simulation.shapes import (
    FAR,
    Bounds,
    Record,
    below,
    block_normal,
    bounding_boxes,
    enter_block,
    enter_rod,
    enter_rounded,
    in_plan,
    meet_land,
    next_leaves,
    pass_rod,
    pattern,
    with_axes,
    within_box,
)
from protopoint.simulation.world import NO_LAND, SHAPES, Land, Rounded, Values, World, between, records_of
from protopoint.support.threads import inlined, kernel

LAND, HERBS, WATER = -1, -2, -3  # in place of a solid's index
_MOST_HITS = 96  # of one pulse
_SPENT = 0.015  # of a pulse's energy
# The columns of a pulse's table of hits. The share is of the energy that reaches the hit; a normal has three.
_DISTANCE, _SHARE, _SHINE, _SOLID, _NORMAL = range(5)
_UP = 0.0, 0.0, 1.0


class Beam(NamedTuple):
    """By default it is thin, and ends at the first thing that it touches."""

    max_returns: int = 1  # with more, a pulse splits at edges, wires, glass, leaves and herbs
    spread: float = 0.0  # its radius grows by this much a metre, so that it catches thin rods
    bite: float = 0.18  # the mean share of it that a spray of leaves stops
    footprint: float = 0.0  # its radius where it splits, in metres
    dead_zone: float = 0.0  # after an echo, in metres
    threshold: float = 0.0  # the faintest echo; a white wall gives 1
    leaf_shine: float = 1.0  # scales the reflectance of plants, which differs with the wavelength


THIN = Beam()


class Hits(NamedTuple):
    """In the order of the rays, and from near to far. Rays that hit nothing are left out."""

    ray: ndarray
    distance: ndarray
    xyz: ndarray
    normal: ndarray  # of unit length, facing the ray
    solid: ndarray  # its index among the solids, or LAND, HERBS or WATER
    shine: ndarray  # the reflectance, times the share of the pulse that came back
    label: ndarray
    instance: ndarray
    paint: ndarray

    def select(self, mask: ndarray) -> "Hits":
        rows = np.flatnonzero(mask)
        return Hits(*(values.take(rows, axis=0) for values in self))


class Caster:
    """Rays are fastest where a `cell` of its grid holds few solids."""

    def __init__(self, tables: Mapping[type, ndarray], cell: float, land: Land = NO_LAND) -> None:
        """`tables` has the records of each shape that is present. Solids are numbered in the order of SHAPES."""
        present = {shape: tables.get(shape, records_of(shape, [])) for shape in SHAPES}
        present[Rounded] = with_axes(present[Rounded])
        self.solids, self.land = tuple(present.values()), land
        corners = bounding_boxes(*self.solids)
        self.bounds, self.grid = records_of(Bounds, corners), Grid.of(corners, land, float(cell))

        def column(name: str, of_land: tuple[int, ...]) -> ndarray:
            return np.concatenate([*(table[name] for table in self.solids), of_land]).astype(np.uint32)

        self.labels = column("label", land.labels).astype(np.uint8)
        self.instances, self.paints = column("instance", (0, 0, 0)), column("paint", (0, 0, 0))

    @staticmethod
    def of(world: World) -> "Caster":
        return Caster({shape: world.table(shape) for shape in SHAPES}, world.cell, world.land)

    def cast(
        self, origin: ndarray, direction: ndarray, rng: Generator, beam: Beam = THIN, reach: Values = None
    ) -> Hits:
        """Along each unit `direction`. The `origin` and the `reach` are one for all, or one for each.

        A ray leaves the solid that it starts in unhindered. With no `reach`, it comes from afar through its origin.
        """
        first, last = (-FAR, FAR) if reach is None else (0.0, reach)
        rays = np.array(origin, float, order="C", ndmin=2), np.ascontiguousarray(direction, float)
        scene = self.land, self.solids, self.bounds, self.grid, texture(64, 3, 1.0)
        beam = Beam(int(beam.max_returns), *map(float, beam[1:]))  # other types would be compiled for too
        ends = np.array(last, float, ndmin=1)
        ray, distance, xyz, normal, solid, shine = _cast(*rays, first, ends, beam, *scene, rng)
        return Hits(
            ray, distance, xyz, normal, solid, shine, self.labels[solid], self.instances[solid], self.paints[solid]
        )


@kernel
def _cast(
    origin: ndarray, direction: ndarray, first: float, last: ndarray, beam: Beam, land: Land, solids: tuple,
    bounds: ndarray, grid: Grid, noise: ndarray, rng: Generator,
) -> tuple:  # fmt: skip
    room, total = len(direction) * beam.max_returns, 0
    rays, distances, xyz = np.empty(room, np.int32), np.empty(room), np.empty((room, 3))
    normals, numbers, shines = np.empty((room, 3), np.float32), np.empty(room, np.int32), np.empty(room, np.float32)
    hits, tested = np.empty((_MOST_HITS, _NORMAL + 3)), np.full(len(bounds), -1, np.int32)
    blocks, rods, crowns, rounded = solids
    first_rod, first_rounded = len(blocks), len(bounds) - len(rounded)
    first_crown = first_rod + len(rods)
    west, south, size, cell, side, starts, members, levels = grid
    height, step, ceiling = land.height, land.step, max(levels[:, TOP].max(), land.water.max())

    for number in range(len(direction)):
        k = min(number, len(origin) - 1)
        x, y, z = origin[k, 0], origin[k, 1], origin[k, 2]
        dx, dy, dz = direction[number, 0] + 1e-9, direction[number, 1] + 1e-9, direction[number, 2] + 1e-9
        ray = x, y, z, dx, dy, dz
        near, stop = below(first, last[min(number, len(last) - 1)], z - ceiling, dz)
        for start, rate in ((x - west, dx), (y - south, dy)):
            near, stop = below(near, stop, 1e-4 - start, -rate)
            near, stop = below(near, stop, start - size + 1e-4, rate)
        if near >= stop:
            continue
        if land.exists and z + dz * near < between(height, (x + dx * near) / step, (y + dy * near) / step):
            continue

        # Walk the cells under the ray, noting all that it hits, until something stops it.
        i, j, count = int((x + dx * near - west) / cell), int((y + dy * near - south) / cell), 0
        over_x, over_y, over_z = 1 / dx, 1 / dy, 1 / dz
        while near < stop and 0 <= i < side and 0 <= j < side:
            leave_i = (west + (i + (dx > 0)) * cell - x) * over_x
            leave_j = (south + (j + (dy > 0)) * cell - y) * over_y
            far, here = min(leave_i, leave_j), i * side + j
            low, high = min(z + dz * near, z + dz * far), max(z + dz * near, z + dz * far)
            if low < levels[here, HIGHEST_LAND]:
                begin, end = below(near, min(far, stop), z - levels[here, HIGHEST_LAND], dz)
                begin, end = below(begin, end, levels[here, LOWEST_LAND] - z, -dz)
                t = meet_land(height, step, ray, begin, end) if begin <= end else FAR
                if t < stop:
                    count, stop = _note_land(hits, count, t, ray, beam, land, noise, rng)
            for entry in range(starts[here], starts[here + 1] if low < levels[here, TOP] else 0):
                solid = members[entry]
                box = bounds[solid]
                if box.top < low or box.bottom > high or tested[solid] == number:
                    continue
                tested[solid] = number
                begin, end = within_box(box, (x, y, z), (over_x, over_y, over_z), first, stop)
                if begin >= end:
                    continue
                if solid >= first_rounded:
                    met = _meet_rounded(rounded[solid - first_rounded], ray)
                elif solid < first_rod:
                    met = _meet_block(blocks[solid], ray, beam, rng)
                elif solid < first_crown:
                    met = _meet_rod(rods[solid - first_rod], ray, beam, begin)
                else:
                    crown = crowns[solid - first_crown]
                    count, t = _note_leaves(hits, count, solid, crown, ray, begin, end, beam, noise, rng)
                    stop = min(stop, t)
                    continue
                t, opacity, share, shine, normal = met
                if first < t < stop and (opacity >= 1 or rng.random() < opacity):
                    count = _note(hits, count, t, share, shine, solid, normal)
                    stop = t if share == 1 else stop
            near = far
            if leave_i < leave_j:
                i += 1 if dx > 0 else -1
            else:
                j += 1 if dy > 0 else -1

        while count and hits[count - 1, _DISTANCE] > stop:
            count -= 1
        for k in range(_detect(hits, count, beam, rng) if beam.max_returns > 1 else min(count, 1)):
            t, solid = hits[k, _DISTANCE], int(hits[k, _SOLID])
            nx, ny, nz = hits[k, _NORMAL], hits[k, _NORMAL + 1], hits[k, _NORMAL + 2]
            if 0 <= solid < first_rod:  # left until now, since most blocks that a ray meets are hidden
                nx, ny, nz = block_normal(blocks[solid], in_plan(blocks[solid], ray), t)
            unit = math.copysign(1 / math.sqrt(nx * nx + ny * ny + nz * nz + 1e-24), -(nx * dx + ny * dy + nz * dz))
            normals[total, 0], normals[total, 1], normals[total, 2] = nx * unit, ny * unit, nz * unit
            xyz[total, 0], xyz[total, 1], xyz[total, 2] = x + dx * t, y + dy * t, z + dz * t
            rays[total], distances[total], numbers[total], shines[total] = number, t, solid, hits[k, _SHINE]
            total += 1
    return rays[:total], distances[:total], xyz[:total], normals[:total], numbers[:total], shines[:total]


# Each `_meet_` gives the distance, the chance of an echo, the share of the pulse that it stops, shine and a normal.


@inlined
def _meet_rounded(box: Record, ray: tuple) -> tuple:
    t, nx, ny, nz = enter_rounded(box, ray)
    return t, box.opacity, 1.0, box.shine, (nx, ny, nz)


@inlined
def _meet_block(block: Record, ray: tuple, beam: Beam, rng: Generator) -> tuple:
    local = in_plan(block, ray)
    t, share = enter_block(block, local, 0.0), 1.0
    if beam.max_returns > 1:
        if t == FAR:  # the footprint's rim may still catch an edge
            t, share = enter_block(block, local, 0.5 * beam.footprint), 0.1 + 0.4 * rng.random()
        if block.opacity < 1:
            share *= min(1.0, 0.2 + rng.random())
    return t, block.opacity, share, block.shine, _UP


@inlined
def _meet_rod(rod: Record, ray: tuple, beam: Beam, distance: float) -> tuple:
    t, nx, ny, nz = enter_rod(rod, ray, beam.footprint + beam.spread * max(distance, 0.0))
    share = 1.0
    if beam.max_returns > 1 and t < FAR:
        share = min(1.0, 0.12 + rod.radius / (beam.footprint + pass_rod(rod, ray)[1]))
    return t, rod.opacity, share, rod.shine, (nx, ny, nz)


# Each `_note_` gives the new count of hits, and the distance at which the pulse is spent.


@inlined
def _note_leaves(
    hits: ndarray, count: int, solid: int, crown: Record, ray: tuple, t: float, end: float, beam: Beam, noise: ndarray,
    rng: Generator,
) -> tuple[int, float]:  # fmt: skip
    bite, thickness, splits = beam.bite, 1.0, beam.max_returns > 1
    if splits:
        bite = min(1.3, bite * (0.55 + 0.4 * crown.density))  # twigs stop less than a hedge does
        thickness = 0.02 + (rng.standard_exponential() + rng.standard_exponential()) / 2  # leaves clump
    local, energy = in_plan(crown, ray), 1.0
    while energy > _SPENT:
        t = next_leaves(crown, local, t, end, bite / (crown.density * thickness), noise, rng)
        if t == FAR:
            break
        share = min(1.0, bite * (0.15 + 1.7 * rng.random())) if splits else 1.0
        count = _note(hits, count, t, share, crown.shine * beam.leaf_shine, solid, ray[3:])
        energy *= 1 - share
    return count, t


@inlined
def _note_land(
    hits: ndarray, count: int, t: float, ray: tuple, beam: Beam, land: Land, noise: ndarray, rng: Generator
) -> tuple[int, float]:
    x, y, z, dx, dy, dz = ray
    x, y = x + dx * t, y + dy * t
    u, v = x / land.step, y / land.step
    node = int(u + 0.5), int(v + 0.5)
    if z + dz * t < land.water[node]:
        t = (land.water[node] - z) / dz
        count = _note(hits, count, t, 1.0, 0.3, WATER, _UP)
    else:
        level = between(land.height, u, v)
        normal = level - between(land.height, u + 0.1, v), level - between(land.height, u, v + 0.1), 0.1 * land.step
        count = _note(hits, count, t, 1.0, between(land.shine, u, v), LAND, normal)
    if beam.max_returns > 1 and land.herbs[node] > 0:
        tall = land.herbs[node] * (1 + 0.22 * pattern(noise, 6 * x, 6 * y, 0.0))
        for _ in range(3):
            tall -= rng.standard_exponential() * 0.6 / land.herb_density[node]
            if tall > 0:
                share, shine = min(1.0, 0.2 + rng.random()), 0.42 * beam.leaf_shine
                count = _note(hits, count, t - tall / max(-dz, 0.3), share, shine, HERBS, _UP)
    return count, t


@inlined
def _note(hits: ndarray, count: int, t: float, share: float, shine: float, solid: int, normal: tuple) -> int:
    """Keeps the hits sorted by distance."""
    k = min(count, _MOST_HITS - 1)
    while k and hits[k - 1, _DISTANCE] > t:
        _copy_hit(hits, k - 1, k)
        k -= 1
    hits[k, _DISTANCE], hits[k, _SHARE], hits[k, _SHINE], hits[k, _SOLID] = t, share, shine, solid
    hits[k, _NORMAL], hits[k, _NORMAL + 1], hits[k, _NORMAL + 2] = normal
    return min(count + 1, _MOST_HITS)


@inlined
def _copy_hit(hits: ndarray, source: int, target: int) -> None:
    for column in range(_NORMAL + 3):
        hits[target, column] = hits[source, column]


@inlined
def _detect(hits: ndarray, count: int, beam: Beam, rng: Generator) -> int:
    """Turns the first hits into echoes, with their strength in place of their reflectance, and counts them."""
    energy, echoes, peak = 1.0, 0, 0.0
    for k in range(count):
        strength = energy * hits[k, _SHARE] * hits[k, _SHINE]
        energy *= 1 - hits[k, _SHARE]
        gap = hits[k, _DISTANCE] - hits[echoes - 1, _DISTANCE] if echoes else FAR
        if gap < 0.45 * beam.dead_zone:  # one blended echo, timed at its peak
            blended = hits[echoes - 1, _SHINE] + strength
            if strength > peak:
                _copy_hit(hits, k, echoes - 1)
                peak = strength
            hits[echoes - 1, _SHINE] = blended
        elif gap > beam.dead_zone and strength > beam.threshold * (0.4 + 1.2 * rng.random()):
            echoes = min(echoes + 1, beam.max_returns)  # a full receiver still keeps the last
            _copy_hit(hits, k, echoes - 1)
            hits[echoes - 1, _SHINE] = peak = strength
        if energy < _SPENT:
            break
    return echoes
