import numpy as np
import pytest
import torch

import protopoint as pp
from protopoint import ops
from protopoint.demo.town import make_town
from protopoint.network import Wanted
from protopoint.segment.predict import _predict_batch, predict, tiles_per_call
from protopoint.segment.tiles import Tile
from protopoint.vocabulary.points import Points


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
    assert len(found.nearest) == len(found.rows) > 0 and (np.diff(found.voxel_of) >= 0).all()


def test_a_tile_with_no_point_near_its_core_has_no_answers(network, points):
    far = Tile((1 << 24, 0), ((1 << 24) + 32, 32))
    [found] = predict(network, [(points.take(np.arange(500)), far)], Wanted("familiarity", votes=True), band=4)
    assert len(found.rows) == len(found.nearest) == len(found.unknown_score) == 0


def test_a_cpu_takes_one_tile_at_a_time(network):
    assert tiles_per_call(network, [10, 10, 10]) == 1


def in_their_order(prediction, name):
    return (vars(prediction) | prediction.details)[name][prediction.rows.argsort()]


def test_answering_once_for_a_voxel_keeps_the_labels(network, points):
    [quick], [full] = (predict(network, [(points, None)], Wanted(class_scores=ask), 0) for ask in (False, True))
    assert np.array_equal(quick.nearest, full.nearest) and np.array_equal(quick.margin, full.margin)
    nearest, margin = ops.top_two(torch.tensor(full.class_scores.T.copy()), network.kin)  # of each point for itself
    assert np.mean(quick.nearest == nearest.numpy()) > 0.9995
    change = (torch.tensor(quick.margin) - margin).abs()
    assert (change > 1e-3).float().mean() > 0.2  # so that many points did take their voxel's answer
    assert change[margin < 1].quantile(0.99) < 1e-3  # a point in doubt is answered for itself


@pytest.mark.parametrize("seed", [0, 1])
def test_answers_depend_on_neither_order_nor_duplicates_nor_the_part_that_is_asked_for(network, points, seed):
    rng, tile = np.random.default_rng(seed), tile_within(points, network, 32)
    rows = rng.permutation(np.append(np.arange(len(points)), rng.integers(len(points), size=50_000)))
    [whole], [changed] = (predict(network, [one], Wanted(), 16) for one in ((points, None), (points.take(rows), tile)))
    same = rows[np.sort(changed.rows)]
    assert np.array_equal(in_their_order(changed, "nearest"), in_their_order(whole, "nearest")[same])
    assert np.mean(np.abs(in_their_order(changed, "margin") - in_their_order(whole, "margin")[same]) < 1e-3) > 0.9999


def test_a_batch_of_raw_tiles_gets_the_predictions_of_each_tile_alone(network, points):
    cells, tile = points.xyz[:, :2] / network.voxel_size, tile_within(points, network, 16)
    near = points.take(np.flatnonzero((np.abs(cells - tile.low) < 20).all(1)))
    far = Tile((1 << 24, 0), ((1 << 24) + 32, 32))
    tiles = [(near, tile), (near.take(np.arange(1)), None), (near.take(np.arange(300)), far), (near, None)]
    wanted = Wanted("familiarity", votes=True, class_scores=True)
    for found, right in zip(_predict_batch(network, tiles, wanted, 4), predict(network, tiles, wanted, 4), strict=True):
        for name in ("nearest", "exempt", "unknown_score", "class_scores"):
            np.testing.assert_allclose(in_their_order(found, name), in_their_order(right, name), atol=0.01)
        torch.testing.assert_close(found.votes, right.votes, atol=0.01, rtol=0)
        np.testing.assert_allclose(found.voxels.moments, right.voxels.moments[:, :10], atol=1e-4)
        described = [
            (np.sort(one.rows), one.voxel_of, one.depth, one.voxels.cells, one.voters) for one in (found, right)
        ]
        np.testing.assert_equal(*described)
