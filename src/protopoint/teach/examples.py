"""What a model is taught from: the marked points, what they spread to, and their surroundings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from protopoint.errors import DataError
from protopoint.network import Network
from protopoint.network.card import Card
from protopoint.ops import shapes
from protopoint.ops.storeys import storeys_of
from protopoint.ops.surround import Surround
from protopoint.segment.driver import label_points
from protopoint.segment.options import SegmentOptions
from protopoint.segment.segmenter import Segmenter
from protopoint.segment.tiles import MARGIN, box_of
from protopoint.teach.graph import ScanGraph
from protopoint.teach.nodes import Nodes, features_of
from protopoint.teach.spread import UNMARKED, Prior, are_solid, spread
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.kept import written_class_of
from protopoint.vocabulary.points import Points
from protopoint.vocabulary.result import Result

# A point is marked as the class, or the marks spread to it; it is marked as another class, or not at all; or the
# model has it as the class already.
ROLES = MARKED, GROWN, OTHER, UNSAID, ALREADY = range(5)
_MOST_SITES = 6
_SITE_REACH = 32  # voxels around a marked point, before the margin
_MOST_MARKS = 20_000  # points of a cloud whose features are read
_MOST_STUDIED = 3_000_000  # points around the marks, so that the time doesn't grow with the clouds


@dataclass(frozen=True)
class Example:
    cloud: PointCloud
    mask: np.ndarray  # a bool for each point, or indices
    digest: str = ""  # of the cloud's file, for the exemplars

    def marks(self, classes: ClassSet, code: int) -> np.ndarray:
        """`code` under the mask; elsewhere the cloud's own labels of other classes, or UNMARKED."""
        cloud, count = self.cloud, len(self.cloud)
        mask = np.asarray(self.mask) if np.size(self.mask) else np.zeros(0, int)
        indices = mask.dtype.kind in "iu" and mask.ndim == 1 and (abs(mask) < count).all()
        if not (indices or (mask.dtype == bool and mask.shape == (count,))):
            raise DataError(f"{cloud.name}: the mask needs a bool for each of its {count:,} points, or their indices")
        marks = np.full(count, UNMARKED, np.int32)
        if cloud.label is not None:
            index = classes.encode(cloud.label)
            other = (index >= 0) & (index != classes.codes.index(code))
            if (written := written_class_of(cloud, classes)) is not None:  # a model's own answers say nothing new
                other &= cloud.label != written
            if not np.delete(cloud.label, mask).any():  # tools fill a new field with 0, whatever class that is
                other[:] = False
            # Marked points under another class's label put that label in doubt nearby, too.
            marked = index[mask]
            other &= ~np.isin(index, np.flatnonzero(np.bincount(marked[marked >= 0]) > len(marked) / 4))
            marks[other] = np.take(classes.codes, index[other])
        marks[mask] = code
        return marks


@dataclass(frozen=True)
class MarkedSite:
    """A square around a marked point."""

    points: Points
    roles: np.ndarray
    answers: np.ndarray  # the index of the model's own class for each
    rows: np.ndarray  # in its cloud
    digest: str


@dataclass(frozen=True)
class Study:
    """The features are as `segment` sees them."""

    sites: list[MarkedSite]
    marked: Tensor  # features of the marked points
    negatives: Tensor  # features of points from all over the scans that should keep their class


def study(examples: Sequence[Example], card: Card, network: Network, classes: ClassSet, code: int) -> Study:
    """`classes` are the card's, with the one that is taught."""
    rng = np.random.default_rng(0)
    sites, positives, negatives = [], [], []
    for example in examples:
        points, marks = Points.of(example.cloud), example.marks(classes, code)
        marks[~np.isfinite(points.xyz).all(1)] = UNMARKED
        centres = _centres(points.xyz[marks == code, :2], -(-_MOST_SITES // len(examples)), card.voxel_size, rng)
        if not centres:
            continue
        away = np.min([np.abs(points.xyz[:, :2] - centre).max(1) for centre in centres], axis=0)
        most, near = _MOST_STUDIED // len(examples), np.isfinite(away + points.xyz[:, 2])
        if near.sum() > most:
            near &= away <= max(np.partition(away[near], most)[most], (_SITE_REACH + MARGIN) * card.voxel_size)
        rows = np.flatnonzero(near)
        surround = Surround(card.voxel_size).add(points.xyz) if card.wide_context else None
        points = points.take(rows)
        result = label_points(Segmenter(card, network, SegmentOptions(objects=False)), points)
        roles, marked, others = _spread(points, marks[rows], result, card, network, code)
        positives.append(marked)
        negatives.append(others)
        for centre in centres:
            own = np.flatnonzero(np.abs(points.xyz[:, :2] - centre).max(1) < (_SITE_REACH + MARGIN) * card.voxel_size)
            if card.by_storey:
                storeys = [own[rows] for rows in storeys_of(points.xyz[own])]
                own = max(storeys, key=lambda storey: np.count_nonzero(roles[storey] == MARKED))
            seen = points.take(own).only(card.attributes)
            seen = replace(seen, surround=surround.around(box_of(seen.xyz)) if surround else None)
            sites.append(
                MarkedSite(seen, roles[own], card.classes.encode(result.nearest_class[own]), rows[own], example.digest)
            )
    if not sites:
        source = examples[0].cloud.name if examples else "teach"
        raise DataError(f"{source}: no point with a position is marked as {classes.names[classes.codes.index(code)]}")
    chosen = [sites[number] for number in sorted(rng.permutation(len(sites))[:_MOST_SITES])]
    return Study(chosen, torch.cat(positives), torch.cat(negatives))


def _centres(marked: np.ndarray, most: int, voxel_size: float, rng: np.random.Generator) -> list[np.ndarray]:
    centres = list[np.ndarray]()
    while len(marked) and len(centres) < most:
        centres.append(rng.choice(marked))
        marked = marked[np.abs(marked - centres[-1]).max(1) > _SITE_REACH * voxel_size]
    return centres


def _spread(
    points: Points, marks: np.ndarray, result: Result, card: Card, network: Network, code: int
) -> tuple[np.ndarray, Tensor, Tensor]:
    """Each point's role once the marks have spread as in the viewer, the marked points' features, and the negatives."""
    classes = card.classes
    answers, marked = result.class_code, np.flatnonzero(marks == code)
    nodes = Nodes.of(points.xyz, np.where(marks == code, marks, answers))
    rows, place = np.unique(np.append(nodes.rows, marked[:: len(marked) // _MOST_MARKS + 1]), return_inverse=True)
    seen = features_of(network, points.only(card.attributes), rows, with_shapes=True)
    features = seen[place[: len(nodes)]]
    positives = torch.from_numpy(seen[place[len(nodes) :]])
    prior = Prior.of(nodes, answers, result.confidence, classes.unknown_code, classes.codes)
    graph = ScanGraph.of(points, nodes, features[:, : -shapes.WIDTH])
    grown = spread(graph, marks, prior).codes == code
    if code not in classes.codes and are_solid(graph, marks == code):  # an outline is taken as it is
        grown[:] = False
    roles = np.where(prior.codes == code, ALREADY, np.where(grown, GROWN, UNSAID))[nodes.node_of]
    roles[marks != UNMARKED] = OTHER
    roles[marks == code] = MARKED
    is_negative = (classes.encode(prior.codes) >= 0) & np.isin(roles[nodes.rows], (OTHER, UNSAID))
    return roles.astype(np.int8), positives, torch.from_numpy(features[is_negative])
