"""The ground surface of `ops.ground` over a whole survey, a block at a time, and across gaps of any width.

A Delaunay triangle depends only on the points in its circumcircle. So small triangles are found from a block
and its halo alone. The corners of larger ones are the shores of gaps, such as lakes and roofs, and are few
enough to be triangulated again over many blocks. Either way, neighbouring blocks find the same triangles.
"""

import hashlib
import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np
from numpy import ndarray

from protopoint.ops.ground import STEPS, between_centres, read_tin
from protopoint.ops.morphology import closed, dilated, pooled, trimmed
from protopoint.products.cells import HALO, ArrayStore, Cells, FileCells, SortedPoints, around
from protopoint.products.lattice import BLOCK, Lattice
from protopoint.products.tin import Tin
from protopoint.segment.tiles import TileKey
from protopoint.support.spill import Stored
from protopoint.support.threads import each, kernel

log = logging.getLogger("protopoint")
RIM = 4  # cells beyond a block for which its terrain is given too
REACH = 1000.0  # metres: the widest gap that is surely filled
_NEAR = (HALO - RIM) // 2  # cells: the radius of the largest circle, or square, that a halo shows whole
_SMALL = 6  # cells: a triangle whose circle is no wider is settled by the cells around it
_PATCH = 8  # cells: voids are followed across blocks in squares of this side
_MOST_RINGS = 8
_STRAY_GROUND = 2e-4  # of the points; far more reach the ground under the densest canopy


def warn_if_ground_is_missing(files: Sequence[FileCells], name: str) -> None:
    """For all the files that a user gets a terrain or heights of, since one tile alone may well have no ground."""
    ground, points = sum((file.counts() for file in files), np.zeros(2, np.int64))
    if points and not ground:
        log.warning("%s: no point is ground, so there is no terrain", name)
    elif ground < _STRAY_GROUND * points:
        advice = "too few to trust the terrain or heights. Was its ground removed?"
        log.warning("%s: only %d points are ground, %s", name, ground, advice)


class Terrain:
    def __init__(self, lattice: Lattice, files: Sequence[FileCells], cache: ArrayStore) -> None:
        """What is put in `cache` is named by the files that it came from, so any terrain may share it."""
        self.lattice, self.cache, self.indices = lattice, cache, [file.index() for file in files]
        self.rings = min(math.ceil(REACH / (BLOCK * lattice.metres)), _MOST_RINGS)
        self.holders: defaultdict[TileKey, list[FileCells]] = defaultdict(list)
        for file, index in zip(files, self.indices, strict=True):
            for x, y in index[:, :2].tolist():
                self.holders[x, y].append(file)
        boxes = [[*index[:, 3:5].min(0), *index[:, 5:].max(0)] for index in self.indices if len(index)]
        self.boxes = np.array(boxes, np.int64).reshape(-1, 4)
        self._outline = lru_cache(2048)(lambda key: cache.arrays(f"outline {self._prepared(key)}"))

    def window(self, key: TileKey) -> Cells:
        """A block with its halo."""
        cells = Cells.blank(BLOCK + 2 * HALO)
        for near in around(key, 1):
            for file in self.holders.get(near, ()):
                file.add_to(cells, near, key)
        cells.drain()
        return cells

    def prepare(self, keys: Iterable[TileKey]) -> None:
        """Does the bulk of these blocks' work, so that two threads won't each do it for a neighbour."""
        list(each(self._prepared, [key for key in keys if key in self.holders]))

    def block(self, key: TileKey) -> tuple[ndarray, ndarray]:
        """With a rim: the heights at the cells' centres, and which cells are inside the survey.

        The heights go a cell beyond the survey. They are NaN past that, and where no ground is within reach.
        """
        near = self.cache.arrays(f"block {self._prepared(key)}")
        inside = near["covered"] if near["covered"].all() else near["covered"] | self._lakes(key)
        wanted = dilated(inside, 1)
        heights, least, shore = np.where(wanted, near["heights"], 0), float(_NEAR), np.zeros((0, 4))
        for rings, largest in ((1, (BLOCK - RIM) / 2), (self.rings, np.inf)):
            if np.isnan(heights).any():
                shore = np.concatenate([shore[:0], *self._shores(key, rings, least)])
                tin, void = Tin(shore[:, :3]), np.pad(self._void(key, rings), 1, constant_values=True)
                x, y = ((tin.circles[:, :2].T - RIM + rings * BLOCK) / _PATCH + 1).clip(0, len(void) - 1).astype(int)
                tin.draw(heights, largest, outside=void[y, x])
            least = largest
        if (beyond := ~np.isfinite(heights)).any():
            heights[beyond] = self._nearest(key, beyond, shore[:, :3])
        heights[~wanted] = np.nan
        return heights, inside

    def heights_of(self, points: SortedPoints) -> Iterator[ndarray]:
        """Each chunk's heights above the terrain, in the file's unit."""
        spill, waiting = points.spill, defaultdict[int, list[tuple[Stored, Stored]]](list)

        def measure(key: TileKey) -> list[tuple[int, Stored, Stored]]:
            ground = self.block(key)[0]
            parts = points.blocks[key]
            return [(chunk, spill.put(_above(spill.take([records]), ground)), rows) for chunk, records, rows in parts]

        self.prepare(points.blocks)
        for parts in each(measure, sorted(points.blocks)):
            for chunk, found, rows in parts:
                waiting[chunk].append((found, rows))

        def in_order(chunk: int) -> ndarray:
            heights = np.full(points.sizes[chunk], np.nan, np.float32)
            for found, rows in waiting.pop(chunk, ()):
                heights[spill.take([rows])] = spill.take([found])
            return heights

        return map(in_order, range(len(points.sizes)))

    def _prepared(self, key: TileKey) -> str:
        """Works out what the block and its halo tell, unless the cache has it. Gives its name there."""
        files = sorted({file.name for near in around(key, 1) for file in self.holders.get(near, ())})
        name = f"{key[0]} {key[1]} {hashlib.sha256(repr(files).encode()).hexdigest()[:16]}"
        if not self.cache.has(f"outline {name}"):
            cells = self.window(key)
            known = cells.ground > -np.inf
            # A wider circle than _SMALL holds 3 x 3 empty cells, within 3 cells of each vertex that it touches.
            by_gaps = known & trimmed(dilated(~dilated(np.pad(known, 2), 1), 3), 2)
            # So a triangle with any other corner is small, and no cell under it is far from a vertex.
            wanted = dilated(known & ~by_gaps, _SMALL) & dilated(known, _SMALL // 2)
            wanted = np.pad(trimmed(wanted, HALO - RIM), HALO - RIM)
            heights, settled = read_tin(cells.ground, cells.place, wanted, _SMALL)
            heights[~settled] = np.nan
            tin = Tin(cells.vertices(by_gaps))
            tin.draw(heights, _NEAR)
            shore = tin.shore(_NEAR, known) - (HALO, HALO, 0, 0)
            shore = shore[((shore[:, :2] >= 0) & (shore[:, :2] < BLOCK)).all(axis=1)]
            covered = closed(cells.top > -np.inf, _NEAR)
            near = {"heights": trimmed(heights, HALO - RIM), "covered": trimmed(covered, HALO - RIM)}
            self.cache.set_arrays(f"block {name}", near)
            void = ~pooled(trimmed(covered, HALO), _PATCH, np.logical_or)
            self.cache.set_arrays(f"outline {name}", {"shore": shore, "void": void})
        return name

    def _shores(self, key: TileKey, rings: int, least: float) -> Iterator[ndarray]:
        for near in filter(self.holders.__contains__, around(key, rings)):
            shore, offset = self._outline(near)["shore"], np.subtract(near, key) * BLOCK + RIM
            yield shore[shore[:, 3] > least] + (*offset, 0, 0)

    def _void(self, key: TileKey, rings: int) -> ndarray:
        """The patches far from any point, over the blocks around."""
        void = np.ones((2 * rings + 1, BLOCK // _PATCH) * 2, bool)
        for x, y in filter(self.holders.__contains__, around(key, rings)):
            void[y - key[1] + rings, :, x - key[0] + rings] = self._outline((x, y))["void"]
        return void.reshape(len(void) * BLOCK // _PATCH, -1)

    def _lakes(self, key: TileKey) -> ndarray:
        """The voids that points surround, as far as they lie in a file's box: a missing tile is no lake."""
        from scipy import ndimage

        side, rings = BLOCK // _PATCH, self.rings
        voids, _ = ndimage.label(self._void(key, rings))
        # Only a void that every block under it sees whole
        widths = [max(span.stop - span.start for span in spans) for spans in ndimage.find_objects(voids)]
        lakes = np.array([np.inf, *widths]) < rings * side - 2
        lakes = trimmed(dilated(lakes[trimmed(voids, rings * side - 2)], 1), 1)
        lakes = trimmed(lakes.repeat(_PATCH, axis=0).repeat(_PATCH, axis=1), _PATCH - RIM)
        in_files = np.zeros_like(lakes)
        boxes = (self.boxes - np.tile(key, 2) * BLOCK + RIM + np.array([-1, -1, 1, 1]) * RIM).clip(0, len(lakes))
        for west, south, east, north in boxes[(boxes[:, :2] < boxes[:, 2:]).all(axis=1)]:
            in_files[south:north, west:east] = True
        return lakes & in_files

    def _nearest(self, key: TileKey, cells: ndarray, shore: ndarray) -> ndarray:
        """For the cells between the outermost ground points and the survey's edge."""
        from scipy.spatial import KDTree

        window = self.window(key)
        close = window.vertices((window.ground > -np.inf) & dilated(np.pad(cells, HALO - RIM), _NEAR // 2))
        known = [shore, *(part[:, :3] for part in self._shores(key, 1, _NEAR)), close - (HALO - RIM, HALO - RIM, 0)]
        xyz = np.concatenate(known)
        _, nearest = KDTree(xyz[:, :2], balanced_tree=False).query(np.argwhere(cells)[:, ::-1] + 0.5)
        return np.append(xyz[:, 2], np.nan)[nearest]


@kernel
def _above(records: ndarray, ground: ndarray) -> ndarray:
    """Rounded to a thousandth of the unit or so, which LAZ packs better."""
    heights = np.empty(len(records), np.float32)
    for i, record in enumerate(records):
        x, y = (record.x + 0.5) / STEPS + RIM, (record.y + 0.5) / STEPS + RIM
        heights[i] = np.rint((record.z - between_centres(ground, x, y)) * 1024) / 1024
    return heights
