"""A few metres of a scan, from the side that hides the least of it, with a dot on one point."""

import numpy as np
from PIL import Image, ImageDraw

from protopoint.pictures.palette import INK, PAPER
from protopoint.pictures.render import pixel_of, project, render

_AZIMUTHS = 32.0 + 90 * np.arange(4)  # degrees; oblique to walls that follow the axes
_FROM_ABOVE, _FROM_BELOW = 28.0, -22.0  # degrees
_COARSE = 28  # pixels across the picture in which hidden points are counted
_BEHIND = 3.0  # of those pixels; a point farther than this behind the nearest is hidden
_RED = (215, 25, 45)
_SMOOTHING = 3  # the dot is drawn this much larger, and shrunk


def draw_patch(xyz: np.ndarray, colours: np.ndarray, subject: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(height, width, 3) uint8. The dot is on the first point, and `subject` marks those that should be seen."""
    if not len(xyz):
        return render(xyz, colours, size)
    elevation = _FROM_BELOW if _is_under_a_ceiling(xyz) else _FROM_ABOVE
    view = elevation, max(_AZIMUTHS, key=lambda azimuth: _clarity(xyz, subject, elevation, azimuth))
    picture = Image.fromarray(render(xyz, colours, size, *view))
    dot = _dot(max(5, min(size) // 24))
    column, row = pixel_of(xyz, 0, size, *view)
    picture.paste(dot, (column - dot.width // 2, row - dot.height // 2), dot)
    return np.asarray(picture)


def _is_under_a_ceiling(xyz: np.ndarray) -> bool:
    """A tall patch with a dense layer near its top, and no floor."""
    layers = np.histogram(xyz[:, 2], bins=10)[0] / len(xyz)
    extent = np.ptp(xyz, axis=0)
    return extent[2] > 0.25 * extent.max() and layers[7:].max() > 0.2 and layers[:2].sum() < 0.12


def _clarity(xyz: np.ndarray, subject: np.ndarray, elevation: float, azimuth: float) -> float:
    """The shares that can be seen of the subject and of the rest, with the first point counted apart."""
    column, row, depth = project(xyz, _COARSE, _COARSE, elevation, azimuth).T
    pixel = row.astype(np.intp) * _COARSE + column.astype(np.intp)
    nearest = np.full(_COARSE**2, np.inf)
    np.minimum.at(nearest, pixel, depth)
    seen = depth < nearest[pixel] + _BEHIND
    of_subject, of_rest = (seen[part].mean() if part.any() else 1.0 for part in (subject, ~subject))
    return 2 * of_subject + of_rest + 0.3 * seen[0]


def _dot(radius: int) -> Image.Image:
    side = 2 * radius * _SMOOTHING
    dot = Image.new("RGBA", (side, side))
    pen = ImageDraw.Draw(dot)
    for share, colour in ((0.98, INK), (0.86, PAPER), (0.56, _RED)):
        pen.circle((side / 2, side / 2), share * side / 2, colour)
    return dot.reduce(_SMOOTHING)
