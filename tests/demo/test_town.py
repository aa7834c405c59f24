import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from protopoint.demo.town import make_town


@pytest.fixture(scope="module")
def town():
    return make_town(size=72)


def test_the_town_is_an_airborne_survey_of_five_classes_and_a_crane(town):
    assert 12 < len(town) / 72**2 < 18
    assert set(town.label.tolist()) == {2, 3, 4, 5, 6, 64} and town.asprs
    assert np.ptp(town.xyz[town.label == 64, 2]) > 30


def test_crowns_give_several_returns_and_the_ground_is_always_the_last(town):
    number, count = town.returns()
    assert (count[town.label == 5] > 1).mean() > 0.7 > 0.2 > (count[town.label == 6] > 1).mean()
    assert (number == count)[town.label == 2].all()


def test_walls_are_seen_but_sparsely(town):
    house = town.xyz[town.instance == 1, 2]
    assert 0.01 < (house < house.min() + 2).mean() < 0.2


@settings(max_examples=4)
@given(st.integers(0, 99), st.integers(20, 50))
def test_any_small_town_repeats_and_gives_ids_to_its_buildings_alone(seed, size):
    town = make_town(seed, size)
    assert np.array_equal(town.xyz, make_town(seed, size).xyz)
    assert np.array_equal(town.instance > 0, town.label == 6)
    assert town.xyz[:, :2].min() >= 0 and town.xyz[:, :2].max() <= size
