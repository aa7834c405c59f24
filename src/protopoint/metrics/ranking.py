"""Positives and negatives ranked by a float32 score, for ROC and precision-recall curves."""

import numpy as np


class Ranking:
    """Counts per distinct score: exact up to `capacity` of them, and then the scores lose their last bits.

    A histogram with fixed bins would do badly here: softmax scores crowd within 1e-6 of a bound.
    """

    def __init__(self, capacity: int = 1 << 21) -> None:
        self.capacity = capacity
        self._dropped_bits = 0
        self._keys = np.zeros(0, np.int64)  # the score's rank among all floats, doubled, plus 1 if positive
        self._counts = np.zeros(0, np.int64)
        self._waiting: list[np.ndarray] = []
        self._waiting_count = 0

    def add(self, score: np.ndarray, positive: np.ndarray) -> None:
        for start in range(0, len(score), self.capacity):
            part = slice(start, start + self.capacity)
            self._waiting.append(_float_rank(score[part]) << 1 | positive[part])
            self._waiting_count += len(self._waiting[-1])
            if self._waiting_count >= self.capacity:
                self._merge()

    def found(self) -> tuple[np.ndarray, np.ndarray]:
        """True and false positives so far, as the threshold falls past each score. Both start at 0."""
        self._merge()
        keys, counts = self._keys[::-1], self._counts[::-1]
        last_of_its_score = np.diff(keys >> 1, append=np.iinfo(np.int32).min - 1) != 0
        true = np.cumsum(counts * (keys & 1))[last_of_its_score]
        false = np.cumsum(counts)[last_of_its_score] - true
        return np.append(0, true), np.append(0, false)

    def _merge(self) -> None:
        if not self._waiting:
            return
        keys, counts = np.unique(np.concatenate(self._waiting), return_counts=True)
        self._waiting, self._waiting_count = [], 0
        self._tally(np.concatenate([self._keys, keys]), np.concatenate([self._counts, counts]))
        while len(self._keys) > self.capacity:
            self._dropped_bits += 1
            self._tally(self._keys, self._counts)

    def _tally(self, keys: np.ndarray, counts: np.ndarray) -> None:
        kept_bits = ~(((1 << self._dropped_bits) - 1) << 1)
        self._keys, row = np.unique(keys & kept_bits, return_inverse=True)
        self._counts = np.bincount(row, weights=counts).astype(np.int64)


def precision_of(true: np.ndarray, false: np.ndarray) -> np.ndarray:
    """Along `Ranking.found()`. The curve starts at precision 1, as in scikit-learn and ScanNet."""
    return np.append(1.0, true[1:] / (true[1:] + false[1:]))


def _float_rank(score: np.ndarray) -> np.ndarray:
    """Integers in the order of the floats. NaN ranks lowest."""
    bits = np.fmax(score, -np.inf).astype(np.float32).view(np.int32).astype(np.int64)
    return np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)
