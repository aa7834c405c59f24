import numpy as np
import pytest

import protopoint as pp
from protopoint.demo.town import make_town
from protopoint.network import Wanted
from protopoint.points import Points
from protopoint.segment.predict import predict, tiles_per_call
from protopoint.segment.tiles import Tile


@pytest.fixture(scope="module")
def network():
    return pp.load("aerial", "cpu").network


@pytest.fixture(scope="module")
def points():
    return Points.of(make_town())


def tile_within(points, network, side):
    x, y = (np.median(points.xyz[:, :2], axis=0) / network.voxel_size // 32 * 32).astype(int).tolist()
    return Tile((x, y), (x + side, y + side))


def test_the_points_within_the_band_are_answered_for_voxel_by_voxel(network, points):
    tile = tile_within(points, network, 32)
    [found] = predict(network, [(points, tile)], Wanted(), band=4)
    cells = np.floor(points.xyz / network.voxel_size + 0.00137).astype(np.int64)
    assert np.array_equal(np.sort(found.rows), np.flatnonzero(tile.depth(cells, np.zeros(3)) >= -4))
    assert np.array_equal(cells[found.rows], found.voxels.cells[found.voxel_of] + found.voxels.corner)
    assert len(found.outputs.nearest) == len(found.rows) > 0 and (np.diff(found.voxel_of) >= 0).all()


def test_a_tile_with_no_point_near_its_core_has_no_answers(network, points):
    far = Tile((1 << 24, 0), ((1 << 24) + 32, 32))
    [found] = predict(network, [(points.take(np.arange(500)), far)], Wanted("familiarity", votes=True), band=4)
    assert len(found.rows) == len(found.outputs.nearest) == len(found.outputs.votes) == 0


def test_a_cpu_takes_one_tile_at_a_time(network):
    assert tiles_per_call(network, [10, 10, 10]) == 1
