"""Surveys from the air: laser scanners of many makes, and image matching."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from protopoint.simulation import outliers
from protopoint.simulation.aerial.echoes import BANDS, Echoes
from protopoint.simulation.aerial.image_matching import match_images
from protopoint.simulation.aerial.photographs import colours_of
from protopoint.simulation.cast import Beam, Caster
from protopoint.simulation.codes import GROUND, HIGH_NOISE, WATER
from protopoint.simulation.rng import Rng
from protopoint.simulation.world import Plot, World, between
from protopoint.support.threads import kernel
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.object_kinds import KIND_FIELD

_TALLEST_GRASS = 0.3  # that still counts as ground in a survey too sparse or too rough to tell


@dataclass(frozen=True)
class Scanner:
    density: float  # pulses a square metre
    noise: float  # of the range, in metres
    misfit: float  # between the highest strip and the lowest, in metres
    strips: int
    pattern: str  # lines, zigzag, ellipse or scatter; "images" is photogrammetry
    returns: str = "all"  # or first, or last
    numbered: bool = True  # returns are numbered
    intensity: bool = True
    faults: tuple[outliers.Fault, ...] = ()
    thinned: bool = False  # to one point a voxel
    normalised: bool = False  # heights are above the ground
    gaps: bool = False  # parts of the square are missing
    sideways: float = 0.0  # the error across the ground, in metres, which thickens slopes
    northing_step: float = 0.0  # metres; float32 rounds a northing to as much as 0.5
    colour: bool = False
    outlined: bool = False  # it is cut to the outline of a lot
    distorted: bool = False  # its image matching may have skirts, flat or wavy roofs, lumps and loose or missing crowns

    @property
    def grass(self) -> float:
        """Plants below this height can't be told from the ground."""
        unseen = max(BANDS[0], 0.25 * self.density**-0.5, 2.5 * self.noise, self.misfit * (self.strips > 1))
        return min(unseen, _TALLEST_GRASS)


def _linear(rng: Rng, density: tuple[float, float] | None = None) -> Scanner:
    limits = density or rng.pick({(0.15, 1.5): 18, (1.5, 15): 52, (15, 70): 27})
    pulses, rough = rng.scale(*limits), rng.chance(0.17)
    strips = rng.choice([1, 1, 2] if pulses < 1.5 else [1, 2, 2, 3, 4])
    return Scanner(
        density=pulses,
        noise=rng.scale(0.008, 0.04) if rng.chance(0.8) else rng.uniform(0.04, 0.1),
        misfit=rng.uniform(0.1, 0.4) if rough else rng.scale(0.005, 0.07),
        strips=max(strips, 2) if rough else strips,
        pattern=rng.pick({"lines": 4, "zigzag": 3, "ellipse": 2, "scatter": 0.5}),
        returns=rng.pick({"all": 88, "first": 7, "last": 5}),
        numbered=rng.chance(0.85),
        intensity=rng.chance(0.85),
        faults=tuple(fault for fault, chance in outliers.CHANCES.items() if rng.chance(chance)),
        thinned=rng.chance(0.07),
        normalised=rng.chance(0.03),
        gaps=rng.chance(0.08),
        northing_step=rng.pick({0.0: 97, 0.25: 1, 0.5: 2}),
    )


def _early(rng: Rng) -> Scanner:
    """As around the year 2000: sparse last returns, and coordinates only."""
    faults = tuple(fault for fault in (outliers.low_points, outliers.low_clumps) if rng.chance(0.45))
    scanner = replace(_linear(rng, (0.15, 1.3)), returns="last", numbered=False, intensity=False, normalised=False)
    scanner = replace(scanner, sideways=rng.uniform(0, 0.3), northing_step=rng.choice([0, 0, 0.25, 0.5]))
    return replace(scanner, noise=rng.uniform(0.03, 0.15), faults=faults, gaps=rng.chance(0.3))


def _drone(rng: Rng) -> Scanner:
    return replace(_linear(rng, (60, 1000 if rng.chance(0.5) else 200)), noise=rng.scale(0.015, 0.1))


def _single_photon(rng: Rng) -> Scanner:
    scanner = replace(_linear(rng, (4, 40)), pattern="ellipse", returns="all", normalised=False)
    return replace(scanner, noise=rng.uniform(0.03, 0.1), numbered=rng.chance(0.5), faults=(outliers.photons,))


def _images(rng: Rng) -> Scanner:
    scanner = replace(_linear(rng, (3, 90)), pattern="images", numbered=False, normalised=False)
    scanner = replace(scanner, intensity=rng.chance(0.3), distorted=rng.chance(0.8))
    return replace(scanner, noise=rng.scale(0.005, 0.05), faults=(outliers.low_clumps,) * rng.chance(0.15))


SCANNERS: dict[str, tuple[float, Callable[[Rng], Scanner]]] = {  # how often each is drawn, and how
    "linear": (73, _linear),
    "early": (15, _early),
    "drone": (5, _drone),
    "single-photon": (3, _single_photon),
    "image-matching": (24, _images),
}


def survey(world: World, scanner: Scanner, rng: Rng) -> PointCloud:
    is_matched = scanner.pattern == "images"
    if is_matched:
        echoes = match_images(world, scanner.density, scanner.noise, scanner.grass, scanner.distorted, rng)
        number = count = np.ones(len(echoes.pulse), np.uint8)
    else:
        echoes, number, count = _fly(world, scanner, rng)
    columns = [echoes.xyz, _intensity(echoes.strength, rng), number, count, echoes.label, echoes.instance]
    for fault in scanner.faults if len(number) else ():
        xyz, label = outliers.stray(fault, world, echoes.xyz, rng)
        faint = rng.many.choice(columns[1], len(xyz)) * min(1, rng.scale(0.03, 2))
        of = np.where(rng.many.random(len(xyz)) < rng.random() * (count.max() > 1), 2, 1)
        added = xyz, faint, np.where(label == HIGH_NOISE, 1, of), of, label, np.zeros(len(xyz))
        columns = [np.concatenate([old, new.astype(old.dtype)]) for old, new in zip(columns, added, strict=True)]
    kept = np.flatnonzero(_delivered(columns[0], world, scanner, rng))
    xyz, intensity, number, count, label, instance = (column.take(kept, axis=0) for column in columns)
    if scanner.northing_step:
        xyz[:, 1] = (xyz[:, 1] / scanner.northing_step).round().clip(max=world.size // scanner.northing_step)
        xyz[:, 1] *= scanner.northing_step
    if scanner.normalised:
        xyz[:, 2] -= world.read(np.maximum(world.height, world.water), xyz[:, 0], xyz[:, 1])
        xyz[label == GROUND, 2] = 0
    xyz = xyz.round(rng.choice([2, 3]))
    rgb = None
    if scanner.colour and len(xyz):
        rgb = colours_of(world, xyz, label, instance, is_matched, rng)
        if is_matched:  # some programs write the brightness as intensity
            intensity = 257 * rgb.mean(axis=1)
    return PointCloud(
        xyz,
        rgb=rgb,
        intensity=intensity.clip(0, 65535).astype(np.uint16) * np.uint16(scanner.intensity),
        return_number=number if scanner.numbered else np.ones_like(number),
        number_of_returns=count if scanner.numbered else np.ones_like(count),
        label=label,
        instance=instance,
        fields={KIND_FIELD: world.kinds_of(instance)},
        asprs=True,
    )


def _delivered(xyz: np.ndarray, world: World, scanner: Scanner, rng: Rng) -> np.ndarray:
    x, y = xyz[:, 0], xyz[:, 1]
    kept = (np.minimum(x, y) >= 0) & (np.maximum(x, y) <= world.size)
    for _ in range(rng.randint(1, 3) * scanner.gaps):
        gap = world.anywhere(world.size * rng.scale(0.05, 1), world.size * rng.scale(0.01, 0.1), 0)
        u, v = gap.local(x, y)
        kept &= (np.abs(u) > gap.a) | (np.abs(v) > gap.b)
    if scanner.gaps and rng.chance(0.5):  # a corridor, or the survey's edge
        kept &= np.abs(world.anywhere(0, 0, 0.35).local(x, y)[1]) < world.size * rng.uniform(0.25, 0.5)
    if scanner.outlined:
        corners = world.size * rng.many.uniform(0.25, 0.6, rng.randint(4, 9))
        east, north = x - world.size / 2, y - world.size / 2
        turns = np.linspace(0, math.tau, len(corners), endpoint=False)
        kept &= np.hypot(east, north) < np.interp(np.arctan2(north, east), turns, corners, period=math.tau)
    if scanner.thinned:
        voxels = np.floor(xyz / (rng.uniform(0.7, 1.4) / math.sqrt(scanner.density))).astype(np.int64)
        first = np.zeros(len(xyz), bool)
        first[np.unique(voxels[:, 0] + (voxels[:, 1] << 20) + (voxels[:, 2] << 40), return_index=True)[1]] = True
        kept &= first
    return kept


def _intensity(strength: np.ndarray, rng: Rng) -> np.ndarray:
    """Each make has its own curve, speckle and range."""
    speckled = strength * np.exp(rng.scale(0.04, 0.3) * rng.many.standard_normal(len(strength), np.float32))
    return speckled ** rng.choice([1, 1, rng.uniform(0.25, 1)]) * rng.choice([250, 2000, rng.scale(60, 50000)])


def _fly(world: World, scanner: Scanner, rng: Rng) -> tuple[Echoes, np.ndarray, np.ndarray]:
    """The echoes of all strips, with each one's return number and its pulse's count."""
    caster, spacing = Caster.of(world), scanner.density**-0.5
    beam = Beam(
        footprint=min(0.3, rng.scale(0.1, 0.35) * spacing**0.6),
        bite=rng.uniform(0.2, 0.75),
        dead_zone=rng.scale(0.4, 2.0) if scanner.density > 3 else rng.scale(1.2, 4),
        threshold=rng.scale(0.006, 0.035),
        max_returns=rng.choice([2, 3, 4, 4, 5, 5, 7, 7]),
        leaf_shine=rng.scale(0.35, 1.7),
    )
    heading, stretch = rng.angle(), rng.choice([1, rng.scale(1, 3), rng.scale(1, 10)])
    offsets = rng.many.permutation(np.linspace(-0.5, 0.5, scanner.strips)) * scanner.misfit * (scanner.strips > 1)
    water, as_recorded, strips = _Water(rng), rng.chance(0.3), []
    for index, offset in enumerate(offsets):
        turn = index * math.pi + rng.gauss(0, 0.03) + rng.choice([0, 0, 0, math.pi / 2])
        through, direction = _pulses(world, scanner, rng, heading + turn, stretch, partial=index > 0)
        echoes = Echoes.of(caster, through, direction, beam, rng)
        echoes.name_by_height(world, scanner.grass)
        echoes = water.reflect(echoes, direction)
        number, count = _number(echoes.pulse)
        if scanner.returns != "all":
            echoes = echoes.select(chosen := number == (1 if scanner.returns == "first" else count))
            number, count = (number[chosen], count[chosen]) if as_recorded else _number(echoes.pulse)
        rolled = Plot(world.size / 2, world.size / 2, heading + turn, 0, 0).local(*echoes.xyz.T[:2])[1] / world.size
        echoes.xyz[:, 2] += rng.uniform(-0.3, 0.3) * scanner.misfit * rolled
        shift = np.array([rng.gauss(0, 0.6 * scanner.misfit), rng.gauss(0, 0.6 * scanner.misfit), offset])
        aside = rng.uniform(0, 0.3) * beam.footprint + 1.7 * scanner.sideways
        _blur(echoes.xyz, echoes.pulse, direction, scanner.noise, aside, shift, rng.many)
        strips.append((*echoes._replace(strength=echoes.strength * np.float32(rng.uniform(0.85, 1.15))), number, count))
    *columns, number, count = (np.concatenate(parts) for parts in zip(*strips, strict=True))
    return Echoes(*columns), number, count


def _pulses(
    world: World, scanner: Scanner, rng: Rng, heading: float, stretch: float, partial: bool
) -> tuple[np.ndarray, np.ndarray]:
    """One strip's pulses: a point on each, and its direction."""
    size, looks = world.size, 2 if scanner.pattern == "ellipse" else 1
    spacing = math.sqrt(looks * scanner.strips / scanner.density)
    altitude = max(rng.uniform(1.5, 4) * size, rng.scale(500, 2500) / max(1, scanner.density / 10))
    roll, cone = rng.uniform(-0.42, 0.42) * rng.choice([0.4, 1, 1]), rng.uniform(0.2, 0.38)
    edge = rng.uniform(-0.3, 0.4) * size if partial and rng.chance(0.45) else size
    smooth = ndimage.uniform_filter(world.height[::8, ::8], 15, mode="nearest")
    rays = []
    for look in (1, -1)[:looks]:
        if looks == 2:
            roll = float(np.clip(roll, -0.8 * cone, 0.8 * cone))
            pitch = look * math.sqrt(cone**2 - roll**2)
            slant, curve = -roll / pitch, -0.5 / (pitch * altitude)
        else:
            pitch, slant, curve = rng.choice([0, 0, rng.uniform(-0.25, 0.25)]), rng.gauss(0, 0.03), 0.0
        fold = rng.uniform(-0.9, 0.9) if scanner.pattern == "zigzag" else 0.0
        jitter = 0.6 if scanner.pattern == "scatter" else rng.scale(0.01, 0.2)
        lines = spacing * math.sqrt(stretch), spacing / math.sqrt(stretch), slant, curve, float(fold), jitter
        view = heading, float(pitch), roll, altitude, edge, rng.uniform(0, 0.6)
        rays.append(_sweep(size, smooth, 8 * world.step, *lines, *view, rng.many))
    return np.concatenate([ray[0] for ray in rays]), np.concatenate([ray[1] for ray in rays])


@kernel
def _sweep(
    size: float, land: np.ndarray, step: float, between_lines: float, along_line: float, slant: float, curve: float,
    fold: float, jitter: float, heading: float, pitch: float, roll: float, altitude: float, edge: float, sway: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    cos, sin, reach = math.cos(heading), math.sin(heading), 0.72 * size + 12
    lean_x, lean_y = pitch * cos - roll * sin, pitch * sin + roll * cos
    tall = min(25.0, 0.4 * size)  # a pulse that lands outside may still cross something this tall inside
    west, east = min(0.0, lean_x * tall) - 2, size + max(0.0, lean_x * tall) + 2
    south, north = min(0.0, lean_y * tall) - 2, size + max(0.0, lean_y * tall) + 2
    room = int(1.3 * (east - west) * (north - south) / (between_lines * along_line)) + 1000
    through, direction, count = np.empty((room, 3)), np.empty((room, 3)), 0
    lines, period = int(reach * (1 + abs(slant) + abs(curve) * reach) / between_lines), 3 + 10 * rng.random()
    for line in range(-lines, lines + 1):
        start = (line + sway * period / 3 * math.sin(line / period)) * between_lines  # the aircraft pitches
        for v in np.arange(-reach + along_line * rng.random(), min(reach, edge), along_line):
            u = start + (slant + curve * v) * v + (line % 2 - 0.5) * between_lines * (fold + v / altitude) * (fold != 0)
            x, y = size / 2 + u * cos - v * sin, size / 2 + u * sin + v * cos
            if west < x < east and south < y < north and count < room:
                x, y = x + jitter * along_line * rng.standard_normal(), y + jitter * along_line * rng.standard_normal()
                through[count, 0], through[count, 1], through[count, 2] = x, y, between(land, x / step, y / step)
                dx, dy = lean_x - sin * v / altitude, lean_y + cos * v / altitude
                down = 1 / math.sqrt(1 + dx * dx + dy * dy)
                direction[count, 0], direction[count, 1], direction[count, 2] = dx * down, dy * down, -down
                count += 1
    return through[:count], direction[:count]


@kernel
def _number(pulse: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    number = np.ones(len(pulse), np.uint8)
    for k in range(1, len(pulse)):
        if pulse[k] == pulse[k - 1]:
            number[k] = number[k - 1] + 1
    count = number.copy()
    for k in range(len(pulse) - 2, -1, -1):
        if pulse[k] == pulse[k + 1]:
            count[k] = count[k + 1]
    return number, count


@kernel
def _blur(
    xyz: np.ndarray, pulse: np.ndarray, direction: np.ndarray, noise: float, aside: float, shift: np.ndarray,
    rng: np.random.Generator,
) -> None:  # fmt: skip
    for k in range(len(xyz)):
        error = noise * rng.standard_normal()
        for axis in range(3):
            xyz[k, axis] += (
                shift[axis] + error * direction[pulse[k], axis] + (axis < 2) * aside * (2 * rng.random() - 1)
            )


class _Water:
    """The state of the water on the day: a mirror that answers only from straight below, or rough enough to see."""

    def __init__(self, rng: Rng) -> None:
        self.rng = rng
        self.share = rng.choice([rng.scale(0.005, 0.3), rng.scale(0.03, 0.8), rng.uniform(0.4, 1.4)])
        self.glint, self.patchy = rng.scale(0.03, 0.2), rng.choice([0, 0.5, 1.5])
        self.shine, self.waves = rng.scale(0.015, 0.3), rng.scale(0.003, 0.04 if rng.chance(0.8) else 0.3)

    def reflect(self, echoes: Echoes, direction: np.ndarray) -> Echoes:
        rng, index = self.rng, np.flatnonzero(echoes.label == WATER)
        if not len(index):
            return echoes
        x, y = echoes.xyz[index, 0], echoes.xyz[index, 1]
        mirrored = np.exp(-(1 - direction[echoes.pulse[index], 2] ** 2) / self.glint**2)
        crest, along = Plot(0, 0, rng.angle(), 0, 0).local(x, y)
        echoes.xyz[index, 2] += self.waves * rng.patches(crest / 3, along, 2 + 60 * self.waves)
        echoes.strength[index] = (self.shine + 1.5 * mirrored**2) * rng.many.lognormal(0, 0.5, len(index))
        answers = self.share * np.exp(self.patchy * (rng.patches(x, y, rng.scale(10, 80)) - 0.5)) + mirrored
        kept = np.ones(len(echoes.pulse), bool)
        kept[index] = rng.many.random(len(index)) < answers
        return echoes.select(kept)
