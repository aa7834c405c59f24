"""Redraws docs/images/viewer.png: a tile in the viewer, with its largest tree selected and explained.

python benchmarks/screenshot.py DATA/aerial/train/ign_urban_77055_627760.laz

It needs playwright, and Chromium on PATH or named by PROTOPOINT_CHROMIUM.
"""

import os
import shutil
import sys
import threading
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import sync_playwright

import protopoint as pp
from protopoint.viewer import Session, Viewer

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "images" / "viewer.png"
IDLE = "body[aria-busy=false]"
TREE = 5


def main(tile: str) -> None:
    chromium = shutil.which(os.environ.get("PROTOPOINT_CHROMIUM", "chromium"))
    if not chromium:
        sys.exit("Chromium is not on PATH; name it in PROTOPOINT_CHROMIUM")
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        session = Session(pp.read(tile), pp.load("aerial"), source=Path(tile), folder=Path(folder))
        trees = np.bincount(session.labelling.instance[session.labelling.codes == TREE])
        viewer = Viewer(session)
        threading.Thread(target=viewer.serve, daemon=True).start()

        browser = playwright.chromium.launch(executable_path=chromium, args=["--enable-unsafe-swiftshader"])
        page = browser.new_page(viewport={"width": 1440, "height": 860}, reduced_motion="reduce")
        page.goto(viewer.url)
        page.wait_for_selector(IDLE)
        page.fill("#place", str(trees[1:].argmax() + 1))
        page.press("#place", "Enter")
        page.wait_for_selector(IDLE)
        page.click("#whole")
        page.hover("#scan")
        page.mouse.wheel(0, -80)
        page.wait_for_timeout(1000)
        page.screenshot(path=PICTURE, timeout=120_000)
    print(f"Wrote {PICTURE}")


if __name__ == "__main__":
    main(*sys.argv[1:])
