"""A result in the codes that LAS tools expect."""

from dataclasses import replace

import numpy as np

from protopoint.errors import SettingError
from protopoint.vocabulary.classes import ASPRS_GROUND, ASPRS_NAMES, ClassSet, spelling
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

_UNCLASSIFIED = 1
_BY_NAME = {name: code for code, name in ASPRS_NAMES.items()} | {
    **dict.fromkeys(("vegetation", "tree", "trunk", "foliage"), 5),
    **dict.fromkeys(("roof", "wall", "ceiling", "beam", "column", "window", "door", "stairs"), 6),
    **{"noise": 7, "parking": 11, "wire": 14, "pylon": 15, "bridge": 17},
}


def check_codes(codes: str | None) -> None:
    if codes not in (None, "asprs"):
        raise SettingError(f"codes can only be asprs, not {codes!r}; leave it out for the model's own")


def nearest_codes(classes: ClassSet) -> list[int]:
    """For each class. One that ASPRS has no name for is ground if it is terrain, and otherwise unclassified."""
    otherwise = dict.fromkeys(classes.terrain_names, ASPRS_GROUND)
    return [_BY_NAME.get(spelling(name)) or otherwise.get(name, _UNCLASSIFIED) for name in classes.names]


def in_codes(codes: str | None, cloud: PointCloud, result: Result) -> Result:
    """Only the labels change, so `nearest_class` still tells a car from a person."""
    check_codes(codes)
    if codes is None or result.classes.asprs:
        return result
    nearest = nearest_codes(result.classes)
    label = np.array([*nearest, _UNCLASSIFIED], np.uint8)[result.classes.encode(result.label).clip(-1)]
    if cloud.asprs and cloud.label is not None:  # a label that was kept from such a file is one of these codes already
        is_kept = (result.label == cloud.label) & (result.label != result.nearest_class) & (cloud.label > _UNCLASSIFIED)
        label[is_kept] = cloud.label[is_kept]
    named = {ASPRS_NAMES.get(code): (code,) for code in sorted({ASPRS_GROUND, *nearest} - {_UNCLASSIFIED})}
    return replace(result, label=label, classes=ClassSet.model_validate({"classes": named, "asprs": True}))
