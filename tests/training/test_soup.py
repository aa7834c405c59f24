import copy

import pytest
import torch

import protopoint as pp
from protopoint.errors import SettingError
from protopoint.training import soup


def test_a_soup_has_the_mean_weights_and_the_first_models_prototypes(yard_model, tmp_path, monkeypatch):
    other = copy.deepcopy(yard_model)
    other.network.refiner.detail.weight.data *= 3
    other.network.head.prototypes.neg_()
    first, second, output = (tmp_path / f"{name}.safetensors" for name in ("first", "second", "soup"))
    yard_model.save(first)
    other.save(second)
    monkeypatch.setattr("sys.argv", ["soup", str(first), str(second), "-o", str(output)])
    soup.main()
    network = pp.load(output, "cpu").network
    torch.testing.assert_close(network.refiner.detail.weight, 2 * yard_model.network.refiner.detail.weight)
    assert network.head.prototypes.equal(yard_model.network.head.prototypes)


def test_models_of_different_sizes_make_no_soup(yard_model):
    with pytest.raises(SettingError, match="fine-tuned from the same one"):
        soup.soup_of([yard_model, pp.load("indoor", "cpu")])
