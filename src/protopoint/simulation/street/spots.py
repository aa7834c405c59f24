"""Finds places within sight of the scanner where a loose thing could stand."""

import math

import numpy as np

from protopoint.simulation.assets.thing import GLASS
from protopoint.simulation.cast import Caster
from protopoint.simulation.street import place as p
from protopoint.simulation.street.districts import Route
from protopoint.simulation.street.scanners import Scanner
from protopoint.simulation.world import Plot

OPEN = {"road": (p.ROAD,), "sidewalk": (p.SIDEWALK,), "grass": (p.TERRAIN,)}
BACKED = {"wall": (p.BUILDING, p.FENCE), "car": (p.CAR, p.TRUCK, p.BUS), "pole": (p.POLE, p.TRUNK)}
_PROBES = 1500

Spots = dict[str, list[Plot]]


def find_spots(place: p.Place, route: Route, scanner: Scanner) -> Spots:
    """By setting: those of OPEN and BACKED, and "lane" and "kerb", which are parts of the road.

    An open spot heads along the nearest road. A backed one has the wall, car or pole just to its right.
    """
    eye, target = _probes(place, route, scanner)
    length = np.linalg.norm(target - eye, axis=1)
    direction = (target - eye) / length[:, None]
    hits = Caster.of(place).cast(eye, direction, place.rng.many, reach=length)

    x, y, _ = np.delete(target, hits.ray, axis=0).T
    heading = _along_road(place, x, y)
    label = place.strips["label"][place.strip[np.rint(x / place.step).astype(int), np.rint(y / place.step).astype(int)]]
    away = place.read(place.away, x, y)
    chosen = {name: np.isin(label, labels) for name, labels in OPEN.items()}
    chosen["lane"] = away < -1
    chosen["kerb"] = chosen["road"] & (np.abs(away) < 0.8)
    spots = {name: _plots(x[mask], y[mask], heading[mask]) for name, mask in chosen.items()}

    x, y, z = hits.xyz.T
    low = (z - place.read(place.height, x, y) < 1.5) & (np.abs(hits.normal[:, 2]) < 0.5) & (hits.paint != GLASS)
    heading = np.arctan2(hits.normal[:, 1], hits.normal[:, 0]) - math.pi / 2
    for name, labels in BACKED.items():
        mask = low & np.isin(hits.label, labels)
        spots[name] = _plots(x[mask], y[mask], heading[mask])
    return spots


def _probes(place: p.Place, route: Route, scanner: Scanner) -> tuple[np.ndarray, np.ndarray]:
    """Lines of sight from the scanner's path to points just above the ground. Half of them follow the road."""
    rng = place.rng.many
    start = rng.uniform(-0.5, 0.5, _PROBES) * scanner.path
    x, y, _ = route.road.at(start, route.left)
    eye = np.column_stack([x, y, place.read(place.height, x, y) + scanner.height])

    distance = np.minimum(3 + rng.gamma(2.5, 4.5, _PROBES), 40)
    angle = np.radians(scanner.view) * rng.uniform(-0.5, 0.5, _PROBES)
    squeeze = rng.choice([1, 0.35], _PROBES)
    x, y, _ = route.road.at(start + distance * np.cos(angle), route.left + squeeze * distance * np.sin(angle))
    x, y = np.clip([x, y], 1, place.size - 1)
    return eye, np.column_stack([x, y, place.read(place.height, x, y) + 0.3])


def _along_road(place: p.Place, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Headings that have the nearest road's middle on their left."""
    here = place.read(place.away, x, y)
    east = place.read(place.away, x + 0.2, y) - here
    north = place.read(place.away, x, y + 0.2) - here
    return np.arctan2(north, east) + math.pi / 2


def _plots(x: np.ndarray, y: np.ndarray, heading: np.ndarray) -> list[Plot]:
    return [Plot(east, north, turn, 0.0, 0.0) for east, north, turn in np.column_stack([x, y, heading]).tolist()]
