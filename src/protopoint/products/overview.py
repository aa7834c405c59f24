"""A survey in maps small enough for one page, and the places in it that are most worth a look."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.ops.morphology import closed, eroded, pooled, trimmed
from protopoint.products.cells import HALO, Cells, FileCells
from protopoint.products.lattice import BLOCK, positions
from protopoint.products.mosaic import Block, Mosaic, mean_over
from protopoint.products.spikes import Spike, apart, coarse_terrain, narrow_spikes, wide_spikes
from protopoint.products.terrain import RIM
from protopoint.segment.tiles import TileKey
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

LISTED = 10  # places of each kind
_LARGEST_MAP = 1400  # pixels
_PLACE = 16  # cells along the square that counts as one place
_FEWEST_DOUBTS = 20
OBJECTS_KEPT = 100  # of a file; the rest could hardly be among the survey's largest


class Place(NamedTuple):
    size: float  # by which places of a kind are ranked: doubtful pulses, a spike's metres, or an object's points
    x: float
    y: float
    z: float


@dataclass(frozen=True)
class Glance:
    """Of one block."""

    maps: dict[str, ndarray]
    totals: dict[str, float]
    doubts: list[Place]
    spikes: list[Spike]
    coarse_terrain: ndarray


class Overview:
    def __init__(self, mosaic: Mosaic) -> None:
        self.lattice, self._holders = mosaic.lattice, mosaic.terrain.holders
        self.frame = mosaic.frame(1 << int(max(mosaic.high - mosaic.low) // _LARGEST_MAP).bit_length())
        names = "terrain", "surface", "code", "pulses", "area", "void"
        self.maps = {name: np.full(self.frame.shape, np.nan, np.float32) for name in names}
        self.totals = Counter[str]()
        self._doubts: list[Place] = []
        self._spikes: list[Spike] = []
        self._coarse_terrain: dict[TileKey, ndarray] = {}

    def glance(self, block: Block) -> Glance:
        side, lattice, inside = min(self.frame.side, BLOCK), self.lattice, block.inside
        hit, pulses = block.cells.top > -np.inf, trimmed(block.cells.pulses, HALO)
        void = trimmed(eroded(block.surveyed, 2), RIM) & ~trimmed(closed(hit, min(lattice.spacing, HALO // 2)), HALO)
        codes = np.where(inside & trimmed(hit, HALO), trimmed(block.cells.code, HALO), np.float32(np.nan))
        middle = codes[side // 2 :: side, side // 2 :: side]
        area = lattice.on_ground((np.array(block.key) + 0.5) * BLOCK * lattice.cell).area
        maps = {
            "terrain": mean_over(block.dtm, side),
            "surface": mean_over(block.dsm, side),
            "code": np.where(np.isnan(middle), pooled(codes, side, np.fmin), middle),
            "pulses": pooled(pulses, side, np.add),
            "area": pooled(inside, side, np.add) * area,
            "void": mean_over(void.astype(np.float32), side),
        }
        totals = {"area": area * inside.sum(), "void": area * void.sum(), "pulses": float(pulses.sum())}
        return Glance(maps, totals, _doubtful_places(block), narrow_spikes(block), coarse_terrain(block))

    def add(self, key: TileKey, glance: Glance) -> None:
        for name, pixels in glance.maps.items():
            where, pixels = self.frame.place(key, pixels)
            self.maps[name][where] = pixels
        self.totals.update(glance.totals)  # type: ignore[arg-type]
        self._doubts = sorted(self._doubts + glance.doubts, reverse=True)[: 10 * LISTED]
        self._spikes = apart(self._spikes + glance.spikes)
        self._coarse_terrain[key] = glance.coarse_terrain

    def spikes(self) -> list[Place]:
        found = apart(self._spikes + wide_spikes(self._coarse_terrain, self.lattice))
        return [Place(spike.size, spike.x, spike.y, spike.z) for spike in found[:LISTED]]

    def doubts(self) -> list[Place]:
        """The worst, without those beside a worse one."""
        kept: list[Place] = []
        for place in self._doubts:
            if all(np.hypot(place.x - other.x, place.y - other.y) > 2 * _PLACE * self.lattice.cell for other in kept):
                kept.append(place)
        return kept[:LISTED]

    def holder(self, place: Place) -> str | None:
        """The name of the cells of the file whose points come nearest. Files' boxes can't tell, as they may overlap."""
        cell = np.floor(np.array([place.x, place.y]) / self.lattice.cell).astype(int)
        (x, y), within = np.divmod(cell, BLOCK)
        key = int(x), int(y)

        def gap(file: FileCells) -> float:
            window = Cells.blank(BLOCK + 2 * HALO)
            file.add_to(window, key, key)
            rows, columns = np.nonzero(window.top > -np.inf)
            return np.hypot(columns - HALO - within[0], rows - HALO - within[1]).min(initial=np.inf)

        files = self._holders.get(key)
        return min(files, key=gap).name if files else None


def _doubtful_places(block: Block) -> list[Place]:
    """The squares with the most doubtful pulses, each at its worst cell."""
    doubts, places = trimmed(block.cells.doubts, HALO), []
    sizes = pooled(doubts, _PLACE, np.add)
    for square in np.argsort(sizes, axis=None)[-3 * LISTED :]:
        if sizes.flat[square] >= _FEWEST_DOUBTS:
            south, west = np.multiply(divmod(square, len(sizes)), _PLACE)
            row, column = divmod(doubts[south : south + _PLACE, west : west + _PLACE].argmax(), _PLACE)
            x, y = (np.multiply(block.key, BLOCK) + np.add((west, south), (column, row)) + 0.5) * block.lattice.cell
            places.append(Place(float(sizes.flat[square]), x, y, float(block.dsm[south + row, west + column])))
    return places


def unknown_objects(chunk: PointCloud, result: Result, so_far: list[list[float]]) -> list[list[float]]:
    """`so_far` with this chunk's: for each object, its id, its points, and the sums of their x, y and z."""
    rows = np.flatnonzero(result.unknown & (result.instance > 0))
    found = np.column_stack([result.instance[rows], np.ones(len(rows)), positions(chunk)[rows]])
    return largest_objects(np.vstack([np.reshape(so_far, (-1, 5)), found]))


def largest_objects(parts: ndarray) -> list[list[float]]:
    """Rows of `unknown_objects`, with those of one id joined, and the largest first."""
    ids, same = np.unique(parts[:, 0], return_inverse=True)
    whole = np.column_stack([ids, *(np.bincount(same, column, len(ids)) for column in parts.T[1:])])
    return whole[np.argsort(-whole[:, 1], kind="stable")].tolist()
