"""One HTML file with the scores and their pictures. It has no script and fetches nothing."""

from __future__ import annotations

import io
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from protopoint.errors import SettingError
from protopoint.evaluation.scores import ScanSample, Scores, comparison, number
from protopoint.io.atomic import whole_file
from protopoint.pictures import palette, render
from protopoint.pictures.curves import LINE, charts
from protopoint.pictures.page import data_url, filled_template, picture_url
from protopoint.vocabulary.classes import UNSEEN, ClassSet

if TYPE_CHECKING:
    from protopoint.model.model import Model

_MOST_SCANS = 50
_MOST_CLASSES_IN_A_MATRIX = 60
_EXEMPLARS_A_CLASS = 8
_VIEW_SIZE, _PATCH_SIZE = (720, 500), (200, 200)
_VERDICTS = {"right": palette.RIGHT, "wrong": palette.WRONG, "not scored": palette.NO_CLASS}


def write_report(
    path: str | Path,
    scores: Scores,
    model: Model | None = None,
    *,
    title: str = "Evaluation",
    name: str = "Prediction",
    others: Mapping[str, Scores] | None = None,
    overwrite: bool = False,
) -> None:
    """With a model, the report ends with its prototypes, which are pictures of its training data.

    `others` are the scores of other methods by name, each evaluated `beside` these, which are called `name`.
    """
    methods = {name: scores, **(others or {})}
    for other, theirs in (others or {}).items():
        if other == name:
            raise SettingError(f"two methods are called {name}; give each once")
        same_scans = [scan.name for scan in theirs.scans] == [scan.name for scan in scores.scans]
        if not (same_scans and theirs.classes == scores.classes and theirs.pictured.keys() >= scores.pictured.keys()):
            raise SettingError(f"{other}: was not evaluated on the same data, beside the scores of {name}")
    scans = [
        (sample.scores, _scan_views({method: own.pictured[index] for method, own in methods.items()}, scores.classes))
        for index, sample in scores.pictured.items()
    ]
    with whole_file(path, overwrite) as temporary:
        page = filled_template(
            __package__,
            "report.html",
            title=title,
            number=number,
            scores=scores,
            summary=scores.totals(),
            comparison=comparison(methods) if others else None,
            per_class=scores.per_class(),
            per_scan=scores.per_scan(_MOST_SCANS),
            show_matrix=len(scores.classes) <= _MOST_CLASSES_IN_A_MATRIX,
            colours=palette.class_colours(scores.classes),
            verdicts=_VERDICTS,
            curves=_curves(scores),
            scans=scans,
            gallery=_gallery(model) if model is not None else {},
        )
        temporary.write_text(page, encoding="utf-8")


def _curves(scores: Scores) -> list[tuple[str, str]]:
    """(title, picture) of each curve that the data gives."""
    drawn = []
    for title, points, x_label, y_label, diagonal in (
        ("Unknown points: ROC", scores.roc_curve, "false alarms", "unseen found", True),
        ("Unknown points: precision and recall", scores.precision_recall_curve, "recall", "precision", False),
        ("Confidence against accuracy", scores.reliability, "confidence", "accuracy", True),
    ):
        if not points:
            continue
        figure, (panel,) = charts(1)
        if diagonal:
            panel.plot([0, 100], [0, 100], color="#b9b7b0", linewidth=1, linestyle="--")
        panel.plot(*np.transpose(points), color=LINE, linewidth=2, marker="o" if len(points) <= 10 else "")
        panel.set(xlabel=f"{x_label}, %", ylabel=f"{y_label}, %", xlim=(-2, 102), ylim=(-2, 102))
        file = io.BytesIO()
        figure.savefig(file, format="png", dpi=180)
        drawn.append((title, data_url(file, "png")))
    return drawn


def _scan_views(samples: Mapping[str, ScanSample], classes: ClassSet) -> dict[str, list[tuple[str, str]]]:
    """Rows of (caption, picture). A room is seen from higher up and without its ceiling, which would hide it."""
    first = next(iter(samples.values()))
    ceilings = [index for index, name in enumerate(classes.names) if name.lower() == "ceiling"]
    shown = ~np.isin(first.truth, ceilings)
    draw = partial(render, first.xyz[shown], size=_VIEW_SIZE, elevation=62 if ceilings else 38)
    return {
        title: [(caption, picture_url(draw(rgb[shown]))) for caption, rgb in row]
        for title, row in _colourings(first, samples, classes).items()
    }


def _colourings(
    first: ScanSample, samples: Mapping[str, ScanSample], classes: ClassSet
) -> dict[str, list[tuple[str, np.ndarray]]]:
    """Each row has the truth, and then each method that has such an answer."""
    colours, verdicts = palette.index_colours(classes), np.array(list(_VERDICTS.values()), np.uint8)
    truth = "Truth", colours[first.truth]
    rows = {"Classes": [truth, *((name, colours[one.predicted.clip(-1)]) for name, one in samples.items())]}
    if len(samples) == 1:
        rows["Classes"].append(("Errors", verdicts[first.verdicts]))
    else:
        rows["Errors"] = [truth, *((name, verdicts[one.verdicts]) for name, one in samples.items())]

    found = [(name, one.predicted_objects) for name, one in samples.items() if one.predicted_objects is not None]
    if found and first.true_objects is not None and first.true_objects.any():
        objects = [("Truth", first.true_objects), *found]
        rows["Objects"] = [(name, palette.object_colours(ids, palette.BACKDROP)) for name, ids in objects]

    marked = [(name, one.marked_unknown) for name, one in samples.items() if one.marked_unknown is not None]
    if marked and (unseen := first.truth == UNSEEN).any():
        shades = np.array([palette.BACKDROP, palette.UNKNOWN], np.uint8)
        marked.insert(0, ("Truth", unseen))
        rows["Unseen classes, and what was marked unknown"] = [(name, shades[1 * mask]) for name, mask in marked]
    return rows


def _gallery(model: Model) -> dict[str, tuple[int, list[str]]]:
    """For each class, how many exemplars it has, and pictures of the first few."""
    gallery, exemplars = {}, model.exemplars()
    for name, colour in zip(model.classes.names, palette.class_colours(model.classes), strict=True):
        if found := [exemplar for exemplar in exemplars if exemplar.class_name == name]:
            pictures = [picture_url(exemplar.draw(colour, _PATCH_SIZE)) for exemplar in found[:_EXEMPLARS_A_CLASS]]
            gallery[name] = len(found), pictures
    return gallery
