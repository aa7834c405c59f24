"""Point records sorted into COPC's octree, a pile at a time.

A level and those above it together have one point in each occupied cell of that level's grid. The tree is built from
its leaves: each node hands these points up to its parent, and keeps the rest.
"""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from protopoint.io.columns import blocks
from protopoint.io.las.header import LasHeader
from protopoint.support.sorting import order_by_group
from protopoint.support.spill import Spill, Stored

CELL_BITS = 7  # a node's grid has 128 cells a side
LEAF_POINTS = 100_000
PILE_BYTES = 64_000_000
_DEEPEST = 21  # three bits a level fill a Morton code
_FEW_POINTS = 256  # not worth a level of their own
_SPREAD = np.array([int(f"{bits:b}", 8) for bits in range(1 << 11)])  # each bit, three places from the next


class VoxelKey(NamedTuple):
    level: int = 0
    x: int = 0
    y: int = 0
    z: int = 0

    def children(self) -> list["VoxelKey"]:
        """In Morton order."""
        level, x, y, z = self
        return [VoxelKey(level + 1, 2 * x + i, 2 * y + j, 2 * z + k) for i, j, k in product((0, 1), repeat=3)]

    @property
    def first_code(self) -> int:
        return int(_morton(np.array(self[1:]) << (_DEEPEST - self.level)))


Node = tuple[VoxelKey, np.ndarray]


@dataclass
class Octree:
    header: LasHeader
    corner: np.ndarray
    side: float

    @classmethod
    def around(cls, header: LasHeader, low: np.ndarray, high: np.ndarray) -> "Octree":
        """A third of a step is left over, so that no point lies on a node's face, where rounding would decide."""
        step = abs(header.fixed["scales"])
        return cls(header, low - step / 3, float(np.max(high - low + step)))

    def nodes(self, batches: Iterable[np.ndarray], sample: np.ndarray, share: float, spill: Spill) -> Iterator[Node]:
        """Takes in all the batches at once; the nodes then come children first. `sample` is `share` of the records."""
        keys = list(self._piles(VoxelKey(), self._codes(sample), PILE_BYTES / sample.itemsize * share))
        starts = np.array([key.first_code for key in keys])
        piles: defaultdict[VoxelKey, list[Stored]] = defaultdict(list)
        for records in batches:
            pile = np.searchsorted(starts, self._codes(records), "right") - 1
            for key, rows in zip(keys, _grouped(pile, len(keys)), strict=True):
                if len(rows):
                    piles[key].append(spill.put(records.take(rows)))

        def grow(key: VoxelKey, held: tuple[np.ndarray, np.ndarray, np.ndarray] | None) -> Generator[Node, None, Node]:
            """Yields the nodes below `key`, and returns its own, before its parent has taken any points from it."""
            if held is None and key in keys:
                records = spill.take(piles.pop(key)) if key in piles else sample[:0]
                held = records, self._codes(records), np.arange(len(records))
            parts: Iterable = [None] * 8
            if held:
                records, codes, rows = held
                if (leaf := self._leaf(key, records, codes[rows], rows)) is not None:
                    return key, leaf
                octants = codes[rows] >> 3 * (_DEEPEST - 1 - key.level) & 7
                parts = [(records, codes, rows[inside]) for inside in _grouped(octants, 8)]
            taken = [sample[:0]]
            for child, part in zip(key.children(), parts, strict=True):
                _, own = yield from grow(child, part)
                if len(own):
                    chosen = self._one_a_cell(own, key.level)
                    taken.append(own.compress(chosen))
                    yield child, own.compress(~chosen)
            return key, np.concatenate(taken)

        def from_root() -> Iterator[Node]:
            yield (yield from grow(VoxelKey(), None))

        return from_root()

    def _piles(self, key: VoxelKey, sample: np.ndarray, most: float) -> Iterator[VoxelKey]:
        """Nodes that fill the cube, each with few enough points to sort in memory."""
        if len(sample) <= most or sample.min() == sample.max():
            yield key
            return
        octants = sample >> 3 * (_DEEPEST - 1 - key.level) & 7
        for octant, child in enumerate(key.children()):
            yield from self._piles(child, sample[octants == octant], most)

    def _leaf(self, key: VoxelKey, records: np.ndarray, codes: np.ndarray, rows: np.ndarray) -> np.ndarray | None:
        """The node's records, unless it must be split: for their number, or as they'd be a dense patch in its level."""
        if len(rows) <= _FEW_POINTS or codes.min() == codes.max():
            return records.take(rows)
        if len(rows) > LEAF_POINTS:
            return None
        own = records.take(rows)
        return own if len(own) <= 4 * np.count_nonzero(self._one_a_cell(own, key.level)) else None

    def _one_a_cell(self, records: np.ndarray, level: int) -> np.ndarray:
        """Marks each cell's point nearest its middle, seen from above so that no height is favoured.

        Of equals it is the last: parents follow their children in the file, so duplicates stay in order.
        """
        places = self._places(records, level + CELL_BITS)
        cells = places.astype(np.int64)
        off_centre = (((places[:2] - cells[:2] - 0.5) ** 2).sum(axis=0) * 2000).astype(np.int64)  # 10 bits
        x, y, z = cells & (1 << CELL_BITS) - 1
        cell = (x << CELL_BITS | y) << CELL_BITS | z
        ranked = np.sort(cell << 42 | off_centre << 32 | np.arange(len(records))[::-1])
        chosen = np.zeros(len(records), bool)
        chosen[ranked[np.diff(ranked >> 42, prepend=-1) > 0] & 0xFFFFFFFF] = True
        return chosen[::-1]

    def _places(self, records: np.ndarray, level: int) -> np.ndarray:
        """(3, N), counted in that level's nodes."""
        axes = zip("XYZ", *self.header.grid, self.corner, strict=True)
        places = np.array([records[name] * scale + (offset - corner) for name, scale, offset, corner in axes])
        return (places / self.side).clip(0, np.nextafter(1, 0)) * 2.0**level

    def _codes(self, records: np.ndarray) -> np.ndarray:
        codes = np.empty(len(records), np.int64)
        for block in blocks(len(records)):
            codes[block] = _morton(self._places(records[block], _DEEPEST).astype(np.int64))
        return codes


def _morton(cells: np.ndarray) -> np.ndarray:
    x, y, z = _SPREAD[cells >> 11] << 33 | _SPREAD[cells & 2047]
    return x << 2 | y << 1 | z


def _grouped(groups: np.ndarray, count: int) -> list[np.ndarray]:
    """Each group's rows, in order."""
    order = order_by_group(groups)
    return np.split(order, np.cumsum(np.bincount(groups, minlength=count))[:-1])
