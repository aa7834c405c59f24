from functools import cache
from itertools import cycle

import numpy as np
import pytest

from protopoint.errors import SettingError
from protopoint.simulation import class_file, simulate
from protopoint.simulation.forest import SCANNERS, STANDS
from protopoint.vocabulary.classes import ClassSet

PAIRS = list(zip(STANDS, cycle(SCANNERS)))
FOLIAGE, WOOD = 5, 64


@cache
def scan(world, scanner):
    return simulate("forest", 1, world=world, scanner=scanner, size=7, points=6000, keeps_ground=True)


@pytest.mark.parametrize(("world", "scanner"), PAIRS)
def test_wood_and_foliage_have_their_trees_id_and_diameter(world, scanner):
    cloud = scan(world, scanner)
    in_tree = np.isin(cloud.label, (WOOD, FOLIAGE))
    assert np.isfinite(cloud.xyz).all() and in_tree.sum() > 200
    assert np.array_equal(cloud.instance > 0, in_tree) and np.array_equal(cloud.fields["stem_diameter"] > 0, in_tree)


def test_the_scans_hold_every_class_and_no_other():
    seen = np.unique(np.concatenate([scan(*pair).label for pair in PAIRS]))
    assert seen.tolist() == sorted(ClassSet.read(class_file("forest")).codes)


def test_a_seed_gives_the_same_scan_again():
    np.testing.assert_array_equal(scan.__wrapped__(*PAIRS[0]).xyz, scan(*PAIRS[0]).xyz)


def test_the_ground_can_be_left_out():
    assert simulate("forest", 1, size=6, points=2000, keeps_ground=False).instance.all()


@pytest.mark.parametrize("choice", [{"world": "desert"}, {"scanner": "kite"}, {"size": 0}, {"points": -1}])
def test_a_wrong_choice_is_refused(choice):
    with pytest.raises(SettingError):
        simulate("forest", 0, **choice)
