"""A few minutes of `train` on each set, from the ready model and from scratch. No class is hidden as unseen."""

from common import classes_of, parser, row, trained, val_clouds
from objects import by_components

import protopoint as pp


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--sets", nargs="*", default=["aerial", "office", "street", "home"])
    options.add_argument("--starts", nargs="*", default=["auto"], choices=["auto", "scratch"])
    options.add_argument("--seed", type=int, default=0)
    args = options.parse_args()
    plain_columns = ("Components: PQ", "Components: AP50")
    row("Set", "From", "Steps", "Closed-set mIoU", "mIoU", "Car PQ", "PQ of things", "AP50", *plain_columns)
    for name in args.sets:
        classes, clouds = classes_of(args, name).model_copy(update={"unseen": ()}), val_clouds(args, name)
        for start in args.starts:
            model = trained(args, name, classes=classes, seed=args.seed, start_from=start)
            scores, objects = pp.evaluate(model, clouds), []
            if scores.pq_things is not None:
                plain = pp.evaluate(by_components(model), clouds)
                objects = [scores.class_pq.get("car", ""), scores.pq_things, scores.ap50, plain.pq_things, plain.ap50]
            row(name, start, round(model.card.training["steps"]), scores.closed_set_miou, scores.miou, *objects)


if __name__ == "__main__":
    main()
