"""A model's prototypes and rules as pictures: on one page, or in brief for a notebook."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from protopoint.explain.exemplars import Exemplar
from protopoint.explain.rules import Rule
from protopoint.network.card import Card
from protopoint.pictures.page import filled_template, picture_url
from protopoint.pictures.palette import class_colours
from protopoint.support.threads import each

_POINT_SIZE, _OBJECT_SIZE, _THUMBNAIL_SIZE = (260, 260), (180, 180), (96, 96)


class _Shown(NamedTuple):
    number: int
    picture: str | None = None  # None if the model holds no patch for it
    across: float = 0.0  # metres


def gallery_page(
    card: Card, rules: Sequence[Rule], exemplars: Sequence[Exemplar], object_exemplars: Sequence[Exemplar]
) -> str:
    """It has no script and fetches nothing."""
    owners = np.array([one.owner for one in card.catalogue.prototypes])
    colours = class_colours(card.classes)

    def section(index: int) -> dict[str, object]:
        rule, colour = rules[index], colours[index]
        points = [_shown(exemplars, number, colour, _POINT_SIZE) for number in rule.prototypes]
        owned = np.flatnonzero(owners == index).tolist()
        objects = [_shown(object_exemplars, number, colour, _OBJECT_SIZE) for number in owned]
        return {"rule": rule, "colour": colour, "points": points, "objects": objects}

    return filled_template(
        __package__,
        "gallery.html",
        card=card,
        sections=list(each(section, range(len(rules)))),
        has_exemplars=bool(exemplars),
        is_simulated=bool(card.scan_kind),
    )


def class_table(card: Card, rules: Sequence[Rule], exemplars: Sequence[Exemplar]) -> str:
    """Each class with its first prototypes."""
    rows = [
        (rule, colour, [_shown(exemplars, number, colour, _THUMBNAIL_SIZE) for number in rule.prototypes[:3]])
        for rule, colour in zip(rules, class_colours(card.classes), strict=True)
    ]
    return filled_template(__package__, "classes.html", card=card, rows=rows)


def _shown(exemplars: Sequence[Exemplar], number: int, colour: np.ndarray, size: tuple[int, int]) -> _Shown:
    if not exemplars or not len((exemplar := exemplars[number]).xyz):
        return _Shown(number)
    return _Shown(number, picture_url(exemplar.draw(colour, size)), float(np.ptp(exemplar.xyz, axis=0).max()))
