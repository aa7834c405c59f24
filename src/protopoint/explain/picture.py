"""A point's surroundings beside those of the exemplars that it is most like."""

from PIL import Image, ImageDraw

from protopoint.explain.explainer import Explanation, Match
from protopoint.pictures.palette import INK, PAPER, class_colours
from protopoint.pictures.poster import typeface
from protopoint.vocabulary.classes import ClassSet

_SIDE, _GAP, _TOP, _CAPTION, _BOTTOM = 300, 32, 96, 84, 40  # pixels
_QUERY = (128, 152, 184)  # no class's colour: the patch holds points of any class
_FAINT = (108, 112, 120)


def draw_explanation(explanation: Explanation, classes: ClassSet) -> Image.Image:
    """The query, the winner and the runner-up, each with a dot on its anchor point; and below, the same for objects."""
    colours = dict(zip(classes.names, class_colours(classes), strict=True))

    def panels_of(matches: list[Match], roles: tuple[str, str], letter: str, measure: str) -> list[tuple]:
        panels = []
        for role, match in zip(roles, matches, strict=False):
            similarity = f"prototype {letter}{match.prototype}, {measure} {match.similarity:.3f}"
            panels.append((match.exemplar, colours[match.class_name], f"{role}: {match.class_name}", similarity))
        return panels

    point = explanation.query, _QUERY, f"Point {explanation.point}", f"unknown score {explanation.unknown_score:.2f}"
    rows = [[point, *panels_of(explanation.matches, ("Winner", "Runner-up"), "P", explanation.measure)]]
    if whole := explanation.object:
        own = whole.query, _QUERY, "Its object", f"{whole.points:,} points, score {whole.score:.2f}"
        rows.append([own, *panels_of(whole.matches, ("Nearest object", "Next"), "O", "cosine")])

    page = Image.new("RGB", (3 * _SIDE + 4 * _GAP, _TOP + len(rows) * (_SIDE + _CAPTION) + _BOTTOM), PAPER)
    pen = ImageDraw.Draw(page)

    def write(x: int, y: int, text: str, size: int, colour: tuple = _FAINT, room: int = page.width) -> None:
        font = typeface(size)
        while font.getlength(text) > room:
            text = text[:-2] + "…"
        pen.text((x, y), text, colour, font)

    write(_GAP, 24, _decision(explanation), 22, INK, page.width - 2 * _GAP)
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
    write(_GAP, page.height - _BOTTOM, explanation.exemplar_note, 13)
    return page


def _decision(explanation: Explanation) -> str:
    name = explanation.winner.class_name
    if explanation.unknown:
        return f"Unknown: its score is above {explanation.threshold:.2f}. The nearest class is {name}"
    return f"{name}, with confidence {explanation.confidence}"
