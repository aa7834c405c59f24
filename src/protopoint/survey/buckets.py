"""Rows put aside by tile."""

from collections import defaultdict

from numpy import ndarray

from protopoint.segment.tiles import Grid, TileKey
from protopoint.spill import Spill, Stored

Columns = dict[str, ndarray]


class Buckets:
    """Rows that come in any order, sorted by tile. With no grid there is one bucket."""

    def __init__(self, spill: Spill, grid: Grid | None) -> None:
        self.spill, self.grid = spill, grid
        self._parts: defaultdict[TileKey, list[dict[str, Stored]]] = defaultdict(list)

    def add(self, metres: ndarray, columns: Columns) -> None:
        if self.grid is None:
            self._put((0, 0), columns)
            return
        for key, rows in self.grid.cut(metres, margin=0):
            self._put(key, {name: values.take(rows, axis=0) for name, values in columns.items()})

    def _put(self, key: TileKey, columns: Columns) -> None:
        self._parts[key].append({name: self.spill.put(values) for name, values in columns.items()})

    def counts(self) -> dict[TileKey, int]:
        """Rows by tile, in order of key."""
        return {
            key: sum(next(iter(part.values())).shape[0] for part in self._parts[key]) for key in sorted(self._parts)
        }

    def take(self, key: TileKey) -> Columns:
        """A tile's rows in the order they came; no columns if it has none."""
        parts = self._parts.pop(key, [{}])
        return {name: self.spill.take([part[name] for part in parts]) for name in parts[0]}
