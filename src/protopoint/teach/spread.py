"""Spreads a few marked points over their scan, in a moment. The viewer, `teach` and `train` all learn through this.

A Gaussian process learns how the marks differ from what was believed before, so far from any the old answer stands.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy import ndarray
from scipy.sparse.csgraph import dijkstra

from protopoint.instances.components import components
from protopoint.teach.graph import ScanGraph
from protopoint.teach.nodes import Nodes, at_most
from protopoint.teach.process import Groups, Process

UNMARKED = -1
_MOST_SUPPORTS = 600  # marked nodes that the process is fitted to
_RIDGE = 0.01  # a mark's noise
_PSEUDO_LABELS = 200  # unmarked nodes whose old answers the process is fitted to as well
_PSEUDO_LABEL_NOISE = 0.5
_DISTRUST = 10.0  # multiplies that noise, with each further place in which their class is disputed
_UNEASY = 0.1  # a lead
_FIRMEST = 1.3  # the score of an answer that the model is sure of, where a mark's is 1
_LONE = 0.5  # the score that the first class must beat
_GROUPED = 0.2  # that which any must beat, where a model has cut the scan into groups
_FIRST_SHARE, _GROWTH = 0.0015, 12  # of a class, what one correction may take, and how each further one multiplies that
_MOST_PLACES = 12  # by then nothing is held back
_APART = 8  # steps between marks that count as separate
_SOLID = 0.5  # of the points around the marks, the share that is marked too


@dataclass(frozen=True)
class Prior:
    """What was believed of each node before any mark."""

    codes: ndarray
    confidence: ndarray  # 0 to 1
    blank: int  # the code for no class
    settled: Collection[int]  # the classes that were there before, between which a mark is a correction
    groups: Groups | None = None  # for a scan with no labels to start from

    @staticmethod
    def of(nodes: Nodes, codes: ndarray, confidence: ndarray, blank: int, settled: Collection[int]) -> "Prior":
        """From a code for each point, and a confidence from 0 to 100."""
        return Prior(codes[nodes.rows].astype(np.int32), nodes.mean(confidence)[:, 0] / 100, blank, settled)

    @property
    def firmness(self) -> ndarray:
        sure = np.where(self.codes == self.blank, 0.5, self.confidence).clip(0.52, 0.995)
        return (_FIRMEST * np.sqrt(np.log(sure / (1 - sure)) / np.log(199))).astype(np.float32)

    def unchanged(self) -> "Spread":
        return Spread(self.codes, self.firmness)


@dataclass(frozen=True)
class Spread:
    """By node."""

    codes: ndarray
    lead: ndarray  # of that class over the next: about 0 in doubt, and 1 at a mark

    def holding(self, held: ndarray, prior: Prior) -> "Spread":
        """These nodes keep their old answers, in doubt."""
        return Spread(np.where(held, prior.codes, self.codes), np.where(held, 0, self.lead))


@dataclass(frozen=True)
class Marked:
    """The nodes that hold marks, each with its commonest code."""

    nodes: ndarray
    codes: ndarray
    points: ndarray  # (M,) how many points of every node are marked

    @staticmethod
    def of(nodes: Nodes, marks: ndarray) -> "Marked":
        rows = np.flatnonzero((marks != UNMARKED) & (nodes.node_of >= 0))
        node_of = nodes.node_of[rows].astype(np.int64)
        pairs, counts = np.unique(node_of << 16 | marks[rows], return_counts=True)
        pairs = pairs[np.argsort(-counts, kind="stable")]
        marked, first = np.unique(pairs >> 16, return_index=True)
        return Marked(marked, pairs[first] & 0xFFFF, np.bincount(node_of, minlength=len(nodes)))

    def thinned(self, xyz: ndarray, most: int) -> "Marked":
        """One node of each class in each cell of a grid, so that a lone click survives beside a wide stroke."""
        if len(self.nodes) <= most:
            return self
        voxels = at_most(xyz[self.nodes].astype(np.float64), most * 3 // 4)
        shuffled = np.random.default_rng(0).permutation(len(self.nodes))
        order = voxels.order[shuffled]
        keys = voxels.voxel_of[shuffled].astype(np.int64) << 16 | self.codes[order]
        kept = order[np.unique(keys, return_index=True)[1]]
        return Marked(self.nodes[kept], self.codes[kept], self.points)


def are_solid(graph: ScanGraph, marked: ndarray) -> bool:
    """Of a bool for each point. Scattered marks stand for what they lie on, and solid ones outline it."""
    share = graph.nodes.mean(marked)[:, 0]
    return bool(share[graph.near[share > 0]].mean() > _SOLID)


def spread(graph: ScanGraph, marks: ndarray, prior: Prior) -> Spread:
    """For a lesson, which should carry over to other places. `marks` has a code for each point, or UNMARKED."""
    marked = Marked.of(graph.nodes, marks)
    if not len(marked.nodes):
        return prior.unchanged()
    places = _places_corrected(graph, marked, prior)
    found = fitted(graph, marked, prior, places)
    return found.holding(_held_back(graph, marked, prior, places, found.codes, found.lead), prior)


def fitted(graph: ScanGraph, marked: Marked, prior: Prior, places: dict[int, int]) -> Spread:
    """The process's own answers. `places` says, for each class that the marks dispute, in how many places they do."""
    codes = np.union1d(prior.codes, marked.codes)
    scores = np.zeros((len(graph), len(codes)), np.float32)
    scores[np.arange(len(graph)), codes.searchsorted(prior.codes)] = _to_beat(prior, len(codes) - 1)
    supports = marked.thinned(graph.xyz, _MOST_SUPPORTS)
    wanted = (supports.codes[:, None] == codes) * np.maximum(scores[supports.nodes], 1)
    changes = wanted - scores[supports.nodes].clip(min=0)
    process = Process(graph, supports.nodes, changes, _RIDGE, prior.groups)

    # Fit again, with the pseudo-labels that the first fit would overturn or put in doubt. Each asks for no change.
    candidates = _pseudo_labelled(graph, marked, prior, places)
    if len(candidates):
        after, lead = _best(scores[candidates] + process.at(candidates), codes)
        at_risk = (after != prior.codes[candidates]) | (lead < _UNEASY)
        pseudo = candidates[at_risk][:_PSEUDO_LABELS]
        changes = np.vstack([changes, np.zeros((len(pseudo), len(codes)))])
        pseudo_noise = [_pseudo_label_noise(places.get(code, 0)) for code in prior.codes[pseudo].tolist()]
        noise = np.append(np.full(len(supports.nodes), _RIDGE), pseudo_noise)
        process = Process(graph, np.append(supports.nodes, pseudo), changes, noise)

    return Spread(*_best(scores + process.everywhere(), codes))


def _to_beat(prior: Prior, classes: int) -> ndarray | float:
    """The old answers' scores."""
    if (prior.codes != prior.blank).any():
        return prior.firmness
    if prior.groups:
        return _GROUPED
    # With nothing to go by, the classes share out the whole scan; but a lone class takes only what is like it.
    return -1 if classes > 1 else _LONE


def spread_samples(graph: ScanGraph, marks: ndarray) -> Spread:
    """For marks that are all there is to go by, and are samples from all over each class.

    A small class then has its marks closer together than a large one, and would overgrow it. So a class also pays
    for ground on which, at its own rate, it should have had marks and has none.
    """
    marked = Marked.of(graph.nodes, marks).thinned(graph.xyz, 2 * _MOST_SUPPORTS)
    codes, column = np.unique(marked.codes, return_inverse=True)
    scores = 4.3 * Process(graph, marked.nodes, marked.codes[:, None] == codes, _RIDGE).everywhere()
    sizes = np.bincount(scores.argmax(1), minlength=len(codes))
    paths, region, height = graph.with_lengths(graph.costs**2 + 0.01), graph.regions[1], graph.xyz[:, 2]
    for index, size in enumerate(sizes):
        own = marked.nodes[column == index]
        rate = len(own) / (size + len(own))
        found, expected = np.bincount(region[own], minlength=len(graph)), rate * np.bincount(region, None, len(graph))
        low, high = height[own].min(), height[own].max()
        beyond = np.maximum(low - height, height - high).clip(min=0) / (2 * (high - low) / len(own) + 0.5)
        walk = np.minimum(dijkstra(paths, False, own, min_only=True, limit=300), 300)
        scores[:, index] += 1.9 * np.log((found + 1) / (expected + 1))[region] - 1.1 * np.log(rate)
        scores[:, index] -= 2 * np.log1p(beyond) + 1.2 * np.log1p(walk)
    odds = np.exp(scores - scores.max(1, keepdims=True))
    return Spread(*_best(graph.smoothed(odds / odds.sum(1, keepdims=True), 10), codes))


def _places_corrected(graph: ScanGraph, marked: Marked, prior: Prior) -> dict[int, int]:
    """For each class, in how many separate places the marks dispute it."""
    nodes = marked.nodes[marked.codes != prior.codes[marked.nodes]]
    old = prior.codes[nodes]
    return {
        code: min(int(components(graph.xyz[nodes[old == code]], _APART).max()) + 1, _MOST_PLACES)
        for code in set(old.tolist())
    }


def _pseudo_labelled(graph: ScanGraph, marked: Marked, prior: Prior, places: dict[int, int]) -> ndarray:
    """Some nodes of each class, away from the marks, whose old answers may serve as weak labels.

    Without them, a window marked on one wall would take every wall.
    """
    region = graph.regions[2]
    nodes = np.flatnonzero(~np.isin(region, region[marked.nodes]) & np.isin(prior.codes, list(prior.settled)))
    codes = prior.codes[nodes]
    # Most are of the classes that the marks dispute.
    weights = (1 + 2 * np.isin(codes, list(places))) * np.bincount(codes)[codes] ** -0.7
    draws = np.random.default_rng(0).exponential(size=len(graph))[nodes] / weights
    return nodes[np.argsort(draws)[: 4 * _PSEUDO_LABELS]]


def _pseudo_label_noise(places: int) -> float:
    """A class's old answers count for less once it has been corrected in several `places`."""
    return _PSEUDO_LABEL_NOISE * _DISTRUST ** max(places - 1, 0)


def _best(scores: ndarray, codes: ndarray) -> tuple[ndarray, ndarray]:
    rows, best = np.arange(len(scores)), scores.argmax(1)
    top, scores[rows, best] = scores[rows, best], -np.inf
    return codes[best], np.minimum(top - scores.max(1), 1)


def _held_back(
    graph: ScanGraph, marked: Marked, prior: Prior, places: dict[int, int], answers: ndarray, lead: ndarray
) -> ndarray:
    """The nodes that keep their old answer after all: one correction is no proof that a class is wrong elsewhere.
    Each further place in which it was corrected lets more of it go."""
    settled, held = list(prior.settled), np.zeros(len(graph), bool)
    moved = (answers != prior.codes) & np.isin(answers, settled) & np.isin(prior.codes, settled)
    unmarked = graph.nodes.sizes - marked.points
    for code in np.unique(prior.codes[moved]):
        own = prior.codes == code
        allowed = _FIRST_SHARE * _GROWTH ** max(places.get(code, 0) - 1, 0) * (unmarked * prior.confidence)[own].sum()
        nodes = np.flatnonzero(moved & own)
        nodes = nodes[np.argsort(-lead[nodes], kind="stable")]
        held[nodes[np.cumsum(unmarked[nodes]) > allowed]] = True
    return held
