"""Settling a cloud's units, CRS and up axis from the file, the user's options and the coordinates."""

import json
import logging
from collections.abc import Iterable
from typing import Any

import numpy as np

from protopoint.errors import SettingError
from protopoint.io.class_names import names_to_write
from protopoint.io.options import ReadOptions
from protopoint.vocabulary import frame
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.frame import Units
from protopoint.vocabulary.result import Result

log = logging.getLogger("protopoint")
NOTE_MARK = "protopoint "
_CRS_LETTERS = 480  # in one comment; RPly, the PLY reader of CloudCompare and Open3D, refuses lines of 1,024


def place(cloud: PointCloud, options: ReadOptions) -> PointCloud:
    """Applies the options to a cloud just read, and corrects a claim that its coordinates rule out."""
    if options.crs:
        cloud.crs, cloud.units = options.crs, _units_beside(options.crs, cloud)
    if options.up:
        cloud.up = frame.up_axis(options.up)
    if options.units:
        given = Units.named(options.units)
        # With a CRS in degrees, the units can only be the heights'.
        cloud.units = Units(None, given.vertical) if _in_degrees(cloud) and _fits_globe(cloud) else given
    elif _in_degrees(cloud) and not _fits_globe(cloud):
        if options.crs:
            raise SettingError(f"{cloud.name}: {options.crs} is in degrees, and these coordinates aren't")
        log.warning("%s: its coordinates can't be the degrees that it claims; taken as metres", cloud.name)
        cloud.units = Units()
    elif cloud.crs is None and cloud.units is None and cloud.up in (None, "z") and _looks_like_degrees(cloud):
        log.warning("%s: x and y taken as longitude and latitude; --units or --crs says otherwise", cloud.name)
        cloud.units = Units(None)
    return cloud


def _units_beside(crs: str, cloud: PointCloud) -> Units | None:
    """What a file says of its units apart from its CRS, as E57's metres, stands when the user gives a CRS."""
    stated, given = cloud.units, Units.of_crs(crs)
    if not isinstance(stated, Units) or stated.like(given) or None in (stated.horizontal, given.horizontal):
        return None
    middle = frame.middle_of(cloud.xyz)
    ruled_out = frame.is_in_area(middle, crs, given) and not frame.is_in_area(middle, crs, stated)
    return None if ruled_out else stated


def _in_degrees(cloud: PointCloud) -> bool:
    return cloud.coordinate_units.horizontal is None


def _bulk(cloud: PointCloud) -> np.ndarray:
    """The corners (2, 3) of the box around all but the outermost points."""
    sample = cloud.xyz[:: max(1, len(cloud) // 1000)]
    sample = sample[np.isfinite(sample).all(axis=1)]
    return np.quantile(sample, [0.02, 0.98], axis=0) if len(sample) else np.zeros((2, 3))


def _fits_globe(cloud: PointCloud) -> bool:
    return bool((np.abs(_bulk(cloud)[:, :2]) <= [360, 90]).all())


def _looks_like_degrees(cloud: PointCloud) -> bool:
    """No scan is hundreds of times taller than it is wide."""
    width, depth, height = np.ptp(_bulk(cloud), axis=0)
    return len(cloud) >= 100 and 0 < 300 * max(width, depth) < height and _fits_globe(cloud)


def notes_on(cloud: PointCloud, result: Result | None) -> list[str]:
    """Header comments for what the format has no place for."""
    facts: dict[str, Any] = {"up": cloud.up}
    facts["asprs"] = cloud.asprs if result is None else result.classes.asprs
    if isinstance(cloud.units, Units):
        facts["units"] = [cloud.units.horizontal, cloud.units.vertical]
    crs = cloud.crs or ""
    notes = [{"crs": crs[start : start + _CRS_LETTERS]} for start in range(0, len(crs), _CRS_LETTERS)]
    notes.append({name: value for name, value in facts.items() if value})
    classes = [{"class": code, "name": name} for code, name in sorted(names_to_write(cloud, result).items())]
    return [NOTE_MARK + json.dumps(note) for note in (*notes, *classes) if note]


def read_notes(comments: Iterable[str]) -> dict[str, Any]:
    """What `notes_on` wrote, as arguments for a PointCloud."""
    notes = [json.loads(line.removeprefix(NOTE_MARK)) for line in comments if line.startswith(NOTE_MARK + "{")]
    about = {name: note[name] for note in notes for name in ("up", "asprs", "units") if name in note}
    if "units" in about:
        about["units"] = Units(*about["units"])
    about["crs"] = "".join(note.get("crs", "") for note in notes) or None
    about["class_names"] = {int(note["class"]): str(note["name"]) for note in notes if "class" in note}
    return about
