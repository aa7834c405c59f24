"""Statistics of the points that share a value, such as an object's id, with no sorting or copying of the points."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.support.threads import kernel


class Summary(NamedTuple):
    """For each group. NaN spoils a mean, and is left out of the other two."""

    mean: ndarray
    least: ndarray
    most: ndarray


class Groups:
    """The distinct `values`, rising; the `sizes` of their groups; and each point's `row` in those two."""

    def __init__(self, values: ndarray) -> None:
        # Neighbours in a file mostly share their value, so only the first of each run is looked up.
        starts = np.flatnonzero(np.append(len(values) > 0, values[1:] != values[:-1]))
        lengths = np.diff(starts, append=len(values))
        self.values = np.unique(values[starts])
        row_of_run = np.searchsorted(self.values, values[starts]).astype(np.int32)
        self.sizes = np.bincount(row_of_run, lengths).astype(np.int64)
        self.row = row_of_run.repeat(lengths)

    def summary(self, values: ndarray) -> Summary:
        total, least, most = _summed(values, self.row, len(self.values))
        is_empty = least > most
        least[is_empty] = most[is_empty] = np.nan
        return Summary(total / self.sizes, least, most)

    def commonest(self, codes: ndarray) -> ndarray:
        """Of equally common codes, the lowest."""
        if not len(codes):
            return codes
        kinds = Groups(codes)
        return kinds.values[_votes(self.row, len(self.values), kinds.row, len(kinds.values)).argmax(axis=1)]


@kernel
def _summed(values: ndarray, row: ndarray, count: int) -> tuple[ndarray, ndarray, ndarray]:
    total, least, most = np.zeros(count), np.full(count, np.inf), np.full(count, -np.inf)
    for i in range(len(row)):
        group, value = np.uintp(row[i]), np.float64(values[i])
        total[group] += value
        least[group] = value if value < least[group] else least[group]  # with no branch to mispredict
        most[group] = value if value > most[group] else most[group]
    return total, least, most


@kernel
def _votes(row: ndarray, rows: int, column: ndarray, columns: int) -> ndarray:
    votes = np.zeros((rows, columns), np.int64)
    for i in range(len(row)):
        votes[row[i], column[i]] += 1
    return votes
