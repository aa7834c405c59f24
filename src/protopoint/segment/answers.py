"""What is known of each point before objects are joined across tiles."""

import numpy as np
import torch
from numpy import ndarray

from protopoint.card import Card
from protopoint.result import Result
from protopoint.segment.reading import Reading
from protopoint.threads import each, kernel
from protopoint.unknown.calibration import Calibration
from protopoint.unknown.evidence import Evidence
from protopoint.unknown.methods import METHODS

ANSWER = np.dtype([("score", "f4"), ("piece", "u4"), ("nearest", "i2"), ("confidence", "u1"), ("unknown", "?")])
_NO_POSITION = -1
_CHUNK = 16384  # points whose embeddings stay in the cache
_SCORE_BITS = np.uint32(0xFFFFF000)  # 11 bits of mantissa are plenty, and LAZ packs the zeros quickly


def blank_answers(count: int) -> ndarray:
    """As for points that have no position."""
    return np.repeat(np.array([(np.nan, 0, _NO_POSITION, 0, False)], ANSWER).view("V12"), count).view(ANSWER)


def answers_from(
    reading: Reading,
    entries: ndarray,
    method: str,
    threshold: float,
    calibration: Calibration,
    votes: list[torch.Tensor],
) -> ndarray:
    """`votes` are (C, entries) class probabilities from other views, to average with this one's."""
    answers = np.zeros(len(entries), ANSWER)
    with_strangeness = method == "familiarity" and reading.strangeness is not None  # computed once, here
    chunk = _CHUNK if reading.device.type == "cpu" else 256 * _CHUNK

    @torch.no_grad()
    def fill(start: int) -> None:
        rows = slice(start, start + chunk)
        evidence, part = reading.evidence(entries[rows], with_strangeness), answers[rows]
        exact = METHODS[method].score(reading.network.head, evidence)
        score = (exact.view(np.uint32) & _SCORE_BITS).view(np.float32)
        if votes:
            total = sum((vote[:, rows] for vote in votes), evidence.class_scores.softmax(0))
            evidence = Evidence.of(evidence.embeddings, total.clamp_min(1e-30).log())
        part["nearest"], part["confidence"] = evidence.nearest, calibration.confidence(evidence.margin)
        part["score"], part["unknown"] = score, score > threshold

    list(each(fill, range(0, len(entries), chunk)))
    return answers


def as_result(answers: ndarray, card: Card, object_confidence: ndarray) -> Result:
    """From answers whose pieces are final ids."""
    codes = np.array([*card.classes.codes, card.classes.unknown_code])  # _NO_POSITION takes the last
    nearest = codes.astype(np.min_scalar_type(codes.max())).take(answers["nearest"])
    label = np.where(answers["unknown"], nearest.dtype.type(card.classes.unknown_code), nearest)
    confidence, score, instance = (answers[name].copy() for name in ("confidence", "score", "piece"))
    return Result(label, nearest, confidence, score, instance, card.classes, object_confidence)


@kernel
def scatter(answers: ndarray, rows: ndarray, found: ndarray) -> None:
    for i in range(len(rows)):
        answers[rows[i]] = found[i]
