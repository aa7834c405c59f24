"""What the report shows of each kind of unknown object or clutter."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.pictures import palette, render

if TYPE_CHECKING:
    import polars as pl

PICTURES = 24  # of the commonest kinds
CLUTTER = (40, 90, 150)  # in those; some classes' own colours are too pale for that
_PICTURE_SIZE = 200, 150
_MEASURED = 9  # typical objects of a kind that has a picture; of the others, one
_TURNS = np.exp(1j * np.radians(np.arange(0, 90, 3)))


class Kind(NamedTuple):
    number: int
    counts: dict[str, int]  # objects by class, the commonest first
    size: list[float]  # length, width and height in metres
    file: str  # which holds the typical object, or a part of it
    id: int
    points: ndarray | None  # of that object, if the kind gets a picture


def describe_kinds(objects: pl.DataFrame, points_of: Callable[[list[int]], dict[int, ndarray]]) -> list[Kind]:
    """The commonest first.

    `objects` has each one's key, file, id, class, kind, and distance from the kind's centre. `points_of` gives the
    positions in metres of the objects with some keys.
    """
    import polars as pl

    by_kind = (
        objects.filter(pl.col("kind") > 0)
        .sort("distance", "key")
        .group_by("kind")
        .agg(
            count=pl.len(),
            classes=pl.col("class").value_counts(),
            typical=pl.struct("key", "file", "id").head(_MEASURED),
        )
        .sort("count", "kind", descending=[True, False])
        .rows(named=True)
    )
    for row in by_kind[PICTURES:]:
        del row["typical"][1:]
    points = points_of([one["key"] for row in by_kind for one in row["typical"]])

    kinds = []
    for rank, row in enumerate(by_kind):
        classes = sorted(row["classes"], key=lambda one: (-one["count"], one["class"]))
        counts = {one["class"]: one["count"] for one in classes}
        sizes = np.array([box_sides(points[one["key"]]) for one in row["typical"]])
        usual = np.median(sizes, axis=0)
        example = row["typical"][np.abs(sizes - usual).sum(axis=1).argmin()]
        pictured = points[example["key"]] if rank < PICTURES else None
        kinds.append(Kind(row["kind"], counts, usual.tolist(), example["file"], example["id"], pictured))
    return kinds


def box_sides(xyz: ndarray) -> tuple[float, float, float]:
    """The length, width and height of the smallest upright box, at any heading."""
    turned = np.outer(_TURNS, xyz[:, 0] + 1j * xyz[:, 1])
    along = np.ptp(turned.real, axis=1)
    across = np.ptp(turned.imag, axis=1)
    best = np.argmin(along * across)
    width, length = sorted([along[best], across[best]])
    return length, width, np.ptp(xyz[:, 2])


def picture_of(xyz: ndarray, colour: palette.Colour, size: tuple[int, int] = _PICTURE_SIZE) -> ndarray:
    """Paler towards the top, which helps to read the shape."""
    heights = xyz[:, 2:] - xyz[:, 2].min()
    paleness = 0.55 * heights / max(heights.max(), 1e-9)
    colours = colour + paleness * np.subtract(palette.PAPER, colour)
    return render(xyz, colours.astype(np.uint8), size)
