"""The gallery, and what a notebook shows."""

import ast
import io
import json
import re
from dataclasses import replace
from html import escape, unescape
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scenes import BOX, yard
from typer.testing import CliRunner

import protopoint as pp
from protopoint.cli.app import app

NAME = "<script>P3{{7*7}}"


def renamed(model, name):
    """With its first class called so."""
    first, *others = model.classes.classes.items()
    classes = model.classes.model_copy(update={"classes": dict([(name, first[1]), *others])})
    card = model.card.model_copy(update={"classes": classes, "limits": (name,)})
    return pp.Model(card, model.network, model.exemplars())


def test_the_gallery_has_every_prototype_and_rule_linked_by_number(yard_model, yard_model_file, tmp_path):
    command = ["explain", "--model", str(yard_model_file), "--gallery", str(tmp_path / "page.html")]
    assert CliRunner().invoke(app, command).exit_code == 0
    page, objects = (tmp_path / "page.html").read_text("utf-8"), len(yard_model.object_exemplars())
    pictured = re.findall(r'<figure id="(\w+)"><img src="data:image/', page)
    assert sorted(pictured) == sorted([*(f"P{n}" for n in range(9)), *(f"O{n}" for n in range(objects))])
    assert set(re.findall(r'href="#?([^"]*)"', page)) <= set(re.findall(r'id="([^"]*)"', page))
    for rule, shown in zip(yard_model.rules(), re.findall(r"<pre.*?>(.*?)</pre>", page, re.S), strict=True):
        assert unescape(re.sub("<.*?>", "", shown)) == str(rule)
        assert all(f'href="#P{number}"' in shown for number in rule.prototypes)
    assert "simulated" not in page
    assert "already exists" in str(CliRunner().invoke(app, command).exception)


def test_the_gallery_says_when_its_examples_are_simulated_or_missing(yard_model, tmp_path):
    card = yard_model.card.model_copy(update={"recipe": {"simulate": {"kind": "street"}}})
    pp.Model(card, yard_model.network).write_gallery(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "are simulated" in page and "without its exemplars" in page and "<img" not in page


def test_names_stay_text(yard_model, tmp_path):
    model, cloud = renamed(yard_model, NAME), replace(yard(lots=1), name=NAME)
    model.write_gallery(tmp_path / "page.html")
    tables = [thing._repr_html_() for thing in (cloud, model, model.segment(cloud))]
    for page in [(tmp_path / "page.html").read_text("utf-8"), *tables]:
        assert escape(NAME) in page and "<script" not in page


def test_a_result_s_table_counts_points_and_objects_and_every_repr_is_short(yard_model):
    cloud = yard(100)
    result = yard_model.segment(cloud, false_alarm=0)
    boxes = result.label == BOX
    points, objects = boxes.sum(), len(set(result.instance[boxes]) - {0})
    assert f"<td>box</td><td>2</td><td>{points:,}</td><td>{boxes.mean():.1%}</td><td>{objects}<" in result._repr_html_()
    found = yard_model.explain(cloud, np.argmax(boxes))
    assert all(len(repr(thing)) < 200 for thing in (cloud, result, yard_model, found, found.winner))


@pytest.mark.parametrize("count", [0, 3])
def test_a_cloud_with_no_position_has_a_table(count):
    cloud = pp.PointCloud(np.full((count, 3), np.nan), fields={"word": np.full(count, "a")})
    assert f"{count} points" in cloud._repr_html_()


def test_dir_lists_what_is_imported_on_use():
    assert {"read", "load", "train"} <= set(dir(pp))


def test_every_cell_of_the_example_notebook_runs_and_shows_something():
    notebook = json.loads((Path(__file__).parents[2] / "examples" / "first_look.ipynb").read_text("utf-8"))
    names, shown = {}, []
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            *statements, last = ast.parse("".join(cell["source"])).body
            exec(compile(ast.Module(statements, []), "cell", "exec"), names)
            shown.append(eval(compile(ast.Expression(last.value), "cell", "eval"), names))
    cloud, model, result, picture, explanation = shown
    assert "intensity" in cloud._repr_html_() and "building" in result._repr_html_()
    assert model._repr_html_().count("<img") >= len(model.classes)
    assert all(Image.open(io.BytesIO(one._repr_png_())).width > 800 for one in (picture, explanation))
    assert explanation.winner.class_name == "building"
