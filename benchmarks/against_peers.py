"""Accuracy and speed beside RandLA-Net, LightGBM and SpUNet, in one run. `make benchmarks` sets it up."""

from common import classes_of, parser, row, seconds, segmenting, trained, val_clouds
from peers import forest, randlanet, spunet

import protopoint as pp
from protopoint.datasets import open_dataset

PEERS = {"randlanet": randlanet, "lightgbm": forest, "spunet": spunet}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--sets", nargs="*", default=["aerial", "office", "street"])
    options.add_argument("--peers", nargs="*", default=["randlanet", "lightgbm"], choices=PEERS)
    options.add_argument("--no-scan", action="store_true", help="skip timing one street scan")
    args = options.parse_args()

    row("Set", "Method", "Closed-set mIoU", "Thousand points a second", "protopoint's speed over it")
    for name in args.sets:
        dataset, clouds = (
            open_dataset(args.data / name / "train", classes=classes_of(args, name)),
            val_clouds(args, name),
        )
        models = {"protopoint": trained(args, name)} | {
            peer: PEERS[peer].train(dataset, args.minutes) for peer in args.peers
        }
        times = seconds(*(segmenting(model, clouds[:3]) for model in models.values()), repeats=1)
        for (method, model), time in zip(models.items(), times, strict=True):
            row(
                name,
                method,
                pp.evaluate(model, clouds).closed_set_miou,
                round(sum(map(len, clouds[:3])) / time / 1000),
                time / times[0],
            )

    if not args.no_scan:
        model, scan = (trained(args, "street"), [pp.read(args.data / "street/train/sequences/00/velodyne/000000.bin")])
        (ours,) = seconds(segmenting(model, scan), repeats=21)
        row(f"One street scan of {len(scan[0]):,} points", "Milliseconds", "protopoint's speed over it")
        row("protopoint", 1000 * ours, 1.0)
        for peer in ("randlanet", "spunet"):
            (theirs,) = seconds(segmenting(PEERS[peer].untrained(model.classes), scan), repeats=2)
            row(peer, 1000 * theirs, theirs / ours)


if __name__ == "__main__":
    main()
