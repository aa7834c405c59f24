from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from rich.console import Console
from scenes import yard
from typer.testing import CliRunner

import protopoint as pp
from protopoint.cli.app import app
from protopoint.evaluation import evaluate, report, write_report
from protopoint.pictures import palette
from protopoint.vocabulary.classes import ClassSet

NAME = '"><script>alert(1)<x>[red]{{7*7}}$x^$'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.text.append(text.strip())


def test_the_report_holds_its_scores_and_pictures_and_fetches_nothing(model, site, classes, tmp_path):
    write_report(tmp_path / "report.html", evaluate(model, site, classes=classes), model)
    page = Page(tmp_path / "report.html")
    assert {"66.7", "77.8", "closed-set mIoU", "AUROC", "PQ-dagger", "Confusion matrix", "Prototypes"} <= set(page.text)
    assert "Over ground, vegetation, building; a point marked unknown is wrong." in page.text
    assert {"Truth", "Prediction", "Errors"} <= set(page.text)
    assert len(page.links) == 3 + (3 + 2 + 2) + 2  # curves; classes, objects and unseen points; exemplars
    assert all(link.startswith("data:image/") for link in page.links)


@pytest.mark.parametrize("negated", [{}, {"ground": (1,)}])
def test_the_picture_of_the_errors_shows_what_was_scored(model, site, classes, tmp_path, monkeypatch, negated):
    classes = classes.model_copy(update={"negated": negated, "unknown_code": 255})
    drawn, render = [], report.render
    monkeypatch.setattr(report, "render", lambda xyz, rgb, **view: drawn.append(rgb) or render(xyz, rgb, **view))
    write_report(tmp_path / "report.html", scores := evaluate(model, site, classes=classes))
    right, wrong, unscored = (
        (drawn[2] == colour).all(1).sum() for colour in (palette.RIGHT, palette.WRONG, palette.NO_CLASS)
    )
    scored = scores.points + sum(scores.ruled_out)
    assert (right, right + wrong, sum(scores.ruled_out)) == (np.trace(scores.confusion), scored, 100 * len(negated))
    assert unscored == len(site) - scored > 0 and "not scored" in Page(tmp_path / "report.html").text


def test_names_stay_text_in_the_page_and_the_terminal(model, site, tmp_path):
    scans = [replace(site, name=NAME + "\x1b[2J"), site.select(slice(0))]
    scores = evaluate(model, scans, classes=ClassSet(classes={NAME: (2,)}))
    write_report(tmp_path / "report.html", scores, title=NAME)
    page = Page(tmp_path / "report.html")
    assert not {"script", "x"} & page.tags
    assert page.text.count(NAME) >= 5

    console = Console(width=200, color_system=None)
    with console.capture() as shown:
        console.print(scores)
    assert shown.get().count(NAME) == 3 and "\x1b" not in shown.get()
    assert "mIoU 100.0" in shown.get()


def test_methods_are_drawn_side_by_side_on_the_same_scans(model, site, classes, tmp_path, monkeypatch):
    known = site.select(site.label != 64)
    scans = [known, known, site.select(np.isin(site.label, [2, 64])), known, known]
    ours = evaluate(model, scans, classes=classes)
    assert list(ours.pictured) == [0, 1, 3, 2]  # the scan with unseen points is the best one
    theirs = evaluate(model, scans, beside=ours, unknown_above=-1)
    drawn = []
    monkeypatch.setattr(report, "render", lambda xyz, rgb, **view: drawn.append(rgb) or np.zeros((1, 1, 3), np.uint8))
    write_report(tmp_path / "report.html", ours, name="ours", others={NAME: theirs})
    assert [(rgb == palette.UNKNOWN).all(1).sum() for rgb in drawn[-3:]] == [100, 100, 200]
    true_objects, our_objects, their_objects = ((rgb != palette.BACKDROP).any(1).sum() for rgb in drawn[6:9])
    assert (true_objects, our_objects, their_objects) == (200, 200, 0)
    page = Page(tmp_path / "report.html")
    assert "Methods" in page.text and NAME in page.text and "script" not in page.tags
    with pytest.raises(pp.SettingError, match="same data"):
        write_report(tmp_path / "other.html", ours, others={"other": evaluate(model, site, classes=classes)})


def test_the_command_compares_files_and_models(yard_model_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cloud = yard(lots=2)
    for folder, label in {"truth": cloud.label, "ours": cloud.label, "theirs": np.ones_like(cloud.label)}.items():
        pp.write(f"{folder}/scan.npz", replace(cloud, label=label))
    command = ["evaluate", "truth", "--predictions", "ours", "--compare", "theirs", "--compare", str(yard_model_file)]
    assert "give --report" in str(CliRunner().invoke(app, command).exception)
    assert "no such" in str(CliRunner().invoke(app, [*command, "--compare", "absent", "--report", "r.html"]).exception)
    twice = [*command, "--compare", "ours", "--report", "r.html", "--json", "s.json"]
    assert "each once" in str(CliRunner().invoke(app, twice).exception) and not (tmp_path / "s.json").exists()
    assert CliRunner().invoke(app, [*command, "--report", "r.html"]).exit_code == 0
    text = [line for line in Page(tmp_path / "r.html").text if line]
    ours, theirs, model = (float(text[text.index(name) + 1]) for name in ("ours", "theirs", str(yard_model_file)))
    assert ours == 100 and theirs < 34 < model
