"""Morton codes, and the tables that follow from their order. x takes the highest bit of each three."""

import numpy as np
from numpy import ndarray

from protopoint.ops.cpu.simd import lowest_bit
from protopoint.threads import kernel

# Stored coordinates are round numbers. A grid a little off them keeps points away from cell faces,
# where a change of units would tip them over.
GRID_SHIFT = 0.00137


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
    low, high = np.empty(3, np.int64), np.empty(3, np.int64)
    for axis in range(3):
        least = most = xyz[0, axis]
        for i in range(len(xyz)):
            least, most = min(least, xyz[i, axis]), max(most, xyz[i, axis])
        low[axis], high[axis] = cell_of(least, per_metre), cell_of(most, per_metre)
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
    index_mask = (1 << shift) - 1
    for i in range(first, stop):
        x = min(max(cell_of(xyz[i, 0], per_metre) - corner[0], 0), span[0])
        y = min(max(cell_of(xyz[i, 1], per_metre) - corner[1], 0), span[1])
        z = min(max(cell_of(xyz[i, 2], per_metre) - corner[2], 0), span[2])
        keys[i] = (dilate(x) << 2 | dilate(y) << 1 | dilate(z)) << shift | i & index_mask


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


def _block_offsets(size: int, step: int, first: int = 0) -> ndarray:
    """Where the cells of a cube lie in a flattened 6 x 6 x 6 block."""
    along = first + step * np.arange(size)
    return (36 * along[:, None, None] + 6 * along[:, None] + along).ravel().astype(np.uint64)


_PARENT_AT, _OCTANT_AT, _TAP_AT = _block_offsets(3, 2), _block_offsets(2, 1), _block_offsets(3, 1, 1)


@kernel
def inherit_neighbours(
    first: int, stop: int, above: ndarray, above_masks: ndarray, children: ndarray, table: ndarray, masks: ndarray
) -> None:
    """A voxel's neighbours are among the children of its parent's neighbours."""
    block = np.empty(216, np.int32)
    for parent in range(first, stop):
        block.fill(-1)
        taps = np.intp(above_masks[parent])
        while taps:
            tap = np.uintp(lowest_bit(taps))
            taps &= taps - 1
            uncle = np.uintp(above[parent, tap])
            for octant in range(8):
                block[_PARENT_AT[tap] + _OCTANT_AT[octant]] = children[uncle, octant]
        for octant in range(8):
            if children[parent, octant] >= 0:
                child, mask = np.uintp(children[parent, octant]), 0
                for k in range(27):
                    found = block[_OCTANT_AT[octant] + _TAP_AT[k]]
                    table[child, k] = found
                    mask |= (found >= 0) << k
                masks[child] = mask
