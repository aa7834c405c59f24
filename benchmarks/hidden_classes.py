"""The unknown scores of the default model when known classes are hidden in turn. It reads only `office/train`, so
settings may be chosen on it."""

from common import classes_of, parser, row, trained

import protopoint as pp

HIDDEN = (("door", "chair"), ("board", "column"), ("bookcase", "beam"))
SCORES = ("familiarity", "maxlogit", "msp")


def main() -> None:
    args = parser(__doc__).parse_args()
    files, known = sorted((args.data / "office/train").glob("*.ply")), classes_of(args, "office")
    rooms = [pp.read(path) for path in files[1::4]]
    row("Hidden", *(f"{score}: AUROC / average precision" for score in SCORES), "Their points marked", "Known points")
    for hidden in HIDDEN:
        classes = known.model_copy(update={"unseen": ()}).hiding(hidden)  # so window and sofa count for nothing
        model = trained(args, "office", classes=classes, files=[path for path in files if path not in files[1::4]])
        runs = [pp.evaluate(model, rooms, classes=classes, unknown_method=score, objects=False) for score in SCORES]
        ranks = (f"{scores.auroc:.1f} / {scores.average_precision:.1f}" for scores in runs)
        row(", ".join(hidden), *ranks, runs[0].unknown_recall, runs[0].false_alarm)


if __name__ == "__main__":
    main()
