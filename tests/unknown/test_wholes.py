import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from protopoint.ops.voxels import link_levels, voxelise
from protopoint.segment.wholes import judged_as_wholes
from protopoint.unknown.calibration import VoxelScores


def judged(xyz, scores, kinds, members=None, bar=1.0):
    voxels = voxelise(xyz, 1.0)
    tables, order, found = link_levels(voxels, 2), voxels.order, np.empty(len(xyz), "f4")
    members = np.ones(len(xyz), bool) if members is None else members
    links = voxels.voxel_of, tables.parents[0][0], tables.neighbours[1][0]
    found[order] = judged_as_wholes(scores[order].astype("f4"), members[order], kinds[order], *links, bar)
    return found


def test_a_thing_that_is_odd_in_part_is_odd_all_over_and_its_neighbours_are_not():
    beam = np.column_stack([np.arange(100.0), np.zeros((100, 2))]) + 0.25
    xyz = np.vstack([beam, np.add(beam, (0, 1, 0)), np.add(beam, (0, 30, 0))])  # another class, and its own
    scores, kinds = np.where(np.arange(300) < 40, 2.0, -0.5), np.repeat([0, 1, 0], 100).astype("i4")
    assert np.allclose(judged(xyz, scores, kinds), np.repeat([2.0, -0.5, -0.5], 100))


def test_a_patchwork_of_classes_is_one_thing_as_far_as_it_is_unusual():
    beam, kinds = np.column_stack([np.arange(120.0), np.zeros((120, 2))]) + 0.25, np.arange(120, dtype="i4") // 40
    found = judged(beam, np.repeat([2.0, 0.25, -0.5], 40), kinds)
    assert np.allclose(found, np.repeat([2.0, 2.0, -0.5], 40))


@given(st.integers(0, 1000))
def test_it_agrees_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    cells = np.unique(rng.integers(0, 9, (120, 3)), axis=0)
    scores = rng.normal(size=len(cells)).round(1) * 10 // 1 / 8
    members, kinds = rng.random(len(cells)) < 0.8, rng.integers(2, size=len(cells), dtype="i4")
    touching = cdist(cells, cells, "chebyshev") <= 1

    def telling(values, linked, members):
        things = connected_components(linked & members & members[:, None])[1]
        return np.array([np.quantile(values[things == thing], 0.75, method="lower") for thing in things])

    first = telling(scores, touching & (kinds[:, None] == kinds), members)
    first[~members] = -np.inf
    raised = np.maximum(scores, first)
    wholes = np.where(first > 0, np.maximum(first, telling(raised, touching, first > 0)), first)
    expected = np.where(wholes > 1, np.maximum(scores, wholes), scores)
    assert np.allclose(judged(2.0 * cells + 0.25, scores, kinds, members), expected)


def test_voxel_scores():
    found = VoxelScores.of(np.arange(5.0), np.array([1, 1, 0, 0, 1], bool), np.array([3, 3, 4, 7, 7]))
    assert [part.tolist() for part in found] == [[0, 2, 3], [2, 1, 2], [2, 0, 1]]
    assert [len(part) for part in VoxelScores.of(np.zeros(0), np.zeros(0, bool), np.zeros(0, int))] == [0, 0, 0]
