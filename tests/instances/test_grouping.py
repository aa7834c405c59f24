import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from protopoint.instances.branch import ObjectBranch, ObjectSettings, Votes, object_prototypes, object_similarities
from protopoint.instances.components import components, peaks
from protopoint.instances.grouping import assign_objects


def same_partition(a, b):
    return len(set(zip(a, b, strict=True))) == len(set(a)) == len(set(b))


@given(st.integers(0, 1000), st.integers(1, 150))
def test_components_match_a_brute_force_search(seed, count):
    cells = np.random.default_rng(seed).integers(-6, 6, (count, 3))
    touching = np.abs(cells[:, None] - cells).max(2) <= 1
    assert same_partition(components(cells + 0.5, 1.0), connected_components(touching)[1])


def test_peaks_part_two_blobs_that_components_join():
    blob = np.repeat([0, 1], 2000)
    xyz = np.random.default_rng(0).normal(size=(4000, 3)).clip(-2.4, 2.4) + np.outer(blob, [5, 0, 0])
    assert components(xyz, 1.0).max() == 0
    found = peaks(xyz, 1.0, 0.5)
    assert max(np.mean(found == blob), np.mean(found == 1 - blob)) > 0.97


def test_there_is_no_cap_on_objects():
    grid = np.stack(np.meshgrid(np.arange(300), np.arange(200), 0), axis=-1).reshape(-1, 3) * 3.0
    assert components(grid, 1.0).max() == peaks(grid, 1.0, 0.5).max() == 59_999


def test_eq_1_moves_voxels_to_the_object_that_they_resemble_and_leaves_far_crumbs():
    truth = np.repeat([0, 1, 1, 1, 2], [20, 20, 1, 2, 1])
    seeds = np.repeat([0, 1, 0, 2, 3], [20, 20, 1, 2, 1])  # one wrongly seeded, a crumb nearby, one far off
    centres = torch.tensor([[0.0, 0, 0], [2, 0, 0], [1, 0, 0], [90, 0, 0]])[seeds]
    embeddings = torch.nn.functional.normalize(
        torch.eye(3)[truth] + 0.01 * torch.rand(len(truth), 3, generator=torch.Generator().manual_seed(0))
    )
    assert same_partition(
        assign_objects(Votes(centres, embeddings), seeds, 1.0, 5, ObjectSettings(prototypes=1, reach=2.5)), truth
    )


@pytest.mark.parametrize(("gap", "objects"), [(2.0, 1), (3.0, 2)])
def test_a_crumb_joins_an_object_only_within_reach(gap, objects):
    seeds = np.repeat([0, 1], [20, 2])
    votes = Votes(torch.tensor([[0.0, 0, 0], [3 * gap, 0, 0]])[seeds], torch.ones(len(seeds), 1))
    assert assign_objects(votes, seeds, 3.0, 5, ObjectSettings()).max() + 1 == objects


@given(st.integers(0, 1000), st.integers(1, 6))
def test_eq_1_at_inference_agrees_with_the_form_that_is_trained(seed, each):
    rng, settings = np.random.default_rng(seed), ObjectSettings(prototypes=each, reach=2.5)
    seeds = rng.permutation(np.repeat([0, 1, 2], rng.integers(20, 200, 3)))
    embeddings = torch.from_numpy(np.eye(25)[seeds] + rng.normal(0, 0.4, (len(seeds), 25))).float()
    embeddings = torch.nn.functional.normalize(embeddings)
    prototypes = object_prototypes(embeddings, torch.from_numpy(seeds), 3, settings)
    expected = object_similarities(embeddings, prototypes, torch.arange(3).expand(len(seeds), 3)).argmax(1)
    found = assign_objects(Votes(torch.eye(3)[seeds], embeddings), seeds, 1.0, 5, settings)
    np.testing.assert_array_equal(found, expected)


def test_the_object_loss_is_the_offset_error_plus_eq_1():
    branch = ObjectBranch((16, 16), ObjectSettings(prototypes=1, tau=0.5, offset_weight=2, prototype_weight=3))
    votes = Votes(torch.tensor([[0.0, 3, 4], [9, 0, 0]]), torch.tensor([[1.0, 0], [0.6, 0.8]]))
    centres, rivals = torch.tensor([[0.0, 0, 0], [9, 0, 0]]), torch.tensor([[0, 1, -1], [1, 0, -1]])
    loss = branch.loss(votes, centres, torch.tensor([10.0, 10]), torch.tensor([0, 1]), rivals)
    assert loss.item() == pytest.approx(2 * (0.5 + 0) / 2 + 3 * np.log1p(np.exp((0.6 - 1) / 0.5)), rel=1e-4)
