"""Objects by connected components, by the learnt seeds, and with Eq. 1's assignment: one model, so the same classes."""

from common import parser, row, trained, val_clouds

import protopoint as pp

WAYS = {"connected components": {"learn": False}, "seeds": {"assign": False}, "seeds, then Eq. 1": {}}


def grouping_by(model: pp.Model, changes: dict) -> pp.Model:
    parts = model.card.architecture
    parts = parts.model_copy(update={"objects": parts.objects.model_copy(update=changes)})
    return pp.Model(model.card.model_copy(update={"architecture": parts}), model.network)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--sets", nargs="*", default=["trees", "street", "home"])
    args = options.parse_args()
    row("Set", "Grouping", "PQ of things", "Car PQ", "AP50", "mIoU")
    for name in args.sets:
        model, clouds = trained(args, name), val_clouds(args, name)
        for way, changes in WAYS.items():
            scores = pp.evaluate(grouping_by(model, changes), clouds)
            row(name, way, scores.pq_things, scores.class_pq.get("car", ""), scores.ap50, scores.miou)


if __name__ == "__main__":
    main()
