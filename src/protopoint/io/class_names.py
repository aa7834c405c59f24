"""The names of a file's class codes, and numbers for labels that are words."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from protopoint.io.columns import WORDS
from protopoint.support.safe_text import decoded
from protopoint.vocabulary.classes import ASPRS_NAMES, NO_CLASS_WORDS, spelling
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

log = logging.getLogger("protopoint")
UNCLASSIFIED = "unclassified"
_MOST_WORDS = 255  # that can be a LAS file's classes


def names_in(cloud: PointCloud) -> dict[int, str]:
    """What a cloud's labels mean. ASPRS's codes have their standard names, however the file spells them."""
    return {**cloud.class_names, **(ASPRS_NAMES if cloud.asprs else {})}


def names_to_write(cloud: PointCloud, result: Result | None) -> dict[int, str]:
    """By code. Standard ASPRS codes need none."""
    if result is None:
        return dict(cloud.class_names)
    classes = result.classes
    # Some points keep the input's label, which means the same as before only among the same kind of codes.
    names = dict(cloud.class_names) if cloud.asprs == classes.asprs else {}
    for name, code in zip(classes.names, classes.codes, strict=True):
        needs_no_name = classes.asprs and (code in ASPRS_NAMES or name in classes.clutter)
        if not needs_no_name:
            names[code] = name
    return names if classes.asprs else names | {classes.unknown_code: UNCLASSIFIED}


def words_of(cloud: PointCloud) -> tuple[list[str], np.ndarray]:
    """The labels of a cloud that has words for them, in one spelling, and each point's index among those."""
    index: dict[str | bytes, int] = {}
    rows = [index.setdefault(word, len(index)) for word in cloud.fields[cloud.column_names[WORDS]].tolist()]
    return [spelling(decoded(word) if isinstance(word, bytes) else word) for word in index], np.array(rows, np.intp)


def numbered(path: Path, cloud: PointCloud, result: Result | None, numbers: dict[str, int]) -> PointCloud:
    """For a format that holds no words. `numbers` has those given in earlier chunks, and gains the new ones."""
    if (column := cloud.column_names.get(WORDS)) is None:
        return cloud
    words, rows = words_of(cloud)
    if new := sorted(set(words) - NO_CLASS_WORDS - set(numbers)):
        numbers |= {word: number for number, word in enumerate(new, len(numbers) + 1)}
        key = ", ".join(f"{numbers[word]} is {word!r}" for word in new[:_MOST_WORDS])
        log.warning("%s: can't hold the words in %s, so they are numbered: %s", path, column, key)
    codes = np.array([numbers.get(word, 0) for word in words], np.min_scalar_type(len(numbers)))[rows]
    if result is not None or cloud.label is not None or len(numbers) > _MOST_WORDS:
        return replace(cloud, fields={**cloud.fields, column: codes})
    return replace(
        cloud,
        label=codes,
        asprs=False,
        class_names={0: UNCLASSIFIED} | {number: word for word, number in numbers.items()},
        fields={name: values for name, values in cloud.fields.items() if name != column},
        column_names={**cloud.column_names, "label": column},
    )
