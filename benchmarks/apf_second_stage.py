"""APF's second stage with Eq. 10 as printed, with its sign turned, and without it. All start from one first stage."""

import copy
import math
from collections import defaultdict

import numpy as np
import torch
from common import classes_of, parser, row, trained, val_clouds

import protopoint as pp
from protopoint.datasets import open_dataset
from protopoint.heads import ApfHead
from protopoint.metrics import OpenSetMeter, SemanticMeter
from protopoint.support.progress import silent
from protopoint.training.data.batches import Batches
from protopoint.training.data.corpus import Corpus
from protopoint.training.optim.trainer import Trainer
from protopoint.training.recipe import load_recipe
from protopoint.vocabulary.classes import IGNORED, UNSEEN

FIRST_STAGE = {
    "head.name": "apf",
    "head.gan": False,
    "crops": 2,
    "crop_voxels": 6000,
    "loss_points": 1024,
    "windows": 2,
}
FORCES = {"as printed": {}, "sign turned": {"entropy_sign": -1}, "no adversarial term": {"lambda_adv": 0}}
PAPERS = load_recipe("apf-s3dis").optimiser


def changed(head: ApfHead, **settings) -> ApfHead:
    head = copy.deepcopy(head)
    head.settings = head.settings.model_copy(update=settings)
    return head


def second_stages(args, model: pp.Model, seed: int) -> dict[str, ApfHead]:
    """They all see the same crops and the same noise."""
    dataset = open_dataset(args.data / "office" / "train", classes=model.classes)
    corpus = Corpus(dataset, load_recipe(None, FIRST_STAGE), seed, math.inf, silent)
    trainer = Trainer(model.network, Batches(corpus, model.card, model.network), torch.device("cpu"), seed)
    trainer.steps = first_step = int(model.card.training["steps"])
    stages = {}
    for name, make in {"SGD": PAPERS.sgd, "Adam": None}.items():
        for force, settings in FORCES.items():
            torch.manual_seed(seed)
            stages[f"{name}, {force}"] = changed(model.network.head, **settings).second_stage(make)
    for step in range(args.steps):
        embeddings, labels = trainer.frozen_step()
        rate = PAPERS.rate(step / args.steps, trainer.epochs_in(trainer.steps - first_step))
        for name, stage in stages.items():
            for optimiser in stage.optimisers if name.startswith("SGD") else ():
                optimiser.param_groups[0]["lr"] = rate
            torch.manual_seed(1000 * seed + step)
            stage.step(embeddings, labels)
    return {name: stage.head for name, stage in stages.items()}


@torch.no_grad()
def figures_of(head: ApfHead, scans: list[tuple[torch.Tensor, np.ndarray]], names: list[str]) -> list[float]:
    open_set, by_entropy, closed_set = OpenSetMeter(), OpenSetMeter(), SemanticMeter(names)
    for embeddings, truth in scans:
        sums = head.distance_sums(embeddings)
        open_set.add_scores(truth == UNSEEN, (1 - sums / sums.max()).numpy())  # Eq. 13 as published
        by_entropy.add_scores(truth == UNSEEN, head.entropies(head.features(embeddings)).numpy())
        closed_set.add(truth, head(embeddings).argmax(1).numpy())
    return [open_set.scores().auroc, open_set.scores().aupr, closed_set.scores().miou, by_entropy.scores().auroc]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--steps", type=int, default=200, help="of the second stage")
    options.add_argument("--seeds", type=int, default=3)
    args = options.parse_args()
    classes, clouds, found = classes_of(args, "office"), val_clouds(args, "office"), defaultdict(list)
    for seed in range(args.seeds):
        model, scans = trained(args, "office", FIRST_STAGE, seed=seed), []
        for cloud in clouds:
            truth = classes.encode(cloud.label)
            rows = np.flatnonzero(truth != IGNORED)[::4]
            scans.append((torch.from_numpy(model.segment(cloud, embeddings=True).embeddings[rows]), truth[rows]))
        first = model.network.head
        heads = {"first stage": first, "first stage, sign turned": changed(first, entropy_sign=-1)}
        for name, head in (heads | second_stages(args, model, seed)).items():
            found[name].append(figures_of(head, scans, classes.names))

    row("Stage", "AUROC", "AUPR", "Closed-set mIoU", "AUROC of Eq. 10's entropy", "AUROC by seed")
    for name, runs in found.items():
        figures = np.array(runs, float).T
        spreads = (f"{values.mean():.1f} ± {values.std(ddof=min(1, args.seeds - 1)):.1f}" for values in figures)
        row(name, *spreads, ", ".join(f"{value:.1f}" for value in figures[0]))


if __name__ == "__main__":
    main()
