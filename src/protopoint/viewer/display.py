"""Which points the page draws and where, and which of the whole cloud lie inside an outline on the screen."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

MOST_SHOWN = 2_000_000
_PROBES = 30_000  # points that the box and the spacing are measured on
_RASTER = 2048  # cells across the outline's box: finer than the pixels that it was drawn in
_CHUNK = 1 << 16


@dataclass(frozen=True)
class Display:
    rows: np.ndarray  # of the cloud, in order
    origin: np.ndarray  # metres; the page's coordinates count from here, as float32 can't hold map coordinates
    positions: np.ndarray  # (len(rows), 3) float32
    box: np.ndarray  # (2, 3): around all but the stray points
    spacing: float  # metres between neighbours on a surface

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


def inside_outline(metres: np.ndarray, origin: np.ndarray, matrix: np.ndarray, outline: np.ndarray) -> np.ndarray:
    """A bool for each point, at any depth in front of the camera.

    `matrix` (4, 4) takes a column (x, y, z, 1), counted from `origin`, to WebGL's clip space, and `outline`
    (K, 2) runs from -1 to 1 across the screen. Filling it once makes the time independent of K.
    """
    low = outline.min(axis=0)
    scale = _RASTER / np.maximum(outline.max(axis=0) - low, 1e-9)
    image = Image.new("1", (_RASTER, _RASTER))
    ImageDraw.Draw(image).polygon(((outline - low) * scale).ravel().tolist(), fill=1)
    filled = np.asarray(image)

    to_cells = np.vstack([(matrix[:2] - np.outer(low, matrix[3])) * scale[:, None], matrix[3]])
    turn, shift = to_cells[:, :3], to_cells[:, 3] - to_cells[:, :3] @ origin
    inside = np.zeros(len(metres), bool)
    with np.errstate(invalid="ignore"):  # points with no position fail every comparison
        for start in range(0, len(metres), _CHUNK):
            x, y, w = turn @ metres[start : start + _CHUNK].T + shift[:, None]
            near = np.flatnonzero((x >= 0) & (y >= 0) & (np.maximum(x, y) < _RASTER * w))
            column, row = ((axis[near] / w[near]).astype(int).clip(max=_RASTER - 1) for axis in (x, y))
            inside[start + near] = filled[row, column]
    return inside
