"""Which points the page draws, and where."""

from dataclasses import dataclass

import numpy as np

from protopoint.products.lattice import is_geocentric
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.frame import unit_name

MOST_SHOWN = 2_000_000
_PROBES = 30_000  # points that the box and the spacing are measured on


@dataclass(frozen=True)
class Display:
    rows: np.ndarray  # of the cloud, in order
    origin: np.ndarray  # metres; the page's coordinates count from here, as float32 can't hold map coordinates
    positions: np.ndarray  # (len(rows), 3) float32
    box: np.ndarray  # (2, 3): around all but the stray points
    spacing: float  # metres between neighbours on a surface

    @property
    def level(self) -> float:
        """How far up the box the usual point is: near the floor in a survey, and half way in a room."""
        heights, (low, high) = self.positions[:: len(self.rows) // _PROBES + 1, 2], self.box[:, 2]
        return float((np.median(heights) - low) / (high - low)) if high > low else 0.0

    @staticmethod
    def of(metres: np.ndarray, unknown: np.ndarray, most: int = MOST_SHOWN) -> "Display":
        """Unknown points get a quarter of the room to themselves, so that small odd objects stay whole."""
        rows, share = np.arange(len(metres)), 1.0
        if len(metres) > most:
            strange, chosen = np.flatnonzero(unknown), np.zeros(len(metres), bool)
            strange = strange[_spread(len(strange), most // 4)]
            chosen[strange] = chosen[_spread(len(metres), most - len(strange))] = True
            rows, share = np.flatnonzero(chosen), 1 - len(strange) / most
        xyz = metres.take(rows, axis=0)
        if not (placed := np.isfinite(xyz).all(axis=1)).all():
            rows, xyz = rows[placed], xyz[placed]
        probes = xyz[_spread(len(xyz), _PROBES)] if len(xyz) else np.zeros((1, 3))
        box = _box(probes)
        origin = box.mean(axis=0)
        spacing = _spacing(probes) * np.sqrt(len(probes) / max(share * len(xyz), 1))
        return Display(rows, origin, (xyz - origin).astype(np.float32), box - origin, float(spacing))


def file_units(cloud: PointCloud) -> dict[str, tuple[str, float]]:
    """The name and the metres of those in which the page shows lengths and heights. Degrees are no length."""
    units = cloud.coordinate_units
    height = 1.0 if is_geocentric(cloud) else units.vertical
    length = units.horizontal or height
    return {"length": (unit_name(length), length), "height": (unit_name(height), height)}


def _spread(count: int, most: int) -> np.ndarray:
    """A random index from each of `most` equal runs: a fixed stride would beat against the scan lines."""
    if count <= most:
        return np.arange(count)
    edges = np.arange(most + 1) * count // max(most, 1)
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


def _box(xyz: np.ndarray) -> np.ndarray:
    low, high = np.quantile(xyz, [0.01, 0.99], axis=0, method="nearest")
    reach = 0.3 * (high - low).max()
    return np.array([np.maximum(xyz.min(axis=0), low - reach), np.minimum(xyz.max(axis=0), high + reach)])


def _spacing(xyz: np.ndarray) -> float:
    """On a surface, the third neighbour is about as far as the side of the square that a point covers."""
    from scipy.spatial import KDTree

    distances = KDTree(xyz).query(xyz[::8], k=[4])[0]
    distances = distances[np.isfinite(distances) & (distances > 0)]
    return float(np.median(distances)) if len(distances) else 0.1
