"""The bundled model's DTM against the producer's ground points, on each tile of aerial/val."""

from dataclasses import replace

import numpy as np
from common import parser, row, val_clouds

import protopoint as pp


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--model", default="aerial")
    args = options.parse_args()
    model, pooled = pp.load(args.model), []
    row("Tile", "Resolution, cm", "RMSE, cm", "RMSE with --freeze 2,9, cm", "Ground points with no data, %")
    for cloud in val_clouds(args, "aerial"):
        ground = cloud.xyz[cloud.label == 2]
        results = model.segment(replace(cloud, label=None)), model.segment(cloud, freeze=(2, 9))
        dtms = [pp.make_rasters(cloud, result).dtm for result in results]
        pooled.append(errors := np.array([dtm.at(ground[:, :2]) - ground[:, 2] for dtm in dtms]))
        row(cloud.name.rpartition("/")[2], round(100 * dtms[0].transform[0]), *figures(errors))
    row("All", "", *figures(np.hstack(pooled)))


def figures(errors: np.ndarray) -> list[float]:
    return [*100 * np.sqrt(np.nanmean(errors**2, axis=1)), 100 * np.isnan(errors[0]).mean()]


if __name__ == "__main__":
    main()
