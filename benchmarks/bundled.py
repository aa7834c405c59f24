"""The bundled model on aerial/val: as scanned, thinned, stripped of attributes, and moved to the origin."""

from dataclasses import replace

import numpy as np
from common import classes_of, parser, row, val_clouds

import protopoint as pp


def thinned(cloud: pp.PointCloud, density: float) -> pp.PointCloud:
    area = 4 * len(np.unique(cloud.metres()[:, :2] // 2, axis=0))
    return cloud.select(np.random.default_rng(0).random(len(cloud)) < density * area / len(cloud))


CHANGES = {
    "as scanned": lambda cloud: cloud,
    "geometry alone": lambda cloud: pp.PointCloud(cloud.metres(), label=cloud.label),
    "5 points/m²": lambda cloud: thinned(cloud, 5),
    "1 point/m²": lambda cloud: thinned(cloud, 1),
    "moved to the origin": lambda cloud: replace(cloud, xyz=cloud.xyz - cloud.xyz.min(0)),
}


def main() -> None:
    args = parser(__doc__).parse_args()
    model, merged, clouds = pp.load("aerial"), classes_of(args, "aerial"), val_clouds(args, "aerial")
    row(
        "Tiles",
        "Delivered mIoU, vegetation merged",
        "Delivered mIoU, the model's classes",
        "Terrain RMSE, cm",
        "Most false alarms on a tile, %",
        "Calibration error",
    )
    for name, change in CHANGES.items():
        changed = [change(cloud) for cloud in clouds]
        scores, own = pp.evaluate(model, changed, classes=merged), pp.evaluate(model, changed)
        row(
            name,
            scores.miou,
            own.miou,
            100 * scores.terrain_rmse,
            max(scan.false_alarm for scan in scores.scans),
            own.calibration_error,
        )


if __name__ == "__main__":
    main()
