"""Objects by connected components, by the learnt seeds, and with Eq. 1's assignment: one model, so the same classes."""

from common import parser, row, trained, val_clouds

import protopoint as pp

# Name -> (object settings, whether doubtful objects lose their ids)
WAYS = {
    "connected components": ({"learn": False}, False),
    "connected components, sure ones": ({"learn": False}, True),
    "seeds, sure ones": ({"assign": False}, True),
    "seeds, then Eq. 1, sure ones": ({"across_classes": False}, True),
    "and across classes": ({"across_classes": True}, True),
}


def grouping_by(model: pp.Model, changes: dict, only_sure: bool) -> pp.Model:
    parts, sizes = model.card.architecture, model.card.objects
    parts = parts.model_copy(update={"objects": parts.objects.model_copy(update=changes)})
    if not only_sure:
        sizes = {name: size.model_copy(update={"least_confidence": 0}) for name, size in sizes.items()}
    return pp.Model(model.card.model_copy(update={"architecture": parts, "objects": sizes}), model.network)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--sets", nargs="*", default=["trees", "street", "home"])
    options.add_argument("--start", default="scratch", choices=["auto", "scratch"])
    args = options.parse_args()
    row("Set", "Grouping", "PQ of things", "Car PQ", "AP50", "Closed-set mIoU")
    for name in args.sets:
        model, clouds = trained(args, name, start_from=args.start), val_clouds(args, name)
        for way, settings in WAYS.items():
            scores = pp.evaluate(grouping_by(model, *settings), clouds)
            row(name, way, scores.pq_things, scores.class_pq.get("car", ""), scores.ap50, scores.closed_set_miou)


if __name__ == "__main__":
    main()
