"""Rows put aside by tile."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy import ndarray

from protopoint.segment.tiles import Grid, TileKey
from protopoint.support.spill import Spill, Stored

Columns = dict[str, ndarray]
Part = dict[str, Stored]  # the rows of one tile that came together


class Buckets:
    """Rows that come in any order, sorted by tile. With no grid there is one bucket."""

    def __init__(self, spill: Spill, grid: Grid | None) -> None:
        self.spill, self.grid = spill, grid
        self._parts: defaultdict[TileKey, list[Part]] = defaultdict(list)

    def add(self, metres: ndarray, columns: Columns, chosen: ndarray | None = None) -> None:
        """`chosen` marks the rows to keep, where not all are."""
        tiles = self.grid.cut(metres, margin=0) if self.grid else [((0, 0), np.arange(len(metres)))]
        for key, rows in tiles:
            rows = (rows if chosen is None else rows[chosen.take(rows)]).astype(np.intp)
            part = {name: self.spill.put(values.take(rows, axis=0)) for name, values in columns.items()}
            self._parts[key].append(part)

    def batches(self, most: int) -> Iterator[list[Part]]:
        """All the rows, tile after tile in the order they came, in batches of `most` at most or of one part."""
        batch, held = list[Part](), 0
        for key in sorted(self._parts):
            for part in self._parts.pop(key):
                rows = next(iter(part.values())).shape[0]
                if batch and held + rows > most:
                    yield batch
                    batch, held = [], 0
                batch.append(part)
                held += rows
        if batch:
            yield batch

    def take(self, batch: list[Part]) -> Columns:
        return {name: self.spill.take([part[name] for part in batch]) for name in batch[0]}
