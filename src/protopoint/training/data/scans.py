"""A labelled scan, arranged so that a crop is a few runs of its rows."""

from dataclasses import dataclass, replace

import numpy as np

from protopoint.instances.components import components
from protopoint.ops import voxelise
from protopoint.ops.inputs import LARGEST_SPAN
from protopoint.ops.storeys import storeys_of
from protopoint.ops.surround import Surround
from protopoint.segment.tiles import box_of
from protopoint.teach.graph import ScanGraph
from protopoint.teach.nodes import Nodes
from protopoint.teach.spread import are_solid, spread_samples
from protopoint.vocabulary.classes import IGNORED, ClassSet
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.object_kinds import CLASS_KINDS, KIND_FIELD, KINDS
from protopoint.vocabulary.points import Points

BLOCK = 8  # voxels across the upright blocks that crops are made of
_LONGEST_REACH = LARGEST_SPAN / BLOCK / 8  # blocks; leaves room for turning and scaling
NO_CLASS = 2**15 - 1  # among the negations: a simulated oddity
NO_KIND = -1
_LEAST_LEAD = 0.2  # of a spread label over the next class; one in more doubt is left out
_BY_POINT = ("classes", "objects", "kinds", "rows", "negations")


@dataclass(frozen=True)
class Labelled:
    points: Points
    classes: np.ndarray  # int16 class indices; IGNORED also stands for unseen, so training can't tell them apart
    objects: np.ndarray  # int32 from 1, for things only; 0 for none
    kinds: np.ndarray  # int16: the object's fine kind, or else one for its class
    rows: np.ndarray  # each point's index in its file
    negations: np.ndarray  # int16: for a point of no class, its place from 1 among the negated codes, or 0

    @staticmethod
    def of(cloud: PointCloud, classes: ClassSet) -> "Labelled":
        points = Points.of(cloud)
        indices = np.full(len(cloud), IGNORED, np.int16)
        if cloud.label is not None:
            indices = np.maximum(classes.encode(cloud.label), IGNORED)
        objects, kinds = _objects_of(cloud, classes, indices)
        negations = np.zeros(len(cloud), np.int16)
        for number, code in enumerate(classes.negated_codes if cloud.label is not None else (), 1):
            negations[cloud.label == code] = number
        whole = Labelled(points, indices, objects, kinds, np.arange(len(cloud)), negations)
        return whole if np.isfinite(points.xyz).all() else whole.take(np.flatnonzero(np.isfinite(points.xyz).all(1)))

    @staticmethod
    def join(parts: list["Labelled"]) -> "Labelled":
        """With the attributes of the first, which the others must have."""
        if len(parts) == 1:
            return parts[0]

        def joined(owners: list, name: str) -> np.ndarray:
            return np.concatenate([getattr(owner, name) for owner in owners])

        points = {name: joined([part.points for part in parts], name) for name in parts[0].points.columns}
        return Labelled(replace(parts[0].points, **points), *(joined(parts, name) for name in _BY_POINT))

    def __len__(self) -> int:
        return len(self.classes)

    def take(self, rows: np.ndarray) -> "Labelled":
        return Labelled(self.points.take(rows), *(getattr(self, name).take(rows) for name in _BY_POINT))

    def without_labels(self, hidden: np.ndarray) -> "Labelled":
        classes, objects = np.where(hidden, IGNORED, self.classes), np.where(hidden, 0, self.objects)
        return replace(self, classes=classes, objects=objects, negations=np.where(hidden, 0, self.negations))

    def filled_in(self) -> "Labelled":
        """With scattered labels spread over the scan, as `teach` and the viewer spread them."""
        graph, marked = ScanGraph.of(self.points, Nodes.of(self.points.xyz)), self.classes >= 0
        if are_solid(graph, marked):
            return self
        found, node_of = spread_samples(graph, self.classes), graph.nodes.node_of
        filled = ~marked & (found.lead > _LEAST_LEAD)[node_of] & (self.negations == 0)
        return replace(self, classes=np.where(filled, found.codes[node_of], self.classes).astype(np.int16))

    def with_storeys_apart(self, voxel_size: float) -> "Labelled":
        """Side by side, too far for a crop to hold two."""
        if len(storeys := storeys_of(self.points.xyz)) == 1:
            return self
        xyz = self.points.xyz.copy()
        step = np.ptp(xyz[:, 0]) + 2 * _LONGEST_REACH * BLOCK * voxel_size
        for number, rows in enumerate(storeys):
            xyz[rows, 0] += number * step
        return replace(self, points=replace(self.points, xyz=xyz))

    def class_counts(self, classes: int) -> np.ndarray:
        return np.bincount(self.classes + 1, minlength=classes + 1)[1:]


def _objects_of(cloud: PointCloud, classes: ClassSet, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's object and kind. A cloud that has fine kinds says by them what is a thing, whatever its class."""
    objects, kinds = np.zeros(len(cloud), np.int32), (KINDS + indices % CLASS_KINDS).astype(np.int16)
    if cloud.instance is None:
        return objects, kinds
    if KIND_FIELD in cloud.fields:
        kinds = np.nan_to_num(cloud.fields[KIND_FIELD]).clip(0, KINDS - 1).astype(np.int16)
        is_thing, part = kinds > 0, kinds
    else:  # many sets number each class's objects from 1
        is_thing, part = np.isin(indices, [classes.names.index(name) for name in classes.things]), indices
    member = np.flatnonzero(is_thing & (cloud.instance > 0))
    ids = np.unique(cloud.instance[member], return_inverse=True)[1]
    objects[member] = 1 + np.unique(ids << 16 | part[member], return_inverse=True)[1]
    return objects, kinds


def objects_of(crop: Labelled, voxel_size: float) -> list[np.ndarray]:
    """The rows of each object: by id where there are ids, else each class's connected components."""
    groups = crop.objects.astype(np.int64) - 1
    if not crop.objects.any():
        lifted = crop.points.xyz.copy()  # one class above the other, so that one search serves all
        lifted[:, 2] += crop.classes * (np.ptp(lifted[:, 2]) + 8 * voxel_size)
        groups = np.where(crop.classes == IGNORED, -1, components(lifted, 1.5 * voxel_size))
    order = np.argsort(groups, kind="stable")
    order = order[groups[order] >= 0]
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1) if len(order) else []


@dataclass(frozen=True)
class BlockedScan:
    labelled: Labelled  # block by block
    source: int  # its place in the data set
    centres: np.ndarray  # (B, 2) in blocks
    starts: np.ndarray  # (B + 1,)
    voxels: np.ndarray  # (B,) how many each block fills
    class_voxels: np.ndarray  # (B, C) the same by class
    surround: Surround | None

    @staticmethod
    def of(labelled: Labelled, source: int, voxel_size: float, classes: int, wide_context: bool) -> "BlockedScan":
        voxels = voxelise(labelled.points.xyz, voxel_size)
        keys = (voxels.cells[:, 0] // BLOCK).astype(np.int64) << 32 | voxels.cells[:, 1] // BLOCK
        keys, block_of, voxel_counts = np.unique(keys, return_inverse=True, return_counts=True)
        class_of = labelled.classes[voxels.order[voxels.starts[:-1]]] + 1
        class_voxels = np.bincount(block_of * (classes + 1) + class_of, minlength=len(keys) * (classes + 1))
        block_of_point = block_of[voxels.voxel_of]
        return BlockedScan(
            labelled.take(voxels.order[np.argsort(block_of_point, kind="stable")]),
            source,
            np.stack([keys >> 32, keys & 0xFFFFFFFF], axis=1).astype(np.float32),
            np.concatenate([[0], np.cumsum(np.bincount(block_of_point))]),
            voxel_counts,
            class_voxels.reshape(len(keys), -1)[:, 1:].astype(np.float32),
            # Finer than the context's own cells, which fall differently on each turned crop
            Surround(voxel_size, cell=2).add(labelled.points.xyz) if wide_context else None,
        )

    def crop(self, rows: np.ndarray) -> Labelled:
        crop = self.labelled.take(rows)
        surround = self.surround.around(box_of(crop.points.xyz[:: len(rows) // 500 + 1])) if self.surround else None
        return replace(crop, points=replace(crop.points, surround=surround))

    def blocks_around(self, block: int, voxels: float) -> np.ndarray:
        """The nearest blocks that hold about this many voxels, nearest first."""
        x = self.centres[:, 0]  # sorted, so a strip is a run
        first, stop = np.searchsorted(x, [x[block] - _LONGEST_REACH, x[block] + _LONGEST_REACH])
        offsets = self.centres[first:stop] - self.centres[block]
        distances = np.square(offsets[:, 0]) + np.square(offsets[:, 1])
        near = np.flatnonzero(distances < _LONGEST_REACH**2)
        near = near[np.argsort(distances[near])] + first
        return near[: np.searchsorted(np.cumsum(self.voxels[near]), voxels) + 1]

    def rows_of(self, blocks: np.ndarray) -> np.ndarray:
        lengths = self.starts[blocks + 1] - self.starts[blocks]
        return np.repeat(self.starts[blocks] - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
