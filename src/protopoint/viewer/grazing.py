"""Which of the points under a teaching brush the user meant, and which it only grazed."""

from collections.abc import Callable

import numpy as np
from numpy import ndarray

from protopoint.teach.graph import ScanGraph
from protopoint.viewer.labelling import Labelling
from protopoint.viewer.strokes import log_doubt
from protopoint.vocabulary.classes import ASPRS_VEGETATION

OffTrail = Callable[[ndarray], ndarray]  # from rows to their distances from the middle of the stroke, in radii
_AIM = 0.35  # of the brush's radius: how far the user's aim spreads
_LEAST_AIM = 0.4  # of the painted points' mean closeness to the middle: a class with less lies only under the rim
_COVER, _DOUBT = 0.2, 0.5  # the powers of a segment's painted share and of the model's doubt, in a point's weight
_LEAST_WEIGHT = 0.45  # of the heaviest class's
_AROUND = 6  # links of the graph from the paint, within which the patch's edge is looked for
_STEPS = 10  # of a walk over the graph
_RIDGE = 0.03  # of the looks' mean variance
_SURFACE_SCALE = 3  # of a graph's regions
_LARGE = 1000  # painted points; the fewer there are, the less a stroke can break, and the more of its rim is taken
# The weights in a rim point's score. They were fitted to strokes as in benchmarks/strokes.py, on the train scans.
_LEEWAY, _PER_SIZE, _PER_RADIUS, _PER_DOUBT = 19.8, 1.9, 5.9, 1.7
_PER_PULL, _PER_LOOK, _PER_COVER = 4.3, 4.1, 3.3


def meant_points(labelling: Labelling, painted: ndarray, off_trail: OffTrail, code: int) -> ndarray:
    """First it finds which class the user means to change, and then where that patch ends under the brush's rim."""
    rows, keys = np.flatnonzero(painted), _keys(labelling, code)
    off = off_trail(rows).clip(max=2)
    is_aimed = _is_aimed_at(labelling, painted, keys[rows], off, code)
    meant = painted & (labelling.codes == code)
    if is_aimed.any():
        aimed, off = rows[is_aimed], off[is_aimed]
        is_middle = off <= max(_AIM, off.min())
        is_alike = np.isin(keys, np.unique(keys[aimed])) & (labelling.codes != code)
        likeness = _likeness_to(labelling, aimed[is_middle], rows, is_alike, off_trail, code)
        doubt = log_doubt(labelling.baseline.confidence[aimed])
        leeway = _LEEWAY - _PER_SIZE * np.log(min(len(aimed), _LARGE))
        score = leeway + likeness[labelling.node_of[aimed]] - _PER_RADIUS * off
        score += _PER_DOUBT * (doubt - doubt[is_middle].mean())
        meant[aimed] |= is_middle | (score > 0) | (labelling.baseline.codes[aimed] == labelling.legend.blank)
    return meant


def _keys(labelling: Labelling, code: int) -> ndarray:
    """What counts as one class. In a scan with no labels to start from, each object and surface does.

    What was corrected to `code` before counts as its old class, so that a further dab on it is not for its neighbours.
    """
    if labelling.baseline.origin == "none":
        return labelling.footing.segments.number
    codes = np.where(labelling.codes == code, labelling.baseline.codes, labelling.codes)
    is_plant = np.isin(codes, ASPRS_VEGETATION) & labelling.legend.asprs  # its bands go only by height
    return np.where(is_plant, ASPRS_VEGETATION[0], codes)


def _is_aimed_at(labelling: Labelling, painted: ndarray, keys: ndarray, off: ndarray, code: int) -> ndarray:
    """Which painted points are of the classes that the brush was centred on, above all where the model is in doubt."""
    segments, aim = labelling.footing.segments, np.exp(-np.square(off / _AIM))
    is_disputed = (labelling.codes[painted] != code) | labelling.changed[painted]
    points, aims = np.bincount(keys, is_disputed), np.bincount(keys, is_disputed * aim)
    is_disputed &= (aims >= _LEAST_AIM * aim.mean() * points)[keys]
    cover = segments.share(painted)[segments.number[painted]]
    doubt = log_doubt(labelling.baseline.confidence[painted])
    weights = np.bincount(keys, is_disputed * aim * np.exp(_DOUBT * doubt) * cover**_COVER)
    return is_disputed & (weights[keys] >= _LEAST_WEIGHT * weights.max())


def _likeness_to(
    labelling: Labelling, middle: ndarray, painted: ndarray, is_alike: ndarray, off_trail: OffTrail, code: int
) -> ndarray:
    """By node: how much it goes with the stroke's `middle` rows, and not with their like outside the brush."""
    graph, node_of, codes = labelling.footing.graph, labelling.node_of, labelling.codes
    assert graph
    is_painted = np.zeros(len(graph), bool)
    is_painted[node_of[painted]] = True
    is_near = is_painted.copy()
    for _ in range(_AROUND):
        is_near[graph.near[is_near]] = True
    nodes = np.flatnonzero(is_near)
    points = graph.nodes.rows[nodes]
    is_outside = is_alike[points] & (off_trail(points) > 1) & ~is_painted[nodes]
    is_middle, has_code = np.isin(nodes, node_of[middle]), codes[points] == code

    region, counts = graph.regions[_SURFACE_SCALE], is_alike[graph.nodes.rows]
    cover = (np.bincount(region, counts & is_painted) / np.bincount(region, counts).clip(1))[region]
    likeness = _PER_COVER * (cover - cover[node_of[middle]].mean())
    likeness[nodes] += _PER_PULL * _pull(graph, nodes, is_middle | (has_code & is_painted[nodes]), is_outside)
    likeness[nodes] += _PER_LOOK * _look(graph.looks[nodes], is_middle | has_code, is_outside)
    return likeness


def _pull(graph: ScanGraph, nodes: ndarray, is_inside: ndarray, is_outside: ndarray) -> ndarray:
    """Where a random walk from each of the `nodes` ends: 1 inside, and -1 outside."""
    ends = is_inside.astype(float) - is_outside
    links, pull = graph.links[nodes][:, nodes], ends
    for _ in range(_STEPS):
        pull = np.where(ends, ends, links @ pull)
    return pull


def _look(looks: ndarray, is_inside: ndarray, is_outside: ndarray) -> ndarray:
    """A ridge regression on the looks: about 0 for what is like the inside, and -2 for what is like the outside."""
    if not is_outside.any():
        return np.zeros(len(looks))
    sides = is_inside / is_inside.sum() / 2, is_outside / is_outside.sum() / 2
    weights = sides[0] + sides[1]
    looks = looks - weights @ looks
    covariance = (looks.T * weights) @ looks
    ridge = _RIDGE * covariance.diagonal().mean() + 1e-6
    slope = np.linalg.solve(covariance + ridge * np.eye(len(covariance)), (sides[0] - sides[1]) @ looks)
    return (looks @ slope - 1).clip(-3, 0.5)
