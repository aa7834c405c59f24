"""A ready model on val/, by the class that it writes, as scanned and degraded. The aerial one also moved and turned,
and where its rare classes are absent."""

from dataclasses import replace
from functools import partial

import numpy as np
from common import classes_of, parser, row, val_clouds

import protopoint as pp
from protopoint.simulation import simulate
from protopoint.simulation.assets.oddities import KEPT_OUT, ODD
from protopoint.vocabulary.points import turning

FIVE = pp.ClassSet(classes={str(code): (code,) for code in (2, 3, 4, 5, 6)}, asprs=True)
RARE = {"water": 9, "wire": 14, "pylon": 15, "bridge": 17}
ROOM = pp.ClassSet(classes={str(code): (code,) for code in range(13)})
HOME_AS_ROOM = {1: 2, 2: 1, 5: 8, 6: 9, 7: 7, 14: 7, 8: 6, 9: 5, 10: 10}  # from NYU40's codes to S3DIS's
STREET = pp.ClassSet(
    classes={
        "car": (10, 252), "truck": (18, 258), "person": (30, 254), "bicycle": (11,), "road": (40, 60, 44),
        "sidewalk": (48,), "building": (50,), "fence": (51,), "vegetation": (70,), "trunk": (71,), "terrain": (72,),
        "pole": (80,), "sign": (81,),
    }
)  # fmt: skip


def thinned(cloud: pp.PointCloud, density: float) -> pp.PointCloud:
    area = 4 * len(np.unique(cloud.metres()[:, :2] // 2, axis=0))
    return cloud.select(np.random.default_rng(0).random(len(cloud)) < density * area / len(cloud))


def with_beams(cloud: pp.PointCloud, beams: int) -> pp.PointCloud:
    """KITTI stores its 64 beams one after the other, each starting straight ahead."""
    heading = np.arctan2(cloud.xyz[:, 1], cloud.xyz[:, 0]) % (2 * np.pi)
    beam = np.cumsum(np.diff(heading, prepend=heading[0]) < -np.pi)
    return cloud.select(beam % (64 // beams) == 0)


def as_room(cloud: pp.PointCloud) -> pp.PointCloud:
    codes, rows = np.unique(cloud.label, return_inverse=True)
    return replace(cloud, label=np.array([HOME_AS_ROOM.get(code, -1) for code in codes])[rows])


BARE = {
    "as scanned": lambda cloud: cloud,
    "geometry alone": lambda cloud: pp.PointCloud(cloud.metres(), label=cloud.label),
}
CHANGES = BARE | {"5 points/m²": lambda cloud: thinned(cloud, 5), "1 point/m²": lambda cloud: thinned(cloud, 1)}
FEWER_BEAMS = {f"{beams} beams": partial(with_beams, beams=beams) for beams in (32, 16)}


def degraded(title: str, model: pp.Model, clouds: list[pp.PointCloud], classes: pp.ClassSet, changes: dict) -> None:
    row(title, "mIoU", "Closed-set mIoU", "Car IoU", "Most false alarms, %")
    for name, change in changes.items():
        scores = pp.evaluate(model, list(map(change, clouds)), classes=classes, objects=False)
        alarms = max(scan.false_alarm for scan in scores.scans)
        row(name, scores.miou, scores.closed_set_miou, scores.iou.get("car", ""), alarms)


def accuracy(model: pp.Model, clouds: list[pp.PointCloud], merged: pp.ClassSet) -> None:
    row("aerial/val", "mIoU of ground, vegetation, building", "Of codes 2 to 6, IGN's tiles", "Most false alarms, %")
    for name, change in CHANGES.items():
        scores = pp.evaluate(model, list(map(change, clouds)), classes=merged)
        banded = pp.evaluate(model, [change(cloud) for cloud in clouds if "ign" in cloud.name], classes=FIVE)
        row(name, scores.miou, banded.miou, max(scan.false_alarm for scan in scores.scans))


def steadiness(model: pp.Model, clouds: list[pp.PointCloud]) -> None:
    """A rare class that the producer doesn't label may still be there, so read these shares beside the tile."""
    row("Tile", "Changed by a move, %", "By a turn", "Unknown", *(f"{name}, if not labelled" for name in RARE))
    for cloud in clouds:
        bare = replace(cloud, xyz=cloud.metres() - cloud.metres().min(0), label=None, crs=None, units="m", traits=None)
        result = model.segment(bare)
        others = (
            replace(bare, xyz=xyz) for xyz in (bare.xyz + np.array([13.37, 7.21, 3.53]), bare.xyz @ turning(0.65))
        )
        changed = [100 * np.mean(model.segment(other).label != result.label) for other in others]
        rare = ["" if code in cloud.label else f"{100 * np.mean(result.label == code):.2f}" for code in RARE.values()]
        row(cloud.name.rpartition("/")[2], *changed, 100 * result.unknown.mean(), *rare)


def oddities(model: pp.Model, kind: str) -> None:
    """Of the kinds that no training sees, in 20 simulated scenes."""
    scans = [simulate(kind, seed, oddities=list(KEPT_OUT)) for seed in range(200, 220)]
    marked = np.concatenate([model.segment(replace(scan, label=None), objects=False).unknown for scan in scans])
    labels = np.concatenate([scan.label for scan in scans])
    row("Oddities' points marked unknown, %", "Known points")
    row(100 * marked[labels == ODD].mean(), f"{100 * marked[np.isin(labels, model.classes.codes)].mean():.2f}")


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--kind", default="aerial", choices=["aerial", "indoor", "street"])
    options.add_argument("--model", help="in place of that kind's ready one")
    args = options.parse_args()
    model = pp.load(args.model or args.kind)
    if args.kind == "aerial":
        accuracy(model, clouds := val_clouds(args, "aerial"), classes_of(args, "aerial"))
        steadiness(model, clouds + [pp.read(path) for path in sorted((args.data / "world/val").glob("*.laz"))])
    elif args.kind == "indoor":
        degraded("office/val, 13 classes", model, val_clouds(args, "office"), ROOM, BARE)
        degraded("home/val, 8 shared classes", model, list(map(as_room, val_clouds(args, "home"))), ROOM, BARE)
    else:
        degraded("street/val, 13 classes", model, val_clouds(args, "street"), STREET, BARE | FEWER_BEAMS)
    if args.kind != "indoor":
        oddities(model, args.kind)
