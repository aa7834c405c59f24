"""The ways to colour the shown points. Each comes with its key: a ramp, counted entries, or nothing."""

from collections.abc import Callable
from typing import Any

import numpy as np

from protopoint.pictures.palette import NO_CLASS, UNKNOWN, WRONG, hex_colour, object_colours
from protopoint.viewer.session import Session

Colouring = tuple[np.ndarray, dict[str, Any]]  # (shown, 3) uint8, and the key
_VERDICTS = {"right": (190, 220, 240), "wrong": WRONG, "marked unknown": UNKNOWN, "no true class": NO_CLASS}


def _class(session: Session) -> Colouring:
    return session.labelling.colours.take(session.labelling.kinds[session.display.rows], axis=0), {}


def _object(session: Session) -> Colouring:
    result = session.labelling.result
    colours = object_colours(result.instance[session.display.rows])
    return colours, {"note": f"{int(result.instance.max(initial=0)):,} objects. Grey points are in none."}


def _rgb(session: Session) -> Colouring:
    assert session.points.colour is not None
    return session.points.colour.take(session.display.rows, axis=0), {}


def _height(session: Session) -> Colouring:
    low, high = session.display.box[:, 2] + session.display.origin[2]
    heights = session.display.positions[:, 2] + session.display.origin[2]
    return _ramp("viridis", heights, low, high, f"{low:,.1f} m", f"{high:,.1f} m")


def _confidence(session: Session) -> Colouring:
    confidence = session.labelling.result.confidence[session.display.rows]
    return _ramp("cividis_r", confidence, 0, 100, "0, in doubt", "100, sure")


def _unknown_score(session: Session) -> Colouring:
    scores, threshold = session.labelling.result.unknown_score[session.display.rows], session.labelling.threshold
    low, high = np.quantile(scores, [0.02, 0.999]) if len(scores) else (0, 1)
    note = {}
    if np.isfinite(threshold):
        low, high, note = min(low, threshold), max(high, threshold), {"note": f"Unknown above {threshold:.2f}."}
    colours, key = _ramp("magma", scores, low, high, f"{low:.1f}, familiar", f"{high:.1f}, strange")
    return colours, key | note


def _error(session: Session) -> Colouring:
    assert session.truth is not None
    labelling = session.labelling
    truth = labelling.result.classes.encode(session.truth)
    verdicts = (truth != labelling.kinds).astype(np.uint8)
    verdicts[labelling.unknown] = 2
    verdicts[truth < 0] = 3
    if (withheld := session.cloud.withheld()) is not None:
        verdicts[withheld] = 3
    entries = [
        {"name": name, "colour": hex_colour(colour), "count": int(np.count_nonzero(verdicts == index))}
        for index, (name, colour) in enumerate(_VERDICTS.items())
    ]
    table = np.array(list(_VERDICTS.values()), np.uint8)
    return table.take(verdicts[session.display.rows], axis=0), {"entries": entries}


def _ramp(name: str, values: np.ndarray, low: float, high: float, *ends: str) -> Colouring:
    """These ramps run steadily in lightness, so they read the same in any colour vision."""
    from matplotlib import colormaps

    table = colormaps[name](np.linspace(0.1, 0.98, 256), bytes=True)[:, :3]
    steps = ((values.astype(np.float32) - low) * (255 / max(high - low, 1e-6))).clip(0, 255).astype(np.uint8)
    return table.take(steps, axis=0), {"ramp": [hex_colour(colour) for colour in table[::17]], "ends": ends}


COLOURINGS: dict[str, Callable[[Session], Colouring]] = {
    "class": _class,
    "object": _object,
    "confidence": _confidence,
    "unknown": _unknown_score,
    "height": _height,
    "rgb": _rgb,
    "error": _error,
}


def available(session: Session) -> list[str]:
    lacking = {"rgb": session.points.colour is None, "error": session.truth is None}
    return [name for name in COLOURINGS if not lacking.get(name)]
