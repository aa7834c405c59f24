"""Where a ray meets each shape of solid, and the land."""

import math
from typing import Any, NamedTuple

import numpy as np

from protopoint.simulation.world import BARREL, TANK, between
from protopoint.support.threads import inlined, kernel

Record = Any
FAR = 1e9


class Bounds(NamedTuple):
    west: float
    south: float
    bottom: float
    east: float
    north: float
    top: float


def bounding_boxes(blocks: np.ndarray, rods: np.ndarray, crowns: np.ndarray, rounded: np.ndarray) -> np.ndarray:
    """A row of Bounds for each solid."""
    boxes = _block_bounds(blocks), _rod_bounds(rods), _crown_bounds(crowns), _rounded_bounds(rounded)
    return np.concatenate(boxes, dtype="f4")


def with_axes(rounded: np.ndarray) -> np.ndarray:
    """Rounded boxes, each with its own three axes as rows, and radii that fit."""
    s = np.empty(len(rounded), [*rounded.dtype.descr, ("axes", "f4", (3, 3))])
    s[list(rounded.dtype.names or ())] = rounded
    (ch, cp, cr), (sh, sp, sr) = (wave([s["heading"], s["pitch"], s["roll"]]) for wave in (np.cos, np.sin))
    ahead, left, up = np.array([[ch * cp, sh * cp, sp], [-sh, ch, 0 * sh], [-ch * sp, -sh * sp, cp]])
    s["axes"] = np.transpose([ahead, left * cr + up * sr, up * cr - left * sr], (2, 0, 1))
    for axis in "abc":
        s[axis] = np.maximum(s[axis], 1e-3)
        s[f"round_{axis}"] = np.clip(s[f"round_{axis}"], 1e-3, s[axis])
    s["taper"] = np.clip(s["taper"], 0, 0.98)
    return s


def _rounded_bounds(s: np.ndarray) -> np.ndarray:
    centre, half = (np.column_stack([s[name] for name in names]) for names in ("xyz", "abc"))
    reach = (np.abs(s["axes"]) * half[:, :, None]).sum(axis=1) + 1e-3
    return np.hstack([centre - reach, centre + reach])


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


@inlined
def below(near: float, far: float, value: float, rate: float) -> tuple[float, float]:
    """Narrows a stretch of a ray to where `value + rate * t <= 0`."""
    if rate == 0:
        return near, far if value <= 0 else -FAR
    return (near, min(far, -value / rate)) if rate > 0 else (max(near, -value / rate), far)


@inlined
def in_plan(s: Record, ray: tuple) -> tuple:
    x, y, z, dx, dy, dz = ray
    cos, sin, x, y = math.cos(s.heading), math.sin(s.heading), x - s.x, y - s.y
    return x * cos + y * sin, y * cos - x * sin, z - s.z, dx * cos + dy * sin, dy * cos - dx * sin, dz


@kernel
def enter_block(s: Record, local: tuple, margin: float) -> float:
    u, v, w, du, dv, dw = local
    w, dw = w - s.tilt_a * u - s.tilt_b * v, dw - s.tilt_a * du - s.tilt_b * dv
    near, far = below(-FAR, FAR, -w, -dw)
    near, far = below(near, far, w - s.height - s.rise, dw)
    for side, skew in ((1.0, s.skew_front), (-1.0, s.skew_back)):
        edge, end, closing = side * v - s.b - margin, side * u - s.a - margin - skew * v, side * du - skew * dv
        near, far = below(near, far, edge, side * dv)
        near, far = below(near, far, end, closing)
        if s.rise > 0:
            near, far = below(near, far, w - s.height + s.pitch * edge, dw + s.pitch * side * dv)
            near, far = below(near, far, w - s.height + s.hip * end, dw + s.hip * closing)
    if s.curve and near < far:
        p, q, r = (s.curve != BARREL) / s.a**2, 1 / s.b**2, (s.curve != TANK) / s.height**2
        square, half = p * du * du + q * dv * dv + r * dw * dw + 1e-12, p * u * du + q * v * dv + r * w * dw
        root = math.sqrt(max(half * half - square * (p * u * u + q * v * v + r * w * w - 1), 0.0))
        near, far = max(near, (-half - root) / square), min(far, (root - half) / square)
    return near if near < far else FAR


@kernel
def pass_rod(s: Record, ray: tuple) -> tuple[float, float]:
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
def pattern(table: np.ndarray, x: float, y: float, z: float) -> float:
    return table[int(x + 65536) & 63, int(y + 65536) & 63, int(z + 65536) & 63]


@inlined
def next_leaves(
    s: Record, local: tuple, t: float, far: float, path: float, table: np.ndarray, rng: np.random.Generator
) -> float:
    """The next spray of leaves after `t`, by delta tracking with a mean free `path`."""
    u0, v0, w0, du, dv, dw = local
    over_a, over_b, waist = 1 / s.a, 1 / s.b, s.waist * s.height
    upper, lower = 1 / (s.height - waist), 1 / waist
    inward, outline = math.sqrt((du * over_a) ** 2 + (dv * over_b) ** 2), 1 + 1.5 * s.lumps
    coarse, fine = 4.5 / min(s.a, s.b), 5.5 / min(1.0 + 0.15 * s.b, 3 * s.b)
    t += path * rng.standard_exponential()
    while t < far:
        u, v, w = u0 + du * t, v0 + dv * t, w0 + dw * t - waist
        p, q, rate = u * over_a, v * over_b, upper if w > 0 else lower
        out, up = max(abs(p), abs(q)) if s.taper < -0.3 else math.sqrt(p * p + q * q), abs(w) * rate
        radius = (1 - s.taper) * math.sqrt(out * out + up * up) + s.taper * (out + up)
        if radius > outline:
            t += (radius - outline) / (inward + rate * abs(dw))  # nothing is nearer than this
        elif s.fronds:
            if 0.6 * (out > 0.25) < radius < 1 and math.cos(s.fronds * math.atan2(v, u)) > 1.6 * out - 1.3:
                return t
        elif pattern(table, u * fine + 5 * s.y, v * fine + 5 * s.x, 1.5 * w * fine) > s.gaps:
            bough = pattern(table, u * coarse + 7 * s.x, v * coarse + 7 * s.y, w * coarse)
            if radius < 1 + s.lumps * bough * min(1, 0.3 + 2 * out):
                return t
        t += path * rng.standard_exponential()
    return FAR


@inlined
def meet_land(height: np.ndarray, step: float, ray: tuple, near: float, far: float) -> float:
    x, y, z, dx, dy, dz = ray
    x, y, dx, dy = x / step, y / step, dx / step, dy / step
    stride, before, t = 0.6 / (abs(dx) + abs(dy) + 1e-6), near, near
    gap = last_gap = z + dz * t - between(height, x + dx * t, y + dy * t)
    while gap > 0:
        if t >= far:
            return FAR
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
def within_box(box: Record, start: tuple, slowness: tuple, first: float, last: float) -> tuple[float, float]:
    """Narrows a stretch of a ray to its part in these Bounds. `slowness` is 1 over its direction."""
    for axis, low, high in ((0, box.west, box.east), (1, box.south, box.north), (2, box.bottom, box.top)):
        one, other = (low - start[axis]) * slowness[axis], (high - start[axis]) * slowness[axis]
        first, last = max(first, min(one, other)), min(last, max(one, other))
    return first, last


@kernel
def enter_rounded(s: Record, ray: tuple) -> tuple[float, float, float, float]:
    """The distance, and an outward normal of any length.

    The solid is where a convex function is negative, so Newton's steps from outside never overshoot it.
    """
    x, y, z, dx, dy, dz = ray
    x, y, z, m = x - s.x, y - s.y, z - s.z, s.axes
    u0, du = m[0, 0] * x + m[0, 1] * y + m[0, 2] * z, m[0, 0] * dx + m[0, 1] * dy + m[0, 2] * dz + 1e-12
    v0, dv = m[1, 0] * x + m[1, 1] * y + m[1, 2] * z, m[1, 0] * dx + m[1, 1] * dy + m[1, 2] * dz + 1e-12
    w0, dw = m[2, 0] * x + m[2, 1] * y + m[2, 2] * z, m[2, 0] * dx + m[2, 1] * dy + m[2, 2] * dz + 1e-12
    t, far = -FAR, FAR
    for start, rate, half in ((u0, 1 / du, s.a), (v0, 1 / dv, s.b), (w0, 1 / dw, s.c)):
        t, far = max(t, -start * rate - half * abs(rate)), min(far, half * abs(rate) - start * rate)
    flat_a, flat_b, rise = s.a - s.round_a, s.b - s.round_b, 0.5 / s.c
    for _ in range(16):
        if t > far:
            break
        u, v, w = u0 + du * t, v0 + dv * t, w0 + dw * t
        up = 0.5 + w * rise
        width, end = 1 - s.taper * up, (1 - s.taper * (w > 0)) / s.round_c
        ahead, rake = (1.0, s.rake_front) if 2 * u + (s.rake_front - s.rake_back) * up > 0 else (-1.0, s.rake_back)
        p = max(ahead * u + rake * up - flat_a * width, 0.0) / s.round_a
        q, r = max(abs(v) - flat_b * width, 0.0) / s.round_b, max(abs(w) - s.c + s.round_c, 0.0) * end
        out = math.sqrt(p * p + q * q + r * r) + 1e-12
        p, q, r = p / (out * s.round_a), q / (out * s.round_b), r * end / out
        nu, nv = ahead * p, math.copysign(q, v)
        nw = math.copysign(r, w) + rise * (p * rake + s.taper * (1 + p * flat_a + q * flat_b))
        if out < width + 1e-3:
            nx, ny = m[0, 0] * nu + m[1, 0] * nv + m[2, 0] * nw, m[0, 1] * nu + m[1, 1] * nv + m[2, 1] * nw
            return t, nx, ny, m[0, 2] * nu + m[1, 2] * nv + m[2, 2] * nw
        closing = -(nu * du + nv * dv + nw * dw)
        if closing <= 0:
            break
        t += (out - width) / closing
    return FAR, 0.0, 0.0, 0.0


@kernel
def enter_rod(s: Record, ray: tuple, margin: float) -> tuple[float, float, float, float]:
    """The distance, and an outward normal of any length. A ray within `margin` of the rod grazes it."""
    t, apart = pass_rod(s, ray)
    if apart > s.radius + margin:
        return FAR, 0.0, 0.0, 0.0
    x, y, z, dx, dy, dz = ray
    ex, ey, ez = s.to_x - s.x, s.to_y - s.y, s.to_z - s.z
    length = ex * ex + ey * ey + ez * ez + 1e-12
    t -= math.sqrt(max(s.radius**2 - apart**2, 0.0) / max(1 - (ex * dx + ey * dy + ez * dz) ** 2 / length, 0.2))
    x, y, z = x + dx * t - s.x, y + dy * t - s.y, z + dz * t - s.z
    share = min(max((x * ex + y * ey + z * ez) / length, 0.0), 1.0)
    return t, x - share * ex, y - share * ey, z - share * ez


@inlined
def _outer(one: tuple, other: tuple) -> tuple:
    return one if one[0] > other[0] else other


@kernel
def block_normal(s: Record, local: tuple, t: float) -> tuple[float, float, float]:
    """Outward, of any length, on the face that is nearest at `t`."""
    u, v, w, du, dv, dw = local
    u, v = u + du * t, v + dv * t
    w += dw * t - s.tilt_a * u - s.tilt_b * v
    best = _outer((-w, 0.0, 0.0, -1.0), (w - s.height - s.rise, 0.0, 0.0, 1.0))
    for side, skew in ((1.0, s.skew_front), (-1.0, s.skew_back)):
        edge, end = side * v - s.b, side * u - s.a - skew * v
        best = _outer(_outer(best, (edge, 0.0, side, 0.0)), (end, side, -1.0 * skew, 0.0))
        if s.rise > 0:
            best = _outer(best, (w - s.height + s.pitch * edge, 0.0, s.pitch * side, 1.0))
            best = _outer(best, (w - s.height + s.hip * end, s.hip * side, -1.0 * s.hip * skew, 1.0))
    gap, nu, nv, nw = best
    if s.curve and gap < -1e-4:
        nu, nv, nw = (s.curve != BARREL) * u / s.a**2, v / s.b**2, (s.curve != TANK) * w / s.height**2
    nu, nv, cos, sin = nu - s.tilt_a * nw, nv - s.tilt_b * nw, math.cos(s.heading), math.sin(s.heading)
    return nu * cos - nv * sin, nu * sin + nv * cos, nw
