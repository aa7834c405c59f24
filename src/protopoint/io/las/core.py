"""Positions, colour, intensity and returns, in the forms that LAS's standard dimensions hold."""

import numpy as np

from protopoint.cloud import PointCloud
from protopoint.io import output
from protopoint.io.las.fields import Layout
from protopoint.io.las.header import Header
from protopoint.io.output import Columns


def holds(layout: Layout, name: str, values: np.ndarray) -> bool:
    """Whether a standard dimension can take these values as they are."""
    dimension = layout.standard[name]
    if values.ndim != 1 or values.dtype.kind not in "iufb":
        return False
    if name not in layout.bits and layout.dtype[name].kind == "f":
        exact = 2 ** (np.finfo(layout.dtype[name]).nmant + 1)
        return (
            np.can_cast(values.dtype, layout.dtype[name])
            if values.dtype.kind == "f"
            else output.fits(values, -exact, exact)
        )
    return output.fits(values, dimension.min, dimension.max)


def core_columns(cloud: PointCloud, standard: Layout, lent: Columns) -> Columns:
    """Colour, intensity and returns. What its dimension can't hold exactly is also kept as `input_<name>`."""
    columns: Columns = {}
    for name in ("intensity", "return_number", "number_of_returns"):
        values = getattr(cloud, name)
        if values is None:
            if name != "intensity":
                columns[name] = np.broadcast_to(np.uint8(1), len(cloud))
        elif name == "intensity" and values is lent.get(name):
            continue
        elif holds(standard, name, values):
            columns[name] = values
        else:
            columns[output.free_name(f"input_{name}", cloud.fields)] = values
            if name == "intensity" and (brightness := cloud.brightness()) is not None:
                columns[name] = np.rint(brightness * (65535 / max(float(brightness.max()), 1e-30)))
    if cloud.rgb is not None and cloud.rgb is not lent.get("red"):
        rgb = cloud.rgb
        if not (isinstance(cloud.source, Header) and rgb.dtype == np.uint16):  # LAS colour is 16-bit
            gain = 65535 / (cloud.find_traits().white or 65535)
            rgb = rgb * np.uint16(257) if rgb.dtype == np.uint8 else np.nan_to_num(rgb * gain).round().clip(0, 65535)
        columns |= zip(("red", "green", "blue"), rgb.T, strict=True)
    return columns


def finite_positions(cloud: PointCloud, columns: Columns) -> np.ndarray:
    """LAS has no NaN, so such a point is withheld, on top of a real one where it changes no extent."""
    if np.isfinite(cloud.xyz.sum()):
        return cloud.xyz
    finite = np.isfinite(cloud.xyz).all(axis=1)
    columns["withheld"] = ~finite | (cloud.fields.get("withheld", 0) != 0)
    return np.where(finite[:, None], cloud.xyz, cloud.xyz[finite.argmax()] if finite.any() else 0.0)
