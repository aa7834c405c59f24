import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

import protopoint as pp
from protopoint.datasets import open_dataset
from protopoint.errors import DataError
from protopoint.network import Network
from protopoint.simulation import class_file, simulate
from protopoint.simulation.assets.oddities import KEPT_OUT, ODD, TAUGHT
from protopoint.support.progress import silent
from protopoint.training.data import corpus
from protopoint.training.data.batches import Batches
from protopoint.training.data.loaders import Loaders
from protopoint.training.optim.trainer import Objective
from protopoint.training.recipe import load_recipe
from protopoint.training.run import first_card

CLASSES = pp.ClassSet.read(class_file("aerial"), asprs=True)
SETTINGS = {"simulate.kind": "aerial", "simulate.scenes": 2, "simulate.share": 0.9, "simulate.oddities": 4}
SETTINGS |= {"agreement": 1.0, "loaders": 2, "crop_voxels": 1500, "loss_points": 300, "voxel_size": 0.75}


def small(kind, seed, **choices):
    return simulate(kind, seed, world="farmland", scanner="linear", size=40, density=6, faults=(), **choices)


@pytest.fixture(scope="module")
def batches():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(corpus, "simulate", small)
        data = open_dataset([small("aerial", 0)], classes=CLASSES)
        scans = corpus.Corpus(data, load_recipe(changes=SETTINGS), 0, np.inf, silent)
        card = first_card(scans)
        yield Batches(scans, card, Network(card))


def test_twins_are_the_same_points_in_other_voxels(batches):
    batch = batches.draw(12, np.random.default_rng(0), progress=1)
    one, other = batch.twins
    labels = torch.cat([batch.labels, torch.full((batch.oddities,), -1)])
    assert len(one) >= 300 and torch.equal(labels[one], labels[other])
    returns = batch.scene.point_inputs[:, 12:14]
    assert (
        torch.equal(returns[one], returns[other]) and (batch.scene.voxel_of[one] != batch.scene.voxel_of[other]).all()
    )


def test_disagreement_and_oddities_add_to_the_loss(batches):
    batch, objective = batches.draw(12, np.random.default_rng(0), progress=1), Objective(batches.network.train(), False)
    assert batch.oddities and objective(batch, None).value > objective(replace(batch, twins=None), None).value


@pytest.mark.parametrize("name", TAUGHT | KEPT_OUT)
def test_an_oddity_has_no_class(name):
    scan = small("aerial", 0, oddities=[name])
    assert (scan.label == ODD).sum() > 5 and ODD not in CLASSES.codes


@pytest.mark.skipif(sys.platform != "linux", reason="loaders are forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_loaders_give_whole_batches_of_their_own_and_a_dead_one_is_reported(batches):
    loaders = Loaders(batches, torch.device("cpu"), [0], 0.0)
    try:
        taken = [loaders.take(0.5) for _ in range(24)]
        assert len({float(batch.scene.inputs.sum()) for batch in taken}) == loaders.made >= 6
        objective = Objective(batches.network.train(), False)
        assert objective(taken[0], None).value.isfinite()
        for process in loaders._processes:
            process.kill()
        with pytest.raises(DataError, match="loader stopped"):
            [loaders.take(0.5) for _ in range(500)]
    finally:
        loaders.close()
