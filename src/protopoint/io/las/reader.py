"""LAS point records to clouds."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from laspy import PointFormat

from protopoint.cloud import PointCloud
from protopoint.errors import FileError
from protopoint.io.columns import blocks, chosen_roles, codes_in, usual_roles
from protopoint.io.las.extra_bytes import parse_extras
from protopoint.io.las.fields import CORE, LasFields, Layout
from protopoint.io.las.georeference import read_georeference
from protopoint.io.las.header import EXTRA_BYTES, Header, read_header
from protopoint.io.las.points import PointStream
from protopoint.io.options import ReadOptions
from protopoint.io.placing import place


def read_chunks(path: Path, options: ReadOptions, points: int | None) -> Iterator[PointCloud]:
    with path.open("rb") as file:
        header = read_header(path, file)
        layout = layout_of(path, header)
        stream = PointStream(path, file, header, layout.dtype)
        whole = points is None or header.count <= points

        # Whatever depends on the data is decided once: on all of it, or on a sample from all over the file.
        records = stream.read(header.count) if whole else stream.sample()
        roles = _roles(path, layout, records, options)
        crs, units = read_georeference(path, header)
        first = place(replace(_decode(path, header, layout, records, roles), crs=crs, units=units), options)
        if whole:
            yield first
            return
        decided = {"crs": first.crs, "units": first.units, "up": first.up, "traits": first.find_traits()}
        for chunk in blocks(header.count, points or 1):
            records = stream.read(chunk.stop - chunk.start)
            yield replace(_decode(path, header, layout, records, roles), **decided)  # type: ignore[arg-type]


def chunk_like(chunk: PointCloud, records: np.ndarray) -> PointCloud:
    """Another chunk of the same file, from its records."""
    assert isinstance(chunk.source, Header) and isinstance(chunk.fields, LasFields)
    roles = {"label": "classification", **chunk.column_names}
    cloud = _decode(Path(chunk.name), chunk.source, chunk.fields.layout, records, roles)
    return replace(cloud, crs=chunk.crs, units=chunk.units, up=chunk.up, traits=chunk.traits)


def layout_of(path: Path, header: Header) -> Layout:
    standard = PointFormat(header.point_format)
    spare = int(header.fixed["record_size"]) - standard.size
    if spare < 0:
        raise FileError(f"{path}: damaged: its records are too short for point format {standard.id}")
    taken = {*standard.dimension_names, *standard.dtype().names}
    return Layout(standard.id, parse_extras(header.find(EXTRA_BYTES), spare, taken))


def _roles(path: Path, layout: Layout, records: np.ndarray, options: ReadOptions) -> dict[str, str]:
    """The dimensions that hold labels and objects."""
    chosen = chosen_roles(path, [n for n in (*layout.standard, *layout.extras) if n not in CORE], options)
    usual = usual_roles(name for name in layout.extras if name not in chosen.values())
    roles = {
        role: usual[role]
        for role in ("label", "instance")
        if role in usual and _codes(path, layout, records, usual[role], role, insist=False) is not None
    }
    # An extra dimension holds the labels only where the standard one is unused.
    segmented = "nearest_class" in layout.extras
    if "label" not in roles or segmented or layout.get(records, "classification").max(initial=0) > 1:
        roles["label"] = "classification"
    return roles | chosen


def _codes(
    path: Path, layout: Layout, records: np.ndarray, name: str, role: str, insist: bool = True
) -> np.ndarray | None:
    values = layout.get(records, name)
    no_data = layout.extras[name].no_data if name in layout.extras else None
    if no_data is not None and (absent := records[name] == no_data).any():
        values = np.where(absent, np.nan, values.astype(np.float64))
    return codes_in(path, name, values, role, insist)


def _decode(path: Path, header: Header, layout: Layout, records: np.ndarray, roles: dict[str, str]) -> PointCloud:
    xyz = np.empty((len(records), 3))
    small = {name: np.empty(len(records), np.uint8) for name in ("return_number", "number_of_returns")}
    if asprs := roles["label"] == "classification":
        small["classification"] = np.empty(len(records), np.uint8)
    grid = list(zip("XYZ", header.fixed["scales"], header.fixed["offsets"], strict=True))
    for block in blocks(len(records)):  # one pass through memory
        part = records[block]
        for axis, (name, scale, offset) in enumerate(grid):
            xyz[block, axis] = part[name] * scale + offset
        for name, values in small.items():
            values[block] = layout.get(part, name)

    lent = {"intensity": records["intensity"], **small}
    for role, name in roles.items():
        if name not in lent:
            lent[name] = _codes(path, layout, records, name, role)  # type: ignore[assignment]
    if "red" in layout.standard:
        red = records["red"]
        lent["red"] = np.lib.stride_tricks.as_strided(red, (len(red), 3), (layout.dtype.itemsize, 2))
    return PointCloud(
        xyz,
        rgb=lent.get("red"),
        intensity=lent["intensity"],
        return_number=lent["return_number"],
        number_of_returns=lent["number_of_returns"],
        label=lent[roles["label"]],
        instance=lent.get(roles.get("instance", "")),
        fields=LasFields(layout, records, lent),
        name=str(path),
        asprs=asprs,
        column_names={role: name for role, name in roles.items() if name != "classification"},
        source=header,
    )
