from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from protopoint.ops.storeys import storeys_of
from protopoint.simulation import simulate


@cache
def room(world):
    return simulate("indoor", 1, world=world, scanner="fused", spacing=0.06, rooms=1, storeys=1).xyz


def numbered(xyz):
    numbers = np.empty(len(xyz), int)
    for number, rows in enumerate(storeys_of(xyz)):
        numbers[rows] = number
    return numbers


@settings(max_examples=15)
@given(
    world=st.sampled_from(["office", "meeting-room", "library"]),
    slabs=st.lists(st.floats(0.15, 1.0), max_size=3),
    shift=st.tuples(*[st.floats(-1e5, 1e5)] * 3),
)
def test_a_stack_of_rooms_is_parted_at_its_slabs(world, slabs, shift):
    xyz = room(world)
    levels = np.cumsum([0, *(np.ptp(xyz[:, 2]) + slab for slab in slabs)])
    building = np.vstack([xyz + np.array([0, 0, level]) for level in levels]) + shift
    assert np.array_equal(numbered(building), np.repeat(np.arange(len(levels)), len(xyz)))


def test_a_floor_that_is_mostly_hidden_still_parts_storeys():
    xyz = np.mgrid[0:3:0.05, 0:3:0.05, 0.025:2.8:0.05].reshape(3, -1).T
    x, y, z = xyz.T
    xyz = xyz[(np.minimum(x, y) == 0) | (np.maximum(x, y) > 2.92) | (z > 2.75) | ((z < 0.05) & (x < 0.9))]
    assert np.array_equal(numbered(np.vstack([xyz, xyz + np.array([0, 0, 3.1])])), np.repeat([0, 1], len(xyz)))


def test_a_tall_hall_beside_two_storeys_stays_whole():
    xyz = room("office")
    height = np.ptp(xyz[:, 2]) + 0.3
    hall = xyz * [1, 1, 2.1] + [30, 0, 0]
    numbers = numbered(np.vstack([hall, xyz, xyz + np.array([0, 0, height])]))
    assert np.array_equal(numbers, np.repeat([0, 0, 1], len(xyz)))


@pytest.mark.parametrize("stray", [(0, 0, 9), (0, 0, -9), (0, 0, 1e9)])
def test_a_stray_point_makes_no_storey(stray):
    assert len(storeys_of(np.vstack([room("office"), [stray]]))) == 1
