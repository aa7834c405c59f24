"""HTML pages that hold their own pictures."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image

from protopoint.pictures import palette
from protopoint.support.safe_text import printable


def filled_template(package: str, name: str, /, **values: Any) -> str:
    """The template of that name in the package's folder, or in this one. Text in the values stays text."""
    import jinja2

    folders = jinja2.ChoiceLoader([jinja2.PackageLoader(folder, "") for folder in (package, __package__)])
    templates = jinja2.Environment(loader=folders, autoescape=True, undefined=jinja2.StrictUndefined)
    templates.filters.update(printable=printable, hex=palette.hex_colour)
    return templates.get_template(name).render(palette=palette, **values)


def picture_url(picture: np.ndarray) -> str:
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=88, subsampling=0)
    return data_url(file, "jpeg")


def data_url(file: io.BytesIO, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
