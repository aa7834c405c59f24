import numpy as np
from pytest import approx

from protopoint.terrain import Terrain


def test_the_ground_under_a_building_comes_from_around_it_despite_a_stray_point():
    x, y = np.mgrid[0:40:0.5, 0:40:0.5].reshape(2, -1)
    ground = np.column_stack([x + 5e5, y + 6e6, 0.02 * x])[np.maximum(abs(x - 20), abs(y - 20)) > 5]
    terrain = Terrain.from_points(np.vstack([ground, [1.5e6, 7e6, 900]]))
    assert terrain.height_at(np.array([[500_020.0, 6_000_020]])) == approx([0.4], abs=0.12)


def test_a_terrain_without_points_has_no_height():
    assert np.isnan(Terrain.from_points(np.zeros((0, 3))).height_at(np.zeros((2, 2)))).all()
