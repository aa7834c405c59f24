"""What a file holds, gathered a chunk at a time."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from protopoint.io.class_names import names_in
from protopoint.io.formats import read_chunks
from protopoint.io.options import ReadOptions
from protopoint.support.safe_text import printable
from protopoint.vocabulary.cloud import ATTRIBUTES, PointCloud
from protopoint.vocabulary.frame import parse_crs

CELL_METRES = 2.0  # density is over the cells of this size that hold a point, so gaps and strays don't count


@dataclass(frozen=True)
class CloudInfo:
    path: Path
    format: str
    points: int
    invalid_points: int  # with no position
    fields: dict[str, str]  # name -> type
    features: tuple[str, ...]  # which of colour, intensity and returns say anything
    crs: str | None  # its name
    units: str
    up: str
    low: tuple[float, ...] | None  # the corners, in the file's own coordinates
    high: tuple[float, ...] | None
    size_metres: tuple[float, ...] | None  # with z up
    density: float | None  # points per square metre, seen from above
    class_counts: dict[int, int]
    class_names: dict[int, str]  # of the codes that the file or ASPRS names
    objects: int


def describe(path: str | Path, options: ReadOptions | None = None) -> CloudInfo:
    points = placed = 0
    corners, metric_corners, cells = [], [], []
    counts: Counter[int] = Counter()
    objects: set[int] = set()
    for cloud in read_chunks(path, options):
        metres = cloud.metres()
        finite = np.isfinite(metres @ np.ones(3))
        xyz, metres = (cloud.xyz, metres) if finite.all() else (cloud.xyz[finite], metres[finite])
        points, placed = points + len(cloud), placed + len(xyz)
        if len(xyz):
            corners += _corners(xyz)
            metric_corners += _corners(metres)
            column, row = (np.floor(metres[:, axis] / CELL_METRES) for axis in (0, 1))
            cells.append(np.unique(column * 2.0**26 + row))
        if cloud.label is not None:
            counts.update(counts_of(cloud.label))
        if cloud.instance is not None:
            objects.update(np.unique(cloud.instance[cloud.instance > 0]).tolist())

    size = np.ptp(metric_corners, axis=0) if placed else np.zeros(3)
    area = min(len(np.unique(np.concatenate(cells))) * CELL_METRES**2, size[0] * size[1]) if placed else 0
    features = {"colour": cloud.colour(), "intensity": cloud.brightness(), "returns": cloud.returns()}
    return CloudInfo(
        path=Path(path),
        format=getattr(cloud.source, "description", Path(path).suffix[1:].upper()),
        points=points,
        invalid_points=points - placed,
        fields=_field_types(cloud),
        features=tuple(name for name, values in features.items() if values is not None),
        crs=cloud.crs and parse_crs(cloud.crs).name,
        units=str(cloud.coordinate_units) + ("" if cloud.crs or cloud.units else " (assumed)"),
        up=cloud.up or "z",
        low=tuple(np.min(corners, axis=0).tolist()) if placed else None,
        high=tuple(np.max(corners, axis=0).tolist()) if placed else None,
        size_metres=tuple(size.tolist()) if placed else None,
        density=float(placed / area) if area else None,
        class_counts=dict(sorted(counts.items())),
        class_names={code: printable(name) for code, name in names_in(cloud).items() if code in counts},
        objects=len(objects),
    )


def counts_of(values: np.ndarray) -> dict[int, int]:
    found, counts = np.unique(values, return_counts=True)
    return dict(zip(found.tolist(), counts.tolist(), strict=True))


def _corners(xyz: np.ndarray) -> list[list[float]]:
    return [[column.min() for column in xyz.T], [column.max() for column in xyz.T]]


def _field_types(cloud: PointCloud) -> dict[str, str]:
    named = {cloud.column_names.get(role, role): getattr(cloud, role) for role in ("xyz", *ATTRIBUTES)}
    present = {name: values for name, values in {**named, **cloud.fields}.items() if values is not None}
    return {name: "text" if v.dtype.kind in "OUS" else v.dtype.name for name, v in present.items()}
