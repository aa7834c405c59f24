"""Outlines of objects seen from above, with their bays and courtyards.

Each object is drawn on a grid as fine as its points allow. Grids of like width are stacked into one image,
so that a few library calls close the gaps and trace all the outlines.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from protopoint.ops.morphology import closed
from protopoint.support.threads import kernel

_CELL_IN_POINT_SPACINGS = 1.5
_MAX_CELLS_ACROSS = 500
_BORDER = 2  # empty cells around a grid, so that closing never joins two objects
_SMALLEST_COURTYARD = 25  # cells
_SIMPLIFY_WITHIN = 0.9  # cells


@dataclass(frozen=True)
class _Grids:
    corner: np.ndarray  # (M, 2)
    cell: np.ndarray  # (M,)
    shape: np.ndarray  # (M, 2) columns and rows


def footprints(xy: np.ndarray, row: np.ndarray, finest: float) -> np.ndarray:
    """A shapely Polygon or MultiPolygon per object, in the units of `xy`.

    `row` numbers each point's object from 0, with no gaps. `finest` is the smallest cell worth having.
    """
    import shapely

    grids = _grids(xy, row, finest)
    cells = ((xy - grids.corner.take(row, axis=0)) / grids.cell[row, None]).astype(np.int32)
    width = 2 ** np.ceil(np.log2(grids.shape[:, 0])).astype(np.int16)

    outlines = np.empty(len(width), object)
    for image_width in np.unique(width):
        objects = np.flatnonzero(width == image_width)
        first_line = np.zeros(len(width), np.int64)
        first_line[objects] = np.cumsum(grids.shape[objects, 1]) - grids.shape[objects, 1]
        image = np.zeros((grids.shape[objects, 1].sum(), image_width), bool)
        drawn = np.flatnonzero((width == image_width)[row])
        image[cells[drawn, 1] + first_line[row[drawn]], cells[drawn, 0]] = True

        parts = _trace(_without_small_holes(closed(image, 1)))
        owner = np.searchsorted(first_line[objects], shapely.bounds(parts)[:, 1], side="right") - 1
        order = np.argsort(owner, kind="stable")
        shapes = shapely.simplify(shapely.multipolygons(parts[order], indices=owner[order]), _SIMPLIFY_WITHIN)

        vertices, owner = shapely.get_coordinates(shapes, return_index=True)
        owner = objects[owner]
        vertices[:, 1] -= first_line[owner]
        placed = grids.corner[owner] + (vertices + 0.5) * grids.cell[owner, None]
        outlines[objects] = shapely.set_coordinates(shapes, placed)
    return outlines


def _grids(xy: np.ndarray, row: np.ndarray, finest: float) -> _Grids:
    """An object has about as many cells as points, or fewer, which keeps the work linear."""
    points = np.bincount(row)
    low, high = np.full((len(points), 2), np.inf), np.full((len(points), 2), -np.inf)
    for axis in range(2):
        np.minimum.at(low[:, axis], row, xy[:, axis])
        np.maximum.at(high[:, axis], row, xy[:, axis])
    extent = high - low
    spacing = np.maximum(np.sqrt(extent.prod(axis=1) / points), extent.max(axis=1) / points)
    cell = np.maximum(_CELL_IN_POINT_SPACINGS * spacing, extent.max(axis=1) / _MAX_CELLS_ACROSS).clip(finest)
    shape = (extent / cell[:, None] + 1.01).astype(np.int64) + 2 * _BORDER
    return _Grids((low + high - shape * cell[:, None]) / 2, cell, shape)


def _without_small_holes(image: np.ndarray) -> np.ndarray:
    from scipy import ndimage

    gaps = ndimage.label(~image)[0]
    is_small = np.bincount(gaps.ravel()) < _SMALLEST_COURTYARD
    is_small[gaps[0, 0]] = False  # the outside
    return image | is_small[gaps]


def _trace(image: np.ndarray) -> np.ndarray:
    """Polygons, with cell centres at whole numbers. Cells that touch at a corner are joined."""
    import contourpy
    import shapely

    tracer = contourpy.contour_generator(z=image, fill_type="ChunkCombinedOffsetOffset")
    (vertices,), (rings,), (polygons,) = tracer.filled(0.49, 2)  # type: ignore[misc]
    offsets = np.asarray(rings, np.int64), np.asarray(polygons, np.int64)
    return shapely.from_ragged_array(shapely.GeometryType.POLYGON, vertices, offsets)


def rings_of(image: np.ndarray) -> list[list[np.ndarray]]:
    """For each patch, its outer ring and then its holes, unclosed, with the patch on their left."""
    from contourpy import FillType, LineType, SerialContourGenerator, ZInterp

    # `contour_generator` would spend longer on looking for gaps than this does on tracing.
    y, x = np.indices(image.shape, float)
    forms: dict[str, Any] = {"fill_type": FillType.OuterOffset, "line_type": LineType.Separate}
    forms |= {"z_interp": ZInterp.Linear, "corner_mask": False, "quad_as_tri": False}
    tracer = SerialContourGenerator(x, y, image, np.zeros_like(image), **forms)
    patches = tracer.filled(0.49, 2)
    return [[ring[:-1] for ring in np.split(points, starts[1:-1])] for points, starts in zip(*patches, strict=True)]


@kernel
def ring_areas(rings: np.ndarray) -> np.ndarray:
    """Of (R, corners, 2) unclosed rings; negative for a hole."""
    areas = np.zeros(len(rings))
    for number, ring in enumerate(rings):
        for corner in range(2, len(ring)):
            one, other = ring[corner - 1], ring[corner]
            x, y, u, v = one[0] - ring[0, 0], one[1] - ring[0, 1], other[0] - ring[0, 0], other[1] - ring[0, 1]
            areas[number] += (x * v - y * u) / 2
    return areas
