"""Which points of the whole cloud lie inside an outline drawn on the screen."""

import numpy as np
from PIL import Image, ImageDraw

_RASTER = 2048  # cells across the outline's box: finer than the pixels that it was drawn in
_CHUNK = 1 << 16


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
