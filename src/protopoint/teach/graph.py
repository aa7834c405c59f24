"""A scan as a graph: what each node looks like, which others it touches, and the surfaces that they make up."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray
from scipy import sparse
from scipy.spatial import KDTree

from protopoint.instances.components import root_of, roots_of
from protopoint.ops.normals import fit_planes
from protopoint.support.threads import kernel, thread_count
from protopoint.teach.nodes import Nodes
from protopoint.vocabulary.points import Points

_NEIGHBOURS = 11  # with the node itself
_COMPONENTS = 24  # of a network's features
_REGION_SCALES = (1.0, 4.0, 16.0, 64.0, 256.0)
_HEIGHT = 8  # the column of the looks that holds it
_TINY = 1e-9


@dataclass(frozen=True)
class ScanGraph:
    nodes: Nodes
    xyz: ndarray  # (M, 3) float32, in steps from the middle
    step: float  # metres to the usual neighbour
    looks: ndarray  # (M, F) float32: nodes that are 1 apart here look unlike
    near: ndarray  # (M, K) each node's neighbours
    costs: ndarray  # (M, K) about 0 to a neighbour on the same surface, and over 1 across an edge
    links: sparse.csr_array  # (M, M): a mean over the neighbours, by those costs
    regions: ndarray  # (scales, M): ever larger pieces of surface, each numbered by one of its nodes

    @staticmethod
    def of(points: Points, nodes: Nodes, features: ndarray | None = None) -> "ScanGraph":
        """Lengths count in steps, so any kind of scan will do. A network's `features` of the nodes help."""
        # Neighbours
        xyz = nodes.mean(points.xyz)
        xyz -= np.median(xyz, axis=0)
        gaps, near = KDTree(xyz).query(xyz, range(1, min(_NEIGHBOURS, len(xyz)) + 1), workers=thread_count())
        reach = np.maximum(gaps.mean(1), 1e-6)
        step = float(np.median(reach))

        # Looks: the shape close by and further around, then whatever else there is
        around = _averaging(near, np.ones(near.shape))
        (normals, close), (_, wide) = _shapes(xyz, around, 1), _shapes(xyz, around, 8)
        painted = [] if features is None else [_principal(features)]
        if points.colour is not None:
            painted.append(_opponent(nodes.mean(points.colour)))
        if points.intensity is not None:
            painted.append(0.3 * _standard(nodes.mean(points.intensity)))
        looks = [0.7 * close, 0.7 * wide, xyz[:, 2:] / step / 20, *painted]
        if points.returns is not None:
            looks.append(0.5 * nodes.mean(np.column_stack([points.returns & 1, points.returns >> 1])))

        # Costs: a surface ends where it bends, steps, breaks off or changes its look
        offsets, local = xyz[near] - xyz[:, None], np.minimum(reach[:, None], reach[near])
        bend = np.sqrt(np.maximum(1 - np.einsum("ik,ijk->ij", normals, normals[near]) ** 2, 0))
        rise = abs(np.einsum("ik,ijk->ij", normals, offsets)) + abs(np.einsum("ijk,ijk->ij", normals[near], offsets))
        changes = [bend, rise / local, *(_differences(values.astype(np.float32), near) for values in painted)]
        costs = sum(change / max(change.mean(), 0.01) for change in changes) + 0.3 * (gaps / local) ** 2
        costs = np.minimum(costs / (len(changes) + 0.3), 10).astype(np.float32)

        order = np.argsort(costs, axis=None)
        edges = order // near.shape[1], near.ravel()[order], costs.ravel()[order]
        regions = np.array([_merge(len(xyz), *edges, scale) for scale in _REGION_SCALES], np.int32)
        links = _averaging(near, np.exp(-2 * costs))
        smooth = links @ (links @ np.column_stack(looks).astype(np.float32))
        return ScanGraph(nodes, (xyz / step).astype(np.float32), step, smooth, near, costs, links, regions)

    @property
    def looks_at_any_height(self) -> ndarray:
        return np.delete(self.looks, _HEIGHT, axis=1)

    def __len__(self) -> int:
        return len(self.xyz)

    def smoothed(self, values: ndarray, steps: int) -> ndarray:
        for _ in range(steps):
            values = self.links @ values
        return values

    def with_lengths(self, lengths: ndarray) -> sparse.csr_array:
        """For SciPy's graph routines, from an (M, K) length of each edge."""
        return _matrix(self.near, lengths)


def _matrix(near: ndarray, values: ndarray) -> sparse.csr_array:
    starts = np.arange(len(near) + 1, dtype=np.int32) * near.shape[1]
    return sparse.csr_array((values.ravel(), near.astype(np.int32).ravel(), starts), (len(near), len(near)))


def _averaging(near: ndarray, weights: ndarray) -> sparse.csr_array:
    return _matrix(near, weights / weights.sum(1, keepdims=True))


def _shapes(xyz: ndarray, around: sparse.csr_array, steps: int) -> tuple[ndarray, ndarray]:
    """The normal of what lies within so many steps; and how level, thick and wide that is, and the height in it."""

    def average(values: ndarray) -> ndarray:
        for _ in range(steps):
            values = around @ values
        return values

    centres, normals, variances, _ = fit_planes(xyz, average)
    thickness, width, length = np.sqrt(np.maximum(variances, _TINY)).T
    above = ((xyz - centres)[:, 2] / length).clip(-4, 4)
    return normals, np.column_stack([abs(normals[:, 2]), 2 * thickness / length, width / length, above / 2])


def _differences(values: ndarray, near: ndarray) -> ndarray:
    return np.column_stack([np.linalg.norm(values[column] - values, axis=1) for column in near.T])


def _opponent(rgb: ndarray) -> ndarray:
    """Lightness and two hues. Shadows change the first most, so it counts least."""
    red, green, blue = np.log(rgb + 20).T
    return np.column_stack([(red + green + blue) / 3, 3 * (red - green), 1.5 * (red + green - 2 * blue)])


def _standard(values: ndarray) -> ndarray:
    return ((values - np.median(values, axis=0)) / (values.std(0) + _TINY)).clip(-3, 3)


def _principal(features: ndarray) -> ndarray:
    """The main components, half whitened, with a total variance of 1."""
    sample = features[:: len(features) // 8000 + 1]
    mean, spread = sample.mean(0), sample.std(0) + 1e-3
    sample = (sample - mean) / spread
    variances, axes = (part[..., -_COMPONENTS:] for part in np.linalg.eigh(sample.T @ sample / len(sample)))
    axes = axes / spread[:, None] / np.maximum(variances, 1e-6) ** 0.25
    projected = features @ axes - mean @ axes
    return projected / max(np.sqrt(projected.var(0).sum()), 1e-3)


@kernel
def _merge(count: int, starts: ndarray, ends: ndarray, costs: ndarray, scale: float) -> ndarray:
    """Felzenszwalb and Huttenlocher's segmentation, over edges from the cheapest up. Gives each node's root."""
    parent, sizes, limits = np.arange(count), np.ones(count), np.full(count, scale)
    for edge, cost in enumerate(costs):
        one, other = root_of(parent, starts[edge]), root_of(parent, ends[edge])
        if one != other and cost <= min(limits[one], limits[other]):
            parent[other] = one
            sizes[one] += sizes[other]
            limits[one] = cost + scale / sizes[one]
    return roots_of(parent)
