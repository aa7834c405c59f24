"""What each cell holds: its highest point, its highest plant, and the ground point nearest its centre.

None of these depends on the points' order or on how they are cut into files, so no seam can show.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy import ndarray

from protopoint.errors import ModelError
from protopoint.ops.cpu.morton import GRID_SHIFT
from protopoint.ops.ground import NO_VERTEX, STEPS, vertex_of
from protopoint.ops.morphology import closed, dilated
from protopoint.products.lattice import BLOCK, Lattice, first_returns, positions
from protopoint.segment.tiles import Grid, TileKey
from protopoint.support.spill import Spill, Stored
from protopoint.support.threads import each, kernel
from protopoint.vocabulary.classes import (
    ASPRS_NOISE,
    ASPRS_OTHER_GROUND,
    ASPRS_RIVERBED,
    ASPRS_TERRAIN,
    ASPRS_VEGETATION,
    ASPRS_WATER,
    MAX_CODE,
    ClassSet,
)
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

HALO = 40  # cells around a block that are looked at with it
DOUBTFUL = 60  # a confidence below this
_GROUND, _CANOPY, _SURFACE = 1, 2, 4  # a point's roles; noise has none
_WATER, _BED = 8, 16  # roles that say which kind of ground a point is
_WATER_REACH, _BED_GAP = 16, 2  # cells
# A point, or one that stands for its cell. A block's steps just fill 16 bits.
_RECORD = np.dtype(
    [("z", "f4"), ("x", "u2"), ("y", "u2"), ("pulses", "u2"), ("doubts", "u2"), ("code", "u2"), ("roles", "u2")]
)


class ArrayStore(Protocol):
    """Named sets of arrays."""

    def has(self, name: str) -> bool: ...
    def arrays(self, name: str) -> dict[str, ndarray]: ...
    def set_arrays(self, name: str, arrays: dict[str, Any]) -> None: ...


class SpillStore:
    def __init__(self, spill: Spill) -> None:
        self.spill, self._stored = spill, dict[str, dict[str, Stored]]()

    def has(self, name: str) -> bool:
        return name in self._stored

    def arrays(self, name: str) -> dict[str, ndarray]:
        return {key: self.spill.peek(stored) for key, stored in self._stored[name].items()}

    def set_arrays(self, name: str, arrays: dict[str, Any]) -> None:
        self._stored[name] = {key: self.spill.put(values) for key, values in arrays.items()}


class Cells(NamedTuple):
    """Squares by row from the south, and column. A height is -inf where there is no such point."""

    ground: ndarray
    place: ndarray  # of that ground point, as `vertex_of` packs it
    kind: ndarray  # of the same: _WATER, _BED, or 0 for land
    top: ndarray
    code: ndarray  # the top's class
    canopy: ndarray
    pulses: ndarray
    doubts: ndarray  # pulses of which the model is unsure

    @staticmethod
    def blank(side: int) -> "Cells":
        shape = (side, side)
        return Cells(
            ground=np.full(shape, -np.inf, np.float32),
            place=np.full(shape, NO_VERTEX, np.int32),
            kind=np.zeros(shape, np.uint8),
            top=np.full(shape, -np.inf, np.float32),
            code=np.zeros(shape, np.uint16),
            canopy=np.full(shape, -np.inf, np.float32),
            pulses=np.zeros(shape, np.uint32),
            doubts=np.zeros(shape, np.uint32),
        )

    def drain(self) -> None:
        """Where a riverbed was surveyed, the water over it is no terrain.

        Nor is ground in the small gaps between the bed's points: that is the water's surface, mislabelled.
        """
        is_bed = self.kind == _BED
        if is_bed.any():
            is_water = (self.kind == _WATER) & dilated(is_bed, _WATER_REACH)
            over_bed = is_water | (closed(is_bed, _BED_GAP) & ~is_bed)
            self.ground[over_bed], self.place[over_bed] = -np.inf, NO_VERTEX

    def vertices(self, chosen: ndarray) -> ndarray:
        """(N, 3): these cells' ground points, with x and y in cells."""
        rows, columns = np.nonzero(chosen)
        place = self.place[chosen]
        x, y = columns + (place % STEPS + 0.5) / STEPS, rows + (place // STEPS % STEPS + 0.5) / STEPS
        return np.column_stack([x, y, self.ground[chosen]])


@dataclass(frozen=True)
class FileCells:
    name: str  # tells it from the survey's other files
    store: ArrayStore

    def index(self) -> ndarray:
        """A row for each block: its key, its cells that hold points, and their box (west, south, east, north)."""
        return self.store.arrays("index")["blocks"]

    def counts(self) -> ndarray:
        """Of its points that are ground, and of all its points."""
        return self.store.arrays("index")["counts"]

    def add_to(self, window: Cells, key: TileKey, centre: TileKey) -> None:
        """`window` is the block `centre` with its halo."""
        for part in ("rim", "core") if key == centre else ("rim",):
            records = self.store.arrays(f"{part} {key[0]} {key[1]}")["records"]
            _enter(records, (key[0] - centre[0]) * BLOCK + HALO, (key[1] - centre[1]) * BLOCK + HALO, *window)


def around(key: TileKey, rings: int) -> Iterator[TileKey]:
    return product(range(key[0] - rings, key[0] + rings + 1), range(key[1] - rings, key[1] + rings + 1))


def check_has_ground(classes: ClassSet) -> None:
    if not classes.terrain_names:
        raise ModelError(
            "heights and rasters need a model with a class called ground, or one whose class file lists its terrain;"
            f" this one has {', '.join(classes.names)}"
        )


def _roles(classes: ClassSet) -> ndarray:
    """By code. For a model that doesn't tell plants from the rest, all that stands on the ground is canopy."""

    def named(*words: str) -> list[int]:
        return [
            code for name, codes in classes.classes.items() for code in codes if any(map(name.lower().count, words))
        ]

    check_has_ground(classes)
    ground = [code for name in classes.terrain_names for code in classes.classes[name]]
    ground += ASPRS_TERRAIN * classes.asprs
    water = [*classes.classes.get("water", ()), *[ASPRS_WATER] * classes.asprs]
    plants = named("vegetation", "tree", "canopy") + [code for name in classes.trees for code in classes.classes[name]]
    plants += [code for code in classes.codes if classes.asprs and code in ASPRS_VEGETATION]
    roles = np.full(MAX_CODE + 1, _SURFACE if plants else _SURFACE | _CANOPY, np.uint8)
    roles[plants + list(ASPRS_VEGETATION * classes.asprs)] = _SURFACE | _CANOPY
    roles[named("building")] = _SURFACE
    roles[ground] = _SURFACE | _GROUND
    roles[water] = _SURFACE | _GROUND | _WATER
    if classes.asprs:  # a producer's classes that the model doesn't know, and so keeps
        roles[list(ASPRS_OTHER_GROUND)] = _SURFACE | _GROUND
        roles[ASPRS_RIVERBED] = _SURFACE | _GROUND | _BED
    roles[named("noise") + list(ASPRS_NOISE * classes.asprs)] = 0
    return roles


def is_terrain(cloud: PointCloud, result: Result) -> ndarray:
    """The points that the terrain is made from."""
    codes = result.class_code
    chosen = (_roles(result.classes) & _GROUND > 0).take(codes, mode="clip") & ~result.unknown
    return chosen if (ignored := cloud.ignored()) is None else chosen & ~ignored


class SortedPoints:
    """A file's labelled points, which come in any order, sorted by block."""

    def __init__(self, lattice: Lattice, classes: ClassSet, spill: Spill, with_rows: bool) -> None:
        self.lattice, self.spill, self.with_rows, self._roles = lattice, spill, with_rows, _roles(classes)
        self.sizes: list[int] = []  # of the chunks
        self.ground_points = 0
        self.blocks: defaultdict[TileKey, list[tuple[int, Stored, Stored]]] = defaultdict(list)  # chunk, records, rows

    def add(self, chunk: PointCloud, result: Result, repeats: ndarray | None = None) -> None:
        """`repeats` marks the points that another file of the survey counts."""
        codes, unknown = result.class_code, np.flatnonzero(result.unknown)
        codes = (codes if codes.dtype == np.uint8 else codes.astype(np.int64).clip(-1, MAX_CODE)).astype(np.uint16)
        codes[codes == result.classes.unknown_code] = MAX_CODE  # merely unclassified
        codes[unknown] = result.classes.unknown_code
        roles, pulses = self._roles.take(codes), first_returns(chunk)
        # An odd treetop is still canopy and odd noise still noise, but no unknown point is trusted as ground.
        roles[unknown] = self._roles.take(result.nearest_class[unknown]) & (_SURFACE | _CANOPY)
        if (ignored := chunk.ignored()) is not None:
            roles[ignored] = 0
        self.ground_points += int(np.count_nonzero(roles & _GROUND))
        if repeats is not None:
            pulses &= ~repeats
        xyz, doubts = positions(chunk), pulses & (result.confidence < DOUBTFUL)
        for key, rows in Grid(1.0, BLOCK).cut(_in_cells(xyz, self.lattice.cell), margin=0):
            records = np.empty(len(rows), _RECORD)
            _as_records(rows, xyz, self.lattice.cell, pulses, doubts, codes, roles, records)
            stored = self.spill.put(records), self.spill.put(rows if self.with_rows else np.zeros(0, rows.dtype))
            self.blocks[key].append((len(self.sizes), *stored))
        self.sizes.append(len(chunk))

    def reduce(self, into: FileCells) -> FileCells:
        def reduce_block(key: TileKey) -> list[int] | None:
            cells = Cells.blank(BLOCK)
            for _, records, _ in self.blocks[key]:
                _enter(self.spill.peek(records), 0, 0, *cells)
            held = cells.top > -np.inf
            if not held.any():
                return None
            for part in ("rim", "core"):
                kept = np.empty(3 * np.count_nonzero(held), _RECORD)
                kept = kept[: _leaders(*cells, part == "rim", kept)].copy()
                into.store.set_arrays(f"{part} {key[0]} {key[1]}", {"records": kept})
            x, y = (np.flatnonzero(held.any(axis)) + key[axis] * BLOCK for axis in (0, 1))
            return [*key, held.sum(), x[0], y[0], x[-1] + 1, y[-1] + 1]

        index = list(filter(None, each(reduce_block, sorted(self.blocks))))
        counts = np.array([self.ground_points, sum(self.sizes)], np.int64)
        into.store.set_arrays("index", {"blocks": np.array(index, np.int64).reshape(-1, 7), "counts": counts})
        return into


@kernel
def _in_cells(xyz: ndarray, cell: float) -> ndarray:
    """Each point's cell, as the position that `Grid` puts in its middle."""
    cells = np.empty_like(xyz)
    for i in range(len(xyz)):
        x, y = xyz[i, 0] / cell, xyz[i, 1] / cell
        cells[i, 0], cells[i, 1] = np.floor(x) + 0.5 - GRID_SHIFT, np.floor(y) + 0.5 - GRID_SHIFT
        cells[i, 2] = 0 if abs(x) + abs(y) + abs(xyz[i, 2]) < 1e12 else np.nan
    return cells


@kernel
def _as_records(
    rows: ndarray,
    xyz: ndarray,
    cell: float,
    pulses: ndarray,
    doubts: ndarray,
    codes: ndarray,
    roles: ndarray,
    records: ndarray,
) -> None:
    for n, i in enumerate(rows):
        record = records[n]
        record.x = int(np.floor(xyz[i, 0] / cell * STEPS)) % (BLOCK * STEPS)
        record.y = int(np.floor(xyz[i, 1] / cell * STEPS)) % (BLOCK * STEPS)
        record.z, record.code, record.roles = xyz[i, 2], codes[i], roles[i]
        record.pulses, record.doubts = pulses[i], doubts[i]


@kernel
def _enter(
    records: ndarray,
    east: int,
    north: int,
    ground: ndarray,
    place: ndarray,
    kind: ndarray,
    top: ndarray,
    code: ndarray,
    canopy: ndarray,
    pulses: ndarray,
    doubts: ndarray,
) -> None:
    for record in records:
        x, y, z = np.int64(record.x), np.int64(record.y), record.z
        at = (y // STEPS + north, x // STEPS + east)
        if not (record.roles and 0 <= at[0] < len(top) and 0 <= at[1] < len(top)):
            continue
        pulses[at] += record.pulses
        doubts[at] += record.doubts
        if record.roles & _SURFACE and (z > top[at] or (z == top[at] and record.code > code[at])):
            top[at], code[at] = z, record.code
        if record.roles & _CANOPY:
            canopy[at] = max(canopy[at], z)
        if record.roles & _GROUND:
            own_kind = record.roles & (_WATER | _BED)
            if (own_kind == _BED) != (kind[at] == _BED):  # the bed comes first, however far from the centre
                if own_kind != _BED:
                    continue
                place[at] = NO_VERTEX
            vertex = vertex_of(NO_VERTEX, z, x, y, z)
            if vertex == (place[at], ground[at]):
                kind[at] = min(kind[at], own_kind)
            elif vertex == vertex_of(place[at], ground[at], x, y, z):
                (place[at], ground[at]), kind[at] = vertex, own_kind


@kernel
def _leaders(
    ground: ndarray,
    place: ndarray,
    kind: ndarray,
    top: ndarray,
    code: ndarray,
    canopy: ndarray,
    pulses: ndarray,
    doubts: ndarray,
    rim: bool,
    records: ndarray,
) -> int:
    """Writes the fewest records that give the same cells, for the block's rim or the rest, and counts them."""
    count = 0
    for row in range(BLOCK):
        for column in range(BLOCK):
            at = (row, column)
            if top[at] == -np.inf or rim != (min(row, column, BLOCK - 1 - row, BLOCK - 1 - column) < HALO):
                continue
            first = records[count]
            for z, role in ((top[at], _SURFACE), (canopy[at], _CANOPY), (ground[at], _GROUND | kind[at])):
                if role != _SURFACE and z == top[at]:
                    first.roles |= role
                elif z > -np.inf:
                    record, count = records[count], count + 1
                    record.x, record.y = column * STEPS + place[at] % STEPS, row * STEPS + place[at] // STEPS % STEPS
                    record.z, record.code, record.roles, record.pulses, record.doubts = z, code[at], role, 0, 0
            first.pulses, first.doubts = min(pulses[at], 65535), min(doubts[at], 65535)
    return count
