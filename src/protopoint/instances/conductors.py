"""Groups a survey's wire points into conductors, one for each span. Lengths are in metres.

A conductor starts as a few points in a row, and grows along the catenary through them. It stops at a support,
because the wire kinks there and a catenary can't.
"""

from itertools import chain
from typing import Any

import numpy as np
from numpy import ndarray

from protopoint.support.sorting import rows_by_group
from protopoint.support.threads import kernel
from protopoint.vocabulary.catenary import Catenary

SURE = 0.9
_FEWEST = 8  # points of a conductor
# How far around a point a row is sought, and the shortest span that is kept. Long spans go first, so that no
# scrap across a support takes their ends. Wide searches are for wires that few pulses hit.
_ROUNDS = (6.0, 60.0), (30.0, 60.0), (6.0, 20.0), (15.0, 20.0), (5.0, 8.0)
_NEIGHBOURS, _IN_A_ROW = 48, 4
# A long span has wide gaps between its phases, and each may be a bundle of wires that lie this close.
_GATES, _GATE_SHARE = (0.25, 0.55), 0.004
_DRIFT = 0.25  # gates
_LONGEST_GAP = 100.0
_CROSSING = 25  # gates: another wire that crosses the curve stays near it for no longer
_STEP = 2.0  # between the places at which points are looked up


def conductors(xyz: ndarray, confidence: ndarray | None = None) -> tuple[ndarray, list[Catenary]]:
    """Each point's conductor, from 0, or -1 for a stray; and the conductors.

    Points whose `confidence` is under SURE are mostly twigs, so they start a conductor only in the last round.
    """
    order = np.lexsort(xyz.T)  # so that the points' own order doesn't matter
    groups, curves = np.full(len(xyz), -1), list[Catenary]()
    for radius, shortest in _ROUNDS:
        left = order[groups[order] < 0]
        if len(left) < _FEWEST:
            break
        from scipy.spatial import KDTree  # slow to import, and most surveys have no wire

        points = xyz[left]
        tree, is_free = KDTree(points), np.ones(len(left), bool)
        is_tried = ~np.isfinite(tree.query(points, [_IN_A_ROW], distance_upper_bound=radius)[0][:, 0])
        if confidence is not None and (radius, shortest) != _ROUNDS[-1]:
            is_tried |= confidence[left] < SURE
        for seed in np.flatnonzero(~is_tried).tolist():
            if is_tried[seed] or len(rows := _in_a_row(points, tree, is_free, seed, radius)) < _IN_A_ROW:
                continue
            is_tried[rows] = True
            rows, curve = _grown(points, tree, is_free, rows)
            if (radius, shortest) != _ROUNDS[-1] and not _follows(curve, points[rows]):
                continue  # a better seed may come; in the last round, a poor fit is safer than a missed wire
            is_tried[rows] = True
            if curve.span >= shortest and len(rows) >= _FEWEST:
                groups[left[rows]], is_free[rows] = len(curves), False
                curves.append(curve)
    return _bridged(xyz, groups, curves) if len(curves) > 1 else (groups, curves)


def _bridged(xyz: ndarray, groups: ndarray, curves: list[Catenary]) -> tuple[ndarray, list[Catenary]]:
    """Joins pieces that one catenary fits. Each alone may be too short to aim across the gap between them."""
    from scipy.spatial import KDTree

    _strays, *members = rows_by_group(groups + 1)
    ends = np.vstack([curve.at(np.array([curve.start, curve.end])) for curve in curves])
    pairs = KDTree(ends).query_pairs(_LONGEST_GAP, output_type="ndarray")
    gaps = ends[pairs[:, 1]] - ends[pairs[:, 0]]
    lefts = np.array([curve.left for curve in curves])[pairs // 2]
    in_line = (np.abs(np.einsum("pea,pa->pe", lefts, gaps[:, :2])) < 2 * _GATES[1]).all(axis=1)
    nearest_first = pairs[in_line][np.linalg.norm(gaps[in_line], axis=1).argsort(kind="stable")] // 2

    owner = np.arange(len(curves))
    for pair in nearest_first:
        first, second = owner[pair].tolist()
        if first == second:
            continue
        rows = np.append(members[first], members[second])
        joint = Catenary.fit(xyz[rows])
        is_end_to_end = joint.span > curves[first].span + curves[second].span
        _, aside, above = joint.offsets(xyz[rows])
        if is_end_to_end and np.hypot(aside, above).max() < _gate(joint) and _follows(joint, xyz[rows]):
            members[first], curves[first] = rows, joint
            owner[owner == second] = first
    kept, numbers = np.unique(owner, return_inverse=True)
    return np.append(numbers, -1)[groups], [curves[number] for number in kept]


def _in_a_row(points: ndarray, tree: Any, is_free: ndarray, seed: int, radius: float) -> ndarray:
    """The most points near the seed that lie on one line through it, which is no steeper than 45 degrees."""
    near = np.array(tree.query_ball_point(points[seed], radius, return_sorted=True))
    near = near[is_free[near]]
    near = near[:: len(near) // _NEIGHBOURS + 1]
    offsets = points[near] - points[seed]
    lengths = np.linalg.norm(offsets, axis=1)
    is_end = (lengths > radius / 4) & (np.abs(offsets[:, 2]) < 0.71 * lengths)
    if not is_end.any():
        return near[:0]
    along = offsets[is_end] / lengths[is_end, None] @ offsets.T
    on_line = lengths**2 - along**2 < _GATES[0] ** 2
    return near[on_line[on_line.sum(axis=1).argmax()]]


def _grown(points: ndarray, tree: Any, is_free: ndarray, rows: ndarray) -> tuple[ndarray, Catenary]:
    while True:
        curve = Catenary.fit(points[rows])
        reach = min(4 + 0.6 * curve.span, _LONGEST_GAP)
        found = _near(points, tree, is_free, curve, reach)
        if len(found) <= len(rows) and reach < _LONGEST_GAP:  # it may yet go on beyond a wide gap
            found = _near(points, tree, is_free, curve, min(2.5 * reach, _LONGEST_GAP))
        if len(found) <= len(rows):
            return rows, curve
        rows = found


def _gate(curve: Catenary) -> float:
    return float(np.clip(_GATE_SHARE * curve.span, *_GATES))


def _follows(curve: Catenary, xyz: ndarray) -> bool:
    """Noise and bundles scatter points at random. About a curve that slips from one wire to another, they drift."""
    t, *offsets = curve.offsets(xyz)
    in_order = np.column_stack(offsets)[np.argsort(t)]
    drift = (in_order[1:] * in_order[:-1]).mean(axis=0).sum()  # the variance that neighbours share
    return bool(drift < (_DRIFT * _gate(curve)) ** 2)


def rows_along(curve: Catenary, tree: Any, start: float, stop: float, step: float) -> ndarray:
    """Of the k-d tree's points within a `step` of places on the curve that are a step apart, in order."""
    places = curve.at(np.arange(start, stop, step))
    return np.unique(
        np.fromiter(chain.from_iterable(tree.query_ball_point(places, step, return_sorted=False)), np.intp)
    )


def _near(points: ndarray, tree: Any, is_free: ndarray, curve: Catenary, reach: float) -> ndarray:
    """The free points on the curve, up to `reach` beyond its ends."""
    rows = rows_along(curve, tree, curve.start - reach, curve.end + reach + _STEP, _STEP)
    rows = rows[is_free[rows]]
    t, aside, above = curve.offsets(points[rows])
    gate = _gate(curve)
    on_curve = np.flatnonzero(np.hypot(aside, above) < gate)
    on_curve = on_curve[t[on_curve].argsort()]
    return rows[on_curve[_is_own(t[on_curve], curve.start, curve.end, _CROSSING * gate)]]


@kernel
def _is_own(t: ndarray, start: float, end: float, crossing: float) -> ndarray:
    """Of places in order. Beyond a gap, a short run of points is only another wire that crosses the curve."""
    is_own = np.ones(len(t), np.bool_)
    if len(t) < 2:
        return is_own
    first, gap = 0, max(5, 6 * (t[-1] - t[0]) / (len(t) - 1))
    for last in range(len(t)):
        if last == len(t) - 1 or t[last + 1] - t[last] > gap:
            is_own[first : last + 1] = (t[last] >= start and t[first] <= end) or t[last] - t[first] > crossing
            first = last + 1
    return is_own
