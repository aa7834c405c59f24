"""Why one point has its label: who gave it, and the training points behind the model's own answer."""

from dataclasses import replace
from typing import Any

import numpy as np

from protopoint.explain.exemplars import PATCH_RADIUS, Exemplar
from protopoint.explain.explainer import Explanation
from protopoint.viewer.labelling import AUTHORS, STARTED, Labelling
from protopoint.viewer.session import Session

_TOLD = ("confidence", "unknown", "unknown_score", "threshold", "measure", "note")  # of an explanation
_DIFFERS = "The first example is for the delivered class. On this file alone, with these options, the model says {}."
_GREY = (108, 114, 124)  # recedes on the page's dark backdrop


def evidence(session: Session, point: int) -> dict[str, Any]:
    labelling = session.labelling
    author, code = labelling.authors[point], int(labelling.codes[point])
    return {
        "point": point,
        "shown": int(shown[0]) if len(shown := np.flatnonzero(session.display.rows == point)) else None,
        "code": code,
        "author": labelling.starter if author == STARTED else AUTHORS[author],
        "truth": session.truth and session.truth.name_of(point, session.legend),
        "object": int(labelling.instance[point]),
        "position": session.cloud.xyz[point].tolist(),
        "decimals": 2 if session.cloud.coordinate_units.horizontal else 7,
        "place": (session.points.xyz[point] - session.display.origin).tolist(),
        "model": _of_the_model(session, point),
    }


def typical_point(session: Session, members: np.ndarray) -> int:
    """Of the drawn points in the less familiar half, the one nearest the middle."""
    drawn = session.display.rows[members[session.display.rows]]
    rows = drawn if len(drawn) else np.flatnonzero(members)
    scores = np.nan_to_num(session.labelling.baseline.unknown_score[rows])
    rows = rows[scores >= np.median(scores)]
    xyz = session.points.xyz[rows]
    return int(rows[np.linalg.norm(xyz - np.median(xyz, axis=0), axis=1).argmin()])


def _of_the_model(session: Session, point: int) -> dict[str, Any] | None:
    """With its patches coloured for the page."""
    labelling, model = session.labelling, session.labelling.baseline.model
    if model is None or (found := session.explain(point)) is None:
        return None
    code, note = labelling.codes[point], found.exemplar_note
    if labelling.baseline.is_delivered and not labelling.own[point]:
        winner, found = found.winner, _as_delivered(found, labelling, point)
        note = note if found.winner is winner else _DIFFERS.format(winner.class_name)
    told = found.as_dict() | {"note": note}
    # Cut again, now that the neighbours' labels are known, so that it is drawn as the exemplars are.
    query = Exemplar.cut("", session.points, labelling.codes == code, point, model.card.voxel_size)
    best = [(query, code), *((match.exemplar, match.code) for match in found.matches[:2])]
    return {
        **{name: told[name] for name in _TOLD},
        "matches": [
            {"code": one.code, "similarity": one.similarity, "prototype": one.prototype} for one in found.matches
        ],
        "patches": [_patch(patch, labelling.colours[own]) for patch, own in best],
        "patch_radius": PATCH_RADIUS * model.card.voxel_size,
    }


def _as_delivered(found: Explanation, labelling: Labelling, point: int) -> Explanation:
    """With the file's own figures, and its class first. The run had the neighbouring files, and options of its own."""
    baseline = labelling.baseline
    return replace(
        found,
        matches=sorted(found.matches, key=lambda match: match.code != baseline.nearest[point]),
        unknown=bool(baseline.codes[point] == labelling.legend.blank),
        confidence=int(baseline.confidence[point]),
        unknown_score=float(np.nan_to_num(baseline.unknown_score[point])),
        threshold=baseline.threshold,
    )


def _patch(patch: Exemplar | None, class_colour: np.ndarray) -> dict[str, list] | None:
    if patch is None or not len(patch.xyz):
        return None
    colours = patch.colours(class_colour, _GREY)
    return {"xyz": patch.xyz.astype(float).round(4).ravel().tolist(), "rgb": colours.ravel().tolist()}
