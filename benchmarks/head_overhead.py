"""What the ProtoSEG head adds to a training step, over a linear head. The two take turns on the same crops."""

import math
from functools import partial

import torch
from common import classes_of, parser, row, seconds

from protopoint.datasets import open_dataset
from protopoint.network import Network
from protopoint.network.devices import torch_threads
from protopoint.support.progress import silent
from protopoint.support.threads import thread_count
from protopoint.training.data.batches import Batches
from protopoint.training.data.corpus import Corpus
from protopoint.training.optim.trainer import Trainer
from protopoint.training.recipe import load_recipe
from protopoint.training.run import first_card

# Name -> (settings, steps to time)
BACKBONES = {"unet": ({}, 60), "ptv2": ({"backbone.name": "ptv2", "crop_voxels": 2000, "loss_points": 2000}, 7)}


def trainer(dataset, settings: dict) -> Trainer:
    corpus = Corpus(dataset, load_recipe(changes=settings), 0, math.inf, silent)
    network = Network(card := first_card(corpus))
    return Trainer(network, Batches(corpus, card, network), torch.device("cpu"), 0)


def main() -> None:
    args = parser(__doc__).parse_args()
    dataset = open_dataset(args.data / "office/train", classes=classes_of(args, "office"))
    row("Backbone", "Linear, ms", "ProtoSEG, ms", "Overhead, %")
    for name, (settings, steps) in BACKBONES.items():
        both = [trainer(dataset, settings | {"head.name": head}) for head in ("linear", "protoseg")]
        with torch_threads(thread_count() if both[0].network.backbone.uses_torch_threads else 1):
            linear, protoseg = seconds(*(partial(one.step, 0.5) for one in both), repeats=steps)
        row(name, 1000 * linear, 1000 * protoseg, 100 * (protoseg / linear - 1))


if __name__ == "__main__":
    main()
