"""The header of an output LAS file."""

import datetime
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from protopoint.errors import FileError
from protopoint.io.las.georeference import declare_crs
from protopoint.io.las.header import (
    EXTRA_BYTES,
    FIXED,
    LASZIP,
    MAX_VLR_BYTES,
    SOFTWARE,
    STANDARD_TIME_BIT,
    WKT,
    LasHeader,
    Vlr,
)
from protopoint.io.las.lookup import declare_class_names
from protopoint.io.las.plan import Content
from protopoint.io.las.point_format import MAX_DIMENSIONS, NAME_BYTES
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

log = logging.getLogger("protopoint")
_METRES_PER_DEGREE = 111_320
_WEEK_SECONDS = 604_800
_LASTOOLS_INDEX, _QGIS_STATISTICS = (b"LAStools", 30), (b"qgis", 0)
_STALE = (LASZIP, EXTRA_BYTES, _LASTOOLS_INDEX, _QGIS_STATISTICS)


def header_for(path: Path, cloud: PointCloud, result: Result | None, content: Content) -> LasHeader:
    """The input's header where it has one, less the records that describe its old bytes."""

    def still_true(records: list[Vlr]) -> list[Vlr]:
        return [r for r in records if r.kind not in _STALE and r.kind[0] not in (b"copc", b"entwine")]

    source, layout = cloud.source, content.layout
    if isinstance(source, LasHeader):
        header = replace(
            source, fixed=source.fixed.copy(), vlrs=still_true(source.vlrs), evlrs=still_true(source.evlrs)
        )
    else:
        header, today = LasHeader(np.zeros((), FIXED)), datetime.date.today()
        start = {"signature": b"LASF", "major": 1, "system": b"OTHER", "software": SOFTWARE}
        for name, value in (start | {"day": today.timetuple().tm_yday, "year": today.year}).items():
            header.fixed[name] = value
        assert content.xyz is not None
        header.fixed["scales"], header.fixed["offsets"] = _choose_grid(path, cloud, content.xyz)
    header.fixed["point_format"], header.fixed["record_size"] = layout.number, layout.dtype.itemsize
    had_time_type = header.fixed["minor"] >= 2
    if layout.number >= 6:
        header.move_to_1_4()
    declare_crs(path, header, cloud)
    _move_crs_forward(header)
    if "classification" in content.columns and (result is not None or "classification" not in cloud.fields):
        declare_class_names(header, cloud, result)
    if not had_time_type and header.fixed["minor"] >= 2 and "gps_time" in content.columns:
        # Seconds of the week may run on into the next, but no further.
        times = content.columns["gps_time"]
        header.fixed["encoding"] |= STANDARD_TIME_BIT if ((times < 0) | (times > 2 * _WEEK_SECONDS)).any() else 0

    if len(layout.extras) > MAX_DIMENSIONS:
        raise FileError(f"{path}: LAS holds {MAX_DIMENSIONS} extra fields, not {len(layout.extras)}")
    if len({name.encode()[:NAME_BYTES] for name in layout.extras}) < len(layout.extras):
        raise FileError(f"{path}: LAS cuts field names at {NAME_BYTES} bytes, which makes two of these the same")
    if layout.extras:
        descriptors = b"".join(extra.descriptor for extra in layout.extras.values())
        header.vlrs.append(Vlr(*EXTRA_BYTES, descriptors, b"Extra bytes"))
    return header


def _move_crs_forward(header: LasHeader) -> None:
    """The standard allows a CRS in an extended record, after the points, but QGIS doesn't look there."""
    early = {record.kind for record in header.vlrs}
    for record in [record for record in header.evlrs if record.kind[0] == WKT[0]]:
        if record.kind not in early and len(record.data) <= MAX_VLR_BYTES:
            header.evlrs.remove(record)
            header.vlrs.append(record)


def _choose_grid(path: Path, cloud: PointCloud, xyz: np.ndarray) -> tuple[list[float], list[float]]:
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
