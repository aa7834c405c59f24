import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from protopoint.simulation import simulate
from protopoint.simulation.assets.catalogue import CATALOGUE
from protopoint.simulation.assets.families import LOWEST, axes_of, footprint, member
from protopoint.simulation.assets.oddities import KEPT_OUT, ODD, TAUGHT
from protopoint.simulation.assets.trees import SPECIES
from protopoint.simulation.kinds import OUTDOOR
from protopoint.simulation.rng import Rng
from protopoint.simulation.street.place import CLUTTER, POLE, SIGN
from protopoint.vocabulary.object_kinds import FAMILIES, FIRST_FAMILY, KIND_FIELD, KINDS


def objects_of(cloud):
    """Each object's kind and label, once the cloud is seen to keep the contract."""
    kinds = cloud.fields[KIND_FIELD]
    assert kinds.dtype == np.uint16 and kinds.max() < KINDS
    assert np.array_equal(kinds > 0, cloud.instance > 0)
    rows = np.unique(np.column_stack([cloud.instance, kinds, cloud.label])[kinds > 0], axis=0)
    assert len(rows) == len(set(rows[:, 0]))
    return rows[:, 1], rows[:, 2]


def test_the_table_names_each_kind_once():
    assert len(set(OUTDOOR)) == len(OUTDOOR) < FIRST_FAMILY
    assert {*SPECIES, *CATALOGUE, *TAUGHT, *KEPT_OUT} <= set(OUTDOOR)


def test_streets_hold_families_and_furniture_clear_of_the_scanner():
    clouds = [simulate("street", seed, scanner="32", oddities=["heap"]) for seed in range(4)]
    kinds, labels = np.hstack([objects_of(cloud) for cloud in clouds])
    assert {POLE, SIGN, ODD} <= set(labels)
    assert set(labels[kinds >= FIRST_FAMILY]) == {CLUTTER}
    assert (kinds >= FIRST_FAMILY).sum() > 30
    assert len(set(kinds[(labels == CLUTTER) & (kinds < FIRST_FAMILY)])) > 10
    assert {OUTDOOR[kind - 1] for kind in kinds[labels == ODD]} == {"heap"}
    for cloud in clouds:
        assert np.hypot(*cloud.xyz[cloud.label == CLUTTER, :2].T).min() > 1


@pytest.mark.parametrize(("oddities", "families"), [([], False), (["turbine"], False), (["heap"], True)])
def test_aerial_scans_hold_families_only_beside_taught_oddities(oddities, families):
    clouds = [simulate("aerial", seed, world="suburb", size=80, density=4, oddities=oddities) for seed in range(3)]
    kinds, labels = np.hstack([objects_of(cloud) for cloud in clouds])
    assert set(labels[kinds >= FIRST_FAMILY]) == ({ODD} if families else set())


def test_members_have_about_their_familys_size():
    for family in range(FAMILIES):
        sizes = np.array([footprint(member(family, Rng(seed), (0.25, 3))) for seed in range(3)]) * (2, 2, 1)
        longest = sizes.max(axis=1)
        assert sizes[:, 2].min() >= LOWEST
        assert 0.2 < longest.min() < longest.max() < min(3.5, 1.5 * longest.min()), family


def test_members_are_in_one_piece():
    lattice = np.stack(np.meshgrid(np.linspace(-1, 1, 41), [-1, 0, 1], [-1, 0, 1]), axis=-1).reshape(-1, 3)
    for family in range(FAMILIES):
        parts = member(family, Rng(family), (1, 1))
        points = np.array([part.centre + lattice * part.halves @ axes_of(part) for part in parts])
        outside = [np.abs((points - part.centre) @ axes_of(part).T) - part.halves for part in parts]
        gaps = np.max(outside, axis=3).min(axis=2)  # between the parts' boxes
        assert connected_components(gaps < 0.02, directed=False)[0] == 1, family
