from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import BALL, BOX, FLOOR, POLE, yard

from protopoint.teach.graph import ScanGraph
from protopoint.teach.nodes import Nodes
from protopoint.teach.spread import UNMARKED, Marked, Prior, are_solid, spread, spread_samples
from protopoint.viewer.doubt import doubtful_places
from protopoint.vocabulary.points import Points

BLANK = 255


def graph_of(cloud, **options):
    points = Points.of(cloud)
    return ScanGraph.of(points, Nodes.of(points.xyz, **options))


def believing(graph, codes, confidence=95):
    return Prior.of(graph.nodes, codes, np.broadcast_to(confidence, len(codes)), BLANK, (FLOOR, BOX, POLE))


@pytest.fixture(scope="module")
def scene():
    return (cloud := yard(lots=4)), graph_of(cloud)


@given(st.integers(0, 1000), st.integers(1, 3000), st.integers(20, 500))
def test_a_node_holds_neighbours_of_one_group_and_every_placed_point_is_in_one(seed, count, most):
    rng = np.random.default_rng(seed)
    xyz, groups = rng.random((count, 3)) * 10 ** rng.uniform(-1, 3, 3), rng.choice([2, 65535], count)
    xyz[rng.random(count) < 0.1] = np.nan
    nodes, placed = Nodes.of(xyz, groups, most), np.isfinite(xyz[:, 0])
    assert np.array_equal(nodes.node_of >= 0, placed) and len(nodes) <= 2 * max(most, count // 60)
    assert np.array_equal(np.bincount(nodes.node_of[placed]), nodes.sizes)
    assert np.array_equal(groups[nodes.rows][nodes.node_of[placed]], groups[placed])


def test_a_few_marks_of_each_class_label_the_scan_at_any_scale(scene):
    cloud, rng = scene[0], np.random.default_rng(0)
    marks = np.full(len(cloud), UNMARKED)
    for code in (FLOOR, BOX, POLE):
        marks[rng.choice(np.flatnonzero(cloud.label == code), 10)] = code
    for graph in (scene[1], graph_of(replace(cloud, xyz=cloud.xyz * 40 + 6e6), most=4000)):
        for found in (spread_samples(graph, marks), spread(graph, marks, believing(graph, np.full(len(cloud), BLANK)))):
            assert np.mean(found.codes[graph.nodes.node_of] == cloud.label) > 0.9


def test_one_correction_stays_local_and_several_mend_a_mistake_everywhere(scene):
    cloud, graph = scene
    prior, marks = believing(graph, np.where(cloud.label == BOX, POLE, cloud.label)), np.full(len(cloud), UNMARKED)
    assert np.array_equal(spread(graph, marks, prior).codes, prior.codes)
    moved = []
    for box in np.unique(cloud.instance)[1:6]:
        marks[cloud.instance == box] = BOX
        codes = spread(graph, marks, prior).codes
        moved.append(np.mean(codes[(cloud.label == BOX) & (marks == UNMARKED)] == BOX))
        assert np.mean(codes[cloud.label == FLOOR] != FLOOR) <= 0.005
    assert moved[0] < 0.01 and moved[-1] > 0.9 and np.mean(codes[cloud.label == POLE] == POLE) > 0.95


def test_scattered_marks_are_not_solid_even_on_a_rough_thing():
    graph = graph_of(cloud := yard(strangers=True))
    shrub = cloud.label == BALL
    assert are_solid(graph, shrub)
    assert not any(are_solid(graph, shrub & (np.arange(len(cloud)) % 100 == start)) for start in range(30))


def test_a_lone_click_survives_beside_a_wide_stroke(scene):
    cloud, graph = scene
    marks = np.where(cloud.label == FLOOR, FLOOR, UNMARKED)
    marks[click := np.argmax(cloud.label == POLE)] = POLE
    thinned = Marked.of(graph.nodes, marks).thinned(graph.xyz, 100)
    assert len(thinned.nodes) <= 100 and click in thinned.nodes


def test_the_place_in_doubt_is_suggested_until_it_is_settled(scene):
    cloud, graph = scene
    doubted = cloud.instance == 4
    found = believing(graph, cloud.label, np.where(doubted, 60, 99)).unchanged()
    first = doubtful_places(graph, found, np.zeros(len(graph), bool), 3)[0]
    assert doubted[first].all() and len(first) > 50
    assert not doubtful_places(graph, found, doubted, 3)
