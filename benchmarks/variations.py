"""One setting changed at a time, at equal budgets: heads, prototypes a class, anchoring, objects and backbones."""

from common import parser, row, seconds, segmenting, trained, val_clouds

import protopoint as pp

VARIATIONS = {
    "default": {},
    "linear": {"head.name": "linear"},
    **{f"k{count}": {"head.prototypes": count} for count in (1, 5, 10, 20, 50)},
    "by-frequency": {"head.by_frequency": True},
    "unanchored": {"head.anchored": False},
    "no-objects": {"objects.learn": False},
    # Batch normalisation needs several crops a step, and two cores can afford only small ones.
    **{name: {"backbone.name": name, "crop_voxels": 1000} for name in ("ptv2", "ptv1", "cylinder3d")},
    "cylinder3d-narrow": {"backbone.name": "cylinder3d", "backbone.width": 16, "crop_voxels": 1000},
}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--set", default="office")
    options.add_argument("--only", nargs="*", default=list(VARIATIONS), choices=VARIATIONS)
    args = options.parse_args()
    clouds, default = val_clouds(args, args.set), trained(args, args.set)
    row("Variation", "Closed-set mIoU", "Steps", "Milliseconds a step", "Segmenting time over the default's")
    for name in args.only:
        model = trained(args, args.set, VARIATIONS[name])
        usual, own = seconds(
            *(segmenting(one, clouds[:1], unknown_method="maxlogit") for one in (default, model)), repeats=5
        )
        run = model.card.training
        row(
            name,
            pp.evaluate(model, clouds, objects=False).closed_set_miou,
            round(run["steps"]),
            round(1000 * run["seconds"] / run["steps"]),
            f"{own / usual:.2f}",
        )


if __name__ == "__main__":
    main()
