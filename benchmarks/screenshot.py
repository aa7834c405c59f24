"""Redraws docs/images/viewer.png: the demo's town in the viewer, with the crane's evidence.

python benchmarks/screenshot.py [MODEL]

It needs playwright, and Chromium on PATH or named by PROTOPOINT_CHROMIUM.
"""

import os
import shutil
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import protopoint as pp
from protopoint.demo.town import CRANE, make_town
from protopoint.viewer import Session, Viewer

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "images" / "viewer.png"
IDLE = "body[aria-busy=false]"


def main(model: str = "aerial") -> None:
    chromium = shutil.which(os.environ.get("PROTOPOINT_CHROMIUM", "chromium"))
    if not chromium:
        sys.exit("Chromium is not on PATH; name it in PROTOPOINT_CHROMIUM")
    town = make_town()
    # As in the demo, the true labels are set aside: the crane's would be kept, as a class that the model lacks.
    session = Session(replace(town, label=None), pp.load(model), source=Path("town.laz"))
    labelling = session.labelling
    unknown = labelling.codes == labelling.legend.blank
    crane = np.bincount(labelling.instance[unknown & (town.label == CRANE)], minlength=2)

    viewer = Viewer(session)
    threading.Thread(target=viewer.serve, daemon=True).start()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--enable-unsafe-swiftshader"])
        page = browser.new_page(
            viewport={"width": 1440, "height": 900}, device_scale_factor=1.5, reduced_motion="reduce"
        )
        page.goto(viewer.url)
        page.wait_for_selector(IDLE)
        piece = page.locator(f"#unknown-objects button[value='{crane[1:].argmax() + 1}']")
        if crane[1:].any() and piece.count():
            piece.dispatch_event("click")
            page.wait_for_selector(IDLE)
            page.click("#deselect")
            page.click("#whole")
        else:
            print("No part of the crane is listed as an unknown object; explaining the middle of the picture.")
            page.click("#scan")
        page.wait_for_selector(IDLE)
        page.hover("#scan")
        page.mouse.wheel(0, -80)
        page.wait_for_timeout(1000)
        page.screenshot(path=PICTURE, timeout=120_000)
    print(f"Wrote {PICTURE}")


if __name__ == "__main__":
    main(*sys.argv[1:])
