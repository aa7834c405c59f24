from dataclasses import replace

import numpy as np
import pytest

import protopoint as pp
from protopoint.demo.town import CRANE, make_town


@pytest.fixture(scope="module")
def town():
    return make_town()


def test_the_town_is_an_airborne_survey_of_houses_gardens_and_a_crane(town):
    assert 12 < len(town) / 120**2 < 18
    assert {2, 3, 4, 5, 6, CRANE} <= set(town.label.tolist()) and town.asprs
    assert np.ptp(town.xyz[town.label == CRANE, 2]) > 30


def test_crowns_give_several_returns_and_roofs_few(town):
    count = town.returns()[1]
    assert (count[town.label == 5] > 1).mean() > 0.7 > 0.2 > (count[town.label == 6] > 1).mean()


def test_the_bundled_model_flags_the_crane(town):
    unknown = pp.load("aerial", "cpu").segment(replace(town, label=None, instance=None)).unknown
    assert unknown[town.label == CRANE].mean() > 0.8 and unknown[town.label != CRANE].mean() < 0.03


@pytest.mark.parametrize(("seed", "size"), [(0, 30), (7, 20), (42, 50)])
def test_any_small_town_repeats_and_has_its_crane(seed, size):
    town = make_town(seed, size)
    assert np.array_equal(town.xyz, make_town(seed, size).xyz) and CRANE in town.label
    assert town.xyz[:, :2].min() >= 0 and town.xyz[:, :2].max() <= size
