"""Rows put aside by tile."""

from collections import defaultdict

import numpy as np
from numpy import ndarray

from protopoint.segment.tiles import Grid, TileKey
from protopoint.support.spill import Spill, Stored

Columns = dict[str, ndarray]


class Buckets:
    """Rows that come in any order, sorted by tile. With no grid there is one bucket."""

    def __init__(self, spill: Spill, grid: Grid | None) -> None:
        self.spill, self.grid = spill, grid
        self._parts: defaultdict[TileKey, list[dict[str, Stored]]] = defaultdict(list)

    def add(self, metres: ndarray, columns: Columns, chosen: ndarray | None = None) -> None:
        """`chosen` marks the rows to keep, where not all are."""
        tiles = self.grid.cut(metres, margin=0) if self.grid else [((0, 0), np.arange(len(metres)))]
        for key, rows in tiles:
            rows = (rows if chosen is None else rows[chosen.take(rows)]).astype(np.intp)
            part = {name: self.spill.put(values.take(rows, axis=0)) for name, values in columns.items()}
            self._parts[key].append(part)

    def counts(self) -> dict[TileKey, int]:
        """Rows by tile, in order of key."""
        return {
            key: sum(next(iter(part.values())).shape[0] for part in self._parts[key]) for key in sorted(self._parts)
        }

    def take(self, key: TileKey) -> Columns:
        """A tile's rows in the order they came; no columns if it has none."""
        parts = self._parts.pop(key, [{}])
        return {name: self.spill.take([part[name] for part in parts]) for name in parts[0]}
