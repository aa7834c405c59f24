"""`python -m protopoint.training.scan_classifier` makes the bundled weights again, in about ten minutes."""

import logging

import numpy as np

from protopoint.model.classifier.scores import WEIGHTS
from protopoint.training.scan_classifier.examples import bare_examples, examples_of
from protopoint.training.scan_classifier.fit import fit
from protopoint.training.scan_classifier.scenes import scene_of

log = logging.getLogger("protopoint")
_SCENES = {"aerial": (220, 50), "street": (220, 44), "indoor": (240, 60), "forest": (70, 60)}  # and examples of each
_BARE, _EPOCHS = 700, 22


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    examples = list(bare_examples(_BARE))
    for kind, (scenes, each) in _SCENES.items():
        log.info("Simulating %d %s scenes", scenes, kind)
        for seed in range(scenes):
            examples += examples_of(kind, scene_of(kind, seed), each, seed)
    np.savez_compressed(WEIGHTS, allow_pickle=False, **fit(examples, _EPOCHS))
    log.info("Wrote %s", WEIGHTS)


if __name__ == "__main__":
    main()
