"""Indoor scanners. Each keeps the surfaces that its stations see, and spoils them in its own way."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from protopoint.simulation.indoor.fields import local_means, pattern
from protopoint.simulation.indoor.paints import Paint
from protopoint.simulation.indoor.photographs import exposed, lighting, painted
from protopoint.simulation.indoor.sight import Samples, Sight, View, sample
from protopoint.simulation.indoor.solids import CEILING, COLUMN, DOOR, Interior, Solids
from protopoint.simulation.rng import Rng
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.object_kinds import KIND_FIELD
from protopoint.vocabulary.points import turning

_MOST_SAMPLES = 650_000  # before any is hidden; a large scene is scanned more sparsely


@dataclass(frozen=True)
class Scanner:
    """Lengths are in metres."""

    spacing: float
    stations: float  # in 20 m² of clear floor
    carried: bool = False  # it looks one way at a time, mostly down
    step: float = 0.0  # between rays, in radians; with 0 the points are spread evenly over a mesh
    disorder: float = 1.0  # 0 is a lattice
    flat_share: float = 1.0  # of the points, kept away from edges, where a mesh needs few vertices
    blur: float = 0.0  # rounds edges
    relief: float = 0.0  # steps up to about this high become ramps, as a simplified mesh has them
    thinnest: float = 0.0  # bars come out at least this thick, or are lost
    holes: float = 0.0  # the share lost of dark surfaces and furniture
    noise: float = 0.0  # of each point
    ripple: float = 0.0  # of surfaces
    swell: float = 0.0  # over about a metre
    warp: float = 0.0  # of the whole
    misfit: float = 0.0  # between a path's two ends, or between stations
    tilt: float = 0.0  # slope
    beyond: float = 0.15  # how far past the outer walls' faces the scan is cut
    colour: bool = True
    view: float = 0.0  # degrees across a single frame; with 0, the scan has many


def _spacing(rng: Rng) -> float:
    return rng.scale(*rng.pick({(0.022, 0.04): 0.73, (0.04, 0.08): 0.18, (0.01, 0.022): 0.09}))


def _fused(rng: Rng) -> Scanner:
    """Depth cameras that turn on a tripod, fused into one mesh."""
    return Scanner(
        _spacing(rng),
        stations=rng.scale(1.5, 7),
        disorder=rng.choice([1, 1, 1, rng.random()]),
        blur=rng.uniform(0.015, 0.04),
        relief=rng.uniform(0.012, 0.04) * rng.chance(0.8),
        thinnest=rng.uniform(0.015, 0.045),
        holes=rng.scale(0.01, 0.2),
        noise=rng.scale(0.0001, 0.0006) if rng.chance(0.8) else rng.scale(0.0006, 0.005),
        ripple=rng.scale(0.0001, 0.0015),
        swell=rng.scale(0.0004, 0.004),
        warp=rng.scale(0.002, 0.015),
        tilt=rng.scale(0.0005, 0.006),
        beyond=rng.uniform(0.1, 0.25),
    )


def _hand_held(rng: Rng) -> Scanner:
    return Scanner(
        _spacing(rng) if rng.chance(0.75) else rng.uniform(0.035, 0.06),
        stations=rng.scale(14, 45),
        carried=True,
        disorder=rng.uniform(0.2, 1),
        flat_share=rng.uniform(0.35, 1),
        blur=rng.uniform(0.018, 0.05),
        relief=rng.uniform(0.005, 0.02) * rng.chance(0.4),
        thinnest=rng.uniform(0.025, 0.06),
        holes=rng.scale(0.02, 0.25),
        noise=rng.scale(0.0003, 0.005),
        ripple=rng.scale(0.0013, 0.013),
        swell=rng.scale(0.002, 0.012),
        warp=rng.scale(0.008, 0.12),
        misfit=rng.scale(0.02, 0.14) * rng.chance(0.5),
        tilt=rng.scale(0.004, 0.12),
        beyond=rng.scale(0.25, 1.8),
    )


def _tripod(rng: Rng) -> Scanner:
    """A laser scanner's own points, which are dense near each station."""
    return Scanner(
        rng.scale(0.012, 0.025),
        stations=rng.scale(0.7, 3),
        step=rng.scale(0.004, 0.018),
        disorder=0.0,
        holes=rng.scale(0.003, 0.05),
        noise=rng.scale(0.0005, 0.012),
        misfit=rng.scale(0.001, 0.01),
        tilt=rng.scale(0.0005, 0.01),
        beyond=rng.scale(0.2, 3),
        colour=rng.chance(0.7),
    )


def _frame(rng: Rng) -> Scanner:
    """One picture of a depth camera."""
    return Scanner(
        rng.scale(0.01, 0.02),
        stations=1,
        carried=True,
        step=rng.scale(0.003, 0.008),
        disorder=0.0,
        thinnest=0.02,
        holes=rng.scale(0.02, 0.25),
        noise=rng.scale(0.001, 0.01),
        ripple=rng.scale(0.001, 0.012),
        swell=rng.scale(0.002, 0.015),
        warp=rng.scale(0.005, 0.04),
        tilt=rng.scale(0.005, 0.08),
        beyond=3.0,
        view=rng.uniform(55, 95),
    )


SCANNERS: dict[str, Callable[[Rng], Scanner]] = {
    "fused": _fused,
    "hand-held": _hand_held,
    "tripod": _tripod,
    "frame": _frame,
}


def capture(interior: Interior, scanner: Scanner, rng: Rng) -> PointCloud:
    solids = interior.as_arrays(scanner.thinnest)
    labels, instances = solids.records["label"].astype(np.uint8), solids.records["instance"].astype(np.uint32)
    paints = dict(zip(Paint._fields, np.array(interior.paints, np.float32).T, strict=True))
    stations = _stations(interior, scanner, rng)
    loose, opaque = labels > COLUMN, paints["cover"] > 0.5

    # Bars and dark things lose patches.
    bars = loose & (np.sort(solids.halves)[:, 1] < 0.501 * scanner.thinnest)
    lost = scanner.holes * (0.03 + loose * (0.25 + 0.7 * (paints["green"] < 0.2)) + 3 * bars)
    densities = (paints["cover"] > 0) * 2 / (1 + scanner.flat_share) / scanner.spacing**2
    counts = _counts(solids, densities, np.array([place for place, _ in stations]), rng)
    xyz, normals, owners = sample(solids, counts, float(scanner.disorder), rng.many)
    patches = pattern(xyz, rng.scale(0.3, 0.9), rng)
    kept = 1 / (1 + np.exp(-1.9 * patches[:, 0])) < (paints["cover"] * (1 - lost))[owners]
    for axis, (least, most) in enumerate(interior.extent.T):
        kept &= (xyz[:, axis] > least - scanner.beyond) & (xyz[:, axis] < most + scanner.beyond)
    is_walk = scanner.carried and not scanner.view
    if is_walk and rng.chance(0.2):  # the rest of the room was left out
        along = xyz[:, :2] @ turning(rng.angle())[0, :2] + 0.1 * patches[:, 2]
        kept &= along < np.quantile(along[kept], rng.uniform(0.55, 0.9))
    if is_walk and rng.chance(0.2):  # it was pointed at the floor all the way
        kept &= xyz[:, 2] < rng.uniform(0.55, 1.5) + rng.scale(0.03, 0.25) * pattern(xyz, 1.5, rng)[:, 0]
    points = Samples(xyz, normals, owners, patches[:, 1] * np.float32(0.04))

    sight = Sight(solids, opaque, rng.many)
    rows, shifts = _gather(sight, points, np.flatnonzero(kept), stations, scanner, rng)
    light = lighting(interior, sight, points, rows, rng)
    xyz, normals, owners = (values.take(rows, axis=0) for values in (xyz, normals, owners))
    light *= np.where(labels == CEILING, rng.uniform(0.65, 1.45), 1).astype(np.float32)[owners]
    colour = painted(xyz, owners, light, paints, rng)

    # Small, dark things come out roughest.
    small = np.where((np.sort(solids.halves)[:, 1] < 0.33) & (labels != DOOR), 1, 0.1) * loose
    rough = small * scanner.blur * rng.uniform(0, 0.16) * np.where(paints["green"] < 0.3, 1.5, 0.7)
    rough += scanner.carried * rng.uniform(0, 0.012) * (paints["green"] < 0.22)  # depth cameras misjudge the dark
    rough = np.hypot(rough + paints["lumps"] * rng.uniform(0.4, 1.2), scanner.ripple).astype(np.float32)[owners]
    bumps, swell = (pattern(xyz, rng.scale(*sizes), rng) for sizes in ((0.12, 0.35), (0.6, 1.6)))
    xyz += shifts + (normals * bumps[:, :1] + 0.3 * bumps) * rough[:, None] + scanner.swell * swell
    busy = (0.35 * small).astype(np.float32)[owners]
    if scanner.blur:
        busy += _fuse(xyz, normals, colour, scanner, rng)
    xyz += scanner.noise * rng.many.standard_normal(xyz.shape, np.float32)
    rgb = exposed(colour, xyz, busy.clip(0, 1), scanner.carried, rng) if scanner.colour else None
    ids = instances[owners]
    fields = {KIND_FIELD: np.array(interior.kinds, np.uint16)[ids]}
    cloud = PointCloud(xyz.astype(float), rgb, label=labels[owners], instance=ids, fields=fields)
    return cloud.select(np.flatnonzero(rng.many.random(len(xyz)) < scanner.flat_share + busy))


def _fuse(xyz: ndarray, normals: ndarray, colour: ndarray, scanner: Scanner, rng: Rng) -> ndarray:
    """Smooths places and colours in place, and tells how near each point is to an edge, from 0 to 1."""
    means = local_means(xyz / np.float32(scanner.blur), np.hstack([xyz, colour, normals]))
    xyz += normals * np.einsum("ij,ij->i", means[:, :3] - xyz, normals)[:, None]
    colour += rng.uniform(0.4 * scanner.carried, 0.5 + 0.5 * scanner.carried) * (means[:, 3:6] - colour)
    flatness = np.linalg.norm(means[:, 6:], axis=1)
    if scanner.relief:  # only surfaces that face the same way are averaged, so that corners stay
        facing = means[:, 6:] / (flatness[:, None] + 1e-6)
        apart = 1000 * np.rint(0.505 * facing / (np.abs(facing).max(axis=1, keepdims=True) + 1e-6))
        steps = np.einsum("ij,ij->i", local_means(xyz / rng.uniform(0.05, 0.14) + apart, xyz) - xyz, facing)
        xyz += facing * (steps * np.exp(-np.square(steps / scanner.relief)))[:, None]
    return 2.5 * (1 - flatness)


def _stations(interior: Interior, scanner: Scanner, rng: Rng) -> list[tuple[ndarray, View]]:
    if scanner.view:
        return [_framed(interior.standpoints[0], scanner.view, rng)]
    stations, highest, reach = [], rng.uniform(-0.1, 0.6), rng.uniform(2.3, 4.5)
    height, grazing = rng.uniform(1.25, 1.7), rng.uniform(0.03, 0.2)
    for clear in interior.standpoints:
        gaps = np.full(len(clear), 9.0)
        for _ in range(_station_count(scanner, area=np.prod(np.ptp(clear, axis=0) + 1))):
            place = clear[np.argmax(gaps * rng.many.uniform(0.3, 1, len(clear)))]
            gaps = np.minimum(gaps, np.linalg.norm(clear - place, axis=1) + 0.1)
            if scanner.carried:
                limits = rng.uniform(-0.2, 0.7), rng.uniform(-1.1, -0.75), highest + rng.gauss(0, 0.13)
                stations.append((np.append(place, rng.uniform(1, 1.75)), View(rng.angle(), *limits, reach, grazing)))
            elif scanner.step:
                stations.append((np.append(place, rng.uniform(1, 1.8)), View(lowest=-0.87, grazing=0.03)))
            else:  # two cameras, which also stand for the filling of narrow shadows
                for z in height - 0.14, height + 0.1:
                    stations.append((np.append(place + rng.many.normal(0, 0.07, 2), z), View(grazing=grazing / 2)))
    return stations


def _station_count(scanner: Scanner, area: float) -> int:
    """For a room with so much clear floor."""
    if scanner.carried:
        return min(max(round(scanner.stations * (area / 20) ** 0.7), 10), 36)
    return min(max(round(area * scanner.stations / 20), 1), 9)


def _framed(clear: ndarray, view: float, rng: Rng) -> tuple[ndarray, View]:
    """From the edge of the clear floor, across the room."""
    inwards = clear.mean(axis=0) - clear
    chosen = np.argmax(np.linalg.norm(inwards, axis=1) * rng.many.uniform(0.5, 1, len(clear)))
    heading = math.atan2(inwards[chosen, 1], inwards[chosen, 0]) + rng.gauss(0, 0.3)
    half, pitch = math.radians(view) / 2, rng.uniform(-0.45, 0.1)
    limits = math.cos(half), math.sin(pitch - 0.75 * half), math.sin(pitch + 0.75 * half)
    return np.append(clear[chosen], rng.uniform(0.9, 1.7)), View(heading, *limits, rng.uniform(5, 9), 0.1)


def _counts(solids: Solids, densities: ndarray, stations: ndarray, rng: Rng) -> ndarray:
    """How many points to draw on each face; none on those that turn their back on every station."""
    eyes = np.einsum("nij,snj->sni", solids.axes, stations[:, None] - solids.centres)
    facing = np.stack([-eyes.min(axis=0), eyes.max(axis=0)], axis=2) > (solids.halves - solids.radii)[..., None]
    facing |= (solids.radii > 0.03)[..., None]
    areas = 4 * solids.halves.prod(axis=1, keepdims=True) / solids.halves
    counts = (facing * areas[..., None]).reshape(-1, 6) * densities[:, None]
    return (counts * min(1, _MOST_SAMPLES / counts.sum()) + rng.many.random(counts.shape)).astype(np.int64)


def _gather(
    sight: Sight, points: Samples, rows: ndarray, stations: list, scanner: Scanner, rng: Rng
) -> tuple[ndarray, ndarray]:
    """The rows that are seen, and how far each is moved. Passes that disagree each have their own points."""
    passes = [stations]
    if scanner.step:
        passes = [[station] for station in stations]
    elif scanner.misfit:
        late = rng.randint(2, max(2, len(stations) // 2))
        passes = [stations[late:], stations[: late // 2], stations[late // 2 : late]]
    found, shifts = [], []
    for number, some in enumerate(passes):
        left = rows[number % 2 :: 2] if number and not scanner.step else rows
        offset = scanner.misfit * rng.many.normal(0, 0.6, 3) * (number > 0)
        for place, view in some:
            seen = sight.visible(points, left, place, view)
            hits, left = left[seen], left[~seen]
            moves = np.zeros((len(hits), 3))
            if scanner.step:
                on_rays, moves = _onto_rays(points.xyz[hits] - place, points.normals[hits], scanner.step)
                hits = hits[on_rays]
            found.append(hits)
            shifts.append((moves + offset).astype(np.float32))
    return np.concatenate(found), np.concatenate(shifts)


def _onto_rays(offsets: ndarray, normals: ndarray, step: float) -> tuple[ndarray, ndarray]:
    """One point for each of a turning laser's rays, and the slide along its surface that puts it on the ray."""
    x, y, z = offsets.T
    cells = np.rint(np.array([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]) / step)
    rows = np.unique(cells[0] * 1e5 + cells[1], return_index=True)[1]
    (heading, rise), offsets, normals = cells[:, rows] * step, offsets[rows], normals[rows]
    rays = np.column_stack([np.cos(heading) * np.cos(rise), np.sin(heading) * np.cos(rise), np.sin(rise)])
    ranges = np.einsum("ij,ij->i", offsets, normals) / np.einsum("ij,ij->i", rays, normals).clip(None, -1e-3)
    slides = rays * ranges[:, None] - offsets
    return rows, slides * (np.abs(slides).max(axis=1, keepdims=True) < 0.04)


def misplace(xyz: ndarray, scanner: Scanner, rng: Rng) -> ndarray:
    """Bends and tilts the scan, and turns it to any heading."""
    xyz = xyz + scanner.warp * pattern(xyz, rng.scale(5, 12), rng)
    east, north = rng.many.normal(0, scanner.tilt, 2)
    tilt = np.array([[1, 0, east], [0, 1, north], [-east, -north, 1]])
    heading = rng.angle() if scanner.carried or rng.chance(0.5) else rng.randrange(4) * math.pi / 2
    return np.einsum("ij,jk->ik", xyz, tilt @ turning(heading))
