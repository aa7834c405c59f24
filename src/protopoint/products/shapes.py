"""The shape of each whole object, by its form: a footprint, a crown, a stem, a wire, or a box. All is in metres."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy import ndarray

from protopoint.products.boxes import Boxes, PlanCells
from protopoint.products.buildings import building_of
from protopoint.products.crowns import crowns_of
from protopoint.products.open_ground import OpenGround
from protopoint.products.rings import ring_areas
from protopoint.products.stems import stem_of
from protopoint.vocabulary.catenary import Catenary

if TYPE_CHECKING:
    import polars as pl

_WIRE_STEP = 2.0  # between the vertices of its line


@dataclass(frozen=True)
class ObjectShapes:
    """A row for each object. What its form doesn't have is NaN."""

    outlines: ndarray  # Shapely's; unless they were asked for, only those of buildings
    boxes: Boxes
    feet: ndarray  # (O, 2) where it stands
    footprint_area: ndarray
    eave: ndarray
    ridge: ndarray
    crown_area: ndarray
    crown_margins: ndarray  # (O, 4), or 0
    stem_base: ndarray  # its level
    stem_diameter: ndarray

    def set_boxes(self, rows: ndarray, boxes: Boxes, feet: ndarray | None = None) -> None:
        for column, values in zip(self.boxes, boxes, strict=True):
            column[rows] = values
        self.feet[rows] = boxes.middle if feet is None else feet


def shapes_of(table: pl.DataFrame, grounds: pl.DataFrame, scopes: list[str], outlines: bool) -> ObjectShapes:
    """From joined parts. `grounds` are those that say where the ground was seen, in each of the `scopes`."""
    count = len(table)
    boxes = Boxes(np.full((count, 2), np.nan), *np.full((3, count), np.nan))
    feet, (area, eave, ridge, crown) = np.full((count, 2), np.nan), np.full((4, count), np.nan)
    margins, stems = np.zeros((count, 4)), np.full((2, count), np.nan)
    shapes = ObjectShapes(np.full(count, None), boxes, feet, area, eave, ridge, crown, margins, *stems)
    forms = table["form"].fill_null("box").to_numpy()
    if len(rows := np.flatnonzero(forms == "building")):
        _add_buildings(shapes, rows, table, grounds, scopes)
    adders = {"tree": _add_trees, "stem": _add_stems, "wire": _add_wires, "pole": _add_poles, "box": _add_boxes}
    for form, add in adders.items():
        if len(rows := np.flatnonzero(forms == form)):
            add(shapes, rows, table.select("plan", "stem", "top_east", "top_north", "top", "ground")[rows], outlines)
    return shapes


def _add_buildings(
    shapes: ObjectShapes, rows: ndarray, table: pl.DataFrame, grounds: pl.DataFrame, scopes: list[str]
) -> None:
    import shapely

    seen = {
        tuple(scope): OpenGround.union(list(map(OpenGround.from_bytes, plans)))
        for plans, *scope in grounds.select("plan", *scopes).iter_rows()
    }
    for row, (cells, *scope) in zip(rows, table.select("plan", *scopes)[rows].iter_rows(), strict=True):
        shapes.outlines[row], shapes.eave[row], shapes.ridge[row] = building_of(cells, seen.get(tuple(scope)))
    shapes.footprint_area[rows] = shapely.area(shapes.outlines[rows])
    corners, ring_of = shapely.get_coordinates(shapely.convex_hull(shapes.outlines[rows]), return_index=True)
    shapes.set_boxes(rows, Boxes.around_rings(corners, ring_of, len(rows)))


def _add_trees(shapes: ObjectShapes, rows: ndarray, own: pl.DataFrame, outlines: bool) -> None:
    """No stem is seen from the air, so a tree stands under its top."""
    import shapely

    tops = own.select("top_east", "top_north", "top").to_numpy()
    crowns = crowns_of(own["plan"], tops, own["ground"].to_numpy())
    shapes.crown_area[rows], shapes.crown_margins[rows] = ring_areas(crowns.corners), crowns.margins
    ring_of = np.arange(len(rows)).repeat(crowns.corners.shape[1])
    shapes.set_boxes(rows, Boxes.around_rings(crowns.corners.reshape(-1, 2), ring_of, len(rows)), tops[:, :2])
    if outlines:
        shapes.outlines[rows] = shapely.convex_hull(shapely.linestrings(crowns.corners))


def _add_stems(shapes: ObjectShapes, rows: ndarray, own: pl.DataFrame, outlines: bool) -> None:
    """Seen from below, the crown is all of the tree that spreads, however low."""
    _add_trees(shapes, rows, own.with_columns(ground=np.nan), outlines)
    shapes.crown_margins[rows] = 0
    stems = np.array([stem_of(parts.to_list()) for parts in own["stem"]])
    shapes.feet[rows] = np.where(np.isnan(stems[:, :2]), shapes.feet[rows], stems[:, :2])
    shapes.stem_base[rows], shapes.stem_diameter[rows] = stems[:, 2:].T


def _add_wires(shapes: ObjectShapes, rows: ndarray, own: pl.DataFrame, outlines: bool) -> None:
    import shapely

    curves = [Catenary.fit(np.frombuffer(b"".join(parts)).reshape(-1, 3)) for parts in own["plan"].to_list()]
    lines = [curve.line(_WIRE_STEP) for curve in curves]
    ends = np.concatenate([line[[0, -1], :2] for line in lines])
    chords = Boxes.around_rings(ends, np.arange(len(rows)).repeat(2), len(rows))
    shapes.set_boxes(rows, chords._replace(width=np.array([2 * curve.girth[0] for curve in curves])))
    if outlines:
        shapes.outlines[rows] = [shapely.LineString(line) for line in lines]


def _add_boxes(shapes: ObjectShapes, rows: ndarray, own: pl.DataFrame, outlines: bool) -> PlanCells:
    import shapely

    cells = PlanCells.joined(own["plan"].to_list())
    shapes.set_boxes(rows, boxes := cells.boxes())
    if outlines:
        shapes.outlines[rows] = shapely.polygons(boxes.corners())
    return cells


def _add_poles(shapes: ObjectShapes, rows: ndarray, own: pl.DataFrame, outlines: bool) -> None:
    """A lamp's arm puts the middle of its box out over the road."""
    shapes.feet[rows] = _add_boxes(shapes, rows, own, outlines).feet()
