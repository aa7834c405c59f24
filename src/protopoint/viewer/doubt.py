"""Where a label would teach most: the largest stretches of surface on which the answer is in doubt."""

import numpy as np
from numpy import ndarray
from scipy.sparse.csgraph import connected_components

from protopoint.teach.graph import ScanGraph
from protopoint.teach.spread import Spread

_IN_DOUBT = 0.75  # a lead; for a model's own answer, a confidence of 85
_SAME_SURFACE = 1.2  # an edge's cost
_WIDEST = 24  # steps across a place, so that it can be judged at a glance


def doubtful_places(graph: ScanGraph, found: Spread, settled: ndarray, count: int) -> list[ndarray]:
    """The nodes of each, the most telling place first. `settled` nodes, such as those with a label, are in none."""
    doubtful = (found.lead < _IN_DOUBT) & ~settled
    blocks = np.floor(graph.xyz / _WIDEST).astype(np.int64) @ [1 << 48, 1 << 32, 1 << 16]
    keys = np.where(doubtful, blocks + found.codes, -1)
    joined = graph.with_lengths((keys[graph.near] == keys[:, None]) & doubtful[:, None] & (graph.costs < _SAME_SURFACE))
    joined.eliminate_zeros()
    places, place_of = connected_components(joined, directed=False)
    # A point counts for more in a small class, as it does in the mean IoU.
    sizes = graph.nodes.sizes
    rarity = (np.bincount(found.codes, sizes)[found.codes] + 0.01 * sizes.sum()) ** -0.5
    worth = np.bincount(place_of, doubtful * sizes * rarity * (1 - found.lead), places)
    return [np.flatnonzero(place_of == place) for place in np.argsort(-worth)[:count] if worth[place] > 0]
