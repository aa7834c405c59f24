"""Which of an input's labels stand, whatever a model says: a user's edits, and a producer's own classes."""

from collections.abc import Iterable

import numpy as np
from numpy import ndarray

from protopoint.errors import DataError
from protopoint.vocabulary.classes import ASPRS_NOISE, ASPRS_OVERLAP, ASPRS_UNLABELLED, ClassSet
from protopoint.vocabulary.cloud import PointCloud, whole_numbers

OUTPUT_FIELDS = ("label", "nearest_class", "confidence", "unknown_score", "instance", "input_class")
HEIGHT, WIRE_DISTANCE = MEASURED_FIELDS = "height_above_ground", "wire_distance"  # written when they are asked for
LARGEST_LEGACY_CODE = 31  # in LAS point formats 0 to 5
_USUAL_UNKNOWN = 255  # the unknown code of a model with other codes than ASPRS's
FREE = -1  # in place of the code of a point that keeps none


def kept_labels(
    cloud: PointCloud, classes: ClassSet, keep_classes: Iterable[int] = (), only_unclassified: bool = False
) -> tuple[ndarray, ndarray]:
    """The rows that keep a label under a model with these `classes`, and those labels."""
    if (label := cloud.label) is None:
        return np.zeros(0, np.int64), np.zeros(0, np.uint8)
    stays = among(label, keep_classes)
    if only_unclassified:
        stays |= is_classified(cloud, classes)
    if (withheld := cloud.withheld()) is not None:
        stays |= withheld

    if (written := written_class_of(cloud, classes)) is None:
        stays |= _is_beyond(classes, cloud, label) & cloud.asprs
    else:
        stays |= (written >= 0) & (label != written)  # a user's edit
        producers = _producers_labels(cloud, label, written)
        restored = _is_beyond(classes, cloud, producers) & (producers >= 0) & ~stays
        label, stays = np.where(restored, producers, label), stays | restored
    rows = np.flatnonzero(stays if label.dtype.kind == "u" else stays & (label >= 0))
    return rows, label.take(rows)


def is_classified(cloud: PointCloud, classes: ClassSet) -> ndarray:
    if cloud.label is None:
        return np.zeros(len(cloud), bool)
    blank = ASPRS_UNLABELLED if cloud.asprs else {0, classes.unknown_code}.difference(_codes_read(classes))
    return ~among(cloud.label, blank) & (cloud.label >= 0)


def _codes_read(classes: ClassSet) -> list[int]:
    return [code for codes in classes.classes.values() for code in codes]


def _is_beyond(classes: ClassSet, cloud: PointCloud, codes: ndarray) -> ndarray:
    """Which of a producer's ASPRS codes the model can't replace: noise, and the classes that it lacks."""
    if not classes.asprs:
        return np.zeros(len(codes), bool)
    replaced = {*_codes_read(classes), *ASPRS_UNLABELLED}.difference(ASPRS_NOISE)
    # Overlap is no class, and gives way to one, unless the output will have no flag to say it with.
    is_legacy = getattr(cloud.source, "point_format", 6) < 6
    if not (is_legacy and classes.largest_label <= LARGEST_LEGACY_CODE):
        replaced.add(ASPRS_OVERLAP)
    return ~among(codes, replaced)


def _producers_labels(cloud: PointCloud, label: ndarray, written: ndarray) -> ndarray:
    """In protopoint's own output: each point's ASPRS code from before the first run, or -1 where that is not known."""
    before, earlier = input_class_of(cloud), earlier_fields(cloud)
    if before is not None and cloud.input_asprs:
        return np.where(written < 0, label, before)
    # Otherwise only those that the last run kept can be told: they are not the answer that it gave.
    was_kept = (label != _USUAL_UNKNOWN) & cloud.asprs if before is None else label == before
    if "nearest_class" in earlier and (before is None or not cloud.asprs):
        was_kept &= label != cloud.fields[earlier["nearest_class"]]
    return np.where(was_kept | ((written < 0) & cloud.asprs), label, np.int8(-1))


def is_output(names: Iterable[str]) -> bool:
    """Whether a file with these fields is protopoint's, also after another tool has dropped some."""
    bare = set(map(_bare, names))
    return "written_class" in bare or bare >= {"nearest_class", "confidence", "unknown_score"}


def earlier_fields(cloud: PointCloud) -> dict[str, str]:
    """The file's name for each field that an earlier run wrote; empty unless it is protopoint's output."""
    names = {_bare(name): name for name in (*cloud.fields, *cloud.column_names.values())}
    ours = (*OUTPUT_FIELDS, "written_class", *MEASURED_FIELDS) if is_output(names) else ()
    return {name: names[name] for name in ours if name in names}


def has_stale_heights(cloud: PointCloud, classes: ClassSet) -> bool:
    """Whether an earlier run wrote heights that a model with these classes must measure again."""
    return bool(classes.terrain_names) and HEIGHT in earlier_fields(cloud)


def input_class_of(cloud: PointCloud) -> ndarray | None:
    """The label that the cloud had before it was first segmented."""
    earlier = earlier_fields(cloud)
    if (name := earlier.get("input_class", "input_class")) in cloud.fields:
        return _codes(cloud, name)
    return None if earlier else cloud.label


def written_class_of(cloud: PointCloud, classes: ClassSet) -> ndarray | None:
    """The label that an earlier run gave each point, or -1. Where the label is now another, a user changed it."""
    earlier, column = earlier_fields(cloud), _bare(cloud.column_names.get("label", "label"))
    is_ours = column == "label" or (column == "classification" and "label" not in earlier)
    if cloud.label is None or not earlier or not is_ours:
        return None
    if "written_class" in earlier:
        written = _codes(cloud, earlier["written_class"])
    else:  # any label that a run could have given counts as its own
        possible = (cloud.label == classes.unknown_code) | (cloud.label == input_class_of(cloud))
        written = np.where(possible, cloud.label, _codes(cloud, earlier["nearest_class"]))

    # Points merged in from a file that was never segmented have zeros in all our fields.
    scores = [cloud.fields[earlier[name]] for name in ("unknown_score", "confidence") if name in earlier]
    merged = (written == 0) & bool(scores or 0 not in classes.codes)
    for values in scores:
        merged &= values == 0
    return np.where(merged, np.int8(-1), written) if merged.any() else written


def among(label: ndarray, codes: Iterable[int]) -> ndarray:
    if not (codes := list(codes)):
        return np.zeros(len(label), bool)
    if label.dtype == np.uint8:
        return np.isin(np.arange(256), codes).take(label)
    return np.isin(label, codes)


def _bare(name: str) -> str:
    """CloudCompare, where labels are often edited, saves a PLY's fields with a prefix."""
    return name.lower().removeprefix("scalar_")


def _codes(cloud: PointCloud, name: str) -> ndarray:
    codes = whole_numbers(cloud.fields[name], missing=-1)
    if codes is None:
        raise DataError(f"{cloud.name}: {name} must hold whole numbers")
    return codes
