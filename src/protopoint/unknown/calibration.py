"""Confidence and unknown thresholds, as measured on places that the network did not train on."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from protopoint.errors import SettingError
from protopoint.settings import Settings

DEFAULT_FALSE_ALARM = 0.01
RATES = (0.0001, 0.0003, 0.001, 0.003, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)
_FOLLOWING = 1.5  # an unfamiliar scan's scores spread wider, too
_FEWEST_TO_JUDGE, _SAMPLE = 1000, 50_000  # points
_BINS = 40
_TABLE = 1024
_WIDEST_MARGIN = 1e4
# The score that each of RATES of the known points exceed
Thresholds = Annotated[tuple[float, ...], Field(min_length=len(RATES), max_length=len(RATES))]


class Calibration(Settings):
    margins: tuple[Annotated[float, Field(ge=0, le=_WIDEST_MARGIN)], ...] = Field((0.0,), min_length=1)
    accuracies: tuple[Annotated[float, Field(ge=0, le=1)], ...] = (0.5,)  # of points with those margins
    thresholds: dict[str, Thresholds] = Field(default_factory=dict)  # by method
    relative: bool = False  # a scan that is unfamiliar all over gets a higher threshold
    capped: bool = False  # and none has more than the rate marked

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.margins) != len(self.accuracies):
            raise ValueError("margins and accuracies differ in length")
        return self

    def confidence(self, margin: np.ndarray) -> np.ndarray:
        table, per_unit = _confidence_table(self.margins, self.accuracies)
        return table.take(np.fmin(margin * np.float32(per_unit), _TABLE - 1).astype(np.int32))

    def threshold(self, method: str, false_alarm: float | None) -> float:
        rate = DEFAULT_FALSE_ALARM if false_alarm is None else false_alarm
        if not 0 <= rate < 1:
            raise SettingError(f"the false-alarm rate is a share from 0 up to 1, such as 0.01, not {rate:g}")
        return float(np.interp(np.log(rate), np.log(RATES), self.thresholds[method])) if rate else np.inf

    def threshold_for(self, scores: np.ndarray, method: str, false_alarm: float | None) -> float:
        """For a scan with these scores. Where even its ordinary points score high, as another scanner's or country's
        do, the threshold follows them up, until no more than the rate is marked."""
        usual, rate = self.threshold(method, false_alarm), DEFAULT_FALSE_ALARM if false_alarm is None else false_alarm
        if not (self.relative and len(scores) >= _FEWEST_TO_JUDGE and np.mean(scores > usual) > rate):
            return usual
        ordinary, highest = np.quantile(scores[:: len(scores) // _SAMPLE + 1], [0.5, 1 - rate])
        rise = np.inf if self.capped else _FOLLOWING * (ordinary - self.threshold(method, 0.5))
        return max(usual, float(min(usual + rise, highest)))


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
