"""Wire points into conductors, and distances from those."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.spatial import KDTree

from protopoint.instances.conductors import conductors
from protopoint.products.clearance import wire_distances
from protopoint.vocabulary.catenary import Catenary
from protopoint.vocabulary.points import turning

FAR = np.array([650_000, 6_860_000, 300])


def hanging(t, span, constant, rise=0.0):
    """Heights of a catenary from (0, 0) to (span, rise)."""
    lowest = span / 2 - constant * np.arcsinh(rise / (2 * constant * np.sinh(span / (2 * constant))))
    return constant * (np.cosh((t - lowest) / constant) - np.cosh(lowest / constant))


def line(rng, span, places, per_metre, bundle=(0,), turn=0.0):
    """Two spans, with a wire or a bundle at each place across and up. Gives the points and their conductors."""
    parts = []
    for second, (across, up) in ((second, place) for second in (0, 1) for place in places):
        t = rng.uniform(0, span, int(per_metre * span))
        xyz = np.column_stack([t - span * (not second), rng.choice(bundle, len(t)), hanging(t, span, 4 * span)])
        parts.append(xyz @ turning(turn * second) + (0, across, up) + rng.normal(0, 0.04, xyz.shape))
    return np.vstack(parts), np.arange(len(parts)).repeat(len(parts[0]))


def assert_one_conductor_each(xyz, truth):
    groups, curves = conductors(xyz)
    assert len(curves) == len(set(truth))
    commonest = np.array([np.bincount(groups[truth == n] + 1).argmax() - 1 for n in range(len(curves))])
    assert sorted(commonest) == list(range(len(curves))) and (groups == commonest[truth]).mean() > 0.93


@given(st.floats(30, 600), st.floats(1.2, 8), st.floats(-0.4, 0.4), st.floats(0, 7))
def test_a_catenary_is_fitted_to_the_millimetre(span, slackness, slope, heading):
    t = np.linspace(0, span, 200)
    xyz = np.column_stack([t, 0 * t, hanging(t, span, slackness * span, slope * span)]) @ turning(heading) + FAR
    curve = Catenary.fit(xyz)
    assert curve.span == approx(span) and np.abs(curve.offsets(xyz)[1:]).max() < 0.005


@settings(max_examples=12, deadline=None)
@given(st.integers(0, 999), st.floats(150, 400), st.sampled_from([0.4, 3]), st.sampled_from([0, 0.3]))
def test_each_bundle_in_each_span_of_a_high_line_is_one_conductor(seed, span, per_metre, turn):
    rng, places = np.random.default_rng(seed), [(side, up) for side in (-5, 5) for up in (20, 26)]
    xyz, truth = line(rng, span, places, per_metre, (-0.2, 0.2), turn)
    assert_one_conductor_each(xyz @ turning(seed) + FAR, truth)


@settings(max_examples=12, deadline=None)
@given(st.integers(0, 999), st.floats(30, 80))
def test_close_wires_on_poles_stay_apart(seed, span):
    assert_one_conductor_each(*line(np.random.default_rng(seed), span, [(-0.6, 9), (0, 9), (0.6, 9)], 3))


@pytest.mark.parametrize("gap", [10, 60])
def test_a_gap_is_bridged(gap):
    xyz, truth = line(np.random.default_rng(0), 300, [(0, 20), (0, 26)], 2)
    seen = np.abs(np.abs(xyz[:, 0]) - 120) > gap / 2
    assert_one_conductor_each(xyz[seen], truth[seen])


def test_strays_are_in_no_conductor_and_order_does_not_matter():
    rng = np.random.default_rng(0)
    wires, _ = line(rng, 200, [(0, 20)], 2)
    xyz = np.vstack([wires, rng.uniform((-200, 3, 0), (200, 40, 15), (300, 3)), rng.normal((50, -9, 8), 0.7, (200, 3))])
    groups, curves = conductors(xyz)
    assert len(curves) == 2 and (groups[len(wires) :] < 0).all()
    order = rng.permutation(len(xyz))
    assert np.array_equal(conductors(xyz[order])[0], groups[order])


@pytest.mark.parametrize("xyz", [np.zeros((0, 3)), np.ones((50, 3)), np.outer(np.arange(50), (0, 0, 1.0))])
def test_points_that_hang_nowhere_give_no_conductor(xyz):
    groups, curves = conductors(xyz)
    assert not curves and (groups < 0).all()


@settings(max_examples=10, deadline=None)
@given(st.integers(0, 999), st.floats(0.5, 40), st.floats(-0.5, 0.5))
def test_distances_are_those_to_the_nearest_place_on_a_wire(seed, reach, slope):
    rng, t = np.random.default_rng(seed), np.linspace(0, 120, 12_000)
    wires = [np.column_stack([t, 0 * t + y, hanging(t, 120, 400, 120 * slope)]) @ turning(seed) + FAR for y in (0, 3)]
    xyz = rng.choice(np.vstack(wires), 3000) + rng.normal(0, reach, (3000, 3))
    true, xyz[0] = KDTree(np.vstack(wires)).query(xyz)[0], np.nan
    found = wire_distances([Catenary.fit(wire) for wire in wires], xyz, reach)
    is_near, is_far = true[1:] < reach - 0.06, true[1:] > reach + 0.06
    assert found[1:][is_near] == approx(true[1:][is_near], abs=0.06)
    assert np.isnan(found[0]) and np.isnan(found[1:][is_far]).all()


@pytest.mark.parametrize("seed", range(4))
def test_short_pieces_are_joined_across_gaps_but_not_across_a_support(seed):
    xyz, truth = line(np.random.default_rng(seed), 150, [(-6, 0), (0, 0), (6, 0)], per_metre=1.5)
    is_seen = np.abs(xyz[:, 0]) % 68 < 13
    assert_one_conductor_each(xyz[is_seen], truth[is_seen])
