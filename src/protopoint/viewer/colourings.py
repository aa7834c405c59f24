"""The ways to colour the shown points. Each comes with its key: a ramp, counted entries, or nothing."""

from collections.abc import Callable
from typing import Any

import numpy as np

from protopoint.pictures.palette import RIGHT, WRONG, Colour, hex_colour, object_colours
from protopoint.viewer.display import file_units
from protopoint.viewer.labelling import AUTHORS
from protopoint.viewer.session import Session

Colouring = tuple[np.ndarray, dict[str, Any]]  # (shown, 3) uint8, and the key
_CALM = (96, 104, 118)  # recedes on the page's dark backdrop, so that the rest stands out
_DOUBT = (_CALM, (150, 110, 130), (235, 105, 60), (255, 185, 40), (255, 250, 150))
_BY_AUTHOR = (_CALM, (200, 196, 180), (86, 180, 233), (240, 228, 66), (232, 120, 48))
_OUTLIERS = 0.02  # of the points, at each end of the heights


def _class(session: Session) -> Colouring:
    """What is still unlabelled keeps its own colour, by which the user can tell what it is."""
    rows, own = session.display.rows, session.points.colour
    colours = session.labelling.colours.take(codes := session.labelling.codes[rows], axis=0)
    if own is None or session.labelling.baseline.is_scored or not (blank := codes == session.legend.blank).any():
        return colours, {}
    colours[blank] = own[rows[blank]]
    return colours, {"note": "Unlabelled points are in their own colour."}


def _object(session: Session) -> Colouring:
    instance = session.labelling.instance
    note = f"{np.count_nonzero(np.unique(instance)):,} objects, with the unknown ones. Grey points are in none."
    return object_colours(instance[session.display.rows]), {"note": note}


def _rgb(session: Session) -> Colouring:
    assert session.points.colour is not None
    return session.points.colour.take(session.display.rows, axis=0), {}


def _height(session: Session) -> Colouring:
    heights = session.display.positions[:, 2]
    low, high = np.quantile(heights, [_OUTLIERS, 1 - _OUTLIERS]) if len(heights) else (0, 1)
    unit, metres = file_units(session.cloud)["height"]
    least, most = (np.array([low, high], float) + session.display.origin[2]) / metres
    return _ramp("viridis", heights, low, high, f"{least:,.1f} {unit} or less", f"{most:,.1f} {unit} or more")


def _confidence(session: Session) -> Colouring:
    """Nearly all points are above 90, so the scale is the logarithm of the doubt."""
    confidence, placed = session.labelling.confidence, session.labelling.node_of >= 0
    doubt = np.log(101 - confidence[session.display.rows].astype(np.float32).clip(max=99))
    colours, key = _ramp(_DOUBT, doubt, np.log(2), np.log(51), "99, sure", "90", "50, in doubt")
    return colours, key | {"note": f"{np.count_nonzero((confidence < 90) & placed):,} points are below 90."}


def _unknown_score(session: Session) -> Colouring:
    baseline = session.labelling.baseline
    scores, threshold = np.nan_to_num(baseline.unknown_score[session.display.rows]), baseline.threshold
    low, high = np.quantile(scores, [0.02, 0.999]) if len(scores) else (0, 1)
    note = {}
    if np.isfinite(threshold):
        low, high, note = min(low, threshold), max(high, threshold), {"note": f"Unknown above {threshold:.2f}."}
    colours, key = _ramp("magma", scores, low, high, f"{low:.1f}, familiar", f"{high:.1f}, strange")
    return colours, key | note


def _author(session: Session) -> Colouring:
    names = (session.labelling.starter, *AUTHORS[1:])
    return _counted(session, session.labelling.authors, list(zip(names, _BY_AUTHOR, strict=True)))


def _error(session: Session) -> Colouring:
    assert session.truth is not None
    labelling, blank = session.labelling, session.legend.blank
    verdicts = session.truth.verdicts(session.legend, labelling.codes)
    verdicts[labelling.codes == blank] = 3  # so that it counts what the list of classes does
    entries = [("right", RIGHT), ("wrong", WRONG), ("not scored", _CALM)]
    colours, key = _counted(session, verdicts, [*entries, (labelling.blank_name, tuple(labelling.colours[blank]))])
    if session.truth.is_foreign:
        how = "Classes are matched by name." if session.truth.classes else "Name them with --classes to compare."
        key["note"] = f"The file's codes are not those of this page. {how}"
    return colours, key


def _counted(session: Session, kinds: np.ndarray, entries: list[tuple[str, Colour]]) -> Colouring:
    counts = np.bincount(kinds[session.labelling.node_of >= 0], minlength=len(entries)).tolist()
    key = [
        {"name": name, "colour": hex_colour(colour), "count": count}
        for (name, colour), count in zip(entries, counts, strict=True)
    ]
    table = np.array([colour for _, colour in entries], np.uint8)
    return table.take(kinds[session.display.rows], axis=0), {"entries": key}


def _ramp(stops: str | tuple[Colour, ...], values: np.ndarray, low: float, high: float, *ends: str) -> Colouring:
    """These ramps run steadily in lightness, so they read the same in any colour vision."""
    from matplotlib import colormaps, colors

    if isinstance(stops, str):
        table = colormaps[stops](np.linspace(0.1, 0.98, 256), bytes=True)[:, :3]
    else:
        table = colors.LinearSegmentedColormap.from_list("", np.divide(stops, 255))(np.arange(256), bytes=True)[:, :3]
    steps = ((values.astype(np.float32) - low) * (255 / max(high - low, 1e-6))).clip(0, 255).astype(np.uint8)
    return table.take(steps, axis=0), {"ramp": [hex_colour(colour) for colour in table[::17]], "ends": ends}


COLOURINGS: dict[str, Callable[[Session], Colouring]] = {
    "class": _class,
    "author": _author,
    "object": _object,
    "confidence": _confidence,
    "unknown": _unknown_score,
    "height": _height,
    "rgb": _rgb,
    "error": _error,
}


def available(session: Session) -> list[str]:
    unscored = not session.labelling.baseline.is_scored
    lacking = {"rgb": session.points.colour is None, "error": session.truth is None, "unknown": unscored}
    return [name for name in COLOURINGS if not lacking.get(name)]
