"""Which point of a file of predictions is which of the truth, as COPC and many tools reorder them."""

import logging

import numpy as np

from protopoint.errors import DataError
from protopoint.io.las.header import COPC_INFO, LasHeader
from protopoint.vocabulary.cloud import PointCloud

log = logging.getLogger("protopoint")
_ROUNDING = 0.011  # a tool may store centimetres


def in_order_of(truth: PointCloud, cloud: PointCloud, name: str) -> PointCloud:
    """`cloud`, with its points where the truth, which has as many and is called `name`, has them."""
    xyz, finite = [cloud.xyz, truth.xyz], np.isfinite(truth.xyz).all(axis=1)
    if finite.any() and not finite.all() and np.isfinite(cloud.xyz).all():  # as our LAS writer places them
        xyz[1] = np.where(finite[:, None], truth.xyz, truth.xyz[finite.argmax()])
    # One may be the other, rounded to a LAS file's grid.
    grids: list = [each.source.grid for each in (cloud, truth) if isinstance(each.source, LasHeader)]
    for grid in grids or [None]:
        theirs, ours = (np.nan_to_num(np.rint((v - grid[1]) / grid[0]) if grid else v, nan=np.inf) for v in xyz)
        times = [each.fields.get("gps_time", 0) for each in (cloud, truth)]
        if np.array_equal(theirs, ours) and (np.ndim(times[0]) != np.ndim(times[1]) or np.all(times[0] == times[1])):
            return cloud
        orders = [np.lexsort(theirs.T), np.lexsort(ours.T)]
        if np.array_equal(places := theirs[orders[0]], ours[orders[1]]):
            doubtful = _order_duplicates(cloud, truth, orders, places)
            rows = np.empty(len(cloud), np.intp)
            rows[orders[1]] = orders[0]
            if doubtful and (np.diff(rows) < 0).any():
                message = "%s: %d points differ from another only in their class, and are paired in the order they come"
                log.warning(message, cloud.name, doubtful)
            return cloud.select(rows)
    is_copc = isinstance(cloud.source, LasHeader) and cloud.source.find(COPC_INFO)
    if is_copc or not _shifted(cloud.xyz, truth.xyz):
        raise DataError(f"{cloud.name}: its points are not those of {name}, neither in the same order nor in place")
    return cloud


def _order_duplicates(cloud: PointCloud, truth: PointCloud, orders: list[np.ndarray], places: np.ndarray) -> int:
    """Reorders points at one place by the attributes that both files agree on. Counts those whose pairing matters."""
    repeats = np.append(False, (places[1:] == places[:-1]).all(axis=1))
    tied = np.flatnonzero(repeats | np.roll(repeats, -1))
    rows, place = [order[tied] for order in orders], np.cumsum(~repeats)[tied]
    keys = [place], [place]
    for theirs, ours in zip(_marks(cloud, cloud.fields.get("input_class")), _marks(truth, truth.label), strict=True):
        if theirs is not None and ours is not None:
            theirs, ours = np.nan_to_num(theirs[rows[0]]), np.nan_to_num(ours[rows[1]])
            if np.array_equal(theirs[np.lexsort((theirs, place))], ours[np.lexsort((ours, place))]):
                keys[0].insert(0, theirs)
                keys[1].insert(0, ours)
    for order, own, key in zip(orders, rows, keys, strict=True):
        order[tied] = own[np.lexsort(key)]

    _, twins = np.unique(np.column_stack(keys[1])[np.lexsort(keys[1])], axis=0, return_inverse=True)
    mixed = []
    for each, order in zip((cloud, truth), orders, strict=True):
        label = np.zeros(len(tied)) if each.label is None else each.label[order[tied]]
        mixed.append(np.isin(twins, twins[1:][(np.diff(twins) == 0) & (label[1:] != label[:-1])]))
    return int(np.count_nonzero(mixed[0] & mixed[1]))


def _marks(cloud: PointCloud, old_label: np.ndarray | None) -> list[np.ndarray | None]:
    left_out = ~np.isfinite(cloud.xyz).all(axis=1) | (cloud.fields.get("withheld", 0) != 0)
    named = [cloud.fields.get(name) for name in ("gps_time", "point_source_id")]
    return [left_out, *named, cloud.return_number, cloud.intensity, old_label]


def _shifted(theirs: np.ndarray, ours: np.ndarray) -> bool:
    """Whether they are the same points in the same order, allowing for another origin and for float32."""
    sample = slice(None, None, len(ours) // 10_000 + 1)
    theirs, shift = theirs[sample], theirs[sample] - ours[sample]
    placed = np.isfinite(shift).all(axis=1)
    if not placed.any():
        return True
    theirs, shift = theirs[placed], shift[placed]
    tolerance = _ROUNDING + 2 * np.abs(np.spacing(theirs.astype(np.float32)))
    return bool((np.abs(shift - np.median(shift, axis=0)) <= tolerance).all(axis=1).mean() >= 0.99)
