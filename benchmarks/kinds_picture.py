"""Draws the README's picture of the three ready models, side by side on the demo's simulated scans."""

from pathlib import Path

from PIL import Image

import protopoint as pp
from protopoint.demo.scenes import SCENES
from protopoint.pictures.palette import PAPER

PANEL = (640, 480)


def main(path: Path = Path(__file__).parents[1] / "docs/images/kinds.png") -> None:
    panels = [scene.picture(*scene.labelled_by(pp.load(kind)), kind, PANEL) for kind, scene in SCENES.items()]
    page = Image.new("RGB", (len(panels) * PANEL[0], max(panel.height for panel in panels)), PAPER)
    for place, panel in enumerate(panels):
        page.paste(panel, (place * PANEL[0], 0))
    page.save(path, optimize=True)


if __name__ == "__main__":
    main()
