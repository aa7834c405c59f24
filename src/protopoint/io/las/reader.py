"""LAS point records as clouds. These are views of the records, which the writer can then copy in one block."""

import logging
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from protopoint.io.columns import blocks, chosen_roles, codes_in, usual_roles
from protopoint.io.las.cache import cached
from protopoint.io.las.georeference import has_unreadable_crs, read_georeference
from protopoint.io.las.header import LasHeader, read_header
from protopoint.io.las.layers import layers_for, skipped_dimensions
from protopoint.io.las.lookup import input_is_asprs, read_class_names
from protopoint.io.las.point_format import CORE, PointFormat
from protopoint.io.las.points import PointStream
from protopoint.io.options import ReadOptions
from protopoint.io.placing import place
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.kept import is_output

log = logging.getLogger("protopoint")
MISSING = {"label": np.int8(-1), "instance": np.uint8(0)}  # what a descriptor's no_data is read as


def read_chunks(
    path: Path, options: ReadOptions, points: int | None, attributes: Collection[str] | None, cache: Path | None
) -> Iterator[PointCloud]:
    with path.open("rb") as file:
        header = read_header(path, file)
        layout = PointFormat.of(path, header)
        stream = PointStream(path, file, header, layout.dtype, layers_for(header, layout, attributes, options))
        skipped = skipped_dimensions(layout, stream.layers)
        whole = points is None or header.count <= points
        with cached(stream, cache) as read:
            # Whatever depends on the data is decided once: on all of it, or on a sample from all over the file.
            records = read(header.count) if whole else stream.sample()
            first = LasCloud.of(path, header, layout, records, _roles(path, layout, records, options), skipped)
            first.crs, first.units = read_georeference(header)
            if has_unreadable_crs(header) and not (options.crs or options.units):
                log.warning("%s: its CRS can't be read; --crs or --units gives the units", path)
            place(first, options)
            if whole:
                yield first
                return
            first.traits = first.find_traits()
            for chunk in blocks(header.count, points or 1):
                yield chunk_like(first, read(chunk.stop - chunk.start))


def chunk_like(chunk: PointCloud, records: np.ndarray, skipped: frozenset[str] | None = None) -> PointCloud:
    """Another chunk of the same file, from its records."""
    assert isinstance(chunk.source, LasHeader) and isinstance(chunk.fields, LasFields)
    roles = {"label": "classification", **chunk.column_names}
    skipped = chunk.fields.skipped if skipped is None else skipped
    cloud = LasCloud.of(Path(chunk.name), chunk.source, chunk.fields.layout, records, roles, skipped)
    cloud.crs, cloud.units, cloud.up, cloud.traits = chunk.crs, chunk.units, chunk.up, chunk.traits
    return cloud


def as_stored(chunk: PointCloud) -> PointCloud:
    """The chunk with nothing decoded and nothing skipped, so that a writer copies its records' bytes as they are."""
    return chunk_like(chunk, chunk.fields.records, frozenset()) if isinstance(chunk.fields, LasFields) else chunk


@dataclass(eq=False)
class LasFields(Mapping[str, np.ndarray]):
    layout: PointFormat
    records: np.ndarray
    lent: dict[str, np.ndarray]  # by dimension, the arrays that the cloud holds as attributes instead
    skipped: frozenset[str]  # the dimensions that were not decoded

    def __iter__(self) -> Iterator[str]:
        return (name for name in (*self.layout.standard, *self.layout.extras) if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        held = name in self.layout.standard or name in self.layout.extras
        return held and name not in CORE and name not in self.lent and name not in self.skipped

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self:
            raise KeyError(name)
        values = self.layout.get(self.records, name)
        if values.base is None:  # a change to a computed copy would never reach the file
            values.flags.writeable = False
        return values


class LasCloud(PointCloud):
    """Decodes positions and returns when they are first asked for. Until then they can't have been changed."""

    _header: LasHeader
    _fields: LasFields

    @classmethod
    def of(
        cls,
        path: Path,
        header: LasHeader,
        layout: PointFormat,
        records: np.ndarray,
        roles: dict[str, str],
        skipped: frozenset[str],
    ) -> "LasCloud":
        lent = {} if "intensity" in skipped else {"intensity": records["intensity"]}
        for role, name in roles.items():
            lent[name] = np.ascontiguousarray(_codes(path, layout, records, name, role))
        if "red" in layout.standard and "red" not in skipped:
            red = records["red"]
            lent["red"] = np.lib.stride_tricks.as_strided(red, (len(red), 3), (layout.dtype.itemsize, 2))
        cloud = cls.__new__(cls)  # the constructor would decode everything
        cloud.source = cloud._header = header
        cloud.fields = cloud._fields = LasFields(layout, records, lent, skipped)
        cloud.rgb, cloud.intensity = lent.get("red"), lent.get("intensity")
        cloud.label, cloud.instance = lent[roles["label"]], lent.get(roles.get("instance", ""))
        cloud.name = str(path)
        cloud.class_names, cloud.asprs = read_class_names(header) if roles["label"] == "classification" else ({}, False)
        cloud.input_asprs = input_is_asprs(header)
        cloud.column_names = {role: name for role, name in roles.items() if name != "classification"}
        return cloud

    def __len__(self) -> int:
        return len(self.xyz if "xyz" in vars(self) else self._fields.records)

    def is_undecoded(self, name: str) -> bool:
        return name not in vars(self) and self.fields is self._fields and self.source is self._header

    @cached_property
    def xyz(self) -> np.ndarray:  # type: ignore[override]
        records, fixed = self._fields.records, self._header.fixed
        xyz = np.empty((len(records), 3))
        for block in blocks(len(records)):  # one pass through memory
            for axis, name in enumerate("XYZ"):
                np.add(records[name][block] * fixed["scales"][axis], fixed["offsets"][axis], out=xyz[block, axis])
        return xyz

    @cached_property
    def return_number(self) -> np.ndarray:  # type: ignore[override]
        return self._fields.layout.get(self._fields.records, "return_number")

    @cached_property
    def number_of_returns(self) -> np.ndarray:  # type: ignore[override]
        return self._fields.layout.get(self._fields.records, "number_of_returns")


def _roles(path: Path, layout: PointFormat, records: np.ndarray, options: ReadOptions) -> dict[str, str]:
    """The dimensions that hold labels and objects."""
    chosen = chosen_roles(path, [n for n in (*layout.standard, *layout.extras) if n not in CORE], options)
    usual = usual_roles(name for name in layout.extras if name not in chosen.values())
    roles = {
        role: usual[role]
        for role in ("label", "instance")
        if role in usual and _codes(path, layout, records, usual[role], role, insist=False) is not None
    }
    # An extra dimension holds the labels only where the standard one is unused.
    segmented = is_output(layout.extras)
    if "label" not in roles or segmented or layout.get(records, "classification").max(initial=0) > 1:
        roles["label"] = "classification"
    return roles | chosen


def _codes(
    path: Path, layout: PointFormat, records: np.ndarray, name: str, role: str, insist: bool = True
) -> np.ndarray | None:
    return codes_in(path, name, layout.get(records, name, MISSING[role]), role, insist)
