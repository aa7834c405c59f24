"""ProtoSEG's update and Eq. A1 as the appendix has them, beside our defaults, on the default backbone."""

import argparse
from unittest.mock import patch

import numpy as np
from common import classes_of, parser, row, trained, val_clouds

import protopoint as pp

SMALL = {"crops": 2, "crop_voxels": 6000, "windows": 4, "head.anchored": False}
PAPERS_MOMENTUM = {"head.prototypes": 10, "head.first_mu": 0.999}
UPDATES = {"normalised": PAPERS_MOMENTUM, "summed": PAPERS_MOMENTUM | {"head.summed": True}}
EQ_A1 = {"objects.tau": 1, "objects.prototype_weight": 1, "object_voxels": 512}
OBJECT_LOSSES = {"default": {}, "with offsets": EQ_A1, "as in the paper": EQ_A1 | {"objects.offset_weight": 0}}


def updates(args: argparse.Namespace) -> None:
    clouds, one_step = val_clouds(args, "office"), argparse.Namespace(**vars(args) | {"epochs": 0.001})
    row("Update", "Seed", "Steps", "Degrees that a prototype moved", "Closed-set mIoU")
    for seed in range(args.seeds):
        first = trained(one_step, "office", SMALL | PAPERS_MOMENTUM, seed=seed).network.head
        for name, settings in UPDATES.items():
            model = trained(args, "office", SMALL | settings, seed=seed)
            cosines = (first.prototypes * model.network.head.prototypes).sum(1)[first.seeded].numpy()
            moved = float(np.degrees(np.arccos(cosines.clip(-1, 1))).mean())
            miou = pp.evaluate(model, clouds, false_alarm=0).miou
            row(name, seed, round(model.card.training["steps"]), moved, miou)


@patch("protopoint.segment.naming.LEAST_THING_SCORE", 0)
@patch("protopoint.segment.stitch.LEAST_SCORE", 0)
def scores_of_every_group(model: pp.Model, clouds: list[pp.PointCloud]):
    """After a short run, nearly all groups would be dropped for their poor scores."""
    return pp.evaluate(model, clouds, false_alarm=0)


def objects(args: argparse.Namespace) -> None:
    """All furniture is one class, so that the scores are of the grouping alone."""
    home, clouds = classes_of(args, "home"), val_clouds(args, "home")
    furniture = tuple(code for name in home.things for code in home.classes[name])
    classes = pp.ClassSet(classes={"wall": (1,), "floor": (2,), "thing": furniture}, things=("thing",), unknown_code=0)
    row("Object loss", "Seed", "Steps", "PQ of things", "AP25", "mCov")
    for seed in range(args.seeds):
        for name, settings in OBJECT_LOSSES.items():
            model = trained(args, "home", SMALL | {"voxel_size": 0.05, "objects.learn": True} | settings, classes, seed)
            scores = scores_of_every_group(model, clouds)
            row(name, seed, round(model.card.training["steps"]), scores.pq_things, scores.ap25, scores.mcov)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("part", choices=["updates", "objects"])
    options.add_argument("--seeds", type=int, default=1)
    args = options.parse_args()
    {"updates": updates, "objects": objects}[args.part](args)


if __name__ == "__main__":
    main()
