"""The header of an output LAS file."""

import datetime
from dataclasses import replace
from pathlib import Path

import numpy as np

from protopoint.cloud import PointCloud
from protopoint.errors import FileError
from protopoint.io.las.extra_bytes import MAX_DIMENSIONS, NAME_BYTES
from protopoint.io.las.georeference import declare_crs
from protopoint.io.las.grid import choose_grid
from protopoint.io.las.header import EXTRA_BYTES, FIXED, LASZIP, WKT_BIT, Header, Record
from protopoint.io.las.plan import Content


def header_for(path: Path, cloud: PointCloud, content: Content) -> Header:
    """The input's header where it has one, less the records that describe its old bytes."""

    def still_true(records: list[Record]) -> list[Record]:
        stale = (LASZIP, EXTRA_BYTES, (b"LAStools", 30))  # the last is a spatial index, like COPC's
        return [r for r in records if r.kind not in stale and r.kind[0] not in (b"copc", b"entwine")]

    source, layout = cloud.source, content.layout
    if isinstance(source, Header):
        header = replace(
            source, fixed=source.fixed.copy(), vlrs=still_true(source.vlrs), evlrs=still_true(source.evlrs)
        )
    else:
        header, today = Header(np.zeros((), FIXED)), datetime.date.today()
        start = {"signature": b"LASF", "major": 1, "system": b"OTHER", "software": b"protopoint"}
        for name, value in (
            start | {"day": today.timetuple().tm_yday, "year": today.year, "encoding": WKT_BIT}
        ).items():
            header.fixed[name] = value
        header.fixed["scales"], header.fixed["offsets"] = choose_grid(path, cloud, content.xyz)
    header.fixed["point_format"], header.fixed["record_size"] = layout.point_format, layout.dtype.itemsize
    header.fixed["minor"] = max(int(header.fixed["minor"]), 4 if layout.point_format >= 6 else 0)
    declare_crs(header, cloud.crs, cloud.coordinate_units if cloud.units else None)

    if len(layout.extras) > MAX_DIMENSIONS:
        raise FileError(f"{path}: LAS holds {MAX_DIMENSIONS} extra fields, not {len(layout.extras)}")
    if len({name.encode()[:NAME_BYTES] for name in layout.extras}) < len(layout.extras):
        raise FileError(f"{path}: LAS cuts field names at {NAME_BYTES} bytes, which makes two of these the same")
    if layout.extras:
        descriptors = b"".join(extra.descriptor for extra in layout.extras.values())
        header.vlrs.append(Record(*EXTRA_BYTES, descriptors, b"Extra bytes"))
    return header
