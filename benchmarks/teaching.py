"""Teaches `window` to the office model from one training room at a time, and scores the nearest class on val/."""

import time
from dataclasses import replace

import numpy as np
from common import parser, row, trained, val_clouds

import protopoint as pp

WINDOW = 5


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--rooms", type=int, default=6, help="spread evenly over those with windows")
    args = options.parse_args()
    model, clouds, rng = trained(args, "office"), val_clouds(args, "office"), np.random.default_rng(0)
    rooms = [
        room
        for room in map(pp.read, sorted((args.data / "office/train").glob("*.ply")))
        if (room.label == WINDOW).any()
    ]
    rooms = [rooms[int(place)] for place in np.linspace(0, len(rooms) - 1, args.rooms)]
    before = pp.evaluate(model, clouds).closed_set_iou

    row(
        "Window points",
        "Other labels",
        "Window IoU: mean",
        "least",
        "most",
        "Others' mIoU change: mean",
        "worst",
        "Seconds",
    )
    for count, labelled in ((10, False), (100, False), (None, False), (None, True)):
        found, change, times = [], [], []
        for room in rooms:
            marked = rng.permutation(np.flatnonzero(room.label == WINDOW))[:count]
            began = time.perf_counter()
            taught = model.teach(room if labelled else replace(room, label=None), marked, "window", WINDOW)
            times.append(time.perf_counter() - began)
            after = pp.evaluate(taught, clouds, objects=False).closed_set_iou
            found.append(after["window"])
            change.append(np.mean([after[name] - iou for name, iou in before.items() if iou is not None]))
        row(
            count or "all",
            "yes" if labelled else "no",
            np.mean(found),
            min(found),
            max(found),
            np.mean(change),
            min(change),
            np.median(times),
        )


if __name__ == "__main__":
    main()
