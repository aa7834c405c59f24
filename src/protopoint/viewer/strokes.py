"""What strokes on a labelled scan change. A correction mends its own patch, and only a new class travels."""

import numpy as np
from numpy import ndarray

from protopoint.teach.graph import ScanGraph
from protopoint.teach.spread import UNMARKED, Marked, Prior, Spread, fitted
from protopoint.viewer.segments import Segments, pieces_alike

_WHOLE = 0.9  # of a segment: with so much marked, the user has outlined it
_SMALL = 6  # times its corrected points: a segment that is no larger may follow them
_SURER = 0.5  # in the logarithm of the doubt


def spread_strokes(graph: ScanGraph, marks: ndarray, prior: Prior, segments: Segments) -> Spread:
    """`marks` has a code for each point, or UNMARKED."""
    marked = Marked.of(graph.nodes, marks)
    if not len(marked.nodes):
        return prior.unchanged()
    disputed = prior.codes[marked.nodes][prior.codes[marked.nodes] != marked.codes]
    found = fitted(graph, marked, prior, dict.fromkeys(disputed.tolist(), 1))
    if not prior.settled:
        return found

    # An outlined object is taken as it is. Its look-alikes are for the user to accept.
    is_marked = marks != UNMARKED
    is_loose = is_marked & (segments.share(is_marked) < _WHOLE).take(segments.number)
    settled = list(prior.settled)
    is_correction = np.isin(found.codes, settled) & np.isin(prior.codes, settled)
    follows = ~is_correction & np.isin(found.codes, np.unique(marks[is_loose]))
    follows |= _rest_of_patches(graph, marked, prior, found.codes, segments.number[graph.nodes.rows])
    return found.holding((found.codes != prior.codes) & ~follows, prior)


def _rest_of_patches(graph: ScanGraph, marked: Marked, prior: Prior, answers: ndarray, segment: ndarray) -> ndarray:
    """The changed nodes that hang together with marks which make the same change, in a small segment or an unknown one.

    In a large segment, what follows a correction is as often wrong as right. So is what the model is much surer of.
    """
    answers = answers.copy()
    answers[marked.nodes] = marked.codes
    moved, is_unknown = answers != prior.codes, prior.codes == prior.blank
    segment = np.where(is_unknown, 0, segment)  # what is unknown is often cut up
    corrected = marked.points * moved
    painted = np.bincount(segment, corrected)
    is_small = np.bincount(segment, graph.nodes.sizes) <= _SMALL * painted
    doubt = log_doubt(100 * prior.confidence)
    usual_doubt = np.bincount(segment, doubt * corrected) / painted.clip(1)
    may_follow = is_unknown | (is_small[segment] & (doubt >= usual_doubt[segment] - _SURER)) | (corrected > 0)

    patch = pieces_alike(graph, np.where(moved & may_follow, segment.astype(np.int64) << 16 | answers, -1))
    return np.isin(patch, patch[corrected > 0])


def log_doubt(confidence: ndarray) -> ndarray:
    """Of a confidence from 0 to 100."""
    return np.log(101.0 - confidence)
