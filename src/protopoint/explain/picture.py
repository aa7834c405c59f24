"""A point's surroundings beside those of the exemplars that it is most like."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from protopoint.explain.exemplars import Exemplar
from protopoint.pictures.palette import INK, PAPER, Colour
from protopoint.pictures.poster import typeface

_SIDE, _GAP, _TOP, _CAPTION, _BOTTOM = 300, 32, 96, 84, 40  # pixels
_FAINT = (108, 112, 120)


class Panel(NamedTuple):
    patch: Exemplar | None
    colour: Colour | np.ndarray
    title: str
    detail: str


def draw_panels(heading: str, rows: list[list[Panel]], note: str) -> Image.Image:
    """Up to three in a row."""
    page = Image.new("RGB", (3 * _SIDE + 4 * _GAP, _TOP + len(rows) * (_SIDE + _CAPTION) + _BOTTOM), PAPER)
    pen = ImageDraw.Draw(page)

    def write(x: int, y: int, text: str, size: int, colour: tuple = _FAINT, room: int = page.width) -> None:
        font = typeface(size)
        while font.getlength(text) > room:
            text = text[:-2] + "…"
        pen.text((x, y), text, colour, font)

    write(_GAP, 24, heading, 22, INK, page.width - 2 * _GAP)
    write(_GAP, 58, "The red dot marks the point; grey points are of other classes.", 13)
    for row, panels in enumerate(rows):
        top = _TOP + row * (_SIDE + _CAPTION)
        for column, (patch, colour, title, detail) in enumerate(panels):
            left = _GAP + column * (_SIDE + _GAP)
            if patch is not None and len(patch.xyz):
                page.paste(Image.fromarray(patch.draw(colour, (_SIDE, _SIDE))), (left, top))
            else:
                write(left + 16, top + _SIDE // 2, "The model holds no patch for it.", 13)
            pen.rounded_rectangle((left, top, left + _SIDE, top + _SIDE), 8, outline=(214, 212, 205))
            write(left, top + _SIDE + 14, title, 16, INK, _SIDE)
            write(left, top + _SIDE + 40, detail, 13)
    write(_GAP, page.height - _BOTTOM, note, 13)
    return page
