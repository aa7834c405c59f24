import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from protopoint.heads import ProtoSegHead
from protopoint.heads.protoseg import ProtoSegSettings, associate


def unit(*degrees):
    return torch.tensor([[np.cos(angle), np.sin(angle)] for angle in np.radians(degrees)], dtype=torch.float32)


def head_at(degrees, counts, **settings):
    head = ProtoSegHead(2, counts, ProtoSegSettings(**settings))
    head.prototypes.copy_(unit(*degrees))
    head.seeded.fill_(True)
    return head


def algorithm_1(similarities, kappa):
    """`prototype_association`, line by line, for one class."""
    m = np.exp(similarities / kappa)
    m /= m.sum()
    for _ in range(3):
        m /= m.sum(1, keepdims=True) * m.shape[0]
        m /= m.sum(0, keepdims=True) * m.shape[1]
    return m.argmax(0)


@given(st.integers(0, 1000), st.integers(2, 5))
def test_all_classes_at_once_are_associated_as_algorithm_1_does_each(seed, prototypes):
    rng = np.random.default_rng(seed)
    similarities, group = rng.uniform(0.3, 1, (prototypes, 90)), rng.permutation(90) % 3
    found = associate(torch.tensor(similarities), torch.tensor(group), 3, 0.05).numpy()
    for index in range(3):
        assert np.array_equal(found[group == index], algorithm_1(similarities[:, group == index], 0.05))


def test_association_splits_points_evenly_though_all_prefer_one_prototype():
    similarities = unit(0, 60) @ unit(0, 5, 20, 25).T
    assert associate(similarities, torch.zeros(4, dtype=torch.long), 1, 0.05).tolist() == [0, 0, 1, 1]


def test_a_class_scores_its_best_cosine_whatever_its_number_of_prototypes():
    head, embeddings = head_at([0, 90, 180], [2, 1], scale=1), 3 * unit(60)
    expected = torch.tensor([[np.cos(np.radians(30)), -0.5]], dtype=torch.float32)
    torch.testing.assert_close(head(embeddings), expected)
    torch.testing.assert_close(head.class_scores(embeddings), expected.T)


def test_the_loss_is_pcs_plus_weighted_pps_and_ppc():
    head = head_at([0, 90, 180], [2, 1], scale=2, tau=0.5, alpha=0.3, beta=0.7)
    cosines = np.cos(np.radians([[10, 80, 170], [70, 20, 110]]))  # of points at 10 and 70 degrees
    assigned = np.array([cosines[0, 0], cosines[1, 1]])
    pcs = np.log1p(np.exp(2 * (cosines[:, 2] - assigned))).mean()
    pps = (np.log(np.exp(cosines / 0.5).sum(1)) - assigned / 0.5).mean()
    ppc = np.square(1 - assigned).mean()
    assert head.loss(unit(10, 70), torch.tensor([0, 0])).value.item() == pytest.approx(
        pcs + 0.3 * pps + 0.7 * ppc, rel=1e-5
    )


@pytest.mark.parametrize(("summed", "f"), [(True, unit(20) + unit(40)), (False, unit(30))])
def test_the_update_moves_to_the_correct_points_by_the_calibrated_momentum(summed, f):
    head = head_at([0, 180], [1, 1], mu=0.8, first_mu=0.8, summed=summed)
    head.update(head.loss(unit(20, 40, 150), torch.tensor([0, 0, 0])).tally)  # the third is misclassified
    w = np.mean(1 / (1 + np.exp(-np.cos(np.radians([20, 40])))))
    expected = 0.8 * unit(0) + w * 0.2 * f
    torch.testing.assert_close(head.prototypes, torch.cat([expected / expected.norm(), unit(180)]))


def test_a_class_with_no_correct_point_still_learns():
    head = head_at([0, 180], [1, 1], mu=0.5, first_mu=0.5)
    head.update(head.loss(unit(80), torch.tensor([1])).tally)
    assert head.prototypes[1, 1] > 0.3


def test_prototypes_are_never_trained_by_gradient():
    assert list(ProtoSegHead(8, [2, 2]).parameters()) == []


def test_k_by_frequency_follows_the_appendix():
    assert ProtoSegSettings(by_frequency=True).counts([0.005, 0.05, 0.15, 0.25, 0.388]) == [1, 2, 4, 6, 10]
