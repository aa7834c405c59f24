"""A cloud from an oblique view: round splats in a z-buffer, shaded by depth as in eye-dome lighting."""

import numpy as np

from protopoint.pictures.palette import PAPER

MAX_POINTS = 3_000_000  # more add nothing to a picture, so the rest are skipped
_OVERSAMPLING = 2
_MARGIN = 0.03
_EMPTY = np.iinfo(np.int64).max
_DEPTH_STEPS = 256  # per pixel of distance


def render(
    xyz: np.ndarray, colours: np.ndarray, size: tuple[int, int], elevation: float = 34.0, azimuth: float = 32.0
) -> np.ndarray:
    """(height, width, 3) uint8, from positions with z up and their uint8 colours. The angles are in degrees."""
    width, height = (side * _OVERSAMPLING for side in size)
    shown = _shown(xyz)
    if not len(shown):
        return np.full((size[1], size[0], 3), PAPER, np.uint8)
    column, row, depth = project(xyz[shown], width, height, elevation, azimuth).T

    # A pixel holds its depth above its point's number, so that one minimum settles both.
    nearest = np.full((height, width), _EMPTY)
    packed = (depth * _DEPTH_STEPS).astype(np.int64) << 32 | np.arange(len(shown))
    np.minimum.at(nearest.ravel(), row.astype(np.intp) * width + column.astype(np.intp), packed)
    nearest = _splat(nearest, _splat_radius(nearest != _EMPTY))

    palette = np.vstack([colours[shown], np.array(PAPER, np.uint8)])
    image = np.zeros((size[1], size[0], 3), np.float32)
    for i, j in np.ndindex(_OVERSAMPLING, _OVERSAMPLING):
        point = nearest[i::_OVERSAMPLING, j::_OVERSAMPLING] & 0xFFFFFFFF
        image += palette.take(point, axis=0, mode="clip")  # an empty pixel's number is past the end: paper
    nearest = nearest[::_OVERSAMPLING, ::_OVERSAMPLING]
    light = _light((nearest >> 32).astype(np.float32) / (_DEPTH_STEPS * _OVERSAMPLING), nearest != _EMPTY)
    return (image * (light / _OVERSAMPLING**2)[..., None]).round().astype(np.uint8)


def pixel_of(xyz: np.ndarray, point: int, size: tuple[int, int], elevation: float, azimuth: float) -> tuple[int, int]:
    """The column and row at which `render` draws this point."""
    column, row, _ = project(xyz[np.append(point, _shown(xyz))], *size, elevation, azimuth)[0]
    return int(column), int(row)


def _shown(xyz: np.ndarray) -> np.ndarray:
    """Indices of the points to draw: strays would shrink the rest to a dot."""
    index = np.arange(len(xyz))
    if len(xyz) > MAX_POINTS:
        index = np.random.default_rng(0).integers(len(xyz), size=MAX_POINTS)
    index = index[np.isfinite(xyz[index]).all(axis=1)]
    if not len(index):
        return index
    points = xyz[index]
    low, high = np.quantile(points[:: len(points) // 50_000 + 1], [0.01, 0.99], axis=0, method="nearest")
    reach = 0.5 * (high - low).max()
    return index[((points >= low - reach) & (points <= high + reach)).all(axis=1)]


def project(xyz: np.ndarray, width: int, height: int, elevation: float, azimuth: float) -> np.ndarray:
    """Orthographic (column, row, depth) in pixels, fitted to the frame."""
    turn, tilt = np.radians([azimuth, elevation])
    right = np.array([np.cos(turn), np.sin(turn), 0])
    ahead = np.array([-np.sin(turn) * np.cos(tilt), np.cos(turn) * np.cos(tilt), -np.sin(tilt)])
    view = (xyz - xyz[0]) @ np.column_stack([right, np.cross(ahead, right), ahead])
    view -= view.min(axis=0)
    extent, frame = view.max(axis=0)[:2], np.array([width, height])
    scale = (1 - 2 * _MARGIN) * (frame / np.maximum(extent, max(1e-3 * view.max(), 1e-9))).min()
    view *= scale
    view[:, :2] += (frame - extent * scale) / 2
    return view


def _splat_radius(hit: np.ndarray) -> int:
    """Large enough to close the gaps between all but the most thinly spread fifth of the points."""
    block = max(4, len(hit) // 24)
    rows, columns = np.nonzero(hit)
    blocks = rows // block * hit.shape[1] + columns // block
    spacing = block / np.sqrt(np.quantile(np.bincount(blocks)[blocks], 0.2))
    return int(np.clip(round(1.15 * spacing), _OVERSAMPLING, 9))


def _splat(nearest: np.ndarray, radius: int) -> np.ndarray:
    """Grows each point to an octagon, one pixel a round."""
    for step in range(radius):
        before = nearest.copy()
        np.minimum(nearest[1:], before[:-1], out=nearest[1:])
        np.minimum(nearest[:-1], before[1:], out=nearest[:-1])
        if step % 2:
            before = nearest.copy()
        np.minimum(nearest[:, 1:], before[:, :-1], out=nearest[:, 1:])
        np.minimum(nearest[:, :-1], before[:, 1:], out=nearest[:, :-1])
    return nearest


def _light(depth: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """From 0 to 1. Lying behind near surroundings draws an edge, and behind wide ones a soft shadow."""
    from scipy.ndimage import uniform_filter

    def blurred(image: np.ndarray, window: int) -> np.ndarray:
        return uniform_filter(uniform_filter(image, window), window)

    depth, cover = np.where(covered, depth, 0), covered.astype(np.float32)
    windows = [2 * max(1, round(len(depth) * share / 2)) + 1 for share in (1 / 300, 1 / 70, 1 / 16)]
    surfaces = [blurred(depth, window) / np.maximum(blurred(cover, window), 1e-4) for window in windows]

    down, across = np.gradient(surfaces[0])
    facing_the_sun = (0.6 - 0.55 * down + 0.58 * across) / np.sqrt(1 + down**2 + across**2)
    light = 0.78 + 0.22 * np.clip(facing_the_sun / 0.8, 0, 1)
    for window, surface in zip(windows, surfaces, strict=True):
        behind = np.maximum(depth - surface, 0) / window
        light *= 1 - 0.3 * behind / (1 + behind)
    return np.where(covered, light, np.where(_holes(covered), np.float32(0.56), 1))


def _holes(covered: np.ndarray) -> np.ndarray:
    """Where the scanner could not see, such as inside a building. They look best in shadow."""
    from scipy.ndimage import label

    gaps = label(~covered)[0]
    return (np.bincount(gaps.ravel()) < 0.02 * covered.sum())[gaps]
