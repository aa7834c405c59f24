"""Which of a scan's objects and surfaces look alike. A distance is 1 less the cosine of two embeddings."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray
from scipy import sparse

from protopoint.instances.kinds import Kinds
from protopoint.instances.votes import EMBEDDING
from protopoint.teach.graph import ScanGraph
from protopoint.viewer.segments import Segments
from protopoint.vocabulary.result import Result

_FEWEST_POINTS = 10  # of a surface that is worth comparing
_SIZE_WEIGHT = 0.5  # of the logarithm of each side, against the looks
_SAME_SHAPE = 0.7  # between the descriptions of two segments that are alike
_RADIUS = 10.0  # of the sphere that descriptions are laid on; so large that it is nearly flat among them


@dataclass(frozen=True)
class LookAlikes:
    embeddings: ndarray  # by segment: a unit row, or zeros for one that has none
    alike: float  # the distance within which two are likely of one kind

    @staticmethod
    def by_embedding(segments: Segments, result: Result, alike: float) -> "LookAlikes":
        """The segments need not be the result's own objects: each takes the embeddings of those that it overlaps."""
        rows = np.flatnonzero(result.instance)
        shape = len(segments), len(result.object_embeddings)
        overlaps = sparse.csr_array((np.ones(len(rows)), (segments.number[rows], result.instance[rows] - 1)), shape)
        sums = overlaps @ result.object_embeddings.reshape(-1, EMBEDDING)
        sums[2 * np.linalg.norm(sums, axis=1) < segments.sizes] = 0  # it is mostly no thing, or several
        return LookAlikes(_unit(sums), alike)

    @staticmethod
    def by_shape(segments: Segments, graph: ScanGraph) -> "LookAlikes":
        """For surfaces, and for the objects of a model that knows no kinds: by their mean look and their size."""
        segment = segments.number[graph.nodes.rows]
        counts = np.bincount(segment, minlength=len(segments))
        mean = sparse.csr_array((1 / counts[segment], (segment, np.arange(len(graph)))), (len(segments), len(graph)))
        looks = mean @ graph.looks_at_any_height
        offsets = graph.xyz - (mean @ graph.xyz)[segment]
        plan = mean @ (offsets[:, :2, None] * offsets[:, None, :2]).reshape(-1, 4)
        variances = np.column_stack([np.linalg.eigvalsh(plan.reshape(-1, 2, 2)), mean @ offsets[:, 2] ** 2])
        described = np.column_stack([looks, _SIZE_WEIGHT * np.log(variances.clip(0) + 0.25) / 2])

        rows = np.flatnonzero((counts > 0) & (segments.is_object | (segments.sizes >= _FEWEST_POINTS)))
        embeddings = np.zeros((len(segments), EMBEDDING))
        if len(rows):
            described = described[rows] - described[rows].mean(axis=0)
            axes = np.linalg.eigh(described.T @ described)[1][:, 1 - EMBEDDING :]
            embeddings[rows, : axes.shape[1]] = described @ axes
            embeddings[rows, -1] = _RADIUS
        return LookAlikes(_unit(embeddings), (_SAME_SHAPE / _RADIUS) ** 2 / 2)

    def has(self, segments: ndarray) -> ndarray:
        return self.embeddings[segments].any(axis=1)

    def distances(self, examples: ndarray) -> ndarray:
        """From each segment to the nearest of these, in units of `alike`. It is infinite for one with no embedding."""
        cosines = np.full(len(self.embeddings), -np.inf, np.float32)
        for example in examples[self.has(examples)]:
            cosines = np.maximum(cosines, self.embeddings @ self.embeddings[example])
        return np.where(self.embeddings.any(axis=1), (1 - cosines).clip(0) / self.alike, np.inf)

    def kinds(self, segments: ndarray) -> ndarray:
        """That of each of these segments, which all have embeddings."""
        embeddings = self.embeddings[segments]
        return Kinds(self.alike).extended(lambda: [embeddings]).nearest(embeddings)[0]


def _unit(rows: ndarray) -> ndarray:
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-9)).astype(np.float32)
