"""Follows wires through crowns. A voxel can't show that a few of its points lie on one curve, but a catenary can."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy import ndarray

from protopoint.instances.conductors import SURE, conductors, rows_along
from protopoint.segment.labels import Facts, TileLabels
from protopoint.segment.pieces import dots_of
from protopoint.support.sorting import rows_by_group
from protopoint.vocabulary.catenary import Catenary
from protopoint.vocabulary.classes import ASPRS_WIRE

# Lengths are in metres. They were chosen on simulated corridors.
_TOUCHING, _FITTED = 4.0, 40.0  # a wire that comes so close to a tree is fitted this far around
_BEYOND = 25.0  # it is followed so far past its last point, or as far as its span if that is less
_SCATTERS, _GATES = 4.0, (0.1, 0.5)  # a point is on it within so many times its median offset, between these limits
_FEWEST_SURE = 20  # points of wire that must lie as near; a few are often twigs
_ROUNDS = 4
_STEP = 1.0  # between the places at which a tree's points are looked up


def follow_wires(labels: TileLabels, facts: Facts) -> TileLabels:
    """In a survey from the air, the points of trees that lie on a conductor's curve are that conductor's."""
    classes, found = facts.rules.classes, facts.prediction
    if not facts.rules.bands or ASPRS_WIRE not in classes.codes or ASPRS_WIRE in facts.rules.freeze:
        return labels
    wire = classes.codes.index(ASPRS_WIRE)
    on_wires = np.flatnonzero(labels.classes == wire)
    if np.count_nonzero(labels.confidence[on_wires] >= 100 * SURE) < _FEWEST_SURE:
        return labels
    is_tree = facts.free(labels.classes == classes.vegetation[-1])
    in_trees = np.flatnonzero(is_tree if found.taught is None else is_tree & ~found.taught)
    foliage = _search_tree(facts.xyz[found.rows[in_trees]])

    _, pieces = dots_of(facts.xyz[found.rows[on_wires]], labels.confidence[on_wires], wire)
    touching = pieces.dots[_is_within(_TOUCHING, foliage, pieces.dots)]
    is_fitted = _is_within(_FITTED, _search_tree(touching), pieces.dots)
    sure = _search_tree(pieces.dots[pieces.scores >= SURE])
    is_fitted &= _is_within(_FITTED, sure, pieces.dots, _FEWEST_SURE)
    dots, sureness = pieces.dots[is_fitted], pieces.scores[is_fitted]
    groups, _ = conductors(dots, sureness)

    followed = replace(labels, classes=labels.classes.copy(), confidence=labels.confidence.copy())
    for own in rows_by_group(groups + 1)[1:]:
        rows = in_trees[_followed(dots[own], foliage)]
        followed.classes[rows], followed.confidence[rows] = wire, round(100 * sureness[own].mean())
    return followed


def _search_tree(xyz: ndarray) -> Any:
    from scipy.spatial import KDTree  # slow to import, and most surveys have no wire

    return KDTree(xyz, leafsize=64, balanced_tree=False, compact_nodes=False)


def _is_within(reach: float, tree: Any, xyz: ndarray, fewest: int = 1) -> ndarray:
    return np.isfinite(tree.query(xyz, [fewest], distance_upper_bound=reach)[0][:, 0])


def _followed(own: ndarray, tree: Any) -> ndarray:
    """Each round fits the curve again, with the points that were found, and so aims better and reaches farther."""
    found = np.zeros(0, np.intp)
    for _ in range(_ROUNDS):
        found, before = _on_curve(Catenary.fit(np.vstack([own, tree.data[found]])), tree), len(found)
        if len(found) == before:
            break
    return found


def _on_curve(curve: Catenary, tree: Any) -> ndarray:
    """The points that are as close to it as its own are."""
    beyond = min(_BEYOND, curve.span)
    near = rows_along(curve, tree, curve.start - beyond, curve.end + beyond, _STEP)
    _, aside, above = curve.offsets(tree.data[near])
    wide, high = np.clip(_SCATTERS * np.array(curve.girth), *_GATES)
    return near[np.hypot(aside / wide, above / high) < 1]
