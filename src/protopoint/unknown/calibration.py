"""Confidence and unknown thresholds, as measured on places that the network did not train on."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from protopoint.errors import SettingError
from protopoint.settings import Settings

DEFAULT_FALSE_ALARM = 0.01
RATES = (0.0001, 0.0003, 0.001, 0.003, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)
FAMILIARITY = "familiarity"  # the default score, and the only one that is judged against its scan
FAMILIAR = 0.0  # its value on points that are never unknown
_ORDINARY = (0.5, 0.7, 0.9)  # quantiles, since an unfamiliar scan's scores spread wider too
_FAR_OUT = 2.0  # above the median: such points are left out, or a large unknown thing would make itself ordinary
_WHOLE_RATE = 0.003  # a whole thing needs this threshold, since a mistake then marks up to four times as much
_FEWEST_TO_JUDGE, _SAMPLE = 500, 50_000  # voxels
_SCORE_BITS = np.uint32(0xFFFFF000)  # 11 bits of mantissa are plenty, and LAZ packs the zeros quickly
_BINS = 40
_TABLE = 1024
_WIDEST_MARGIN = 1e4
# The score that each of RATES of the known points exceed
Thresholds = Annotated[tuple[float, ...], Field(min_length=len(RATES), max_length=len(RATES))]


class Standard(NamedTuple):
    """What one scan's points are held to."""

    ordinary: float  # the score of its usual point, which becomes 0
    threshold: float
    whole_bar: float = np.inf  # a thing that scores more is judged as a whole

    def relative(self, scores: np.ndarray) -> np.ndarray:
        return rounded(scores - np.float32(self.ordinary) * (scores != FAMILIAR))


class Calibration(Settings):
    margins: tuple[Annotated[float, Field(ge=0, le=_WIDEST_MARGIN)], ...] = Field((0.0,), min_length=1)
    accuracies: tuple[Annotated[float, Field(ge=0, le=1)], ...] = (0.5,)  # of points with those margins
    thresholds: dict[str, Thresholds] = Field(default_factory=dict)  # by method
    ordinary: float | None = None  # for a scan too small to tell its own; None: a score is the point's alone
    leeway: float = Field(0.0, ge=0)  # how far the threshold may rise, so that no more than the rate is marked

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.margins) != len(self.accuracies):
            raise ValueError("margins and accuracies differ in length")
        return self

    def confidence(self, margin: np.ndarray) -> np.ndarray:
        table, per_unit = _confidence_table(self.margins, self.accuracies)
        return table.take(np.fmin(margin * np.float32(per_unit), _TABLE - 1).astype(np.int32))

    def threshold(self, method: str, false_alarm: float | None) -> float:
        rate = _rate(false_alarm)
        return float(np.interp(np.log(rate), np.log(RATES), self.thresholds[method])) if rate else np.inf

    def is_relative(self, method: str) -> bool:
        return method == FAMILIARITY and self.ordinary is not None

    def standard(
        self, seen: Sequence[tuple[np.ndarray, np.ndarray]], method: str, false_alarm: float | None
    ) -> Standard:
        """For a scan of which these parts were `seen`: their voxels' scores, and numbers of points."""
        threshold, rate = self.threshold(method, false_alarm), _rate(false_alarm)
        if not self.is_relative(method):
            return Standard(0.0, threshold)
        standard = Standard(self.ordinary or 0.0, threshold, self.threshold(method, _WHOLE_RATE))
        if sum(len(scores) for scores, _ in seen) < _FEWEST_TO_JUDGE:
            return standard
        scores, points = map(np.concatenate, zip(*seen, strict=True))
        standard = standard._replace(ordinary=ordinary_of(scores))
        marked = np.flatnonzero((scores := standard.relative(scores)) > threshold)
        marked = marked[np.argsort(-scores[marked])]
        too_many = scores[marked[points[marked].cumsum() > rate * points.sum()]]
        return standard._replace(threshold=min(float(too_many.max(initial=threshold)), threshold + self.leeway))


def rounded(scores: np.ndarray) -> np.ndarray:
    return (np.asarray(scores, np.float32).view(np.uint32) & _SCORE_BITS).view(np.float32)


def _rate(false_alarm: float | None) -> float:
    rate = DEFAULT_FALSE_ALARM if false_alarm is None else false_alarm
    if not 0 <= rate < 1:
        raise SettingError(f"the false-alarm rate is a share from 0 up to 1, such as 0.01, not {rate:g}")
    return rate


def ordinary_of(scores: np.ndarray) -> float:
    """From those of a scan's voxels."""
    sample = scores[:: len(scores) // _SAMPLE + 1]
    return float(np.quantile(sample[sample <= np.median(sample) + _FAR_OUT], _ORDINARY).mean())


@lru_cache(16)
def _confidence_table(margins: tuple[float, ...], accuracies: tuple[float, ...]) -> tuple[np.ndarray, float]:
    steps = np.linspace(0, max(margins[-1], 1e-3), _TABLE)
    return np.rint(100 * np.interp(steps, margins, accuracies)).astype(np.uint8), 1 / steps[1]


def fit_confidence(margin: np.ndarray, correct: np.ndarray) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Isotonic regression of accuracy on the margin. Bins are finer where the mistakes are."""
    order = np.argsort(margin)
    edges = np.unique((np.linspace(0, 1, _BINS + 1) ** 2 * len(order)).astype(int) // 30 * 30)[1:-1]
    pools: list[np.ndarray] = []  # (points, summed margin, right answers)
    for rows in np.split(order, edges):
        summed = np.minimum(margin[rows], _WIDEST_MARGIN).sum(dtype=float)
        pools.append(np.array([len(rows), summed, correct[rows].sum()]))
        while len(pools) > 1 and pools[-2][2] / pools[-2][0] > pools[-1][2] / pools[-1][0]:
            pools.append(pools.pop() + pools.pop())
    points, margins, right = np.array(pools).T
    # By the rule of succession, a few points that are all right promise less than certainty.
    return tuple((margins / points).tolist()), tuple(np.maximum.accumulate((right + 1) / (points + 2)).tolist())


def fit_thresholds(pools: Sequence[np.ndarray], by_scan: Sequence[np.ndarray] = ()) -> tuple[float, ...]:
    """The highest quantiles of these pools of scores, raised until no scan has over twice the rate of false alarms.

    A few held-out places may all be easy ones. Of many scans, the oddest 2% are excused, lest one blind the model.
    """
    rates = np.array(RATES)
    floors = [np.quantile(scores, 1 - np.minimum(2 * rates, 1)) for scores in by_scan]
    floors = [np.quantile(floors, 0.98, axis=0, method="higher")] if floors else []
    return tuple(np.max([*(np.quantile(scores, 1 - rates) for scores in pools), *floors], axis=0).tolist())
