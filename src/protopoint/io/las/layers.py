"""From point format 6, LAZ compresses each group of dimensions as a layer of its own, which a reader may skip."""

from collections.abc import Collection

import lazrs

from protopoint.io.columns import plain, usual_roles
from protopoint.io.las.header import LasHeader
from protopoint.io.las.point_format import PointFormat
from protopoint.io.options import ReadOptions
from protopoint.vocabulary.kept import MEASURED_FIELDS, OUTPUT_FIELDS
from protopoint.vocabulary.result import TAUGHT_FIELD

ALL_LAYERS: int = lazrs.SELECTIVE_DECOMPRESS_ALL
_OPTIONAL = {
    lazrs.SELECTIVE_DECOMPRESS_INTENSITY: ("intensity",),
    lazrs.SELECTIVE_DECOMPRESS_SCAN_ANGLE: ("scan_angle",),
    lazrs.SELECTIVE_DECOMPRESS_USER_DATA: ("user_data",),
    lazrs.SELECTIVE_DECOMPRESS_POINT_SOURCE_ID: ("point_source_id",),
    lazrs.SELECTIVE_DECOMPRESS_GPS_TIME: ("gps_time",),
    lazrs.SELECTIVE_DECOMPRESS_RGB: ("red", "green", "blue"),
    lazrs.SELECTIVE_DECOMPRESS_NIR: ("nir",),
    lazrs.SELECTIVE_DECOMPRESS_WAVEPACKET: (
        "wavepacket_index", "wavepacket_offset", "wavepacket_size", "return_point_wave_location", "x_t", "y_t", "z_t",
    ),
}  # fmt: skip
_OUR_FIELDS = {plain(name) for name in (*OUTPUT_FIELDS, "written_class", *MEASURED_FIELDS, TAUGHT_FIELD)}


def layers_for(header: LasHeader, layout: PointFormat, attributes: Collection[str] | None, options: ReadOptions) -> int:
    """lazrs's mask of the layers that hold `attributes`, positions, returns, flags, labels, objects and our fields."""
    if attributes is None or not header.compressed or layout.number < 6:
        return ALL_LAYERS
    roles = usual_roles(layout.extras)
    named = [*attributes, options.label_field, options.instance_field, roles.get("label"), roles.get("instance")]
    wanted = {plain("red" if name == "colour" else name) for name in named if name} | _OUR_FIELDS
    layers = ALL_LAYERS
    for layer, dimensions in _optional_layers(layout).items():
        if wanted.isdisjoint(map(plain, dimensions)):
            layers &= ~layer
    return layers


def skipped_dimensions(layout: PointFormat, layers: int) -> frozenset[str]:
    return frozenset(name for layer, names in _optional_layers(layout).items() if not layers & layer for name in names)


def _optional_layers(layout: PointFormat) -> dict[int, tuple[str, ...]]:
    present = {layer: names for layer, names in _OPTIONAL.items() if names[0] in layout.standard}
    if layout.extras:
        present[lazrs.SELECTIVE_DECOMPRESS_ALL_EXTRA_BYTES] = tuple(layout.extras)
    return present
