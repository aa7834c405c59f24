"""Morton codes, and the tables that follow from their order. x takes the highest bit of each three."""

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.simd import lowest_bit
from protopoint.support.threads import kernel

# Stored coordinates are round numbers. A grid a little off them keeps points away from cell faces,
# where a change of units would tip them over.
GRID_SHIFT = 0.00137
_RUN = 256  # points


@kernel
def dilate(v: int) -> int:
    v = (v | v << 32) & 0x1F00000000FFFF
    v = (v | v << 16) & 0x1F0000FF0000FF
    v = (v | v << 8) & 0x100F00F00F00F00F
    v = (v | v << 4) & 0x10C30C30C30C30C3
    return (v | v << 2) & 0x1249249249249249


@kernel
def _contract(v: int) -> int:
    v &= 0x1249249249249249
    v = (v | v >> 2) & 0x10C30C30C30C30C3
    v = (v | v >> 4) & 0x100F00F00F00F00F
    v = (v | v >> 8) & 0x1F0000FF0000FF
    v = (v | v >> 16) & 0x1F00000000FFFF
    return (v | v >> 32) & 0x1FFFFF


@kernel
def cell_of(coordinate: float, per_metre: float) -> int:
    return int(np.floor(min(max(coordinate * per_metre + GRID_SHIFT, -1e18), 1e18)))


@kernel
def cell_bounds(xyz: ndarray, per_metre: float) -> tuple[ndarray, ndarray]:
    x0, y0, z0 = x1, y1, z1 = xyz[0, 0], xyz[0, 1], xyz[0, 2]
    for i in range(len(xyz)):
        x0, x1 = min(x0, xyz[i, 0]), max(x1, xyz[i, 0])
        y0, y1 = min(y0, xyz[i, 1]), max(y1, xyz[i, 1])
        z0, z1 = min(z0, xyz[i, 2]), max(z1, xyz[i, 2])
    low = np.array([cell_of(x0, per_metre), cell_of(y0, per_metre), cell_of(z0, per_metre)])
    high = np.array([cell_of(x1, per_metre), cell_of(y1, per_metre), cell_of(z1, per_metre)])
    return low, high


@kernel
def mix(state: int, value: int) -> int:
    state = (state ^ value) * 0x2545F4914F6CDD1D
    return state ^ state >> 32 & 0xFFFFFFFF


@kernel
def number_squares(xyz: ndarray, per_metre: float, shift: int) -> tuple[ndarray, ndarray]:
    """The squares of 2 ** shift cells in x and y that hold points, and each point's; -1 where it has no position."""
    slots, count = 2 << int(np.log2(len(xyz) + 1) + 1), 0
    table, squares = np.zeros(slots, np.uint32), np.empty((len(xyz) + 1, 2), np.int64)  # 0 is a free slot
    square_of = np.full(len(xyz), -1, np.int32)
    for i in range(len(xyz)):
        if np.isfinite(xyz[i, 0] + xyz[i, 1] + xyz[i, 2]):
            x, y = cell_of(xyz[i, 0], per_metre) >> shift, cell_of(xyz[i, 1], per_metre) >> shift
            slot = np.uintp(mix(mix(0, x), y) & slots - 1)
            while table[slot] and (squares[table[slot], 0] != x or squares[table[slot], 1] != y):
                slot = np.uintp(np.intp(slot) + 1 & slots - 1)
            if not table[slot]:
                count += 1
                table[slot], squares[count, 0], squares[count, 1] = count, x, y
            square_of[i] = table[slot] - 1
    return squares[1 : count + 1], square_of


@kernel
def encode_points(
    first: int, stop: int, xyz: ndarray, per_metre: float, corner: ndarray, span: ndarray, shift: int, keys: ndarray
) -> None:
    """With a shift, each key carries its point's index in the low bits."""
    index_mask, coordinates = (1 << shift) - 1, xyz.reshape(-1)
    # Runs of plain numbers, so that each loop is compiled to vector instructions
    corners, spans = np.empty(3 * _RUN, np.float64), np.empty(3 * _RUN, np.float64)
    for axis in range(3):
        corners[axis::3], spans[axis::3] = corner[axis], span[axis]
    dilated = np.empty(3 * _RUN, np.int64)
    for start in range(first, stop, _RUN):
        run, out = coordinates[3 * start : 3 * min(start + _RUN, stop)], keys[start : min(start + _RUN, stop)]
        for i in range(len(run)):
            cell = np.floor(run[i] * per_metre + GRID_SHIFT) - corners[i]
            dilated[i] = dilate(np.int64(np.int32(min(max(cell, 0.0), spans[i]))))
        for i in range(len(out)):
            code = dilated[3 * i] << 2 | dilated[3 * i + 1] << 1 | dilated[3 * i + 2]
            out[i] = code << shift | start + i & index_mask


@kernel
def decode(codes: ndarray) -> ndarray:
    cells = np.empty((len(codes), 3), np.int32)
    for i in range(len(codes)):
        for axis in range(3):
            cells[i, axis] = _contract(codes[i] >> 2 - axis)
    return cells


@kernel
def runs(keys: ndarray, shift: int) -> tuple[ndarray, ndarray, ndarray]:
    """The distinct values of sorted `keys >> shift`, where each run starts, and each key's run."""
    values, starts = np.empty(len(keys) + 1, np.int64), np.empty(len(keys) + 1, np.int32)
    run_of = np.empty(len(keys), np.int32)
    count, previous = 0, -1
    for i in range(len(keys)):
        value = keys[i] >> shift
        values[count], starts[count] = value, i  # kept only if the count moves on: no branch to mispredict
        count += value != previous
        run_of[i], previous = count - 1, value
    starts[count] = len(keys)
    return values[:count], starts[: count + 1], run_of


@kernel
def runs_of_chosen(starts: ndarray, chosen: ndarray) -> ndarray:
    """All the places in the chosen runs. Those mostly follow one another, and are then listed in one sweep."""
    places, count, first = np.empty(starts[-1], np.int64), 0, 0
    for run in range(len(chosen) + 1):
        if run == len(chosen) or not chosen[run]:
            for place in range(starts[first], starts[run]):
                places[np.uintp(count)] = place
                count += 1
            first = run + 1
    return places[:count]


@kernel
def link_family(
    codes: ndarray, starts: ndarray, children: ndarray, child_masks: ndarray, parents: ndarray, parent_masks: ndarray
) -> None:
    children.fill(-1)
    parents.fill(-1)
    for parent in range(len(children)):
        mask = 0
        for child in range(starts[parent], starts[parent + 1]):
            octant = codes[child] & 7
            children[parent, octant], parents[child, octant] = child, parent
            parent_masks[child] = 1 << octant
            mask |= 1 << octant
        child_masks[parent] = mask


def _places_among_uncles() -> ndarray:
    """(8, 27): for a voxel in each octant, where its neighbours are among the (27, 8) children around its parent."""
    octants, taps = np.indices((2, 2, 2)).reshape(3, -1).T, np.indices((3, 3, 3)).reshape(3, -1).T - 1
    cells = octants[:, None] + taps
    return (8 * ((cells >> 1) + 1) @ (9, 3, 1) + (cells & 1) @ (4, 2, 1)).astype(np.uint8)


_PLACES = _places_among_uncles()


@kernel
def inherit_neighbours(
    first: int, stop: int, above: ndarray, child_masks: ndarray, children: ndarray, table: ndarray, masks: ndarray
) -> None:
    """A voxel's neighbours are among the children of its parent's neighbours."""
    block, pairs = np.empty(216, np.int32), children.view(np.int64)
    block_pairs = block.view(np.int64)
    for parent in range(np.uintp(first), np.uintp(stop)):
        for tap in range(27):
            uncle = above[parent, tap]
            row, absent = np.uintp(max(uncle, 0)), np.int64(uncle) >> 63
            a, b, c, d = pairs[row, 0], pairs[row, 1], pairs[row, 2], pairs[row, 3]
            block_pairs[4 * tap], block_pairs[4 * tap + 1] = a | absent, b | absent
            block_pairs[4 * tap + 2], block_pairs[4 * tap + 3] = c | absent, d | absent
        octants = np.intp(child_masks[parent])
        while octants:
            octant = np.uintp(lowest_bit(octants))
            octants &= octants - 1
            child, mask = np.uintp(children[parent, octant]), 0
            for k in range(27):
                found = block[_PLACES[octant, k]]
                table[child, k] = found
                mask |= (found >= 0) << k
            masks[child] = mask
