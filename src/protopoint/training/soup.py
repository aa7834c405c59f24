"""Averages the weights of models that were fine-tuned from one, with `keeps_prototypes` (Wortsman et al., 2022).

python -m protopoint.training.soup FIRST OTHER... -o SOUP

The prototypes and the calibration stay the first model's, so a short `train --from SOUP` should follow.
"""

import argparse
import copy
from collections.abc import Sequence
from pathlib import Path

import torch

from protopoint.errors import SettingError
from protopoint.model.model import Model, load
from protopoint.training.inherit import TRAINED_PARTS


def soup_of(models: Sequence[Model]) -> Model:
    first, network = models[0], copy.deepcopy(models[0].network)
    weights = [dict(model.network.named_parameters()) for model in models]
    for name, weight in network.named_parameters():
        if name.startswith(TRAINED_PARTS):
            if any(name not in own or own[name].shape != weight.shape for own in weights):
                raise SettingError("only models that were fine-tuned from the same one can be averaged")
            weight.data = torch.stack([own[name].data for own in weights]).mean(0)
    return Model(first.card, network, first.exemplars(), first.memory, first.object_exemplars())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--overwrite", action="store_true")
    options = parser.parse_args()
    soup_of([load(path, "cpu") for path in options.models]).save(options.output, overwrite=options.overwrite)


if __name__ == "__main__":
    main()
