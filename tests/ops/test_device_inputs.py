"""The plain PyTorch that makes a scene on a GPU, against the CPU's kernels."""

from dataclasses import replace

import numpy as np
import pytest

from protopoint.ops import Pyramid
from protopoint.ops.device import RawTiles, scene_of
from protopoint.ops.inputs import Inputs
from protopoint.ops.scene import Scene
from protopoint.vocabulary.points import ATTRIBUTES, Points

SIZE = 0.5


def random_tile(rng, attributes):
    """A slope with a block on it and strays around, far from the origin, with stored heights and duplicates."""
    count = rng.integers(500, 3000)
    xyz = rng.random((count, 3)) * [*rng.uniform(5, 40, 2), 0.3]
    xyz[:, 2] += 0.2 * xyz[:, 0] + 4 * (np.abs(xyz[:, :2] - 8) < 4).all(1)
    xyz[:10] += rng.normal(0, 20, (10, 3))
    origin = rng.uniform(-1, 1, 3) * [6e5, 6e6, 500]
    points = Points(
        (xyz + origin).round(2),
        rng.integers(256, size=(count, 3), dtype=np.uint8),
        rng.exponential(10.0 ** rng.integers(-3, 5), count).astype(np.float32),
        rng.integers(4, size=count, dtype=np.uint8),
        surround=origin + rng.uniform(-1, 1, (4000, 3)) * [200, 200, 3],
    )
    return points.only(attributes).take(rng.integers(count, size=2 * count))


def assert_same_scene(tiles, levels, wide_context):
    scene, batch = scene_of(RawTiles.of(tiles, [None] * len(tiles), SIZE), levels, wide_context)
    each = [Inputs.build(tile, SIZE, levels, wide_context) for tile in tiles]
    pyramid = Pyramid.join([Scene.of(one, np.arange(0), scene.inputs.device).pyramid for one in each])
    for kind in ("neighbours", "children", "parents"):
        for ours, right in zip(getattr(scene.pyramid, kind), getattr(pyramid, kind), strict=True):
            assert ours.table.equal(right.table) and ours.masks.equal(right.masks)
    assert scene.pyramid.cells.equal(pyramid.cells) and scene.pyramid.sizes == pyramid.sizes
    # Some inputs are roots of what may be 0 but for rounding.
    np.testing.assert_allclose(scene.inputs, np.concatenate([one.of_voxels for one in each]), atol=0.01)
    of_points = [one.of_points(one.entries_of(np.arange(len(tile)))) for one, tile in zip(each, tiles, strict=True)]
    np.testing.assert_allclose(scene.point_inputs, np.concatenate(of_points)[batch.rows.numpy()], atol=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_a_batch_of_random_tiles_has_the_inputs_that_the_cpu_finds(seed):
    rng = np.random.default_rng(seed)
    attributes = tuple(name for name in ATTRIBUTES if rng.random() < 0.6)
    assert_same_scene([random_tile(rng, attributes) for _ in range(1 + seed % 3)], 1 + seed, wide_context=seed > 1)


def test_a_lone_point_and_strays_far_above_have_the_same_inputs():
    tile = random_tile(np.random.default_rng(0), ())
    xyz = tile.xyz.copy()
    xyz[0, 2] += 1e5
    assert_same_scene([Points(np.zeros((1, 3))), replace(tile, xyz=xyz)], 4, wide_context=False)
    assert_same_scene([Points(np.zeros((1, 3)))], 4, wide_context=True)
