"""A rendered cloud with a title and a legend, as a PNG."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from protopoint.io.atomic import whole_file
from protopoint.pictures.palette import INK, PAPER, UNKNOWN, Colour, class_colours, label_colours
from protopoint.pictures.render import render
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result


def save_picture(
    path: str | Path, cloud: PointCloud, result: Result, *, title: str = "", overwrite: bool = False
) -> None:
    with whole_file(path, overwrite) as draft:
        draw_result(cloud, result, title).save(draft, "PNG")


def draw_result(
    cloud: PointCloud, result: Result, title: str = "", size: tuple[int, int] = (1600, 960), elevation: float = 34.0
) -> Image.Image:
    """The cloud coloured by `result.class_code`, with each class's share of the points in the legend."""
    classes = result.classes
    index = classes.encode(result.class_code)
    counts = np.bincount(index[index >= 0], minlength=len(classes))
    entries = [
        *zip(classes.names, map(tuple, class_colours(classes)), counts, strict=True),
        ("unknown", UNKNOWN, (result.class_code == classes.unknown_code).sum()),
    ]
    legend = [(f"{name}  {count / len(result):.1%}", colour) for name, colour, count in entries if count]
    picture = render(cloud.with_up(result.up).metres(), label_colours(result.class_code, classes), size, elevation)
    return _poster(picture, legend, title)


def _poster(picture: np.ndarray, legend: Sequence[tuple[str, Colour]], title: str) -> Image.Image:
    """Puts `title` above a picture, and a swatch for each (text, colour) below it."""
    height, width = picture.shape[:2]
    em = max(11, width // 90)
    font = typeface(em)
    top = 4 * em if title else 0

    places: list[tuple[float, int]] = []
    x, y = 2.0 * em, top + height + em
    for text, _ in legend:
        length = 1.5 * em + font.getlength(text)
        if places and x + length > width - em:
            x, y = 2.0 * em, y + 2 * em
        places.append((x, y))
        x += length + 1.5 * em

    page = Image.new("RGB", (width, y + 2 * em if legend else top + height), PAPER)
    page.paste(Image.fromarray(picture), (0, top))
    pen = ImageDraw.Draw(page)
    pen.text((2 * em, 1.6 * em), title, INK, font.font_variant(size=round(1.5 * em)))
    for (text, colour), (x, y) in zip(legend, places, strict=True):
        pen.rounded_rectangle((x, y - em / 2, x + em, y + em / 2), em // 5, colour)
        pen.text((x + 1.5 * em, y), text, INK, font, anchor="lm")
    return page


def typeface(size: int) -> ImageFont.FreeTypeFont:
    import matplotlib

    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), size)
