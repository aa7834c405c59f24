"""Follows laser pulses through a world, to the echoes that a receiver tells apart."""

import math
from typing import NamedTuple

import numpy as np

from protopoint.simulation.rng import texture
from protopoint.simulation.shapes import (
    FAR,
    below,
    bounding_boxes,
    enter_block,
    enter_rounded,
    in_plan,
    meet_land,
    next_leaves,
    pass_rod,
    pattern,
    with_axes,
    within_box,
)
from protopoint.simulation.trace import Hits, first_hits, rows_where
from protopoint.simulation.world import GROUND, SHAPES, VEGETATION, WATER, World, between
from protopoint.support.threads import inlined, kernel

_GROUND, _HERBS, _WATER = -1, -2, -3  # in place of a solid's index
_MAX_HITS = 96
_SPENT = 0.015  # of a pulse's energy


class Beam(NamedTuple):
    footprint: float  # its radius, in metres
    bite: float  # the mean share of it that a spray of leaves stops
    dead_zone: float  # after an echo, in metres
    threshold: float  # the faintest echo; a white wall gives 1
    max_returns: int
    leaf_shine: float  # scales the reflectance of plants, which differs with the wavelength


class Echoes(NamedTuple):
    """In the order of the pulses, and from near to far."""

    pulse: np.ndarray
    xyz: np.ndarray
    strength: np.ndarray
    label: np.ndarray
    instance: np.ndarray

    def select(self, mask: np.ndarray) -> "Echoes":
        return Echoes(*rows_where(mask, self))


class Caster:
    """A world's solids, sorted into the cells of a flat grid."""

    def __init__(self, world: World) -> None:
        self.world = world
        *upright, rounded = (world.table(shape) for shape in SHAPES)
        self.solids = *upright, with_axes(rounded)
        self.labels, self.instances, self.paints = (
            np.concatenate([*(table[name] for table in self.solids), land]).astype(np.uint32)
            for name, land in (("label", [WATER, VEGETATION, GROUND]), ("instance", [0, 0, 0]), ("paint", [0, 0, 0]))
        )
        self.shines = np.concatenate([*(table["shine"] for table in self.solids), [world.shine[0, 0]]])
        self.bounds, self.cell = bounding_boxes(*self.solids), world.cell
        self.grid = _sort_into_cells(self.bounds, world.height, world.step, self.cell)

    def cast(self, through: np.ndarray, direction: np.ndarray, beam: Beam, rng: np.random.Generator) -> Echoes:
        """Each pulse comes from afar, along a unit `direction` and `through` a point."""
        world = self.world
        if not world.land:
            raise ValueError("pulses from afar need a world with land")
        land = world.height, world.water, world.shine, world.herbs, world.herb_density, world.step
        pulse, xyz, strength, solid = _cast(
            through, direction, beam, *land, *self.solids, self.bounds, *self.grid, self.cell, texture(64, 3, 1.0), rng
        )
        return Echoes(pulse, xyz, strength, self.labels[solid].astype(np.uint8), self.instances[solid])

    def trace(
        self, origin: np.ndarray, direction: np.ndarray, reach: float, rng: np.random.Generator, spread: float = 0.0
    ) -> Hits:
        """The first thing within `reach` along each unit `direction`, from one `origin` in the world or one for each.

        A ray leaves the solid that it starts in unhindered. It widens by `spread` a metre, and so catches thin rods.
        Herbs and water are not seen.
        """
        world, direction = self.world, np.ascontiguousarray(direction, float)
        origin = np.array(origin, float, order="C").reshape(-1, 3)
        scene = world.land, world.height, world.step, *self.solids, self.bounds, *self.grid, self.cell
        ray, distance, xyz, normal, solid = first_hits(
            origin, direction, float(reach), float(spread), *scene, texture(64, 3, 1.0), rng
        )
        shine, land = self.shines[solid], np.flatnonzero(solid == _GROUND)
        shine[land] = world.read(world.shine, xyz[land, 0], xyz[land, 1])
        label = self.labels[solid].astype(np.uint8)
        return Hits(ray, distance, xyz, normal, solid, shine, label, self.instances[solid], self.paints[solid])


@kernel
def _sort_into_cells(bounds: np.ndarray, height: np.ndarray, step: float, cell: float) -> tuple:
    """Where each cell's list starts, the lists of solids, and each cell's lowest land, highest land and top."""
    side = int((len(height) - 1) * step / cell) + 1
    levels = np.empty((side * side, 3), np.float32)
    for i in range(side):
        for j in range(side):
            rows = height[int(i * cell / step) : int((i + 1) * cell / step) + 2]
            land = rows[:, int(j * cell / step) : int((j + 1) * cell / step) + 2]
            levels[i * side + j, 0], levels[i * side + j, 1:] = land.min() - 0.01, land.max() + 0.01
    starts, members = np.zeros(side * side + 1, np.int64), np.empty(0, np.int32)
    for filling in (False, True):
        for solid, box in enumerate(bounds):
            for i in range(max(0, int(box[0] / cell)), min(side, math.floor(box[3] / cell) + 1)):
                for j in range(max(0, int(box[1] / cell)), min(side, math.floor(box[4] / cell) + 1)):
                    starts[i * side + j] += -1 if filling else 1
                    if filling:
                        members[starts[i * side + j]] = solid
                        levels[i * side + j, 2] = max(levels[i * side + j, 2], box[5])
        if not filling:
            starts = np.cumsum(starts)
            members = np.empty(starts[-1], np.int32)
    return starts, members, levels


@inlined
def _note(hits: np.ndarray, count: int, t: float, share: float, shine: float, solid: int) -> int:
    """Keeps the hits sorted by distance."""
    k = min(count, _MAX_HITS - 1)
    while k and hits[k - 1, 0] > t:
        for column in range(4):
            hits[k, column] = hits[k - 1, column]
        k -= 1
    hits[k, 0], hits[k, 1], hits[k, 2], hits[k, 3] = t, share, shine, solid
    return min(count + 1, _MAX_HITS)


@inlined
def _detect(hits: np.ndarray, count: int, beam: Beam, rng: np.random.Generator) -> int:
    """Turns the first hits into echoes, with their strength in place of their share, and counts them."""
    energy, echoes, peak = 1.0, 0, 0.0
    for k in range(count):
        t, solid = hits[k, 0], hits[k, 3]
        strength = energy * hits[k, 1] * hits[k, 2]
        energy *= 1 - hits[k, 1]
        gap = t - hits[echoes - 1, 0] if echoes else FAR
        if gap < 0.45 * beam.dead_zone:  # one blended echo, timed at its peak
            hits[echoes - 1, 1] += strength
            if strength > peak:
                hits[echoes - 1, 0], hits[echoes - 1, 3], peak = t, solid, strength
        elif gap > beam.dead_zone and strength > beam.threshold * (0.4 + 1.2 * rng.random()):
            echoes = min(echoes + 1, beam.max_returns)  # a full receiver still keeps the last
            hits[echoes - 1, 0], hits[echoes - 1, 1], hits[echoes - 1, 3], peak = t, strength, solid, strength
        if energy < _SPENT:
            break
    return echoes


@kernel
def _cast(
    through: np.ndarray, direction: np.ndarray, beam: Beam, height: np.ndarray, water: np.ndarray, shine: np.ndarray,
    herbs: np.ndarray, herb_density: np.ndarray, step: float, blocks: np.ndarray, rods: np.ndarray, crowns: np.ndarray,
    rounded: np.ndarray, bounds: np.ndarray, starts: np.ndarray, members: np.ndarray, levels: np.ndarray, cell: float,
    table: np.ndarray, rng: np.random.Generator,
) -> tuple:  # fmt: skip
    room = len(through) * beam.max_returns
    pulses, xyz = np.empty(room, np.int32), np.empty((room, 3))
    strengths, solids = np.empty(room, np.float32), np.empty(room, np.int32)
    hits, tested, total = np.empty((_MAX_HITS, 4)), np.full(len(bounds), -1, np.int32), 0
    side, size, ceiling = round(math.sqrt(len(levels))), (len(height) - 1) * step, max(levels[:, 2].max(), water.max())
    for pulse in range(len(through)):
        x, y, z = through[pulse, 0], through[pulse, 1], through[pulse, 2]
        dx, dy, dz = direction[pulse, 0] + 1e-9, direction[pulse, 1] + 1e-9, direction[pulse, 2] + 1e-9
        ray = x, y, z, dx, dy, dz
        near, stop = below(-FAR, FAR, z - ceiling, dz)
        for start, rate in ((x, dx), (y, dy)):
            near, stop = below(near, stop, 1e-4 - start, -rate)
            near, stop = below(near, stop, start - size + 1e-4, rate)
        if near >= stop or z + dz * near < between(height, (x + dx * near) / step, (y + dy * near) / step):
            continue

        # Walk the cells under the ray, noting all that it hits, until something stops it.
        i, j, count = int((x + dx * near) / cell), int((y + dy * near) / cell), 0
        while near < stop and 0 <= i < side and 0 <= j < side:
            leave_i, leave_j = ((i + (dx > 0)) * cell - x) / dx, ((j + (dy > 0)) * cell - y) / dy
            far, here = min(leave_i, leave_j), i * side + j
            low, high = min(z + dz * near, z + dz * far), max(z + dz * near, z + dz * far)
            if low < levels[here, 1]:
                first, last = below(near, min(far, stop), z - levels[here, 1], dz)
                first, last = below(first, last, levels[here, 0] - z, -dz)
                t = meet_land(height, step, ray, first, last) if first <= last else FAR
                if t < stop:
                    u, v = (x + dx * t) / step, (y + dy * t) / step
                    node, what, bright = (int(u + 0.5), int(v + 0.5)), _GROUND, between(shine, u, v)
                    if z + dz * t < water[node]:
                        t, what, bright = (water[node] - z) / dz, _WATER, 0.3
                    count, stop = _note(hits, count, t, 1.0, bright, what), t
                    if herbs[node] > 0:
                        tall = herbs[node] * (1 + 0.22 * pattern(table, 6 * u * step, 6 * v * step, 0.0))
                        for _ in range(3):
                            tall -= rng.standard_exponential() * 0.6 / herb_density[node]
                            if tall > 0:
                                share, bright = min(1.0, 0.2 + rng.random()), 0.42 * beam.leaf_shine
                                count = _note(hits, count, t - tall / max(-dz, 0.3), share, bright, _HERBS)
            for entry in range(starts[here], starts[here + 1] if low < levels[here, 2] else 0):
                solid = members[entry]
                if tested[solid] == pulse or bounds[solid, 5] < low or bounds[solid, 2] > high:
                    continue
                tested[solid] = pulse
                first, last = within_box(bounds, solid, ray, -FAR, stop)
                if first >= last:
                    continue
                if solid < len(blocks):
                    block = blocks[solid]
                    local = in_plan(block, ray)
                    t, share = enter_block(block, local, 0.0), 1.0
                    if t == FAR:  # the footprint's rim may still catch an edge
                        t, share = enter_block(block, local, 0.5 * beam.footprint), 0.1 + 0.4 * rng.random()
                    if block.opacity < 1:
                        share = share * min(1.0, 0.2 + rng.random()) if rng.random() < block.opacity else 0.0
                    if t < stop and share > 0:
                        count, stop = _note(hits, count, t, share, block.shine, solid), t if share == 1 else stop
                elif solid < len(blocks) + len(rods):
                    rod = rods[solid - len(blocks)]
                    t, apart = pass_rod(rod, ray)
                    if t < stop and apart < rod.radius + beam.footprint and rng.random() < rod.opacity:
                        share = min(1.0, 0.12 + rod.radius / (beam.footprint + apart))
                        count = _note(hits, count, t, share, rod.shine, solid)
                elif solid >= len(bounds) - len(rounded):
                    box = rounded[solid - len(bounds) + len(rounded)]
                    t = enter_rounded(box, ray)[0]
                    if t < stop and rng.random() < box.opacity:
                        count, stop = _note(hits, count, t, 1.0, box.shine, solid), t
                else:
                    crown = crowns[solid - len(blocks) - len(rods)]
                    bite = min(1.3, beam.bite * (0.55 + 0.4 * crown.density))  # twigs stop less than a hedge does
                    local, energy, t = in_plan(crown, ray), 1.0, first
                    thickness = 0.02 + (rng.standard_exponential() + rng.standard_exponential()) / 2  # leaves clump
                    while energy > _SPENT:
                        t = next_leaves(crown, local, t, last, bite / (crown.density * thickness), table, rng)
                        if t == FAR:
                            break
                        share = min(1.0, bite * (0.15 + 1.7 * rng.random()))
                        count = _note(hits, count, t, share, crown.shine * beam.leaf_shine, solid)
                        energy *= 1 - share
                    stop = min(stop, t)
            near = far
            if leave_i < leave_j:
                i += 1 if dx > 0 else -1
            else:
                j += 1 if dy > 0 else -1

        while count and hits[count - 1, 0] > stop:
            count -= 1
        for k in range(_detect(hits, count, beam, rng)):
            t = hits[k, 0]
            xyz[total, 0], xyz[total, 1], xyz[total, 2] = x + dx * t, y + dy * t, z + dz * t
            pulses[total], strengths[total], solids[total] = pulse, hits[k, 1], hits[k, 3]
            total += 1
    return pulses[:total], xyz[:total], strengths[:total], solids[:total]
