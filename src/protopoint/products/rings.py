"""The rings around patches of cells, and their areas."""

from typing import Any

import numpy as np

from protopoint.support.threads import kernel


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
