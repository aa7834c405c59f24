"""Find similar, in homes and on streets that are opened with no classes.

Each true object that has others of its class in the scan is clicked in its middle. Then all its look-alikes are taken.
"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from clicks import middle_of, spread_over
from common import classes_of, parser, row, val_clouds

import protopoint as pp
from protopoint.viewer import Session
from protopoint.viewer.search import Search

SETS = {"home": "indoor", "street": "street"}
FEWEST = 100  # points of a true object


def searches(session: Session, cloud: pp.PointCloud) -> list[tuple[float, ...]]:
    """For each: the click's IoU with its object, whether the best look-alike is of its class, and what all give."""
    labelling, segments = session.labelling, session.labelling.footing.segments
    keys = np.where(cloud.instance > 0, cloud.instance.astype(np.int64) << 16 | cloud.label, 0)
    objects = [key for key, size in zip(*np.unique(keys, return_counts=True), strict=True) if key and size >= FEWEST]
    results = []
    for key in objects:
        own, fellows = keys == key, [other for other in objects if other != key and other & 0xFFFF == key & 0xFFFF]
        if not fellows:
            continue
        clicked = labelling.thing_at(middle_of(session, np.unique(labelling.node_of[own])))
        try:
            alike, less_alike = Search.of(labelling.footing, clicked).found(labelling)
        except pp.DataError:  # the click took only a crumb
            alike = less_alike = np.zeros(0, int)
        is_labelled = segments.share(cloud.label > 0) > 0.5  # neither set labels all its points
        alike, less_alike = alike[is_labelled[alike]], less_alike[is_labelled[less_alike]]
        is_right = segments.share(cloud.label == key & 0xFFFF) > 0.5
        taken = segments.points_of(alike)
        found = sum(taken[keys == other].mean() > 0.5 for other in fellows)
        best = is_right[np.append(alike, less_alike)[:1]].any()
        iou = (clicked & own).sum() / (clicked | own).sum()
        results.append((iou, best, is_right[alike].sum(), len(alike), found, len(fellows)))
    return results


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--scans", type=int, default=4, help="of each set, spread over val/")
    args = options.parse_args()
    row("Set", "Clicks", "The click's IoU", "The first is right", "Look-alikes that are right", "Its fellows found")
    for name, model in SETS.items():
        results, classes = [], classes_of(args, name)
        for cloud in spread_over(val_clouds(args, name), args.scans):
            index = classes.encode(cloud.label)  # a moving car has a code of its own, but is a car
            cloud.label = np.where(index >= 0, np.take(classes.codes, index), cloud.label)
            with TemporaryDirectory() as folder:
                bare = replace(cloud, label=None, instance=None)
                results += searches(Session(bare, pp.load(model), labels="none", folder=Path(folder)), cloud)
        iou, best, right, offered, found, fellows = np.mean(results, axis=0)
        row(name, len(results), *(100 * share for share in (iou, best, right / offered, found / fellows)))


if __name__ == "__main__":
    main()
