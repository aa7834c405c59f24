"""The page, in a real browser."""

import io
import os
import shutil

import numpy as np
import pytest
from PIL import Image
from scenes import BALL, CONE

import protopoint as pp

playwright = pytest.importorskip("playwright.sync_api", reason="the page's tests need: pip install playwright")
expect = playwright.expect

MARKUP = '<img src=x onerror="alert(1)">'


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which(os.environ.get("PROTOPOINT_CHROMIUM", "chromium"))
    if not chromium:
        pytest.skip("the page's tests need Chromium: put it on PATH, or name it in PROTOPOINT_CHROMIUM")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--enable-unsafe-swiftshader"])


@pytest.fixture
def page(browser, viewer, session):
    session.source = session.source.with_name(f"{MARKUP}.ply")
    with browser.new_context(viewport={"width": 1100, "height": 700}, reduced_motion="reduce") as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(viewer.url) or faults.append(request.url))
        page.goto(viewer.url)
        settle(page)
        yield page
    assert not faults


def settle(page):
    page.wait_for_selector("body[aria-busy=false]")


def click(page, selector, **options):
    page.locator(selector).first.click(**options)
    settle(page)


def purple(page, selector="#scan"):
    """How many pixels have the colour of unknown points."""
    picture = Image.open(io.BytesIO(page.locator(selector).first.screenshot())).convert("RGB")
    red, green, blue = np.asarray(picture).T
    return ((red > 70) & (green < 20) & (blue > red)).sum()


def marker(page):
    box = page.locator("#marker").bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_an_unknown_object_is_explained_taught_saved_and_undone(page, session):
    before, cloud = session.labelling.result, session.cloud
    click(page, "#unknown-objects button")
    expect(page.locator("#decision")).to_have_text("unknown")
    expect(page.locator("#patches canvas")).to_have_count(3)
    assert purple(page) > 100 and purple(page, "#patches canvas") > 10

    click(page, "#select-object")
    members = before.instance == int(page.locator("#unknown-objects button").first.get_attribute("value"))
    assert np.array_equal(session.selection, members)
    page.fill("#name", MARKUP)
    page.fill("#code", "64")
    click(page, "#teach button")
    taught = session.labelling.result.label == 64
    assert taught[members].mean() > 0.8
    expect(page.locator("#legend label", has_text=MARKUP).locator(".number")).to_have_text(f"{taught.sum():,}")
    expect(page.locator("#file")).to_have_text(f"{MARKUP}.ply")
    expect(page.locator("img")).to_have_count(1)  # the logo

    click(page, "#save-model")
    expect(page.locator("#status")).to_contain_text("taught.safetensors")
    click(page, "#save-cloud")
    assert np.array_equal(pp.load(session.folder / "taught.safetensors").segment(cloud).label == 64, taught)
    assert np.array_equal(pp.read(session.folder / f"{MARKUP}-labelled.ply").label == 64, taught)

    click(page, "#undo")
    expect(page.locator("#legend")).not_to_contain_text(MARKUP)
    assert session.labelling.result is before


def test_clicks_and_the_lasso_land_on_what_is_drawn(page, session):
    click(page, "#unknown-objects button")
    click(page, "#top")
    page.locator("#legend label", has_text="floor").click()
    purple(page)  # waits for the frame
    x, y = marker(page)
    visited = int(page.inner_text("#point").split()[1].replace(",", ""))
    page.mouse.click(x + 2, y)
    settle(page)
    clicked = int(page.inner_text("#point").split()[1].replace(",", ""))
    assert np.hypot(*np.subtract(marker(page), (x + 2, y))) < 8
    assert session.cloud.label[clicked] == session.cloud.label[visited] in (BALL, CONE)

    click(page, "#lasso")
    page.mouse.move(x - 30, y - 30)
    page.mouse.down()
    for corner in ((x + 30, y - 30), (x + 30, y + 30), (x - 30, y + 30)):
        page.mouse.move(*corner)
    page.mouse.up()
    settle(page)
    assert session.selection[[visited, clicked]].all()
    assert np.abs(session.cloud.xyz[session.selection] - session.cloud.xyz[visited])[:, :2].max() < 2
    expect(page.locator("#selected")).to_have_text(f"{session.selection.sum():,} points selected")

    page.keyboard.press("Escape")
    settle(page)
    assert purple(page) > 0
    page.locator("#legend label", has_text="unknown").click()
    assert purple(page) == 0
    click(page, "#colourings [value=error]")
    expect(page.locator("#key")).to_contain_text("wrong")
    expect(page.locator("#colourings [value=rgb]")).to_be_disabled()
