"""Whether two files' coordinates mean the same, however their systems are named or spelt."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from protopoint.vocabulary.frame import Units, parse_crs

if TYPE_CHECKING:
    import pyproj

_PROBES = np.array([[71_300.0, 23_900.0], [-37_700.0, 113_300.0], [-59_100.0, -83_700.0]])  # metres from the origin
_EASTINGS, _NORTHINGS = ("8806", "8816", "8826"), ("8807", "8817", "8827")  # EPSG's parameters of a false origin
_UNNAMED = ("unknown", "unnamed", "notspecified", "userdefined")


class FrameKey(NamedTuple):
    """A part is empty where the file doesn't state it."""

    horizontal: str
    vertical: str
    units: str

    def conflict_with(self, other: FrameKey) -> str | None:
        """The first part that both state, and differently."""
        for part, mine, theirs in zip(("CRS", "vertical datum", "unit"), self, other, strict=True):
            if mine and theirs and mine != theirs:
                return part
        return None


@lru_cache(maxsize=64)
def same_frame_key(crs: str | None, units: Units) -> FrameKey:
    """Equal for two files only if their coordinates can be merged. `units` are those that the coordinates are in."""
    horizontal = vertical = ""
    if crs is not None:
        system = parse_crs(crs)
        for part in _unbound(system).sub_crs_list or [system]:
            if _unbound(part).is_vertical:
                vertical = _datum_name(_unbound(part))
            else:
                horizontal = _horizontal(part)
                vertical = "ellipsoid" if len(part.axis_info) == 3 else vertical
    return FrameKey(horizontal, vertical, f"{units.horizontal or 0:.7g} {units.vertical:.7g}")


def _unbound(system: pyproj.CRS) -> pyproj.CRS:
    """Without the shift to WGS 84 or the geoid's grid, which some writers add."""
    return system.source_crs if system.is_bound and system.source_crs else system


def _datum_name(system: pyproj.CRS) -> str:
    """Empty for a datum with no name. PROJ has already turned the aliases that it knows into EPSG's names."""
    described = (system.geodetic_crs or system).to_json_dict()
    name = (described.get("datum") or described.get("datum_ensemble") or {"name": ""})["name"]
    letters = re.sub(r"^d_| ensemble$|[\W_]", "", name.lower())
    return "" if letters.startswith(_UNNAMED) else letters


def _horizontal(system: pyproj.CRS) -> str:
    plain = _unbound(system)
    if plain.ellipsoid is None or plain.prime_meridian is None:  # a site's own grid, of which only the name is known
        return f"local {plain.name}"
    datum = _datum_name(plain)
    if not datum:
        shift = system.coordinate_operation.towgs84 if system.is_bound and system.coordinate_operation else []
        shape = f"{plain.ellipsoid.semi_major_metre:.2f} {plain.ellipsoid.semi_minor_metre:.2f}"
        datum = f"{shape} {plain.prime_meridian.longitude:.6f} {np.trim_zeros(list(shift), 'b')}"
    if plain.is_projected:
        return f"{datum}: {_projection(plain.to_2d())}"
    return f"{datum}: {'geocentric' if plain.is_geocentric else 'geographic'}"


def _projection(system: pyproj.CRS) -> str:
    """Where it puts three places, to about 10 cm. One projection can be spelt with different methods and parameters."""
    import pyproj

    conversion, geographic = system.coordinate_operation, system.geodetic_crs
    assert conversion is not None and geographic is not None
    values = {term.code: float(term.value) * term.unit_conversion_factor for term in conversion.params}
    try:
        inverse = pyproj.Transformer.from_crs(system, geographic, always_xy=True)
    except pyproj.exceptions.ProjError:  # PROJ can name more methods than it can compute
        return " ".join(
            [conversion.method_name.replace("_", " "), *(f"{term.value:.9g}" for term in conversion.params)]
        )
    origin = [round(sum(values.get(code, 0) for code in codes)) for codes in (_EASTINGS, _NORTHINGS)]
    places = (origin + _PROBES) / system.axis_info[0].unit_conversion_factor
    radians = np.ravel(inverse.transform(*places.T)) * geographic.axis_info[0].unit_conversion_factor
    return " ".join([*map(str, origin), *(f"{angle:.6f}" for angle in np.degrees(radians))])
