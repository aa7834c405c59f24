"""Confidence and unknown thresholds, as measured on places that the network did not train on."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from protopoint.errors import SettingError
from protopoint.support.settings import Settings

DEFAULT_FALSE_ALARM = 0.01
RATES = (0.0001, 0.0003, 0.001, 0.003, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)
DEFAULT_METHOD = "familiarity"  # the name of `UnknownScore`, the only score that is judged against its scan
_ORDINARY = (0.5, 0.7, 0.9)  # quantiles, since an unfamiliar scan's scores spread wider too
_FAR_OUT = 2.0  # above the median: such points are left out, or a large unknown thing would make itself ordinary
_FEWEST_TO_JUDGE = 500  # voxels
_SCORE_BITS = np.uint32(0xFFFFF000)  # 11 bits of mantissa are plenty, and LAZ packs the zeros quickly
_BINS = 40
_TABLE = 1024
_WIDEST_MARGIN = 1e4
# The score that each of RATES of the known points exceed
Thresholds = Annotated[tuple[float, ...], Field(min_length=len(RATES), max_length=len(RATES))]


class Threshold(NamedTuple):
    """What one scan's unknown scores are compared with."""

    ordinary: float  # the score of its usual point, which becomes 0
    value: float  # a point that then scores more is unknown
    rise: float = 0.0  # of that value over the calibrated one

    def relative(self, scores: np.ndarray) -> np.ndarray:
        return rounded(scores - np.float32(self.ordinary))


class VoxelScores(NamedTuple):
    """A part of a scan, voxel by voxel, from which the scan's threshold is found."""

    scores: np.ndarray
    points: np.ndarray
    markable: np.ndarray  # how many of those points may be marked unknown

    @staticmethod
    def of(scores: np.ndarray, markable: np.ndarray, voxel_of: np.ndarray) -> "VoxelScores":
        """From arrays by point, voxel by voxel. The default score is the same for all points of a voxel."""
        first = np.flatnonzero(np.append(len(scores) > 0, voxel_of[1:] != voxel_of[:-1]))
        points = np.diff(first, append=len(scores))
        return VoxelScores(scores.take(first), points, np.add.reduceat(markable, first, dtype=np.int64))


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
        return method == DEFAULT_METHOD and self.ordinary is not None

    def scan_threshold(self, parts: Sequence[VoxelScores], method: str, false_alarm: float | None) -> Threshold:
        """For the scan that these parts stand for."""
        value = self.threshold(method, false_alarm)
        if not self.is_relative(method):
            return Threshold(0.0, value)
        if sum(len(part.scores) for part in parts) < _FEWEST_TO_JUDGE:
            return Threshold(self.ordinary or 0.0, value)
        scores, points, markable = map(np.concatenate, zip(*parts, strict=True))
        threshold = Threshold(ordinary_of(scores, markable > 0), value)

        # It rises, within the leeway, until no more than the rate is marked.
        scores = threshold.relative(scores)
        marked = np.flatnonzero(scores > value)
        marked = marked[np.argsort(-scores[marked])]
        too_many = marked[markable[marked].cumsum() > _rate(false_alarm) * points.sum()]
        needed = float(scores[too_many].max(initial=value))
        raised = min(needed, value + self.leeway)
        return threshold._replace(value=raised, rise=raised - value if raised > value else 0.0)


def markable(exempt: np.ndarray, taught: np.ndarray | None) -> np.ndarray:
    """The points that count when a scan is judged. Taught ones do, or teaching one thing would make others unknown."""
    return ~exempt if taught is None else ~exempt | taught


def rounded(scores: np.ndarray) -> np.ndarray:
    return (np.asarray(scores, np.float32).view(np.uint32) & _SCORE_BITS).view(np.float32)


def _rate(false_alarm: float | None) -> float:
    rate = DEFAULT_FALSE_ALARM if false_alarm is None else false_alarm
    if not 0 <= rate < 1:
        raise SettingError(f"the false-alarm rate is a share from 0 up to 1, such as 0.01, not {rate:g}")
    return rate


def ordinary_of(scores: np.ndarray, markable: np.ndarray | None = None) -> float:
    """From those of a scan's voxels. Only the markable ones tell, and they move it from 0 by their share of the scan.

    So plain ground doesn't make all that stands on it unknown, nor does a lone thing on it become ordinary.
    """
    telling = scores if markable is None else scores[markable]
    if not len(telling):
        return 0.0
    near = telling[telling <= np.median(telling) + _FAR_OUT]
    return float(np.quantile(near, _ORDINARY).mean()) * len(telling) / len(scores)


@lru_cache(16)
def _confidence_table(margins: tuple[float, ...], accuracies: tuple[float, ...]) -> tuple[np.ndarray, float]:
    steps = np.linspace(0, max(margins[-1], 1e-3), _TABLE)
    return np.rint(100 * np.interp(steps, margins, accuracies)).astype(np.uint8), 1 / steps[1]


def fit_confidence(margin: np.ndarray, correct: np.ndarray) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Isotonic regression of accuracy on the margin. Bins are finer where the mistakes are."""
    from scipy.optimize import isotonic_regression  # slow to import, and only training needs it

    order = np.argsort(margin)
    starts = np.unique((np.linspace(0, 1, _BINS + 1) ** 2 * len(order)).astype(int) // 30 * 30)[:-1]
    columns = np.stack([np.ones(len(order)), np.minimum(margin, _WIDEST_MARGIN), correct], axis=1)
    bins = np.add.reduceat(columns[order], np.union1d(0, starts))
    blocks = isotonic_regression(bins[:, 2] / bins[:, 0], weights=bins[:, 0]).blocks
    points, margins, right = np.add.reduceat(bins, blocks[:-1]).T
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
