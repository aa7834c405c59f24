"""The kernels that find a tile's objects, against their plain forms."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from protopoint.instances.components import looked_up, parts_of
from protopoint.instances.plan_view import COLUMN, Plan, roofs
from protopoint.ops.cpu.morton import GRID_SHIFT
from protopoint.ops.inputs import Inputs
from protopoint.vocabulary.points import Points

quick = settings(max_examples=20, deadline=None, derandomize=True)
seeds = st.integers(0, 9999)


@quick
@given(seeds, st.integers(0, 300))
def test_a_part_is_the_points_of_one_grouped_kind_in_one_cell(seed, count):
    rng = np.random.default_rng(seed)
    cell_of, kinds = np.sort(rng.integers(30, size=count, dtype="i4")), rng.integers(-1, 4, count, dtype="i2")
    values, grouped = rng.integers(101, size=count, dtype="u1"), np.array([True, False, True, True, False])
    part_of, cell, kind, points, sums = parts_of(cell_of, kinds, values, grouped)

    assert np.array_equal(part_of >= 0, grouped[kinds])
    assert len(set(zip(cell, kind, strict=True))) == len(cell)
    for part in range(len(cell)):
        members = (cell_of == cell[part]) & (kinds == kind[part])
        assert np.array_equal(members, part_of == part)
        assert (points[part], sums[part]) == (members.sum(), values[members].sum())
    table = np.arange(len(cell) + 1, dtype="u4")
    assert np.array_equal(looked_up(table, part_of), table[part_of])


@quick
@given(seeds, st.floats(0.2, 0.8))
def test_in_a_full_survey_roofs_are_the_chains_of_columns_within_the_gap(seed, share):
    rng = np.random.default_rng(seed)
    cells = rng.permutation(np.indices((16, 16, 1), "i4").reshape(3, -1).T).copy()
    own = cells[rng.random(len(cells)) < share]
    positions = (own + rng.uniform(0.01, 0.99, own.shape)).astype("f4")
    found = roofs(Plan.of(cells, np.zeros(3, int), COLUMN).view(positions))
    expected = connected_components(cdist(positions[:, :2], positions[:, :2]) < 1.3)[1]
    assert np.array_equal(found[:, None] == found, expected[:, None] == expected)


@quick
@given(seeds, st.sampled_from([0.1, 0.25, 0.75]))
def test_two_tiles_put_a_voxel_in_the_same_column(seed, voxel_size):
    rng = np.random.default_rng(seed)
    cells, corners = rng.integers(200, 240, (100, 3)), rng.integers(0, 200, (2, 3))
    columns = []
    for corner in corners:
        local = (cells - corner).astype("i4")
        view = Plan.of(local, corner, voxel_size).view(local.astype("f4") + 0.5)
        columns.append(view.cells[view.column_of])
    assert len(np.unique(columns[0] - columns[1], axis=0)) == 1


@quick
@given(seeds)
def test_a_voxel_s_centre_is_the_mean_of_its_points(seed):
    rng = np.random.default_rng(seed)
    xyz = rng.uniform(-2, 2, (400, 3))
    inputs = Inputs.build(Points(xyz), 1.0, 3)
    voxels = inputs.voxels
    means = np.add.reduceat(xyz[voxels.order], voxels.starts[:-1]) / np.diff(voxels.starts)[:, None]
    asked = rng.integers(len(voxels), size=seed % 50, dtype="i4")
    assert np.allclose(inputs.summary().centres(asked) + voxels.corner, means[asked] + GRID_SHIFT, atol=1e-4)
