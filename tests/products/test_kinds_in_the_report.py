import re
from html import escape

import numpy as np
import polars as pl
import pytest

from protopoint.products import kinds, report
from protopoint.products.kinds import describe_kinds
from protopoint.products.report import Delivery, write_report
from protopoint.survey.ledger import RecordFolder
from protopoint.survey.object_points import KEPT, ObjectPoints
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.points import turning

MARKUP = "<img src=x onerror=alert(1)>"
CORNER = np.array([652_000.0, 6_862_000.0, 30.0])


def crate(sides, points):
    """Askew, and on a map."""
    return np.random.default_rng(0).uniform(0, sides, (points, 3)) @ turning(0.6) + CORNER


@pytest.fixture
def described(monkeypatch):
    """Kind 2 has three objects, kind 1 a single point, and the last object has no kind."""
    monkeypatch.setattr(kinds, "PICTURES", 1)
    monkeypatch.setattr(report, "PICTURES", 1)
    shapes = [crate((1.8, 4, 1.5), 900), crate((1.8, 4.4, 1.5), 1000), crate((9, 9, 9), 500), crate((1, 1, 1), 1)]
    objects = {
        "key": [0, 1, 2, 3, 4],
        "id": [10, 11, 12, 13, 14],
        "file": ["a.laz", MARKUP, "a.laz", MARKUP, "a.laz"],
        "class": [MARKUP, "unknown", MARKUP, "unknown", "unknown"],
        "kind": [2, 2, 2, 1, 0],
        "distance": [0.1, 0.2, 0.25, 0.0, 0.9],
    }
    return describe_kinds(pl.DataFrame(objects), lambda keys: {key: shapes[key] for key in keys})


def test_a_kind_has_its_counts_its_usual_size_and_an_object_of_that_size(described):
    common, rare = described
    assert (common.number, common.counts, common.file, common.id) == (2, {MARKUP: 2, "unknown": 1}, MARKUP, 11)
    assert common.size == pytest.approx([4.4, 1.8, 1.5], abs=0.12) and len(common.points) == 1000
    assert (rare.number, rare.size, rare.points) == (1, [0, 0, 0], None)


def test_the_page_states_its_limit_lists_the_rest_and_keeps_text_as_text(described, tmp_path):
    delivery = Delivery("survey", kinds=described, unsorted=1)
    delivery.add(MARKUP, 10, {MARKUP: 4, "(unknown)": 6}, [[13, 6, 0, 0, 0]], shares_ids=False)
    write_report(tmp_path / "a.html", None, ClassSet(classes={MARKUP: (1,)}), delivery, overwrite=False)
    page = (tmp_path / "a.html").read_text("utf-8")
    assert re.findall(r'<img src="(.{14})', page) == ["data:image/png"] and MARKUP not in page
    for words in ("up to 1 have a picture", "1 more, with no picture", "limit on kinds: 1."):
        assert words in page
    assert f"Kind 2: 2 {escape(MARKUP)}, 1 unknown" in page
    assert f"<td>{escape(MARKUP)}</td><td>13</td><td>6</td>" in page


def test_a_record_keeps_all_of_a_small_object_and_some_of_a_large_one(tmp_path):
    instance = np.repeat(np.array([0, 1, 2, 3], np.uint32), [100, 50, 20 * KEPT, 70])
    cloud, kept = PointCloud(crate((5, 5, 5), len(instance))), ObjectPoints(RecordFolder(tmp_path, durable=False))
    kept.add(cloud, instance, np.array([1, 2]))
    found = dict(kept.parts(np.array([1, 2, 3])))
    assert set(found) == {1, 2} and len(found[2]) == pytest.approx(KEPT, rel=0.1)
    np.testing.assert_allclose(found[1], cloud.xyz[instance == 1], rtol=0, atol=1e-5)
