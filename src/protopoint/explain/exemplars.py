"""The training points behind the prototypes, each with enough of its scan to be recognised."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from protopoint.pictures.palette import BACKDROP, Colour
from protopoint.pictures.patch import draw_patch
from protopoint.vocabulary.points import Points

PATCH_RADIUS = 32  # voxels, around a point that is in no object
_POINT_PATCH = 6000  # points at most
_OBJECT_PATCH = 1200  # likewise; a model has several times as many of these
_SURROUNDINGS = 0.25  # of an object's longest side
_LEAST_SURROUNDINGS = 6  # voxels
_STEPS = 127  # from a patch's anchor to its rim, so that a coordinate fits in a byte
_SHADE = 16  # a colour's channels are rounded to this
_TINT = 0.4  # the class's share of a point's colour, where the scan has colours of its own
Origin = tuple[str, int]  # an exemplar's `digest` and `point`


@dataclass(frozen=True, eq=False)
class Exemplar:
    class_name: str
    xyz: np.ndarray  # (P, 3) float32 metres from the anchor point, which comes first; empty if training had none
    rgb: np.ndarray | None  # (P, 3) uint8; only the points of its own class keep their colours
    same_class: np.ndarray  # (P,) bool
    digest: str = ""  # of the file that it is from
    point: int = -1  # the anchor's index there

    def __repr__(self) -> str:
        origin = f", around point {self.point} of scan {self.digest[:12]}" if self.digest else ""
        return f"Exemplar({self.class_name}: {len(self.xyz):,} points{origin})"

    @staticmethod
    def cut(
        class_name: str,
        points: Points,
        same_class: np.ndarray,
        row: int,
        voxel_size: float,
        origin: Origin = ("", -1),
        objects: np.ndarray | None = None,
    ) -> "Exemplar":
        """The patch around `points[row]`. If `objects` gives that point an id above 0, it frames the object."""
        radius, anchor = PATCH_RADIUS * voxel_size, points.xyz[row]
        if objects is not None and objects[row] > 0:
            whole = points.xyz[objects == objects[row]]
            within_reach = whole[np.abs(whole - anchor).max(axis=1) < 2 * radius]
            rows = _around(within_reach, points.xyz, _LEAST_SURROUNDINGS * voxel_size)
        else:
            strip = np.flatnonzero(np.abs(points.xyz[:, 0] - anchor[0]) < radius)
            rows = strip[np.linalg.norm(points.xyz[strip] - anchor, axis=1) < radius]
        return Exemplar(class_name, *_patch(points, same_class, row, rows, _POINT_PATCH), *origin)

    @staticmethod
    def of_object(
        class_name: str, points: Points, is_own: np.ndarray, digest: str = "", file_rows: np.ndarray | None = None
    ) -> "Exemplar":
        """A whole object and a little of what is around it. Its anchor is the point nearest to its middle."""
        own = np.flatnonzero(is_own)
        whole = points.xyz[own]
        middle = own[np.square(whole - (whole.min(axis=0) + whole.max(axis=0)) / 2).sum(axis=1).argmin()]
        patch = _patch(points, is_own, middle, _around(whole, points.xyz), _OBJECT_PATCH)
        return Exemplar(class_name, *patch, digest, -1 if file_rows is None else int(file_rows[middle]))

    def colours(self, class_colour: Colour | np.ndarray, grey: Colour = BACKDROP) -> np.ndarray:
        """(P, 3) uint8: its own class in colour, the rest in grey."""
        own = np.asarray(class_colour)
        if self.rgb is not None:
            own = _TINT * own + (1 - _TINT) * self.rgb
        return np.where(self.same_class[:, None], own, grey).astype(np.uint8)

    def draw(self, class_colour: Colour | np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """With a dot on the anchor point."""
        return draw_patch(self.xyz, self.colours(class_colour), self.same_class, size)

    def as_dict(self) -> dict[str, Any]:
        patch = {"xyz": self.xyz.astype(float).round(4), "rgb": self.rgb, "same_class": self.same_class}
        lists = {name: None if values is None else values.tolist() for name, values in patch.items()}
        return {"class": self.class_name, "digest": self.digest, "point": self.point, **lists}

    @staticmethod
    def missing(class_name: str) -> "Exemplar":
        return Exemplar(class_name, np.zeros((0, 3), np.float32), None, np.zeros(0, bool))


def patches_in(*exemplars: Iterable[Exemplar]) -> int:
    """How many of them hold points of a scan."""
    return sum(len(one.xyz) > 0 for one in chain(*exemplars))


def sharing_note(private_file: Path | None) -> str:
    """For whoever has just saved a model."""
    note = "The model file holds no points of your scans."
    if private_file:
        note += f" Their patches, which explain and teach use, are in {private_file.name}; share the model without it."
    return note


def grid_step(offsets: np.ndarray) -> np.float32:
    """In metres, of the grid that a patch's points lie on."""
    return np.float32(max(np.abs(offsets).max(initial=0) / _STEPS, 1e-6))


def _around(whole: np.ndarray, xyz: np.ndarray, least_margin: float = 0.0) -> np.ndarray:
    """The rows of `xyz` that are in an object's box, or near it."""
    low, high = whole.min(axis=0), whole.max(axis=0)
    margin = max(_SURROUNDINGS * (high - low).max(), least_margin)
    return np.flatnonzero(((xyz >= low - margin) & (xyz <= high + margin)).all(axis=1))


def _patch(
    points: Points, is_own: np.ndarray, anchor: int, rows: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    """An exemplar's `xyz`, `rgb` and `same_class`. They are rounded and ordered so that they compress well."""
    rows = np.append(anchor, rows[rows != anchor])
    offsets = points.xyz[rows] - points.xyz[anchor]
    cells = np.rint(offsets / grid_step(offsets)).astype(np.int64)
    kept = _thinned(cells[1:], is_own[rows[1:]], most - 1) + 1
    kept = np.append(0, kept[np.lexsort([*cells[kept].T, is_own[rows[kept]]])])
    step = grid_step(offsets[kept])  # thinning may have taken the farthest point
    xyz = np.rint(offsets[kept] / step).astype(np.float32) * step
    same_class, rgb = is_own[rows[kept]], None
    if points.colour is not None:
        rgb = points.colour[rows[kept]] // _SHADE * _SHADE + _SHADE // 2
        rgb[~same_class] = BACKDROP
    return xyz, rgb, same_class


def _thinned(cells: np.ndarray, is_own: np.ndarray, most: int) -> np.ndarray:
    """One row for each box of the finest grid that leaves at most so many. The surroundings' boxes are larger."""
    kept, side = np.arange(len(cells)), 1.0
    while len(kept) > most:
        boxes = (cells + _STEPS) // np.where(is_own, side, 1.6 * side)[:, None]
        kept = np.unique(boxes @ [2**17, 2**9, 2] + is_own, return_index=True)[1]
        side *= max(1.08, (len(kept) / most) ** 0.5)
    return kept
