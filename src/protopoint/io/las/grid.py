"""Choosing the integer grid on which a LAS file holds coordinates that came from another format."""

import logging
from pathlib import Path

import numpy as np

from protopoint.cloud import PointCloud
from protopoint.errors import FileError

log = logging.getLogger("protopoint")
_METRES_PER_DEGREE = 111_320


def choose_grid(path: Path, cloud: PointCloud, xyz: np.ndarray) -> tuple[list[float], list[float]]:
    """Per axis, the coarsest decimal scale that loses nothing, or else the finest that spans the points."""
    units = cloud.coordinate_units
    across = units.horizontal or _METRES_PER_DEGREE
    scales, offsets = [], []
    for values, metres in zip(xyz.T, (across, across, units.vertical), strict=True):
        low, high = (values.min(), values.max()) if len(values) else (0.0, 0.0)
        offset = float(np.round((low + high) / 2))
        reach = max(high - offset, offset - low)
        if reach * metres > 2**31 * 0.001:
            raise FileError(f"{path}: LAS can't span {(high - low) * metres / 1000:,.0f} km to the millimetre")
        candidates = [scale for scale in 10.0 ** -np.arange(3, 13) if reach / scale < 2**31 - 1] or [0.01]
        # A few values rule out most scales.
        exact = (s for s in candidates if _on_grid(values[:1000], s, offset) and _on_grid(values, s, offset))
        scale = next(exact, None)
        if scale is None and candidates[-1] * metres > 2e-5:
            log.warning("%s: LAS rounds this wide a cloud to %g m; .ply doesn't", path, candidates[-1] * metres)
        scales.append(float(f"{scale or candidates[-1]:.0e}"))
        offsets.append(offset)
    return scales, offsets


def _on_grid(values: np.ndarray, scale: float, offset: float) -> bool:
    error = np.abs(np.rint((values - offset) / scale) * scale + offset - values)
    return bool(error.max(initial=0) <= 4 * np.spacing(np.abs(values).max(initial=abs(offset))))
