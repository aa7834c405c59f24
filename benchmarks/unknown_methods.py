"""Every unknown score on the same backbone and budget, and APF's ablations."""

import numpy as np
from common import classes_of, parser, row, trained, val_clouds

import protopoint as pp

SOFTMAX = {"head.name": "linear", "head.dropout": 0.1}  # one network serves three scores
APF = {"head.name": "apf"}
# Name -> (settings, score)
METHODS = {
    "closed-set": ({"head.name": "linear"}, "msp"),  # the upper bound on mIoU
    "msp": (SOFTMAX, "msp"),
    "maxlogit": (SOFTMAX, "maxlogit"),
    "mc-dropout": (SOFTMAX, "mc-dropout"),
    "dmlnet": ({"head.name": "dmlnet"}, "dmlnet"),
    "real": ({"head.name": "real"}, "real"),
    "apf": (APF, "apf"),
    "default": ({}, "familiarity"),
}
ABLATIONS = {
    "apf-pcm": (APF | {"head.gan": False, "head.mapper": False}, "apf"),
    "apf-gan": (APF | {"head.feature_sampling": False, "head.mapper": False}, "apf"),
    "apf-gan-sampling": (APF | {"head.mapper": False}, "apf"),
    "apf-dce": (APF | {"head.lambda_attr": 0, "head.lambda_info": 0}, "apf"),
    "apf-dce-attr": (APF | {"head.lambda_info": 0}, "apf"),
    "apf-dce-info": (APF | {"head.lambda_attr": 0}, "apf"),
}
FIGURES = ("auroc", "aupr", "average_precision", "fpr95", "closed_set_miou", "false_alarm", "unknown_recall")
AT_DEFAULT = ("Known points marked", "Unseen points marked")
OFFICE_UNSEEN = {"window": (5,), "sofa": (9,)}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--set", default="office", choices=["office", "street"])
    options.add_argument("--unseen", nargs="*", help="office classes to hide instead, such as: window door")
    options.add_argument("--methods", nargs="*", default=list(METHODS), choices=METHODS | ABLATIONS)
    options.add_argument("--seeds", type=int, default=1)
    args = options.parse_args()
    classes, clouds = classes_of(args, args.set), val_clouds(args, args.set)
    if args.unseen:
        classes = pp.ClassSet(classes=classes.classes | OFFICE_UNSEEN).hiding(args.unseen)

    row("Method", "AUROC", "AUPR", "Average precision", "FPR at 95%", "Closed-set mIoU", *AT_DEFAULT)
    for name in args.methods:
        settings, score = (METHODS | ABLATIONS)[name]
        runs = [
            pp.evaluate(trained(args, args.set, settings, classes, seed), clouds, unknown_method=score, objects=False)
            for seed in range(args.seeds)
        ]
        figures = np.array([[getattr(scores, figure) for figure in FIGURES] for scores in runs]).T
        spreads = [f" ± {values.std(ddof=1):.1f}" if args.seeds > 1 else "" for values in figures]
        row(name, *(f"{values.mean():.1f}{spread}" for values, spread in zip(figures, spreads, strict=True)))


if __name__ == "__main__":
    main()
