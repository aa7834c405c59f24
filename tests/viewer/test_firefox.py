"""One whole job on the page, in Firefox."""

import io
import os
import shutil

import numpy as np
import pytest
from marionette import launch, wait_for
from PIL import Image

import protopoint as pp


@pytest.fixture
def firefox(tmp_path_factory):
    names = os.environ.get("PROTOPOINT_FIREFOX", "firefox-esr"), "firefox"
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("needs Firefox: put it on PATH, or name it in PROTOPOINT_FIREFOX")
    with launch(program, tmp_path_factory.mktemp("profile")) as firefox:
        if not firefox.evaluate("Boolean(document.createElement('canvas').getContext('webgl2'))"):
            pytest.skip("this Firefox has no WebGL 2 without a screen; on Linux it needs Mesa's EGL")
        yield firefox


def test_a_real_tile_is_found_explained_corrected_and_saved(real_data, firefox, serve, open_scan):
    tile = real_data / "aerial/train/ign_corse_1216_6051.laz"
    session = open_scan(tile, pp.load("aerial"), most_shown=10_000)
    before = session.labelling.codes

    def settle():
        wait_for(lambda: firefox.evaluate("document.body.ariaBusy === 'false'"))
        assert not firefox.evaluate("document.querySelector('#status.error')?.textContent")

    def keys(*texts):
        for text in texts:
            firefox.type(text)
            settle()

    firefox.send("Navigate", url=serve(session).url)
    settle()
    keys("n")
    assert session.selection.any() and firefox.evaluate("document.querySelectorAll('#patches canvas').length") == 3
    red, green, blue = np.asarray(Image.open(io.BytesIO(firefox.screenshot())).convert("RGB")).T.astype(int)
    assert ((blue > 180) & (green > 1.8 * red) & (abs(blue - green) < 5)).sum() > 100  # the selection is drawn

    place = session.selection
    keys("a", "shed\n", "t")
    shed = session.legend.code_of("shed")
    assert (session.labelling.codes[place] == shed).all()
    firefox.draw(firefox.middle_of("#undo"))
    settle()
    assert np.array_equal(session.labelling.codes, before)

    keys("p", "b")
    firefox.draw(firefox.middle_of("#strokes [value=edit]"))
    x, y = firefox.middle_of("#scan")
    firefox.draw((x - 60, y), (x + 60, y))
    settle()
    painted = session.labelling.codes == shed
    length, width = np.ptp(session.cloud.xyz[painted, :2], axis=0)
    assert painted.sum() > 20 and length > 2 * width
    firefox.draw(firefox.middle_of("#save-cloud"))
    settle()
    assert np.array_equal(pp.read(session.folder / f"{tile.stem}-labelled.laz").label == shed, painted)
