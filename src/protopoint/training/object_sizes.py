"""Measures each thing class's objects, from their ids or, without ids, from the spacing of their points."""

import numpy as np

from protopoint.classes import ClassSet
from protopoint.instances.components import components
from protopoint.instances.sizes import ObjectSize
from protopoint.ops import voxelise
from protopoint.training.corpus import Corpus

_LINKS = (0.5, 0.7, 1, 1.5, 2, 3, 4, 6)  # voxels
_SCANS = 24
_MOST_POINTS = 50_000  # of a class in a scan


def measure_objects(corpus: Corpus) -> dict[str, ObjectSize]:
    sizes = {}
    for name in corpus.classes.things:
        samples: list[tuple[np.ndarray, np.ndarray]] = []
        index = corpus.classes.names.index(name)
        for scan in corpus.scans[:_SCANS]:
            rows = np.flatnonzero(scan.labelled.classes == index)[:_MOST_POINTS]
            if len(rows):
                voxels = voxelise(scan.labelled.points.xyz[rows], corpus.voxel_size)
                rows = rows[voxels.order[voxels.starts[:-1]]]
                samples.append((scan.labelled.points.xyz[rows], scan.labelled.objects[rows]))
        sizes[name] = _measure(samples, corpus.voxel_size)
    return sizes


def radii_of(sizes: dict[str, ObjectSize], classes: ClassSet) -> np.ndarray | None:
    """Each class's radius, or None when no class has ids to learn from."""
    if not any(size.learnt for size in sizes.values()):
        return None
    return np.array([sizes[name].radius if name in sizes else 1.0 for name in classes.names])


def _measure(samples: list[tuple[np.ndarray, np.ndarray]], voxel_size: float) -> ObjectSize:
    with_ids = [(xyz[ids > 0], np.unique(ids[ids > 0], return_inverse=True)[1]) for xyz, ids in samples if ids.any()]
    if with_ids:
        link = max(
            _LINKS, key=lambda link: sum(_recovered(ids, components(xyz, link * voxel_size)) for xyz, ids in with_ids)
        )
        grouped = with_ids
    else:
        link = next((link for link in _LINKS[4:] if _holds_together(samples, link * voxel_size)), _LINKS[-1])
        grouped = [(xyz, components(xyz, link * voxel_size)) for xyz, _ in samples]
    if not grouped:
        return ObjectSize.of_unknown(voxel_size)
    counts = np.concatenate([np.bincount(ids) for _, ids in grouped])
    spreads = np.concatenate([_spreads(xyz - xyz[0], ids) for xyz, ids in grouped])
    # Most components are crumbs, so without ids the typical object is the one that a typical voxel is in.
    fewest = np.quantile(counts, 0.15) / 2 if with_ids else min(np.median(np.repeat(counts, counts)) / 10, 20)
    radius = max(float(np.median(spreads)), 2 * voxel_size)
    return ObjectSize(radius=radius, link=link * voxel_size, fewest_voxels=max(float(fewest), 4), learnt=bool(with_ids))


def _spreads(xyz: np.ndarray, ids: np.ndarray) -> np.ndarray:
    counts = np.bincount(ids)
    variances = [np.bincount(ids, axis**2) / counts - (np.bincount(ids, axis) / counts) ** 2 for axis in xyz.T]
    return np.sqrt(np.maximum(np.sum(variances, axis=0), 0))


def _recovered(truth: np.ndarray, found: np.ndarray) -> float:
    """The summed IoU of the true objects that a component matches."""
    pairs, shared = np.unique(truth << 32 | found, return_counts=True)
    iou = shared / (np.bincount(truth)[pairs >> 32] + np.bincount(found)[pairs & 0xFFFFFFFF] - shared)
    return float(iou[iou > 0.5].sum())


def _holds_together(samples: list[tuple[np.ndarray, np.ndarray]], cell: float) -> bool:
    """Whether, in a typical scan, under 3% of the class falls into crumbs."""
    sizes = [np.bincount(components(xyz, cell)) for xyz, _ in samples]
    return not sizes or bool(np.median([size[size < 5].sum() / size.sum() for size in sizes]) < 0.03)
