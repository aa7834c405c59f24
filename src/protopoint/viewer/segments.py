"""A scan cut into its objects and surfaces."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy import ndarray
from scipy.sparse.csgraph import connected_components

from protopoint.teach.graph import ScanGraph

WHOLE = 0.9  # of a segment: to label so much is to mean all of it
_SURFACE_SCALE = 2  # of a graph's regions; larger ones often run from the floor up the walls


@dataclass(frozen=True)
class Segments:
    """The objects are numbered from 1, and the surfaces after them. 0 is for points with no position."""

    number: ndarray  # (N,) uint32
    ids: ndarray  # the objects' own, in the order of their numbers

    @staticmethod
    def empty(points: int) -> "Segments":
        return Segments(np.zeros(points, np.uint32), np.zeros(0, np.uint32))

    @staticmethod
    def of(graph: ScanGraph, instance: ndarray, codes: ndarray | None) -> "Segments":
        """A surface is all of one class that hangs together outside the objects. With no `codes`, it goes by shape."""
        rows, node_of = graph.nodes.rows, graph.nodes.node_of
        if codes is None:
            surface = graph.regions[_SURFACE_SCALE]
        else:
            surface = pieces_alike(graph, np.where(instance[rows] > 0, -1, codes[rows].astype(np.int32)))
        in_object = np.flatnonzero((instance > 0) & (node_of >= 0))
        ids, objects = np.unique(instance[in_object], return_inverse=True)
        surface = np.unique(surface, return_inverse=True)[1] + len(ids) + 1
        number = np.append(surface, 0).astype(np.uint32).take(node_of)
        number[in_object] = objects + 1
        return Segments(number, ids)

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def sizes(self) -> ndarray:
        return np.bincount(self.number, minlength=1)

    @cached_property
    def is_object(self) -> ndarray:
        return np.isin(np.arange(len(self)), np.arange(len(self.ids)) + 1)

    def points_of(self, segments: ndarray | int) -> ndarray:
        return np.isin(np.arange(len(self)), segments).take(self.number)

    def share(self, chosen: ndarray) -> ndarray:
        """By segment: how much of it these points make up."""
        return np.bincount(self.number[chosen], minlength=len(self)) / self.sizes.clip(1)


def pieces_alike(graph: ScanGraph, keys: ndarray) -> ndarray:
    """A number for each node, which it shares with its neighbours of the same key, and theirs."""
    joined = graph.with_lengths(keys[graph.near] == keys[:, None])
    joined.eliminate_zeros()
    return connected_components(joined, directed=False)[1]
