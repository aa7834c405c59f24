"""Which points of the whole cloud a stroke on the screen takes."""

from typing import Annotated

import numpy as np
from numpy import ndarray
from PIL import Image, ImageDraw
from pydantic import Field
from scipy.spatial import KDTree

from protopoint.support.settings import Settings
from protopoint.support.threads import kernel
from protopoint.viewer.display import Display
from protopoint.vocabulary.classes import Code

Pixels = Annotated[float, Field(ge=-100_000, le=100_000)]
Trail = Annotated[list[tuple[Pixels, Pixels]], Field(min_length=1, max_length=10_000)]  # from the top left
_DEPTH = 2.0  # diameters of a drawn point: so far behind the front, a point is still on the same surface
_LIFT = 0.2  # as in painter.js


class Slab(Settings):
    """The points for which low <= position . normal <= high, in the page's coordinates."""

    normal: tuple[float, float, float]
    low: float
    high: float


class Sight(Settings):
    """What the page shows, and how."""

    matrix: list[float] = Field(min_length=16, max_length=16)  # to WebGL's clip space, column by column
    width: int = Field(ge=1, le=10_000)
    height: int = Field(ge=1, le=10_000)
    hidden: tuple[Code, ...] = ()
    slab: Slab | None = None
    front_only: bool = False  # else a stroke reaches through the scan
    lifted: bool = False  # the selection is drawn in front of all else
    diameter: float = Field(0.0, ge=0)  # metres, of a drawn point
    limits: tuple[Annotated[float, Field(gt=0, le=100)], Annotated[float, Field(gt=0, le=100)]] = (1, 1)  # in pixels

    def lasso(self, outline: Trail) -> ndarray:
        """(height, width) bool."""
        image = Image.new("1", (self.width, self.height))
        if len(outline) > 2:
            ImageDraw.Draw(image).polygon(outline, fill=1)
        return np.asarray(image)

    def brush(self, trail: Trail, radius: float) -> ndarray:
        image = Image.new("1", (self.width, self.height))
        pen = ImageDraw.Draw(image)
        pen.line(trail, fill=1, width=round(2 * radius))
        for place in trail:
            pen.circle(place, radius, fill=1)
        return np.asarray(image)

    def off_trail(self, xyz: ndarray, display: Display, trail: Trail) -> ndarray:
        """How many pixels each point is from the middle of a stroke. It is infinite off the screen."""
        pixel = self._project(xyz, display)[0]
        middle = np.vstack([np.argwhere(self.brush(trail, 0.5)), np.fliplr(trail)])
        gaps = KDTree(middle).query(np.column_stack(np.divmod(pixel, self.width)))[0]
        return np.where(pixel < 0, np.inf, gaps)

    def takes(
        self,
        xyz: ndarray,
        codes: ndarray,
        display: Display,
        among: ndarray | None = None,
        area: ndarray | None = None,
        selection: ndarray | None = None,
    ) -> ndarray:
        """Of the points `among` these and under this `area` of the screen, those that are not hidden or cut away."""
        shown = np.isfinite(xyz[:, 0] + xyz[:, 1] + xyz[:, 2]) & ~np.isin(codes, self.hidden)
        if self.slab:
            along = np.einsum("ij,j->i", xyz, self.slab.normal) - display.origin @ self.slab.normal
            shown &= (along >= self.slab.low) & (along <= self.slab.high)
        taken = shown if among is None else shown & among
        if area is None and not self.front_only:
            return taken
        pixel, depth = self._project(xyz, display)
        taken = taken & (pixel >= 0) & (True if area is None else area.ravel().take(pixel))
        if self.front_only:
            focal, drawn = np.linalg.norm(self.matrix[1:12:4]) * self.height / 2, display.rows[shown[display.rows]]
            sizes = (self.diameter * focal / depth[drawn]).clip(*self.limits)
            diameters = np.maximum(self.diameter, self.limits[0] * depth[taken] / max(focal, 1e-9))
            if self.lifted and selection is not None:
                depth[selection] *= _LIFT
                diameters[selection[taken]] *= _LIFT
            front = _front(pixel[drawn], depth[drawn], sizes, self.width, self.height).take(pixel[taken])
            taken[taken] = depth[taken] <= front + _DEPTH * diameters
        return taken

    def _project(self, xyz: ndarray, display: Display) -> tuple[ndarray, ndarray]:
        matrix = np.ascontiguousarray(np.reshape(self.matrix, (4, 4), order="F"))
        return _project(xyz, display.origin, matrix, self.width, self.height)


@kernel
def _project(xyz: ndarray, origin: ndarray, matrix: ndarray, width: int, height: int) -> tuple[ndarray, ndarray]:
    """Each point's pixel, row by row, or -1 off the screen; and its distance along the line of sight."""
    pixel, depth = np.full(len(xyz), -1, np.int32), np.ones(len(xyz), np.float32)
    for i in range(len(xyz)):
        x, y, w = matrix[0, 3], matrix[1, 3], matrix[3, 3]
        for axis in range(3):
            value = xyz[i, axis] - origin[axis]
            x, y, w = x + matrix[0, axis] * value, y + matrix[1, axis] * value, w + matrix[3, axis] * value
        if abs(x) < w and abs(y) < w:  # never so for NaN
            column, row = min(int((1 + x / w) / 2 * width), width - 1), min(int((1 - y / w) / 2 * height), height - 1)
            pixel[i], depth[i] = row * width + column, w
    return pixel, depth


@kernel
def _front(pixel: ndarray, depth: ndarray, sizes: ndarray, width: int, height: int) -> ndarray:
    """The depth at each pixel, with the points drawn as discs of these sizes."""
    front = np.full(width * height, np.inf, np.float32)
    for i in range(len(pixel)):
        if pixel[i] >= 0:
            row, column, radius = pixel[i] // width, pixel[i] % width, sizes[i] / 2 + 0.5
            for y in range(max(row - int(radius), 0), min(row + int(radius) + 1, height)):
                across = int(np.sqrt(radius**2 - (y - row) ** 2))
                for x in range(max(column - across, 0), min(column + across + 1, width)):
                    front[y * width + x] = min(front[y * width + x], depth[i])
    return front
