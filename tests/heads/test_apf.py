import numpy as np
import pytest
import torch

from protopoint.heads import ApfHead
from protopoint.heads.apf import ApfSettings, FeatureAdversary

FEATURES, LABELS = torch.tensor([[0.5, 0.5], [0.4, 0.8]]), torch.tensor([0, 1])
PROTOTYPES = torch.tensor([[[1.0, 0.0]], [[0.5, 1.0]]])


def by_hand(function):
    """function(feature, prototype) for every pair."""
    return np.array([[function(f, p) for p in PROTOTYPES[:, 0].numpy()] for f in FEATURES.numpy()])


SQUARED = by_hand(lambda f, p: sum((a - b) ** 2 for a, b in zip(f, p, strict=True)))
HYBRID = SQUARED - by_hand(lambda f, p: sum(a * b for a, b in zip(f, p, strict=True)))


def make_head(**settings):
    head = ApfHead(2, 2, ApfSettings(**settings))
    head.prototypes.data.copy_(PROTOTYPES)
    return head


def make_adversary(**settings):
    """With D(f) = sigmoid(10 (f[1] - 0.6)): 0.27 for the first feature, 0.88 for the second."""
    adversary = FeatureAdversary(make_head(**settings))
    adversary.discriminator = torch.nn.Linear(2, 1)
    adversary.discriminator.load_state_dict({"weight": torch.tensor([[0.0, 10.0]]), "bias": torch.tensor([-6.0])})
    return adversary


D = 1 / (1 + np.exp([1.0, -2.0]))
H = np.exp(SQUARED) / np.exp(SQUARED).sum(1, keepdims=True)
ENTROPY = -(H * np.log(H)).sum(1) / 2


def test_eq_1_and_2():
    assert HYBRID[0].tolist() == [0.0, -0.5]
    assert make_head()(torch.logit(FEATURES)).detach().numpy() == pytest.approx(-HYBRID, abs=1e-5)


@pytest.mark.parametrize(("attr", "info"), [(0, 0), (0.3, 0), (0, 0.2), (0.1, 0.1)])
def test_eq_3_to_6(attr, info):
    dce = np.mean([HYBRID[i, i] + np.log(np.exp(-HYBRID[i]).sum()) for i in range(2)])
    expected = dce + attr * np.diag(SQUARED).mean() + info * (0 + 1 + 0.5 + 0) / 4
    assert make_head(lambda_attr=attr, lambda_info=info).constraint(FEATURES, LABELS).item() == pytest.approx(expected)


def test_eq_7():
    loss = make_adversary().discriminator_loss(FEATURES[1:], FEATURES[:1])
    assert loss.item() == pytest.approx(-np.log(D[1]) - np.log(1 - D[0]), rel=1e-5)


def test_eq_9_keeps_only_what_the_discriminator_doubts():
    assert torch.equal(make_adversary().sample(FEATURES), FEATURES[:1])
    assert torch.equal(make_adversary(feature_sampling=False).sample(FEATURES), FEATURES)


def test_eq_10():
    assert make_adversary().adversarial_force(FEATURES).item() == pytest.approx(ENTROPY.mean(), rel=1e-5)


def test_eq_10_with_its_sign_turned_ignores_a_far_prototype():
    head = ApfHead(2, 3, ApfSettings(entropy_sign=-1))
    head.prototypes.data.copy_(torch.cat([PROTOTYPES, torch.full((1, 1, 2), 9.0)]))
    h = np.exp(-SQUARED) / np.exp(-SQUARED).sum(1, keepdims=True)
    assert head.entropies(FEATURES).tolist() == pytest.approx(-(h * np.log(h)).sum(1) / 3, rel=1e-4)


def test_eq_8_and_11():
    assert make_adversary().generator_loss(FEATURES).item() == pytest.approx(
        -np.log(D).mean() - 0.1 * ENTROPY[0], rel=1e-5
    )


def test_eq_12():
    expected = make_head().constraint(FEATURES, LABELS).item() - 0.1 * ENTROPY[0]
    assert make_adversary().mapper_loss(FEATURES, LABELS, FEATURES).item() == pytest.approx(expected, rel=1e-5)


def test_eq_13():
    head = make_head()
    head.divisor.fill_(4.0)
    assert head.unseen_probability(torch.logit(FEATURES)).detach().numpy() == pytest.approx(
        1 - SQUARED.sum(1) / 4, rel=1e-5
    )


@pytest.mark.parametrize("mapper", [True, False])
def test_a_step_in_which_sampling_keeps_nothing_stays_finite(mapper):
    adversary = FeatureAdversary(make_head(lambda_s=0, mapper=mapper))
    assert np.isfinite(adversary.step(torch.logit(FEATURES), LABELS))
    assert all(weight.isfinite().all() for weight in adversary.parameters())
    assert not torch.equal(adversary.head.prototypes, PROTOTYPES)
