"""What is known of each point before objects are joined across tiles."""

import numpy as np
from numpy import ndarray

from protopoint.classes import ClassSet
from protopoint.result import Result

ANSWER = np.dtype([("score", "f4"), ("piece", "u4"), ("nearest", "i2"), ("confidence", "u1"), ("unknown", "?")])
_NO_POSITION = -1


def _details(dtype: np.dtype) -> list[str]:
    return [name for name, *_ in dtype.descr[len(ANSWER.descr) :]]


def blank_answers(count: int, dtype: np.dtype = ANSWER) -> ndarray:
    """As for points that have no position. `dtype` may have arrays of floats after ANSWER's fields."""
    blank = np.array([(np.nan, 0, _NO_POSITION, 0, False, *(np.nan for _ in _details(dtype)))], dtype)
    return np.repeat(blank.view(f"V{dtype.itemsize}"), count).view(dtype)


def as_result(answers: ndarray, classes: ClassSet, ids: ndarray, object_confidence: ndarray) -> Result:
    """`ids` are by the number of a piece."""
    codes = np.array([*classes.codes, classes.unknown_code])  # _NO_POSITION takes the last
    codes = codes.astype(np.min_scalar_type(codes.max()))
    nearest, unclassified = codes.take(answers["nearest"]), codes[-1]
    written = np.array([*classes.written_codes, unclassified], codes.dtype)
    unknown = answers["unknown"] | (answers["nearest"] == _NO_POSITION)
    label = np.where(unknown, unclassified, written.take(answers["nearest"]))
    confidence, score = answers["confidence"].copy(), answers["score"].copy()
    details: dict = {name: answers[name].copy() for name in _details(answers.dtype)}
    return Result(
        label,
        nearest,
        confidence,
        score,
        ids.take(answers["piece"]),
        classes,
        object_confidence,
        flagged=unknown,
        **details,
    )
