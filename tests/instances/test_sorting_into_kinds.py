import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from protopoint.instances import kinds as sorting
from protopoint.instances.kinds import Kinds, kinds_in_scan
from protopoint.instances.votes import EMBEDDING
from protopoint.vocabulary.classes import ClassSet

ALIKE = 0.3


def looks(true_kinds, noise=0.05, seed=0):
    """Each true kind lies around an axis of its own."""
    rows = np.eye(EMBEDDING)[true_kinds] + np.random.default_rng(seed).normal(0, noise, (len(true_kinds), EMBEDDING))
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def kinds_of(embeddings, alike=ALIKE):
    return Kinds(alike).extended(lambda: [embeddings]).nearest(embeddings)[0]


@pytest.mark.parametrize("counts", [(9, 5, 2, 1), (5000, 900, 2, 1)], ids=["few", "more than a sample"])
def test_look_alikes_share_a_number_and_the_commonest_is_first(counts):
    true = np.random.default_rng(0).permutation(np.repeat([0, 1, 2, 3], counts))
    np.testing.assert_array_equal(kinds_of(looks(true)), true + 1)


@settings(max_examples=5)
@given(seed=st.integers(0, 1000), cuts=st.lists(st.integers(0, 300), max_size=6))
def test_order_and_batches_change_nothing(seed, cuts):
    rng = np.random.default_rng(seed)
    embeddings = looks(rng.integers(6, size=300), noise=0.13, seed=seed)  # so wide that kinds have no clear edges
    batches = np.split(rng.permutation(embeddings), sorted(cuts))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sorting, "_AT_ONCE", 64)
        found, _ = Kinds(ALIKE).extended(lambda: batches).nearest(embeddings)
        np.testing.assert_array_equal(found, kinds_of(embeddings))
    assert found.all() and (np.diff(np.bincount(found)[1:]) <= 0).all()


def test_earlier_kinds_keep_their_numbers():
    earlier = Kinds(ALIKE).extended(lambda: [looks([4, 4, 7])])
    later = looks([9, 2, 2, 2, 7, 7], seed=1)
    assert earlier.extended(lambda: [later]).nearest(later)[0].tolist() == [4, 3, 3, 3, 2, 2]


def test_an_object_between_two_kinds_does_not_join_them():
    angles = np.radians([0] * 5 + [80] * 4 + [38])  # the last is within reach of all
    embeddings = np.zeros((10, EMBEDDING), np.float32)
    embeddings[:, 0], embeddings[:, 1] = np.cos(angles), np.sin(angles)
    assert kinds_of(embeddings).tolist() == [1] * 5 + [2] * 4 + [1]


@pytest.mark.parametrize(("alike", "count"), [(0, 3), (2, 1)])
def test_the_ends_of_alike(alike, count):
    assert set(kinds_of(looks([0, 0, 1, 2], noise=0), alike)) == set(range(1, count + 1))


def test_past_the_limit_the_rarest_get_no_kind(monkeypatch):
    monkeypatch.setattr(sorting, "MOST_KINDS", 2)
    assert kinds_of(looks([0, 1, 1, 1, 2, 2])).tolist() == [0, 1, 1, 1, 2, 2]


def test_only_unknown_objects_and_clutter_with_an_embedding_get_a_kind():
    classes = ClassSet(classes={"house": (6,), "vehicle": (70,), "Clutter": (72,)}, clutter=("vehicle",))
    embeddings = looks([0, 1, 0, 0, 0])
    embeddings[4] = 0
    assert kinds_in_scan(classes, np.array([0, 1, 2, 3, 3]), embeddings, ALIKE).tolist() == [0, 2, 1, 1, 0]
    assert kinds_in_scan(classes, np.zeros(0, int), embeddings[:0], ALIKE).tolist() == []
