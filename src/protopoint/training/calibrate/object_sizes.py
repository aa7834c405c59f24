"""Measures each thing class's objects, from their ids or, without ids, from the spacing of their points."""

from typing import Any

import numpy as np

from protopoint.instances.components import components
from protopoint.instances.plan_view import COLUMN
from protopoint.instances.sizes import Form, ObjectSize, centres_of, form_of, radii_of
from protopoint.network.card import Card
from protopoint.ops import voxelise
from protopoint.training.data.corpus import Corpus
from protopoint.training.data.scans import BlockedScan

Samples = list[tuple[np.ndarray, np.ndarray]]  # for each scan, a class's voxels and their ids

_LINKS = (0.5, 0.7, 1, 1.5, 2, 3, 4, 6)  # voxels
_FEWEST_VOXELS = 4
_ENOUGH_OBJECTS = 50
_MOSTLY_APART = 0.7  # mean IoU of the components of the true labels
_VOTE_BLUR = 1.2  # radii of the gap between two centres that their votes fill
_CELLS_BETWEEN = 4  # in the rest of it
FINEST_VOTE_CELL, _COARSEST_VOTE_CELL = 0.11, 0.45  # Eq. 1 joins again what too fine a cell breaks up
_DOUBTFUL_SHARE = 0.05
_HIGHEST_FLOOR, _HIGHEST_FOR_ROOFS = 0.5, 0.6  # a rough roof's doubt counts several times
_BORROWED_POINTS = 200
_SCANS = 24
_MOST_POINTS = 50_000  # of a class in a scan


def measure_objects(corpus: Corpus) -> dict[str, ObjectSize]:
    recipe, real = corpus.recipe, sum(not corpus.is_simulated(scan.source) for scan in corpus.scans)
    needs_votes, sizes = recipe.objects.across_classes or corpus.meanings is not None, {}  # rehearsal has ids enough
    for name in corpus.classes.things:
        own, simulated = (
            _samples(corpus, scans[-_SCANS:], name) for scans in (corpus.scans[:real], corpus.scans[real:])
        )
        size = _measure(own + simulated, corpus.voxel_size, needs_votes)
        changes: dict[str, Any] = {"vote_cell": None} if name in recipe.without_votes else {}
        if corpus.meanings and own:  # the user's own scanner decides how far apart an object's points lie
            changes["link"] = _measure(own, corpus.voxel_size).link
        size = size.model_copy(update=changes)
        sizes[name] = size.model_copy(update={"from_above": _form_from_above(corpus, name, size)})
    return sizes


def _samples(corpus: Corpus, scans: list[BlockedScan], name: str) -> Samples:
    samples, index = [], corpus.classes.names.index(name)
    for scan in scans:
        rows = np.flatnonzero(scan.labelled.classes == index)[:_MOST_POINTS]
        if len(rows):
            voxels = voxelise(scan.labelled.points.xyz[rows], corpus.voxel_size)
            rows = rows[voxels.order[voxels.starts[:-1]]]
            samples.append((scan.labelled.points.xyz[rows], scan.labelled.objects[rows]))
    return samples


def _form_from_above(corpus: Corpus, name: str, size: ObjectSize) -> Form | None:
    """A survey from the air has ASPRS ground, and voxels too coarse for stems. Its trees need votes."""
    classes, form = corpus.classes, form_of(corpus.classes, name)
    is_aerial = classes.asprs and classes.ground is not None and COLUMN / 3 <= corpus.voxel_size <= 2 * COLUMN
    return form if is_aerial and (form == "building" or size.votes) else None


def with_confidence_floors(card: Card, confidence: np.ndarray, classes: np.ndarray) -> dict[str, ObjectSize]:
    """From rightly labelled points: a false object is mostly less sure than nearly all of its class's.

    A class with few of them borrows from the rest.
    """
    borrowed = np.quantile(confidence, np.linspace(0, 1, _BORROWED_POINTS)) if len(confidence) else [0]
    sizes = {}
    for name, size in card.objects.items():
        own = np.append(confidence[classes == card.classes.names.index(name)], borrowed)
        highest = _HIGHEST_FOR_ROOFS if size.from_above == "building" else _HIGHEST_FLOOR
        floor = min(float(np.quantile(own, _DOUBTFUL_SHARE)), highest)
        sizes[name] = size.model_copy(update={"least_confidence": floor})
    return sizes


def _measure(samples: Samples, voxel_size: float, needs_votes: bool = False) -> ObjectSize:
    if not samples:
        return ObjectSize.of_unknown(voxel_size)
    with_ids = [(xyz[ids > 0], np.unique(ids[ids > 0], return_inverse=True)[1]) for xyz, ids in samples if ids.any()]
    return _from_ids(with_ids, voxel_size, needs_votes) if with_ids else _from_spacing(samples, voxel_size)


def _from_ids(objects: Samples, voxel_size: float, needs_votes: bool) -> ObjectSize:
    links = (np.array(_LINKS) * voxel_size).tolist()
    recovered = {link: sum(_recovered(ids, components(xyz, link)) for xyz, ids in objects) for link in links}
    link, counts, radius = max(links, key=recovered.__getitem__), _counts(objects), _radius(objects, voxel_size)
    # Votes learnt from a few objects do worse than components, unless those objects touch.
    votes_help = len(counts) >= _ENOUGH_OBJECTS or recovered[link] < _MOSTLY_APART * len(counts)
    return ObjectSize(
        radius=radius,
        link=link,
        vote_cell=_vote_cell(objects, radius) if votes_help or needs_votes else None,
        fewest_voxels=max(float(np.quantile(counts, 0.15)) / 2, _FEWEST_VOXELS),
        learnt=True,
    )


def _from_spacing(samples: Samples, voxel_size: float) -> ObjectSize:
    link = voxel_size * next((link for link in _LINKS[4:] if _holds_together(samples, link * voxel_size)), _LINKS[-1])
    groups = [(xyz, components(xyz, link)) for xyz, _ in samples]
    counts = _counts(groups)
    # Most components are crumbs, so the typical object is the one that a typical voxel is in.
    typical = np.median(np.repeat(counts, counts))
    fewest = float(np.clip(typical / 10, _FEWEST_VOXELS, 20))
    return ObjectSize(radius=_radius(groups, voxel_size), link=link, fewest_voxels=fewest)


def _counts(objects: Samples) -> np.ndarray:
    return np.concatenate([np.bincount(ids) for _, ids in objects])


def _radius(objects: Samples, voxel_size: float) -> float:
    radii = np.concatenate([radii_of(xyz, ids, centres_of(xyz, ids)) for xyz, ids in objects])
    return max(float(np.median(radii)), 2 * voxel_size)


def _vote_cell(objects: Samples, radius: float) -> float:
    """As coarse as keeps the class's close neighbours apart, since a coarser cell forgives worse votes."""
    from scipy.spatial import KDTree

    centres = [centres_of(xyz, ids) for xyz, ids in objects]
    gaps = np.concatenate([KDTree(own).query(own, [2])[0][:, 0] for own in centres])
    close = np.quantile(gaps, 0.2, method="lower") / radius
    return float(np.clip((close - _VOTE_BLUR) / _CELLS_BETWEEN, FINEST_VOTE_CELL, _COARSEST_VOTE_CELL))


def _recovered(truth: np.ndarray, found: np.ndarray) -> float:
    """The summed IoU of the true objects that a component matches."""
    pairs, shared = np.unique(truth << 32 | found, return_counts=True)
    iou = shared / (np.bincount(truth)[pairs >> 32] + np.bincount(found)[pairs & 0xFFFFFFFF] - shared)
    return float(iou[iou > 0.5].sum())


def _holds_together(samples: Samples, cell: float) -> bool:
    """Whether, in a typical scan, under 3% of the class falls into crumbs."""
    sizes = [np.bincount(components(xyz, cell)) for xyz, _ in samples]
    return not sizes or bool(np.median([size[size < 5].sum() / size.sum() for size in sizes]) < 0.03)
