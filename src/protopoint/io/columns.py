"""From named columns to a cloud: the usual names of positions, colour, labels and the rest."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from protopoint.errors import FileError
from protopoint.io.options import ReadOptions
from protopoint.vocabulary.cloud import PointCloud, whole_numbers
from protopoint.vocabulary.frame import METRES_PER, Units

UNIT_COLUMNS = ("metres_per_xy", "metres_per_z")  # the first is 0 for degrees
BLOCK_POINTS = 1 << 14
AXES = ("x", "y", "z")
CHANNELS = ("red", "green", "blue")
LONGITUDES = ("longitude", "lon", "long", "lng")
WORDS = "words"  # in a cloud's `column_names`: the field whose labels are words
_HARMONIC_0 = 0.28209479177387814  # the constant spherical harmonic, which scales a Gaussian splat's base colour

_UNIT_SPELLINGS = {
    "m|met(er|re)s?": 1.0, "cm|centimet(er|re)s?": 0.01, "mm|millimet(er|re)s?": 0.001, "km": 1000.0,
    "(intl?|international)?(ft|feet|foot)": METRES_PER["ft"], "in|inch(es)?": 0.0254,
    "(us|survey|ussurvey|uss?)(ft|feet|foot)|(ft|feet|foot)us|sft": METRES_PER["us-ft"], "deg(rees?)?|°": 0.0,
}  # fmt: skip
_UNIT_IN_NAME = re.compile(
    r"[(\[][^()\[\]]*[)\]]$|(?<=.)[ _/]([cm]?m|(us[_-]?)?ft|feet|met(er|re)s|deg)$", re.IGNORECASE
)

# In order of preference, spelt as `plain` gives them.
USUAL_NAMES = {
    "x": ("x", "easting", "east", "xcoord", "posx", "pointx", *LONGITUDES),
    "y": ("y", "northing", "north", "ycoord", "posy", "pointy", "latitude", "lat"),
    "z": ("z", "elevation", "elev", "zcoord", "posz", "pointz", "height", "altitude", "alt", "h"),
    "red": ("red", "r", "rf", "diffusered", "colorred", "colourred"),
    "green": ("green", "g", "gf", "diffusegreen", "colorgreen", "colourgreen"),
    "blue": ("blue", "b", "bf", "diffuseblue", "colorblue", "colourblue"),
    "intensity": ("intensity", "intensities", "reflectance", "remission", "reflectivity", "strength", "i"),
    "return_number": ("returnnumber", "returnnum"),
    "number_of_returns": ("numberofreturns", "numreturns"),
    "label": (
        "label", "labels", "classification", "class", "classid", "semantic", "semanticlabel",
        "semanticlabels", "semanticclass", "semanticid", "semclass", "semlabel", "semanticseg", "category",
        "segment",
    ),
    "instance": (
        "instance", "instances", "instanceid", "instancelabel", "instancelabels", "insclass", "inslabel",
        "objectid", "object", "treeid",
    ),
}  # fmt: skip


def plain(name: str) -> str:
    """A name without its case, punctuation, trailing unit, or CloudCompare's prefix."""
    return re.sub(r"^scalar_|[\W_]", "", _UNIT_IN_NAME.sub("", name.strip().lower()))


def metres_per(unit: str) -> float | None:
    """0 for degrees, and None for what is no unit of position."""
    word = re.sub(r"[^a-z0-9°]", "", unit.lower())
    return next((metres for spelling, metres in _UNIT_SPELLINGS.items() if re.fullmatch(spelling, word)), None)


def _stated_units(path: Path, axes: list[str], unit_row: Mapping[str, str]) -> Units | None:
    """From the names of x, y and z, like `Easting (ft)`, or from the row of units under them."""
    spelt = (unit_row.get(name) or ((found := _UNIT_IN_NAME.search(name)) and found[0]) or "" for name in axes)
    x, y, z = map(metres_per, spelt)
    if plain(axes[0]) in LONGITUDES:
        x = y = 0.0
    if x is None and y is None and z in (None, 1):
        return None
    if x is None or y not in (x, None):
        raise FileError(
            f"{path}: can't tell the unit of {axes[0]} and {axes[1]}; give --units, or name them x_m, y_ft or so"
        )
    return Units(x or None, z or x or 1.0)


def usual_roles(names: Iterable[str]) -> dict[str, str]:
    """Each role's column, going by the names alone."""
    spelt = {plain(name): name for name in sorted(names, key=str.islower)}  # lower case wins a tie
    found = {role: [spelt[name] for name in usual if name in spelt] for role, usual in USUAL_NAMES.items()}
    roles = {role: columns[0] for role, columns in found.items() if columns}
    if not all(channel in roles for channel in CHANNELS):
        return {role: name for role, name in roles.items() if role not in CHANNELS}
    return roles


def chosen_roles(path: Path, names: Iterable[str], options: ReadOptions) -> dict[str, str]:
    """The columns that the user named for labels and objects."""
    names, roles = list(names), {}
    for role, wanted in (("label", options.label_field), ("instance", options.instance_field)):
        if wanted is not None:
            matches = [wanted] if wanted in names else [n for n in names if plain(n) == plain(wanted)]
            if not matches:
                raise FileError(f"{path}: has no field {wanted!r}; it has {', '.join(names)}")
            roles[role] = matches[0]
    return roles


def codes_in(path: Path, name: str, values: np.ndarray, role: str, insist: bool) -> np.ndarray | None:
    """A column as labels or object ids, or None if it holds something else."""
    codes = whole_numbers(values, missing=-1 if role == "label" else 0) if values.ndim == 1 else None
    # A GIS numbers its rows in a column called OBJECTID.
    if codes is not None and not insist and name == "OBJECTID" and (codes[1:] > codes[:-1]).all():
        return None
    if codes is None and insist:
        raise FileError(f"{path}: field {name!r} can't be the {role}: it doesn't hold whole numbers")
    return codes


def cloud_from_columns(
    path: Path, columns: Mapping[str, np.ndarray], options: ReadOptions, unit_row: Mapping[str, str] = {}, **about: Any
) -> PointCloud:
    """Columns that play no known role go to `fields`. `about` is passed on to the cloud."""
    chosen = chosen_roles(path, columns, options)
    numeric = [name for name, values in columns.items() if values.ndim == 1 and values.dtype.kind in "iufb"]
    words = [name for name, values in columns.items() if values.ndim == 1 and values.dtype.kind in "OUS"]
    roles = usual_roles(name for name in numeric if name not in chosen.values()) | chosen
    if missing := [axis for axis in AXES if axis not in roles]:
        raise FileError(f"{path}: has no {missing[0]} among its fields ({', '.join(columns)})")
    # Words stay a field. Only a set of classes can give them codes.
    worded = roles.pop("label") if roles.get("label") in words else usual_roles(words).get("label")

    attributes: dict[str, Any] = {"xyz": stacked([columns[roles[axis]] for axis in AXES], np.float64)}
    if "red" in roles:
        channels = [columns[roles[channel]] for channel in CHANNELS]
        attributes["rgb"] = stacked(channels, np.result_type(*channels))
    elif len(splat := [columns[f"f_dc_{index}"] for index in range(3) if f"f_dc_{index}" in numeric]) == 3:
        fractions = np.nan_to_num(0.5 + _HARMONIC_0 * stacked(splat, np.float32)).clip(0, 1)
        attributes["rgb"] = np.rint(255 * fractions).astype(np.uint8)
    for role in {"intensity", "return_number", "number_of_returns"}.intersection(roles):
        attributes[role] = columns[roles[role]]
    for role in {"label", "instance"}.intersection(roles):
        attributes[role] = codes_in(path, roles[role], columns[roles[role]], role, insist=role in chosen)
        if attributes[role] is None:
            del roles[role]
    if not (about.get("crs") or about.get("units")):
        in_degrees = plain(roles["x"]) in LONGITUDES
        about["crs"] = "EPSG:4326" if in_degrees else None
        if not (options.units or options.crs):
            about["units"] = _stated_units(path, [roles[axis] for axis in AXES], unit_row)
    fields = {name: values for name, values in columns.items() if name not in roles.values()}
    if of_units := unit_columns_among(fields):
        about["units"] = _units_in_columns(path, [fields.pop(name) for name in of_units])
    roles |= {WORDS: worded} if worded else {}
    if roles.get("label") != usual_roles(numeric).get("label"):
        about.pop("class_names", None)  # they name the usual column's codes
    return PointCloud(**attributes, fields=fields, name=str(path), column_names=roles, **about)


def packed_colour(columns: Mapping[str, np.ndarray]) -> str | None:
    """The column that holds each point's whole colour in four bytes, as PCL and ROS store it."""
    named = (name for name in columns if name.lower() in ("rgb", "rgba"))
    return next((name for name in named if columns[name].ndim == 1 and columns[name].itemsize == 4), None)


def unpack_colour(columns: dict[str, np.ndarray], packed: str) -> None:
    """Replaces that column by its channels."""
    blue, green, red, alpha = np.ascontiguousarray(columns.pop(packed)).view(np.uint8).reshape(-1, 4).T
    if "red" not in usual_roles(columns):  # otherwise those hold the same colour in more bits
        columns |= {"red": red, "green": green, "blue": blue}
    if packed.lower() == "rgba" or alpha.any():
        columns.setdefault("alpha", alpha)


def unit_columns(cloud: PointCloud) -> dict[str, np.ndarray]:
    """What states a cloud's units in a format that has nothing but columns. Metres need none."""
    if (units := cloud.coordinate_units) == Units():
        return {}
    sizes = units.horizontal or 0.0, units.vertical
    return {name: np.full(len(cloud), size) for name, size in zip(UNIT_COLUMNS, sizes, strict=True)}


def unit_columns_among(names: Iterable[str]) -> list[str]:
    """Both of `UNIT_COLUMNS`, however they are spelt there, or neither."""
    spelt = {plain(name): name for name in names}
    found = [spelt[plain(name)] for name in UNIT_COLUMNS if plain(name) in spelt]
    return found if len(found) == len(UNIT_COLUMNS) else []


def _units_in_columns(path: Path, columns: list[np.ndarray]) -> Units | None:
    if not len(columns[0]):
        return None
    if all(values.ndim == 1 and values.dtype.kind in "iuf" and np.ptp(values) == 0 for values in columns):
        horizontal, vertical = (float(values[0]) for values in columns)
        if 0 <= horizontal < np.inf and 0 < vertical < np.inf:
            return Units(horizontal or None, vertical)
    raise FileError(f"{path}: {' and '.join(UNIT_COLUMNS)} must each hold one length, the same in every row")


def stacked(columns: list[np.ndarray], dtype: Any) -> np.ndarray:
    """Columns side by side, a block at a time so that each row is written while it is in the cache."""
    table = np.empty((len(columns[0]), len(columns)), dtype)
    for block in blocks(len(table)):
        for index, column in enumerate(columns):
            table[block, index] = column[block]
    return table


def blocks(count: int, size: int = BLOCK_POINTS) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def columns_of(records: np.ndarray) -> dict[str, np.ndarray]:
    """A structured array's fields, in this machine's byte order."""
    records = records.astype(records.dtype.newbyteorder("="), copy=False)
    return {name: records[name] for name in records.dtype.names or ()}
