"""Each asset is built once, and takes the codes of the kind of scan that it stands in."""

import numpy as np
import pytest

from protopoint.simulation.assets import catalogue, fences, people, poles, shrubs, trees, vehicles
from protopoint.simulation.rng import Rng
from protopoint.simulation.street.place import Place
from protopoint.simulation.world import SHAPES, Plot, World

AT = Plot(65, 60, 0.4, 0, 0)
LINE = np.array([[62, 60, 64, 60], [64, 60, 66, 61.0]])
HERE = np.array([65.0]), np.array([60.0])
ASSETS = {
    "car": (lambda world: vehicles.build(world, vehicles.draw(world.rng, 0), AT), {"car"}),
    "truck": (lambda world: vehicles.build(world, vehicles.draw(world.rng, 1), AT), {"truck"}),
    "tree": (
        lambda world: trees.plant(world, trees.Planting("broadleaf", *HERE, np.array([12.0]))),
        {"trunk", "leaves"},
    ),
    "hedge": (lambda world: shrubs.hedge(world, LINE, 1.5, 0.4), {"leaves"}),
    "fence": (lambda world: fences.fence(world, LINE, "pickets"), {"fence"}),
    "cyclist": (lambda world: people.bicycle(world, AT, ridden=True), {"bicycle", "person"}),
    "sign": (lambda world: poles.sign(world, AT, low=0), {"pole", "sign"}),
    "bench": (lambda world: catalogue.add(world, AT, "bench"), {"clutter"}),
}


def labels_in(world):
    return np.concatenate([world.table(shape)["label"] for shape in SHAPES])


@pytest.mark.parametrize("name", ASSETS)
def test_an_asset_has_the_codes_of_its_world(name):
    build, parts = ASSETS[name]
    street = Place(Rng(0))
    street.away = np.zeros_like(street.height)
    for world in (street, World(120, 0.5, Rng(0))):
        build(world)
        assert set(labels_in(world)) == {getattr(world.codes, part) for part in parts}


@pytest.mark.parametrize("name", ["car", "tree"])
def test_a_sparse_survey_builds_fewer_parts(name):
    fine, coarse = World(120, 0.05, Rng(0)), World(120, 1.0, Rng(0))
    for world in (fine, coarse):
        ASSETS[name][0](world)
    assert len(labels_in(fine)) > 3 * len(labels_in(coarse)) > 0
