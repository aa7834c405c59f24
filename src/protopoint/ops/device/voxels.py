"""Voxels and their pyramid, from a sort by tile and Morton code."""

from dataclasses import dataclass

import torch
from torch import Tensor

from protopoint.ops.cpu.morton import dilate, mix
from protopoint.ops.device.raw import FRACTION_BITS, RawTiles
from protopoint.ops.plain.cells import adjacent
from protopoint.ops.pyramid import Pyramid, Taps

# A key holds the tile, then the high bits of z, then the Morton code of so many low bits, which are all of x's and y's.
_INTERLEAVED = 16
_TILE_SHIFT = 3 * _INTERLEAVED + 5


@dataclass(frozen=True)
class DeviceVoxels:
    """As on the CPU, an entry is a place in `order`, where the points stand voxel by voxel."""

    keys: Tensor  # (V,) sorted
    tile: Tensor  # (V,)
    cells: Tensor  # (V, 3) from the tile's corner
    order: Tensor  # (N,)
    voxel_of: Tensor  # (N,) by entry, as are the rest
    offsets: Tensor  # (N, 3) from the voxel's middle
    distinct: Tensor  # (N,) bool: it is not a duplicate of the entry before

    def __len__(self) -> int:
        return len(self.keys)

    def place(self, cell: int, rim: int = 0) -> tuple[Tensor, Tensor, Tensor]:
        """Each voxel's index in a raster of `RawTiles.raster_shape`."""
        return self.tile, self.cells[:, 0] // cell + rim, self.cells[:, 1] // cell + rim


def voxelise(raw: RawTiles) -> DeviceVoxels:
    cells = raw.positions >> FRACTION_BITS
    tile = torch.searchsorted(raw.ends, torch.arange(len(cells), device=cells.device), right=True)
    x, y, z = dilate.py_func(cells & (1 << _INTERLEAVED) - 1).unbind(1)  # type: ignore[attr-defined]
    keys = tile << _TILE_SHIFT | cells[:, 2] >> _INTERLEAVED << 3 * _INTERLEAVED | x << 2 | y << 1 | z

    # Within a voxel, points go by a hash, which brings duplicates together and gives sums one order.
    marks, by_mark = _marks(raw).sort()
    keys, by_key = keys[by_mark].sort(stable=True)
    order, marks = by_mark[by_key], marks[by_key]
    distinct = (keys != keys.roll(1)) | (marks != marks.roll(1))
    distinct[:1].fill_(True)

    keys, voxel_of, first = _runs(keys)
    offsets = (raw.positions[order] & (1 << FRACTION_BITS) - 1).float() / 2**FRACTION_BITS - 0.5
    return DeviceVoxels(keys, tile[order[first]], cells[order[first]], order, voxel_of, offsets, distinct)


def link_levels(voxels: DeviceVoxels, levels: int) -> Pyramid:
    keys, cells = voxels.keys, voxels.cells
    tile, octants = voxels.tile, torch.arange(8, device=keys.device)
    neighbours, children, parents = [adjacent(torch.cat([tile[:, None], cells], dim=1))], [], []
    for _ in range(levels - 1):
        octant, rows = keys & 7, torch.arange(len(keys), device=keys.device)
        keys, parent, first = _runs(keys >> 3)
        parents.append(Taps.of(torch.where(octant[:, None] == octants, parent[:, None], -1)))
        children.append(Taps.of(rows.new_full((len(keys), 8), -1).index_put_((parent, octant), rows)))
        tile, cells = tile[first], cells[first] >> 1
        neighbours.append(adjacent(torch.cat([tile[:, None], cells], dim=1)))
    sizes = voxels.tile.unique_consecutive(return_counts=True)[1].tolist()
    return Pyramid(neighbours, children, parents, voxels.cells.int(), sizes)


def _runs(keys: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The distinct values of sorted keys, each key's run, and where each run starts."""
    values, run_of, counts = keys.unique_consecutive(return_inverse=True, return_counts=True)
    return values, run_of, counts.cumsum(0) - counts


def _marks(raw: RawTiles) -> Tensor:
    """A hash of all that the network reads of each point."""
    columns = list(raw.positions.unbind(1))
    if raw.colour is not None:
        columns += raw.colour.unbind(1)
    if raw.intensity is not None:
        columns.append(raw.intensity.view(torch.int32))
    if raw.returns is not None:
        columns.append(raw.returns)
    marks = torch.zeros_like(columns[0])
    for column in columns:
        marks = mix.py_func(marks, column.long())  # type: ignore[attr-defined]
    return marks
