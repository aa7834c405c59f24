import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from protopoint.instances import grouping
from protopoint.instances.components import components
from protopoint.instances.grouping import group_votes
from protopoint.instances.prototypes import distances, object_prototypes
from protopoint.instances.votes import ObjectSettings


def same_partition(a, b):
    return len(set(zip(a, b, strict=True))) == len(set(a)) == len(set(b))


@given(st.integers(0, 1000), st.integers(1, 150))
def test_components_match_a_brute_force_search(seed, count):
    cells = np.random.default_rng(seed).integers(-6, 6, (count, 3))
    touching = np.abs(cells[:, None] - cells).max(2) <= 1
    assert same_partition(components(cells + 0.5, 1.0), connected_components(touching)[1])


def keys_of(centres, widths, signatures=0):
    keys = np.zeros((len(centres), 9), "f4")
    keys[:, :3], keys[:, 3], keys[:, 4:] = centres, np.log(widths), signatures
    return keys


def test_there_is_no_cap_on_objects():
    grid = np.stack(np.meshgrid(np.arange(300), np.arange(200), 0), axis=-1).reshape(-1, 3) * 3.0
    voted = group_votes(keys_of(grid, 1.0), np.zeros(len(grid)), ObjectSettings(prototypes=1))
    assert components(grid, 1.0).max() == voted.max() == 59_999


@given(st.integers(0, 1000), st.booleans())
def test_cups_and_buses_are_grouped_together_each_by_its_own_width(seed, assign):
    """The cups stand far closer to each other than the bus's votes lie, and one is at the bus's very centre."""
    rng = np.random.default_rng(seed)
    centres, widths = (
        np.array([[0, 0, 0], [0, 0, 0], [2, 0, 0], [0, 2, 0], [60, 0, 0]]),
        np.array([15, 0.5, 0.5, 0.5, 15]),
    )
    truth = rng.permutation(np.repeat(np.arange(5), [900, 12, 12, 12, 900]))
    votes = centres[truth] + rng.uniform(-500, 500, 3) + rng.normal(0, 0.2, (len(truth), 3)) * widths[truth, None]
    found = group_votes(keys_of(votes, widths[truth]), rng.random(len(truth)), ObjectSettings(assign=assign))
    assert same_partition(found, truth)


def test_things_with_one_centre_and_size_are_parted_by_their_signatures():
    truth = np.repeat([0, 1], 50)
    keys = keys_of(np.zeros((100, 3)), 4.0, truth[:, None] * 1.0)
    assert same_partition(group_votes(keys, np.zeros(100), ObjectSettings()), truth)


def test_eq_1_gives_a_vote_to_the_object_with_the_nearest_prototype_and_not_the_nearest_mean():
    """A long object's votes are smeared along it, and the last of them were seeded with its neighbour."""
    along = np.concatenate([np.linspace(-1.5, 1.5, 200), np.full(400, 2.6)])
    keys, truth = keys_of(np.outer(along, [1, 0, 0]), 1.0), np.repeat([0, 1], [200, 400])
    seeds = (along > 1.3).astype(int)
    assert not np.array_equal(grouping._assigned(keys, seeds, ObjectSettings(prototypes=1)), truth)
    assert np.array_equal(grouping._assigned(keys, seeds, ObjectSettings(prototypes=4)), truth)


@given(st.integers(0, 1000), st.floats(0.5, 6))
def test_the_nearest_prototype_at_inference_is_that_of_the_distance_that_is_trained(seed, reach):
    rng = np.random.default_rng(seed)
    keys, prototypes = (
        keys_of(rng.normal(0, 9, (n, 3)), rng.uniform(3, 9, n), rng.normal(0, 0.3, (n, 5))) for n in (200, 30)
    )
    every = distances(
        *(torch.from_numpy(part[None]).double() for part in (keys, prototypes, np.exp(prototypes[:, 3])))
    )[0]
    expected = torch.where(every.amin(1) < reach, every.argmin(1), -1)
    np.testing.assert_array_equal(grouping._nearest_of_all(keys, prototypes, reach), expected)


@given(st.integers(0, 1000), st.integers(1, 15))
def test_an_objects_prototypes_are_the_same_from_tensors_and_from_arrays(seed, count):
    keys, width = np.random.default_rng(seed).normal(size=(3, 32, 9)), np.array([0.5, 1, 4])
    from_tensors = object_prototypes(torch.from_numpy(keys), torch.from_numpy(width), count, 0.05, torch.exp)
    np.testing.assert_allclose(object_prototypes(keys, width, count, 0.05, np.exp), from_tensors, atol=1e-9)


def test_the_association_shares_an_objects_votes_among_its_prototypes():
    keys = keys_of(np.outer(np.repeat([0, 5], 16), [1, 0, 0]), 1.0)[None]
    np.testing.assert_allclose(object_prototypes(keys, np.ones(1), 2, 0.05, np.exp)[0, :, 0], [0, 5], atol=1e-3)
