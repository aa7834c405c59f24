import numpy as np
import pytest
import torch

from protopoint.errors import ModelError, SettingError
from protopoint.heads import ApfHead, DmlNetHead, LinearHead, ProtoSegHead, RealHead
from protopoint.network import Network
from protopoint.network.card import Architecture, Card
from protopoint.vocabulary.classes import ClassSet

POINT = torch.tensor([[2.0, 0.5]])


def as_identity(layer):
    layer.load_state_dict({"weight": torch.eye(*layer.weight.shape), "bias": torch.zeros(len(layer.bias))})


@torch.no_grad()
def score(method, head, embeddings=POINT):
    return head.unknown_scores()[method](embeddings, head.class_scores(embeddings)).numpy()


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


def network_with(**head):
    inputs = {"voxel_size": 1, "attributes": (), "wide_context": False, "vegetation_heights": None}
    classes = ClassSet(classes={"a": (1,), "b": (2,), "c": (3,)})
    return Network(Card(classes=classes, shares=(0.5, 0.3, 0.2), architecture=Architecture(head=head), **inputs))


@pytest.mark.parametrize(
    ("head", "own"),
    [
        ({"name": "protoseg"}, "familiarity"),
        ({"name": "apf"}, "apf"),
        ({"name": "real"}, "real"),
        ({"name": "dmlnet"}, "dmlnet"),
        ({"name": "linear", "dropout": 0.2}, "mc-dropout"),
        ({"name": "linear"}, "maxlogit"),
    ],
)
def test_each_head_defaults_to_its_own_score(head, own):
    assert network_with(**head).unknown_method(None) == own
    assert network_with(**head).unknown_method("MSP") == "msp"


def test_asking_for_a_score_that_a_model_cannot_give_says_how_to_train_one():
    with pytest.raises(ModelError, match=r"--set head\.name=apf"):
        network_with(name="linear").unknown_method("apf")
    with pytest.raises(SettingError, match="choose from"):
        network_with(name="linear").unknown_method("odin")


@pytest.mark.parametrize(
    "head", [ProtoSegHead(2, [1, 2, 1]), ApfHead(2, 3), RealHead(2, 3), DmlNetHead(2, 3), LinearHead(2, 3)]
)
def test_a_partial_label_costs_the_probability_of_what_it_rules_out(head):
    probabilities = head(POINT).double().softmax(1)[0].tolist()
    loss = head.partial_loss(POINT, torch.tensor([[True, False, False]]))
    assert loss.item() == pytest.approx(-np.log(sum(probabilities[1:])), abs=1e-4)
