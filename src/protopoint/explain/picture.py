"""A point's surroundings beside those of the exemplars that it is most like."""

from PIL import Image, ImageDraw

from protopoint.explain.explainer import Explanation
from protopoint.pictures.palette import INK, PAPER, class_colours
from protopoint.pictures.poster import typeface
from protopoint.vocabulary.classes import ClassSet

_SIDE, _GAP, _TOP, _BOTTOM = 300, 32, 96, 124  # pixels
_QUERY = (128, 152, 184)  # no class's colour: the patch holds points of any class
_FAINT = (108, 112, 120)


def draw_explanation(explanation: Explanation, classes: ClassSet) -> Image.Image:
    """The query, the winner and the runner-up, each with a pin on its centre point."""
    colours = dict(zip(classes.names, class_colours(classes), strict=True))
    score = f"unknown score {explanation.unknown_score:.2f}"
    panels: list[tuple] = [(explanation.query, _QUERY, f"Point {explanation.point}", score)]
    for role, match in zip(("Winner", "Runner-up"), explanation.matches, strict=False):
        similarity = f"prototype P{match.prototype}, {explanation.measure} {match.similarity:.3f}"
        panels.append((match.exemplar, colours[match.class_name], f"{role}: {match.class_name}", similarity))

    page = Image.new("RGB", (3 * _SIDE + 4 * _GAP, _TOP + _SIDE + _BOTTOM), PAPER)
    pen, below = ImageDraw.Draw(page), _TOP + _SIDE

    def write(x: int, y: int, text: str, size: int, colour: tuple = _FAINT, room: int = page.width) -> None:
        font = typeface(size)
        while font.getlength(text) > room:
            text = text[:-2] + "…"
        pen.text((x, y), text, colour, font)

    write(_GAP, 24, _decision(explanation), 22, INK, page.width - 2 * _GAP)
    write(_GAP, 58, "The pin stands on the point; grey points are of other classes.", 13)
    for column, (patch, colour, title, detail) in enumerate(panels):
        left = _GAP + column * (_SIDE + _GAP)
        if patch is not None and len(patch.xyz):
            page.paste(Image.fromarray(patch.draw(colour, (_SIDE, _SIDE))), (left, _TOP))
        else:
            write(left + 16, _TOP + _SIDE // 2, "The model holds no patch for it.", 13)
        pen.rounded_rectangle((left, _TOP, left + _SIDE, below), 8, outline=(214, 212, 205))
        write(left, below + 14, title, 16, INK, _SIDE)
        write(left, below + 40, detail, 13)
    write(_GAP, below + 84, explanation.exemplar_note, 13)
    return page


def _decision(explanation: Explanation) -> str:
    name = explanation.winner.class_name
    if explanation.unknown:
        return f"Unknown: its score is above {explanation.threshold:.2f}. The nearest class is {name}"
    return f"{name}, with confidence {explanation.confidence}"
