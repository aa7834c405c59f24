"""What strokes on a labelled scan change. A correction mends its own patch, and only a new class travels."""

import numpy as np
from numpy import ndarray

from protopoint.teach.graph import ScanGraph
from protopoint.teach.spread import UNMARKED, Marked, Prior, Spread, fitted
from protopoint.viewer.segments import WHOLE, Segments, pieces_alike

_SLIGHT = 0.002  # of a class: the rest of a painted segment may follow if it is no more
_SURER = 0.5  # in the logarithm of the doubt


def spread_strokes(graph: ScanGraph, marks: ndarray, clicked: ndarray, prior: Prior, segments: Segments) -> Spread:
    """`marks` has a code for each point, or UNMARKED. The rows `clicked` were each marked by themselves."""
    marked = Marked.of(graph.nodes, marks)
    if not len(marked.nodes):
        return prior.unchanged()
    disputed = prior.codes[marked.nodes][prior.codes[marked.nodes] != marked.codes]
    found = fitted(graph, marked, prior, dict.fromkeys(disputed.tolist(), 1))
    if not prior.settled:
        return found

    # An outlined object is taken as it is. Its look-alikes are for the user to accept.
    is_marked = marks != UNMARKED
    is_loose = is_marked & (segments.share(is_marked) < WHOLE).take(segments.number)
    settled = list(prior.settled)
    is_correction = np.isin(found.codes, settled) & np.isin(prior.codes, settled)
    follows = ~is_correction & np.isin(found.codes, np.unique(marks[is_loose]))

    answers, segment = found.codes.copy(), segments.number[graph.nodes.rows]
    answers[marked.nodes] = marked.codes
    may_follow = _may_follow_paint(graph, marked, prior, answers, segment)
    follows |= may_follow & _joined(graph, answers, may_follow | (marked.points > 0), marked.nodes)
    # Paint shows how far a patch goes. A click doesn't, so all that is like it and touches it follows.
    if len(clicked := clicked[is_marked[clicked]]):
        follows |= _joined(graph, answers, answers != prior.codes, graph.nodes.node_of[clicked])
    return found.holding((found.codes != prior.codes) & ~follows, prior)


def _may_follow_paint(graph: ScanGraph, marked: Marked, prior: Prior, answers: ndarray, segment: ndarray) -> ndarray:
    """The changed nodes that are unknown, or in a segment of which little is left unpainted.

    Elsewhere, what follows paint is as often wrong as right, even in the painted nodes. So is what the model is much
    surer of.
    """
    moved, sizes = answers != prior.codes, graph.nodes.sizes
    corrected = marked.points * moved
    painted = np.bincount(segment, corrected)[segment]
    left = np.bincount(segment, sizes)[segment] - painted
    is_little = left <= _SLIGHT * np.bincount(prior.codes, sizes)[prior.codes]
    doubt = log_doubt(100 * prior.confidence)
    is_as_doubtful = doubt >= np.bincount(segment, doubt * corrected)[segment] / painted.clip(1) - _SURER
    return moved & ((prior.codes == prior.blank) | ((painted > 0) & is_little & is_as_doubtful))


def _joined(graph: ScanGraph, answers: ndarray, among: ndarray, seeds: ndarray) -> ndarray:
    """The nodes `among` these that hang together with a seed which has their answer."""
    patch = pieces_alike(graph, np.where(among, answers, -1))
    return among & np.isin(patch, patch[seeds])


def log_doubt(confidence: ndarray) -> ndarray:
    """Of a confidence from 0 to 100."""
    return np.log(101.0 - confidence.clip(max=99))
