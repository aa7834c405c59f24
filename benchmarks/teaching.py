"""Learning from a few labels: one corrected clump, 20 points of each class, and `window` taught from one room."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from common import classes_of, parser, row, trained, val_clouds

import protopoint as pp
from protopoint.instances.components import components
from protopoint.teach import spread
from protopoint.viewer import Session

WINDOW, TAUGHT = 5, 64  # its code in the office set, and as a taught class
FEWEST = 100  # right points of a class, for a share of them to mean something


def model_for(args, name: str, seed: int = 0) -> pp.Model:
    if name == "aerial" or args.ready:
        return pp.load("indoor" if name == "office" else name)
    return trained(args, name, seed=seed)


def forgetting_windows(model: pp.Model) -> pp.Model:
    """`indoor` remembers simulated windows, which a lesson would take as negatives."""
    if model.memory is None or "window" not in model.classes.names:
        return model
    kept = model.memory.labels != model.classes.names.index("window")
    memory = replace(model.memory, levels=model.memory.levels[kept], labels=model.memory.labels[kept])
    return pp.Model(model.card, model.network, model.exemplars(), memory)


def with_taught_code(room: pp.PointCloud) -> pp.PointCloud:
    return replace(room, label=np.where(room.label == WINDOW, TAUGHT, room.label))


def clumps(cloud: pp.PointCloud, truth: np.ndarray, found: np.ndarray, cell: float) -> Iterator[np.ndarray]:
    """The largest connected clump of each of the three worst confusions."""
    wrong, largest = (truth >= 0) & (found >= 0) & (truth != found), []
    for pair in np.unique(np.column_stack([truth, found])[wrong], axis=0):
        rows = np.flatnonzero((truth == pair[0]) & (found == pair[1]))
        groups = components(cloud.metres()[rows], cell)
        largest.append(rows[groups == np.bincount(groups).argmax()])
    return iter(sorted(largest, key=len, reverse=True)[:3])


def corrections(args) -> None:
    row("Set", "By", "Clumps", "Fixed: mean", "least", "The worst class's right points broken: mean", "most")
    for name in args.sets:
        model = model_for(args, name)
        classes, results = classes_of(args, name), {"`teach`": [], "A stroke in the viewer": []}
        for cloud in val_clouds(args, name)[: args.rooms]:
            bare = replace(cloud, label=None)
            session = Session(bare, model, folder=args.scratch)
            truth, before = classes.encode(cloud.label), classes.encode(session.labelling.codes)
            right = [
                own for index in range(len(classes)) if (own := (truth == index) & (before == index)).sum() >= FEWEST
            ]
            for rows in clumps(cloud, truth, before, model.card.voxel_size):
                code = int(np.bincount(cloud.label[rows]).argmax())
                taught = model.teach(bare, rows, session.legend.names[code])
                session.label(np.isin(np.arange(len(cloud)), rows), code, teach=True)
                for found, codes in zip(
                    results.values(), (taught.segment(bare).label, session.labelling.codes), strict=True
                ):
                    same = classes.encode(codes) == truth
                    found.append((100 * same[rows].mean(), 100 * max(1 - same[own].mean() for own in right)))
                session.undo()
        for how, found in results.items():
            fixed, broken = np.transpose(found)
            row(name, how, len(found), fixed.mean(), fixed.min(), f"{broken.mean():.2f}", f"{broken.max():.2f}")


def guards(args) -> None:
    """What a lesson's marks spread to wrongly, without each of the two guards in `teach/spread.py`."""
    without = {"Neither": {}, "Pseudo-labels": {"_PSEUDO_LABELS": 0}, "The cap": {"_FIRST_SHARE": np.inf}}
    row("Set", "A clump is given", "Without", "Clumps", "The worst class's right points broken: mean", "most")
    for name in args.sets:
        model, classes = model_for(args, name), classes_of(args, name)
        broken = {case: [] for case in product(("Its true class", "A new class"), without)}
        for cloud in val_clouds(args, name)[: args.rooms]:
            session = Session(replace(cloud, label=None), model, folder=args.scratch)
            new_code, footing = session.add_class("new"), session.labelling.footing
            truth, before = classes.encode(cloud.label), classes.encode(session.labelling.codes)
            right = [own for own in ((truth == n) & (before == n) for n in range(len(classes))) if own.sum() >= FEWEST]
            for rows, (given, guard) in product(clumps(cloud, truth, before, model.card.voxel_size), broken):
                code, judged = int(np.bincount(cloud.label[rows]).argmax()), right
                if given == "A new class":  # it may take what is truly like the clump
                    code, judged = new_code, [own for own in right if truth[own][0] != truth[rows[0]]]
                with patch.dict(vars(spread), without[guard]):
                    marks = np.where(np.isin(np.arange(len(cloud)), rows), code, spread.UNMARKED)
                    codes = spread.spread(footing.graph, marks, footing.prior).codes[footing.nodes.node_of]
                same = classes.encode(codes) == truth
                broken[given, guard].append(100 * max(1 - same[own].mean() for own in judged))
        for case, shares in broken.items():
            row(name, *case, len(shares), f"{np.mean(shares):.2f}", f"{max(shares):.2f}")


def few_points(args) -> None:
    row("Room", "From", "Steps", "mIoU")
    classes, rng = (
        classes_of(args, "office").with_class("window", WINDOW).with_class("sofa", 9),
        np.random.default_rng(0),
    )
    for cloud in val_clouds(args, "office")[: args.rooms]:
        label = np.full(len(cloud), classes.unknown_code)
        for code in np.unique(cloud.label):
            label[rng.permutation(np.flatnonzero(cloud.label == code))[:20]] = code
        for start in args.start:
            model = pp.train([replace(cloud, label=label)], classes=classes, minutes=0.5, start_from=start)
            row(
                cloud.name.rpartition("/")[2],
                start,
                model.card.training["steps"],
                pp.evaluate(model, [cloud], objects=False).miou,
            )


def window(args) -> None:
    """The office model has never seen the class: the set's class file hides it. `indoor` has seen simulated ones."""
    models = [forgetting_windows(model_for(args, "office", seed)) for seed in range(args.seeds)]
    clouds, rng = [with_taught_code(room) for room in val_clouds(args, "office")], np.random.default_rng(0)
    rooms = [room for room in map(pp.read, sorted((args.data / "office/train").glob("*.ply"))) if WINDOW in room.label]
    rooms = [with_taught_code(rooms[int(place)]) for place in np.linspace(0, len(rooms) - 1, args.rooms)]
    befores = [pp.evaluate(model, clouds, objects=False).closed_set_iou for model in models]

    names = [Path(room.name).stem for room in rooms]
    row("Window points", "Other labels", "Window IoU", *names, "Others' mIoU change", "Seconds")
    for count, labelled in ((10, False), (100, False), (None, False), (None, True)):
        found, change, times = [], [], []
        for (model, before), room in product(zip(models, befores, strict=True), rooms):
            marked = rng.permutation(np.flatnonzero(room.label == TAUGHT))[:count]
            began = time.perf_counter()
            taught = model.teach(room if labelled else replace(room, label=None), marked, "taught", TAUGHT)
            times.append(time.perf_counter() - began)
            after = pp.evaluate(taught, clouds, objects=False).closed_set_iou
            found.append(after["taught"])
            change.append(np.mean([after[name] - iou for name, iou in before.items() if iou is not None]))
        ious = np.mean(found), *np.reshape(found, (len(models), -1)).mean(0)
        row(count or "all", "yes" if labelled else "no", *ious, np.mean(change), np.median(times))


def main() -> None:
    jobs = {job.__name__: job for job in (corrections, guards, few_points, window)}
    options = parser(__doc__)
    options.add_argument("--only", choices=jobs)
    options.add_argument("--sets", nargs="+", default=["aerial", "office"], help="to correct clumps in")
    options.add_argument("--rooms", type=int, default=4, help="or tiles")
    options.add_argument("--ready", action="store_true", help="teach the ready models, and train none")
    options.add_argument("--seeds", type=int, default=1, help="of the office model that is taught `window`")
    options.add_argument("--start", nargs="+", default=["auto", "scratch"], help="what `train` starts from")
    args = options.parse_args()
    with TemporaryDirectory() as folder:
        args.scratch = Path(folder)
        for name in [args.only] if args.only else jobs:
            jobs[name](args)


if __name__ == "__main__":
    main()
