import numpy as np
import pytest
import torch

from protopoint.errors import ModelError, SettingError
from protopoint.heads import ApfHead, DmlNetHead, LinearHead, ProtoSegHead, RealHead
from protopoint.unknown.evidence import Evidence
from protopoint.unknown.methods import METHODS, choose_method

POINT = torch.tensor([[2.0, 0.5]])


def as_identity(layer):
    layer.load_state_dict({"weight": torch.eye(*layer.weight.shape), "bias": torch.zeros(len(layer.bias))})


@torch.no_grad()
def score(method, head, embeddings=POINT):
    return METHODS[method].score(head, Evidence.of(embeddings, head.class_scores(embeddings)))


def test_msp_and_maxlogit():
    head = LinearHead(2, 2)
    as_identity(head.classifier)
    assert score("msp", head) == pytest.approx([1 / (1 + np.exp(1.5))])
    assert score("maxlogit", head) == pytest.approx([-2])


def test_mc_dropout_is_the_entropy_of_the_mean_prediction_and_each_point_s_own():
    head = LinearHead(2, 2, dropout=0.5)
    as_identity(head.classifier)
    logits = POINT.numpy() * head.dropout_masks(10, torch.Generator().manual_seed(0)).numpy()
    mean = (np.exp(logits) / np.exp(logits).sum(1, keepdims=True)).mean(0)
    assert score("mc-dropout", head, torch.cat([-POINT, POINT]))[1] == pytest.approx(-(mean * np.log(mean)).sum())


def test_dmlnet_measures_to_fixed_one_hot_prototypes():
    head = DmlNetHead(2, 2)
    as_identity(head.project)
    to_first, to_second = 1 + 0.25, 4 + 6.25
    assert score("dmlnet", head) == pytest.approx([-to_first - to_second])
    expected = np.log1p(np.exp(to_first - to_second)) + 0.01 * to_first
    assert head.loss(POINT, torch.tensor([0])).value.item() == pytest.approx(expected, rel=1e-4)


def test_real_learns_unknown_from_synthetic_objects_and_as_second_choice():
    head = RealHead(2, 2)
    as_identity(head.known)
    head.spare.load_state_dict({"weight": torch.zeros(3, 2), "bias": torch.tensor([-1.0, 1.0, 0.0])})
    total = np.log(np.exp([2, 0.5, 1]).sum())
    expected = ((total - 2) + (total - 1)) / 2 + 0.1 * (np.log(np.exp([0.5, 1]).sum()) - 1)
    assert head.loss(torch.cat([POINT, POINT]), torch.tensor([0, 2])).value.item() == pytest.approx(expected)
    assert score("real", head) == pytest.approx([1 - np.log(np.exp([2, 0.5]).sum())])


@pytest.mark.parametrize(
    ("head", "own"),
    [
        (ProtoSegHead(2, [1, 1]), "familiarity"),
        (ApfHead(2, 2), "apf"),
        (RealHead(2, 2), "real"),
        (DmlNetHead(2, 2), "dmlnet"),
        (LinearHead(2, 2, 0.2), "mc-dropout"),
        (LinearHead(2, 2), "maxlogit"),
    ],
)
def test_each_head_defaults_to_its_own_score(head, own):
    assert choose_method(head, None) == own
    assert choose_method(head, "MSP") == "msp"


def test_asking_for_a_score_that_a_model_cannot_give_says_how_to_train_one():
    with pytest.raises(ModelError, match=r"--set head\.name=apf"):
        choose_method(LinearHead(2, 2), "apf")
    with pytest.raises(SettingError, match="choose from"):
        choose_method(LinearHead(2, 2), "odin")
