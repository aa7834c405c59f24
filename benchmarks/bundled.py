"""The aerial model on val/, by the class that it writes: as scanned and degraded, moved and turned, and where its
rare classes are absent."""

from dataclasses import replace

import numpy as np
from common import classes_of, parser, row, val_clouds

import protopoint as pp
from protopoint.points import turning

FIVE = pp.ClassSet(classes={str(code): (code,) for code in (2, 3, 4, 5, 6)}, asprs=True)
RARE = {"water": 9, "wire": 14, "pylon": 15, "bridge": 17}


def thinned(cloud: pp.PointCloud, density: float) -> pp.PointCloud:
    area = 4 * len(np.unique(cloud.metres()[:, :2] // 2, axis=0))
    return cloud.select(np.random.default_rng(0).random(len(cloud)) < density * area / len(cloud))


CHANGES = {
    "as scanned": lambda cloud: cloud,
    "geometry alone": lambda cloud: pp.PointCloud(cloud.metres(), label=cloud.label),
    "5 points/m²": lambda cloud: thinned(cloud, 5),
    "1 point/m²": lambda cloud: thinned(cloud, 1),
}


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


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--model", default="aerial")
    args = options.parse_args()
    model, clouds = pp.load(args.model), val_clouds(args, "aerial")
    accuracy(model, clouds, classes_of(args, "aerial"))
    steadiness(model, clouds + [pp.read(path) for path in sorted((args.data / "world/val").glob("*.laz"))])
