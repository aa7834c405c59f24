"""What a lesson reads beside the network's features, which keep little that no trained class needed.

Each cell of the pyramid's second level is described at five scales, out to about 40 voxels, in the frame of its own
surface: how the points around lie and spread, how far it stands out or is set back, and how its colour differs.
"""

from typing import NamedTuple

import numpy as np

from protopoint.ops.cpu import shapes as kernels
from protopoint.ops.memory import empty
from protopoint.ops.voxels import Tables, Voxels, link_levels
from protopoint.support.threads import in_parts

WIDTH = kernels.WIDTH


class Shapes(NamedTuple):
    of_cells: np.ndarray  # (V1, WIDTH)
    likeness: np.ndarray  # (V1, 27): weights for a mean over the neighbours on the same surface


def shapes_of(voxels: Voxels, tables: Tables, of_voxels: np.ndarray) -> Shapes:
    if len(tables.neighbours) < kernels.SCALES:
        tables = link_levels(voxels, kernels.SCALES)
    near, children = tables.neighbours[1], tables.children[0][0]
    count = len(children)
    sums, normals, out = empty((count, kernels.SUMS), np.float64), empty((count, 3), np.float64), empty((count, WIDTH))
    in_parts(kernels.gather, count, children, voxels.cells, of_voxels, sums, out)
    in_parts(kernels.find_normals, count, _added_up(near, sums), sums, normals)

    scales, rows, pooled = [_added_up(near, sums)], [np.arange(count, dtype=np.int32)] * 2, sums
    scales.append(_added_up(near, scales[0]))
    for level in range(2, kernels.SCALES):
        pooled, around = _added_up(tables.children[level - 1], pooled), tables.neighbours[level]
        scales.append(_added_up(around, _added_up(around, pooled)))
        rows.append(tables.parents[level - 1][0].max(1).take(rows[-1]))
    in_parts(kernels.describe, count, sums, normals, tuple(scales), tuple(rows), out)
    in_parts(kernels.link, count, *near, normals, out, likeness := empty((count, 27)))
    return Shapes(out, likeness)


def _added_up(taps: tuple[np.ndarray, np.ndarray], sums: np.ndarray) -> np.ndarray:
    out = empty((len(taps[0]), kernels.SUMS), np.float64)
    in_parts(kernels.add_up, len(out), *taps, sums, out)
    return out
