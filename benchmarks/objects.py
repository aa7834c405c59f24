"""Objects by connected components, by the learnt seeds, and with Eq. 1's assignment: one model, so the same classes."""

from common import parser, row, trained, val_clouds

import protopoint as pp
from protopoint.instances.catalogue import Catalogue

READY = {"street": "street", "home": "indoor"}


def by_components(model: pp.Model) -> pp.Model:
    objects = {name: kind.model_copy(update={"votes": False}) for name, kind in model.card.objects.items()}
    changes = {"objects": objects, "learns_objects": False, "catalogue": Catalogue()}
    return pp.Model(model.card.model_copy(update=changes), model.network)


def by_seeds(model: pp.Model) -> pp.Model:
    parts = model.card.architecture
    parts = parts.model_copy(update={"objects": parts.objects.model_copy(update={"assign": False})})
    return pp.Model(model.card.model_copy(update={"architecture": parts}), model.network)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--sets", nargs="*", default=["trees", "street", "home"])
    options.add_argument("--start", default="auto", choices=["auto", "scratch"])
    args = options.parse_args()
    row("Set", "Grouping", "PQ of things", "Car PQ", "AP50", "Closed-set mIoU")
    for name in args.sets:
        start = READY.get(name, "scratch") if args.start == "auto" else args.start
        model, clouds = trained(args, name, start_from=start), val_clouds(args, name)
        ways = {"connected components": by_components(model), "seeds": by_seeds(model), "then Eq. 1": model}
        for way, grouping in ways.items():
            scores = pp.evaluate(grouping, clouds)
            row(name, way, scores.pq_things, scores.class_pq.get("car", ""), scores.ap50, scores.closed_set_miou)


if __name__ == "__main__":
    main()
