"""Whole jobs on the page, in a real browser."""

import io
import os
import shlex
import shutil
from contextlib import ExitStack
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from scenes import BALL, BOX, CONE, FLOOR, yard
from scipy.spatial import KDTree

import protopoint as pp
from protopoint.viewer import Session, listen

playwright = pytest.importorskip("playwright.sync_api", reason="the page's tests need: pip install playwright")
expect = playwright.expect

MARKUP = '<img src=x onerror="alert(1)">'
FOOT = 1200 / 3937


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which(os.environ.get("PROTOPOINT_CHROMIUM", "chromium"))
    if not chromium:
        pytest.skip("the page's tests need Chromium: put it on PATH, or name it in PROTOPOINT_CHROMIUM")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--enable-unsafe-swiftshader"])


class Page:
    """Each act waits until the page has done all that it set off."""

    def __init__(self, context, viewer):
        self.tab, self.viewer, self.faults = context.new_page(), viewer, []
        self.tab.set_default_timeout(120_000)
        self.tab.on("pageerror", lambda error: self.faults.append(error))
        self.tab.on("request", lambda request: request.url.startswith(viewer.url) or self.faults.append(request.url))
        self.tab.goto(viewer.url)
        self.settle()

    def __call__(self, selector, **filters):
        return self.tab.locator(selector, **filters)

    def settle(self):
        self.tab.wait_for_selector("body[aria-busy=false]")
        assert not self("#status.error").is_visible(), self("#message").inner_text()

    def click(self, selector, **options):
        self(selector).first.click(**options)
        self.settle()

    def press(self, keys):
        for key in keys.split():
            self.tab.keyboard.press(key)
            self.settle()

    def draw(self, *places):
        self.tab.mouse.move(*places[0])
        self.tab.mouse.down()
        for place in places[1:]:
            self.tab.mouse.move(*place)
        self.tab.mouse.up()
        self.settle()

    def lasso(self, x, y, half):
        self.draw((x - half, y - half), (x + half, y - half), (x + half, y + half), (x - half, y + half))

    def add_class(self, name, code=""):
        self.tab.keyboard.type(name)
        self.press(" ".join(["Tab", *str(code), "Enter"]))

    def pixels(self, selector="#scan"):
        picture = Image.open(io.BytesIO(self(selector).first.screenshot())).convert("RGB")
        return np.asarray(picture).T.astype(int)

    def purple(self, selector="#scan"):
        """How many pixels have the colour of unknown points."""
        red, green, blue = self.pixels(selector)
        return ((red > 70) & (green < 20) & (blue > red)).sum()

    def lit(self):
        """And of selected points."""
        red, green, blue = self.pixels()
        return ((blue > 180) & (green > 1.8 * red) & (abs(blue - green) < 5)).sum()

    def marker(self):
        self.tab.evaluate("new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
        box = self("#marker").bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def point(self):
        return int(self("#point").inner_text().split()[1].replace(",", ""))


@pytest.fixture
def show(browser, serve):
    with ExitStack() as stack:
        pages = []

        def opened(session):
            context = browser.new_context(viewport={"width": 1280, "height": 720}, reduced_motion="reduce")
            pages.append(Page(stack.enter_context(context), serve(session)))
            return pages[-1]

        yield opened
    assert not [fault for page in pages for fault in page.faults]


def test_an_unknown_object_is_visited_explained_taught_saved_and_undone(show, session):
    session.name = f"{MARKUP}.ply"
    page, before, cloud = show(session), session.labelling, session.cloud
    assert page.purple() > 100 and not page.lit()
    page.press("u")
    members = before.instance == int(page("#unknown-objects button").first.get_attribute("value"))
    assert np.array_equal(session.selection, members) and page.lit() > 100
    expect(page("#decision")).to_have_text("unknown")
    expect(page("#patches canvas")).to_have_count(3)
    expect(page("#patches")).to_be_in_viewport(ratio=1)
    assert page.purple("#patches canvas") > 10

    page.click("#new-class")
    page.add_class(MARKUP, BALL)
    expect(page("#objection")).to_contain_text("already gives code 8 to 500 points")
    expect(page("#code")).to_have_value("8")
    page.click("#add", click_count=2)
    assert not session.steps
    page.click("#insist")
    page.click("#teach")
    taught = session.labelling.codes == BALL
    assert taught[members].all() and set(cloud.label[taught]) <= {BALL, CONE}
    expect(page("#legend label", has_text=MARKUP).locator(".number")).to_have_text(f"{taught.sum():,}")
    expect(page("#file")).to_have_text(f"{MARKUP}.ply")
    expect(page("img[src=x]")).to_have_count(0)

    page.click("#save-model")
    expect(page("#status")).to_contain_text("taught.safetensors")
    page.click("#save-cloud")
    assert np.mean(pp.load(session.folder / "taught.safetensors").segment(cloud).label[members] == BALL) > 0.9
    assert np.array_equal(pp.read(session.folder / "yard-labelled.ply").label == BALL, taught)

    page.click("#undo", click_count=2)
    assert len(session.steps) == 1 and np.array_equal(session.labelling.codes, before.codes)
    page.press("Control+z")
    expect(page("#legend")).not_to_contain_text(MARKUP)
    page.press("Control+Shift+z Control+y")
    assert np.array_equal(session.labelling.codes == BALL, taught)
    expect(page("#class")).to_have_value(str(BALL))
    page.tab.reload()
    page.settle()
    expect(page("#class")).to_have_value(str(BALL))


def test_clicks_strokes_cuts_and_the_zoom_land_on_what_is_drawn(show, session):
    page, cloud = show(session), session.cloud
    page.press("u Escape p")
    (x, y), visited = page.marker(), page.point()
    page.draw((x + 2, y))
    assert np.hypot(*np.subtract(page.marker(), (x + 2, y))) < 8
    assert cloud.label[page.point()] == cloud.label[visited] in (BALL, CONE)

    page.press("l")
    page.lasso(x, y, 30)
    assert session.selection[visited] and FLOOR in cloud.label[session.selection]
    assert np.abs(cloud.xyz[session.selection] - cloud.xyz[visited])[:, :2].max() < 2
    expect(page("#selected")).to_have_text(f"{session.selection.sum():,} points selected")
    page.press("h")
    page("#cut-first").fill("0.3")
    page.lasso(x, y, 30)
    assert session.selection.any() and cloud.xyz[session.selection, 2].min() > 0.8
    page.press("Escape h b")
    page.draw((x, y))
    assert 0 < session.selection.sum() < 100 and np.median(cloud.xyz[session.selection, 2]) > 2.5  # the top

    page.press("Escape x")
    page.draw((x - 100, y), (x + 100, y))
    page("#cut-second").fill("0.1")
    page.lasso(620, 400, 250)
    across = np.ptp(cloud.xyz[session.selection], axis=0)
    assert (
        across[1] < 0.8 < 1.5 < across[0] and abs(cloud.xyz[session.selection, 1] - cloud.xyz[visited, 1]).max() < 0.5
    )

    page.click("#uncut")
    page.press("Escape o f")
    assert page.purple() > 0
    page("#legend label", has_text="unknown").locator("input").click()
    assert page.purple() == 0
    page.draw((620, 420))  # however far the point is from the centre of the turn, the zoom arrives at it
    page.tab.mouse.move(*page.marker())
    for _ in range(12):
        page.tab.mouse.wheel(0, -400)
    page.press("l")
    page.lasso(620, 400, 250)
    assert session.selection[page.point()] and session.selection.sum() < 40


def test_a_real_tile_is_corrected_saved_and_reopened(show, open_scan, real_data):
    model = pp.load("aerial")
    session = open_scan(real_data / "aerial/train/ign_urban_77050_627760.laz", model, most_shown=20_000)
    page, before = show(session), session.labelling.codes
    for control in page("header button, #tools button, #labelling :is(button, select), footer input").all():
        if control.is_visible():
            expect(control).to_be_in_viewport(ratio=1)
    page.press("n")
    place = session.selection
    page("#class").select_option("6")
    page.click("#teach")
    assert (session.labelling.codes[place] == 6).all()
    for code in (2, 5):
        assert np.mean(session.labelling.codes[(before == code) & ~place] != code) < 0.01

    page.press("p b Shift+E")
    page("#class").select_option("9")
    taught = session.labelling.codes
    page.draw((500, 400), (700, 400))
    painted = session.labelling.marks.codes == 9
    assert painted.sum() > 100 and np.array_equal(session.labelling.codes != taught, painted & (taught != 9))
    page.press("Control+s")

    reopened = open_scan(session.folder / "ign_urban_77050_627760-labelled.laz", model, most_shown=20_000)
    assert np.array_equal(reopened.labelling.codes, session.labelling.codes)
    again = show(reopened)
    assert all(again(part).inner_text() == page(part).inner_text() for part in ("#legend", "#work"))


def test_a_scan_with_no_model_is_labelled_by_keyboard_alone(show, open_scan, source):
    session = open_scan(source, None, most_shown=5000)
    page, truth = show(session), session.cloud.label
    expect(page("#legend")).to_contain_text("unlabelled")
    page.add_class("low")
    page.press("p h")
    page("#cut-second").focus()
    page.press("Home PageUp l ArrowLeft ArrowLeft Space" + " ArrowRight" * 12 + " ArrowDown" * 12 + " Space t h a")
    low = session.labelling.marks.taught
    assert low.sum() > 50 and np.mean(truth[low] == FLOOR) > 0.7
    page.add_class("tall", 30)
    page.press("Shift+T h")
    page("#cut-first").focus()
    page.press("PageUp PageUp b" + " ]" * 30 + " Enter")
    assert np.mean((session.labelling.codes == 30) == (truth != FLOOR)) > 0.85
    page.press("h o Enter c")
    assert np.array_equal(session.selection, session.labelling.codes == session.labelling.codes[page.point()])
    page.press("Control+s ?")
    expect(page("#keys")).to_contain_text("Save the cloud")
    assert np.array_equal(pp.read(session.folder / "yard-labelled.ply").label, session.labelling.codes)


def test_the_page_stops_learning_follows_other_changes_and_reports_a_server_that_is_gone(show, serve, session):
    session.notes = ["A word on the journal."]
    page = show(session)
    expect(page("#message")).to_have_text("A word on the journal.")
    page.click("#learn")
    expect(page("#message")).to_contain_text("Nothing has changed")
    assert not session.steps
    page.press("u 2 t")
    page("#learn").click()
    page("#stop").wait_for()
    page.press("Escape")
    expect(page("#status")).to_contain_text("Stopped")
    session.undo()
    session.label(session.cloud.label == BALL, BOX, teach=False)
    expect(page("#work")).to_contain_text("500 labelled by you", timeout=30_000)
    page.viewer._server.should_exit = True
    expect(page("#silence")).to_contain_text("stopped answering", timeout=30_000)
    serve(session, listen(urlsplit(page.viewer.url).port))
    expect(page("#silence")).to_contain_text("has been restarted", timeout=30_000)


def test_a_reports_line_opens_the_delivered_tile_at_the_same_object(browser, show, view, yard_model_file, tmp_path):
    """In feet, and in two tiles. The larger unknown object lies under the floor."""
    cloud = yard(50, strangers=True)
    cloud.xyz[cloud.label == BALL, 2] -= 5
    cloud = replace(cloud, xyz=cloud.xyz / FOOT + (980_000, 200_000, 100), label=None, crs="EPSG:2263+6360")
    is_west = cloud.xyz[:, 0] < 980_000 + 4 / FOOT
    for name, rows in (("it's west", is_west), ("east", ~is_west)):
        pp.write(tmp_path / "in" / f"{name}.laz", cloud.select(rows))
    pp.segment_files(tmp_path / "in", tmp_path / "out", yard_model_file, report=tmp_path / "qa.html")
    with browser.new_page() as report:
        report.goto((tmp_path / "qa.html").as_uri())
        file, id, _, command = report.locator("#largest tr", has_text="west").first.inner_text().split("\t")

    session = view(*shlex.split(command)[2:])
    page, delivered = show(session), pp.read(tmp_path / "out" / file)
    assert session.name == "it's west.laz" and np.array_equal(session.labelling.codes, delivered.label)
    assert np.array_equal(session.selection, delivered.instance == int(id))
    expect(page("#facts")).to_contain_text(f"Labelas deliveredObject{id}The modelunknown")
    expect(page("#scale")).to_contain_text("ft")

    page.press("Escape p h")
    expect(page("#cut output").first).to_contain_text("ft")
    page.tab.mouse.dblclick(620, 400)
    page.settle()
    page.marker()
    assert float(page("#north").evaluate("arrow => parseFloat(arrow.style.rotate)")) == pytest.approx(0, abs=0.01)
    page.press("/")
    page.tab.keyboard.type(id)
    page.press("Enter")
    assert np.array_equal(session.selection, delivered.instance == int(id)) and page.lit() > 1000
    expect(page("#cut")).to_be_visible()


def test_a_real_room_is_labelled_from_no_classes_by_surfaces_look_alikes_and_kinds(show, real_data, tmp_path):
    room = pp.read(real_data / "office/train/office_18.ply")
    session = Session(replace(room, label=None), pp.load("indoor"), labels="none", folder=tmp_path, most_shown=12_000)
    page, floor, chairs = show(session), room.label == 1, room.label == 8

    def click_on(wanted):
        """It goes to a drawn point near their middle, with nothing of another class above it under the cut."""
        xyz, others = room.xyz[session.display.rows[wanted[session.display.rows]]], room.xyz[~wanted & ~floor]
        gaps = KDTree(others[others[:, 2] < 2.5, :2]).query(xyz[:, :2])[0]
        page("#place").fill(", ".join(map(str, xyz[gaps.argmax()])))
        page("#place").press("Enter")
        page.settle()
        page.draw(page.marker())

    page.add_class("floor")
    page.press("h p")
    click_on(floor)
    is_floor = session.labelling.codes == session.legend.code_of("floor")
    assert is_floor[floor].mean() > 0.9 and floor[is_floor].mean() > 0.9

    page.press("a")
    page.add_class("seat")
    page.press("o")
    click_on(chairs)
    example = session.selection
    assert example.sum() > 100 and chairs[example].mean() > 0.8
    page.press("s d d y")  # go to the best look-alike, reject it, and accept the next
    rejected, accepted = map(
        session.search.footing.segments.points_of, (session.search.rejected, session.search.accepted)
    )
    seats = session.labelling.codes == session.legend.code_of("seat")
    assert seats[example | accepted].all() and accepted.any() and rejected.any() and not seats[rejected].any()

    page.click("#tabs [value=kinds]")
    page.click("#kinds .place")
    kind = session.selection
    expect(page("#kinds img").first).to_have_js_property("naturalWidth", 128, timeout=30_000)
    page("#kinds input").first.fill(MARKUP)
    page.press("Enter")
    assert (session.labelling.codes[kind] == session.legend.code_of(MARKUP)).all()
    assert np.mean(session.labelling.codes[floor] == session.legend.code_of("floor")) > 0.9

    page("#legend input").first.focus()
    page.press("Tab Tab Enter")  # past "only", to "select"
    assert floor[session.selection].mean() > 0.9
