"""Follows laser pulses through a world, to the echoes that a receiver tells apart."""

import math
from typing import Any, NamedTuple

import numpy as np

from protopoint.simulation.dice import texture
from protopoint.simulation.world import BARREL, GROUND, TANK, VEGETATION, WATER, Block, Crown, Rod, World, between
from protopoint.threads import inlined, kernel

Record = Any
_GROUND, _HERBS, _WATER = -1, -2, -3  # in place of a solid's index
_MAX_HITS = 96
_SPENT = 0.015  # of a pulse's energy
_FAR = 1e9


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
        index = np.flatnonzero(mask)
        return Echoes(*(values.take(index, axis=0) for values in self))


class Caster:
    """A world's solids, sorted into the cells of a flat grid."""

    def __init__(self, world: World) -> None:
        self.world = world
        blocks, rods, crowns = self.solids = world.table(Block), world.table(Rod), world.table(Crown)
        self.labels, self.instances = (
            np.concatenate([*(table[name] for table in self.solids), land]).astype(np.uint32)
            for name, land in (("label", [WATER, VEGETATION, GROUND]), ("instance", [0, 0, 0]))
        )
        self.bounds = np.concatenate([_block_bounds(blocks), _rod_bounds(rods), _crown_bounds(crowns)], dtype="f4")
        self.cell = max(2.0, 5 * world.step)
        self.grid = _sort_into_cells(self.bounds, world.height, world.step, self.cell)

    def cast(self, through: np.ndarray, direction: np.ndarray, beam: Beam, rng: np.random.Generator) -> Echoes:
        """Each pulse comes from afar, along a unit `direction` and `through` a point."""
        world = self.world
        land = world.height, world.water, world.shine, world.herbs, world.herb_density, world.step
        pulse, xyz, strength, solid = _cast(
            through, direction, beam, *land, *self.solids, self.bounds, *self.grid, self.cell, texture(64, 3, 1.0), rng
        )
        return Echoes(pulse, xyz, strength, self.labels[solid].astype(np.uint8), self.instances[solid])


def _turned_bounds(table: np.ndarray, a: np.ndarray, b: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    cos, sin = np.abs(np.cos(table["heading"])), np.abs(np.sin(table["heading"]))
    wide, deep, x, y = a * cos + b * sin, a * sin + b * cos, table["x"], table["y"]
    return np.column_stack([x - wide, y - deep, low, x + wide, y + deep, high])


def _block_bounds(s: np.ndarray) -> np.ndarray:
    a = s["a"] + s["b"] * np.maximum(np.abs(s["skew_front"]), np.abs(s["skew_back"])) + 0.2
    shear = a * np.abs(s["tilt_a"]) + s["b"] * np.abs(s["tilt_b"])
    return _turned_bounds(s, a, s["b"] + 0.2, s["z"] - shear, s["z"] + s["height"] + s["rise"] + shear)


def _rod_bounds(s: np.ndarray) -> np.ndarray:
    start, end = (np.column_stack([s[prefix + axis] for axis in "xyz"]) for prefix in ("", "to_"))
    margin = s["radius"][:, None] + 0.3
    return np.hstack([np.minimum(start, end) - margin, np.maximum(start, end) + margin])


def _crown_bounds(s: np.ndarray) -> np.ndarray:
    bulge = 1.5 * s["lumps"]
    low, high = s["z"] - bulge * s["height"] * s["waist"], s["z"] + s["height"] * (1 + bulge * (1 - s["waist"]))
    return _turned_bounds(s, s["a"] * (1 + bulge), s["b"] * (1 + bulge), low, high)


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
def _below(near: float, far: float, value: float, rate: float) -> tuple[float, float]:
    """Narrows a stretch of a ray to where `value + rate * t <= 0`."""
    if rate == 0:
        return near, far if value <= 0 else -_FAR
    return (near, min(far, -value / rate)) if rate > 0 else (max(near, -value / rate), far)


@inlined
def _local(s: Record, ray: tuple) -> tuple:
    x, y, z, dx, dy, dz = ray
    cos, sin, x, y = math.cos(s.heading), math.sin(s.heading), x - s.x, y - s.y
    return x * cos + y * sin, y * cos - x * sin, z - s.z, dx * cos + dy * sin, dy * cos - dx * sin, dz


@kernel
def _enter_block(s: Record, local: tuple, margin: float) -> float:
    u, v, w, du, dv, dw = local
    w, dw = w - s.tilt_a * u - s.tilt_b * v, dw - s.tilt_a * du - s.tilt_b * dv
    near, far = _below(-_FAR, _FAR, -w, -dw)
    near, far = _below(near, far, w - s.height - s.rise, dw)
    for side, skew in ((1.0, s.skew_front), (-1.0, s.skew_back)):
        edge, end, closing = side * v - s.b - margin, side * u - s.a - margin - skew * v, side * du - skew * dv
        near, far = _below(near, far, edge, side * dv)
        near, far = _below(near, far, end, closing)
        if s.rise > 0:
            near, far = _below(near, far, w - s.height + s.pitch * edge, dw + s.pitch * side * dv)
            near, far = _below(near, far, w - s.height + s.hip * end, dw + s.hip * closing)
    if s.curve and near < far:
        p, q, r = (s.curve != BARREL) / s.a**2, 1 / s.b**2, (s.curve != TANK) / s.height**2
        square, half = p * du * du + q * dv * dv + r * dw * dw + 1e-12, p * u * du + q * v * dv + r * w * dw
        root = math.sqrt(max(half * half - square * (p * u * u + q * v * v + r * w * w - 1), 0.0))
        near, far = max(near, (-half - root) / square), min(far, (root - half) / square)
    return near if near < far else _FAR


@kernel
def _pass_rod(s: Record, ray: tuple) -> tuple[float, float]:
    """Where a ray comes closest, and how close."""
    x, y, z, dx, dy, dz = ray
    ex, ey, ez, x, y, z = s.to_x - s.x, s.to_y - s.y, s.to_z - s.z, s.x - x, s.y - y, s.z - z
    shared, t = ex * dx + ey * dy + ez * dz, x * dx + y * dy + z * dz
    share = (t * shared - x * ex - y * ey - z * ez) / (ex * ex + ey * ey + ez * ez - shared * shared + 1e-6)
    share = min(max(share, 0.0), 1.0)
    t += share * shared
    x, y, z = x + share * ex - t * dx, y + share * ey - t * dy, z + share * ez - t * dz
    return t, math.sqrt(x * x + y * y + z * z)


@inlined
def _pattern(table: np.ndarray, x: float, y: float, z: float) -> float:
    return table[int(x + 65536) & 63, int(y + 65536) & 63, int(z + 65536) & 63]


@inlined
def _next_leaves(
    s: Record, local: tuple, t: float, far: float, path: float, table: np.ndarray, rng: np.random.Generator
) -> float:
    """The next spray of leaves after `t`, by delta tracking with a mean free `path`."""
    u0, v0, w0, du, dv, dw = local
    over_a, over_b, waist = 1 / s.a, 1 / s.b, s.waist * s.height
    above, below = 1 / (s.height - waist), 1 / waist
    inward, outline = math.sqrt((du * over_a) ** 2 + (dv * over_b) ** 2), 1 + 1.5 * s.lumps
    coarse, fine = 4.5 / min(s.a, s.b), 5.5 / min(1.0 + 0.15 * s.b, 3 * s.b)
    t += path * rng.standard_exponential()
    while t < far:
        u, v, w = u0 + du * t, v0 + dv * t, w0 + dw * t - waist
        p, q, rate = u * over_a, v * over_b, above if w > 0 else below
        out, up = max(abs(p), abs(q)) if s.taper < -0.3 else math.sqrt(p * p + q * q), abs(w) * rate
        radius = (1 - s.taper) * math.sqrt(out * out + up * up) + s.taper * (out + up)
        if radius > outline:
            t += (radius - outline) / (inward + rate * abs(dw))  # nothing is nearer than this
        elif s.fronds:
            if 0.6 * (out > 0.25) < radius < 1 and math.cos(s.fronds * math.atan2(v, u)) > 1.6 * out - 1.3:
                return t
        elif _pattern(table, u * fine + 5 * s.y, v * fine + 5 * s.x, 1.5 * w * fine) > s.gaps:
            bough = _pattern(table, u * coarse + 7 * s.x, v * coarse + 7 * s.y, w * coarse)
            if radius < 1 + s.lumps * bough * min(1, 0.3 + 2 * out):
                return t
        t += path * rng.standard_exponential()
    return _FAR


@inlined
def _meet_land(height: np.ndarray, step: float, ray: tuple, near: float, far: float) -> float:
    x, y, z, dx, dy, dz = ray
    x, y, dx, dy = x / step, y / step, dx / step, dy / step
    stride, before, t = 0.6 / (abs(dx) + abs(dy) + 1e-6), near, near
    gap = last_gap = z + dz * t - between(height, x + dx * t, y + dy * t)
    while gap > 0:
        if t >= far:
            return _FAR
        before, last_gap, t = t, gap, min(t + stride, far)
        gap = z + dz * t - between(height, x + dx * t, y + dy * t)
    for _ in range(8):
        if t == before or gap > -0.002:
            break
        middle = before + (t - before) * last_gap / (last_gap - gap)
        left = z + dz * middle - between(height, x + dx * middle, y + dy * middle)
        if left > 0.002:
            before, last_gap = middle, left
        else:
            t, gap = middle, left
    return t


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
        gap = t - hits[echoes - 1, 0] if echoes else _FAR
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
    bounds: np.ndarray, starts: np.ndarray, members: np.ndarray, levels: np.ndarray, cell: float, table: np.ndarray,
    rng: np.random.Generator,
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
        near, stop = _below(-_FAR, _FAR, z - ceiling, dz)
        for start, rate in ((x, dx), (y, dy)):
            near, stop = _below(near, stop, 1e-4 - start, -rate)
            near, stop = _below(near, stop, start - size + 1e-4, rate)
        if near >= stop or z + dz * near < between(height, (x + dx * near) / step, (y + dy * near) / step):
            continue

        # Walk the cells under the ray, noting all that it hits, until something stops it.
        i, j, count = int((x + dx * near) / cell), int((y + dy * near) / cell), 0
        while near < stop and 0 <= i < side and 0 <= j < side:
            leave_i, leave_j = ((i + (dx > 0)) * cell - x) / dx, ((j + (dy > 0)) * cell - y) / dy
            far, here = min(leave_i, leave_j), i * side + j
            low, high = min(z + dz * near, z + dz * far), max(z + dz * near, z + dz * far)
            if low < levels[here, 1]:
                first, last = _below(near, min(far, stop), z - levels[here, 1], dz)
                first, last = _below(first, last, levels[here, 0] - z, -dz)
                t = _meet_land(height, step, ray, first, last) if first <= last else _FAR
                if t < stop:
                    u, v = (x + dx * t) / step, (y + dy * t) / step
                    node, what, bright = (int(u + 0.5), int(v + 0.5)), _GROUND, between(shine, u, v)
                    if z + dz * t < water[node]:
                        t, what, bright = (water[node] - z) / dz, _WATER, 0.3
                    count, stop = _note(hits, count, t, 1.0, bright, what), t
                    if herbs[node] > 0:
                        tall = herbs[node] * (1 + 0.22 * _pattern(table, 6 * u * step, 6 * v * step, 0.0))
                        for _ in range(3):
                            tall -= rng.standard_exponential() * 0.6 / herb_density[node]
                            if tall > 0:
                                share, bright = min(1.0, 0.2 + rng.random()), 0.42 * beam.leaf_shine
                                count = _note(hits, count, t - tall / max(-dz, 0.3), share, bright, _HERBS)
            for entry in range(starts[here], starts[here + 1] if low < levels[here, 2] else 0):
                solid = members[entry]
                if tested[solid] == pulse or bounds[solid, 5] < low or bounds[solid, 2] > high:
                    continue
                tested[solid], first, last = pulse, -_FAR, stop
                for axis, start, rate in ((0, x, 1 / dx), (1, y, 1 / dy), (2, z, 1 / dz)):
                    one, other = (bounds[solid, axis] - start) * rate, (bounds[solid, axis + 3] - start) * rate
                    first, last = max(first, min(one, other)), min(last, max(one, other))
                if first >= last:
                    continue
                if solid < len(blocks):
                    block = blocks[solid]
                    local = _local(block, ray)
                    t, share = _enter_block(block, local, 0.0), 1.0
                    if t == _FAR:  # the footprint's rim may still catch an edge
                        t, share = _enter_block(block, local, 0.5 * beam.footprint), 0.1 + 0.4 * rng.random()
                    if block.opacity < 1:
                        share = share * min(1.0, 0.2 + rng.random()) if rng.random() < block.opacity else 0.0
                    if t < stop and share > 0:
                        count, stop = _note(hits, count, t, share, block.shine, solid), t if share == 1 else stop
                elif solid < len(blocks) + len(rods):
                    rod = rods[solid - len(blocks)]
                    t, apart = _pass_rod(rod, ray)
                    if t < stop and apart < rod.radius + beam.footprint and rng.random() < rod.opacity:
                        share = min(1.0, 0.12 + rod.radius / (beam.footprint + apart))
                        count = _note(hits, count, t, share, rod.shine, solid)
                else:
                    crown = crowns[solid - len(blocks) - len(rods)]
                    bite = min(1.3, beam.bite * (0.55 + 0.4 * crown.density))  # twigs stop less than a hedge does
                    local, energy, t = _local(crown, ray), 1.0, first
                    thickness = 0.02 + (rng.standard_exponential() + rng.standard_exponential()) / 2  # leaves clump
                    while energy > _SPENT:
                        t = _next_leaves(crown, local, t, last, bite / (crown.density * thickness), table, rng)
                        if t == _FAR:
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
