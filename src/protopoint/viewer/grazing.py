"""Which of the points under a teaching brush the user meant, and which it only grazed."""

from collections.abc import Callable

import numpy as np
from numpy import ndarray

from protopoint.viewer.labelling import Labelling
from protopoint.viewer.strokes import log_doubt
from protopoint.vocabulary.classes import ASPRS_VEGETATION

OffTrail = Callable[[ndarray], ndarray]  # from rows to their distances from the middle of the stroke, in radii
_AIM = 0.35  # of the brush's radius: how far the user's aim spreads
_LEAST_AIM = 0.4  # of the painted points' mean closeness to the middle: a class with less lies only under the rim
_COVER, _DOUBT = 0.2, 0.5  # the powers of a segment's painted share and of the model's doubt, in a point's weight
_LEAST_WEIGHT = 0.45  # of the heaviest class's
_STEPS = 10  # of a walk over the graph
_RIM_DOUBT, _LEAST_PULL = 0.3, -0.15  # what the logarithm of the doubt adds to a rim point's pull, and the limit


def meant_points(labelling: Labelling, painted: ndarray, off_trail: OffTrail, code: int) -> ndarray:
    """First it finds which class the user means to change, and then where that patch ends under the brush's rim."""
    rows, keys = np.flatnonzero(painted), _keys(labelling, code)
    off, doubt = off_trail(rows).clip(max=2), log_doubt(labelling.baseline.confidence[rows])
    is_meant = _is_aimed_at(labelling, painted, keys[rows], off, doubt, code)
    has_it = labelling.codes[rows] == code
    if is_meant.any():
        # The rim has run over the edge where it hangs together with what is outside, or the model is much surer.
        is_core = is_meant & (off <= max(_AIM, off[is_meant].min()))
        pull = _pull(labelling, rows, rows[is_core | has_it], np.isin(keys, keys[rows[is_core]]), off_trail)
        pull += _RIM_DOUBT * (doubt - doubt[is_core].mean())
        is_meant &= is_core | (pull > _LEAST_PULL) | (labelling.codes[rows] == labelling.legend.blank)
    meant = painted.copy()
    meant[rows] = is_meant | has_it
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


def _is_aimed_at(
    labelling: Labelling, painted: ndarray, keys: ndarray, off: ndarray, doubt: ndarray, code: int
) -> ndarray:
    """Which painted points are of the classes that the brush was centred on, above all where the model is in doubt."""
    segments, aim = labelling.footing.segments, np.exp(-np.square(off / _AIM))
    is_disputed = (labelling.codes[painted] != code) | labelling.changed[painted]
    points, aims = np.bincount(keys, is_disputed), np.bincount(keys, is_disputed * aim)
    is_disputed &= (aims >= _LEAST_AIM * aim.mean() * points)[keys]
    cover = segments.share(painted)[segments.number[painted]]
    weights = np.bincount(keys, is_disputed * aim * np.exp(_DOUBT * doubt) * cover**_COVER)
    return is_disputed & (weights[keys] >= _LEAST_WEIGHT * weights.max())


def _pull(labelling: Labelling, rows: ndarray, inner: ndarray, is_alike: ndarray, off_trail: OffTrail) -> ndarray:
    """Where a random walk from each of the painted `rows` ends: 1 at an `inner` one, and -1 at their like outside."""
    graph, node_of = labelling.footing.graph, labelling.node_of
    assert graph
    nodes = painted = np.unique(node_of[rows])
    for _ in range(2):
        nodes = np.union1d(nodes, graph.near[nodes])
    points = graph.nodes.rows[nodes]
    is_outside = is_alike[points] & (off_trail(points) > 1) & ~np.isin(nodes, painted)
    ends = np.isin(nodes, node_of[inner]).astype(float) - is_outside
    links, pull = graph.links[nodes][:, nodes], ends
    for _ in range(_STEPS):
        pull = np.where(ends, ends, links @ pull)
    return pull[np.searchsorted(nodes, node_of[rows])]
