"""How a cloud and a result show in a notebook."""

from collections.abc import Mapping

import numpy as np

from protopoint.support.html_table import html_table
from protopoint.vocabulary.classes import ClassSet


def columns_table(name: str, columns: Mapping[str, np.ndarray]) -> str:
    """Each column's type and range."""
    rows = [(title, values.dtype, *_range_of(values)) for title, values in columns.items()]
    return html_table(f"{name}: {len(columns['x']):,} points", ("Field", "Type", "Least", "Greatest"), rows)


def labels_table(classes: ClassSet, codes: np.ndarray, instance: np.ndarray) -> str:
    """The points and objects of each class that is present."""
    names = dict(zip(classes.codes, classes.names, strict=True)) | {classes.unknown_code: "unknown"}
    rows = []
    for code, count in zip(*np.unique(codes, return_counts=True), strict=True):
        objects = np.count_nonzero(np.unique(instance[codes == code]))
        name = names.get(code, "kept from the file")
        rows.append((name, code, f"{count:,}", f"{count / len(codes):.1%}", f"{objects:,}" if objects else ""))
    return html_table(f"Labels of {len(codes):,} points", ("Class", "Code", "Points", "Share", "Objects"), rows)


def _range_of(values: np.ndarray) -> tuple[str, str]:
    if values.dtype.kind not in "biuf" or not (finite := values[np.isfinite(values)]).size:
        return "", ""
    least, greatest = (f"{round(float(value), 3):.12g}" for value in (finite.min(), finite.max()))
    return least, greatest
