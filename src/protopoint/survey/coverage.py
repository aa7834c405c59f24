"""Where each of a survey's files has points: which files a tile needs, and which are done together."""

from collections.abc import Iterator

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.morton import dilate
from protopoint.segment.blocks import Blocks, overlapping, runs_within
from protopoint.segment.tiles import MARGIN, Grid
from protopoint.segment.tiling import PlannedTile, Site, plan_sites

BATCH_POINTS = 250_000_000  # bounds the scratch space, and the work that an interruption loses


class Coverage:
    def __init__(self, blocks: dict[int, Blocks], grid: Grid | None) -> None:
        """`blocks` are by the number of a file."""
        self.blocks, self.grid, self.files = blocks, grid, np.array(sorted(blocks))
        self.sites: list[Site] = plan_sites(Blocks.union(list(blocks.values())), grid)
        self._boxes = np.array([blocks[number].box for number in self.files])
        self._tiles = [tile for site in self.sites for tile in site.tiles]
        self._tile_boxes = np.reshape([tile.blocks(MARGIN) for tile in self._tiles], (-1, 2, 2))

    def without(self, files: list[int]) -> "Coverage":
        return Coverage({number: blocks for number, blocks in self.blocks.items() if number not in files}, self.grid)

    def tiles_seeing(self, files: list[int]) -> set[PlannedTile]:
        """Those that have a point of these files in their core or margin."""
        return {
            self._tiles[tile]
            for file in files
            for tile in overlapping(self._tile_boxes, self.blocks[file].box)
            if self._has_points(file, self._tile_boxes[tile])
        }

    def files_within(self, tile: PlannedTile, margin: int) -> list[int]:
        """Those that have a point within `margin` voxels of the tile."""
        box = np.array(tile.blocks(margin))
        return [file for file in self.files[overlapping(self._boxes, box)].tolist() if self._has_points(file, box)]

    def files_near(self, file: int, blocks: float) -> list[int]:
        """Those whose boxes are within so many blocks of this one's, and itself."""
        box = self.blocks[file].box + np.array([[-blocks], [blocks]])
        return sorted({file, *self.files[overlapping(self._boxes, box)].tolist()})

    def batches(self, files: list[int]) -> Iterator[list[int]]:
        """Of files that lie together, whatever they are called."""
        batch, points = list[int](), 0
        for file in sorted(files, key=self._morton_code) if files[1:] else files:
            count = int(self.blocks[file].counts.sum())
            if batch and points + count > BATCH_POINTS:
                yield sorted(batch)
                batch, points = [], 0
            batch.append(file)
            points += count
        if batch:
            yield sorted(batch)

    def _has_points(self, file: int, box: ndarray) -> bool:
        return len(runs_within(self.blocks[file].keys, *box)[0]) > 0

    def _morton_code(self, file: int) -> int:
        middle = np.nan_to_num(self.blocks[file].box, posinf=0, neginf=0).mean(axis=0)
        x, y = middle.astype(np.int64) & 0x1FFFFF
        return dilate(x) << 1 | dilate(y)
