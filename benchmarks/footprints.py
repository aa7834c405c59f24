"""Building footprints, against those made from the producer's own building points.

The reference shares no code with the product: discs around the points are united and shrunk again, which closes
gaps of up to 1.5 m, or 3 point spacings. Each patch is one building, and so is each row that protopoint writes.
They match at IoU 0.5. Precision counts our footprints of 20 m² or more, and recall the reference's.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from common import row
from scipy.spatial import KDTree

import protopoint as pp
from protopoint.products.parts import object_parts
from protopoint.products.table import join_parts

SMALLEST = 20  # m²


def reference(cloud: pp.PointCloud) -> np.ndarray:
    xy = cloud.metres()[cloud.label == 6, :2]
    xy = xy[np.unique(xy // 0.35, axis=0, return_index=True)[1]]
    if len(xy) < 10:
        return np.empty(0, object)
    spacing = np.median(KDTree(xy).query(xy[::10], [9])[0]) * (np.pi / 8) ** 0.5
    radius = max(0.75, 1.5 * spacing)
    united = shapely.union_all(shapely.buffer(shapely.points(xy), radius, quad_segs=3))
    return shapely.get_parts(united.buffer(spacing / 2 - radius))


def found(cloud: pp.PointCloud, result: pp.Result) -> np.ndarray:
    table, outlines = join_parts([object_parts(cloud, result)], outlines=True)
    return outlines[table["form"].eq_missing("building").to_numpy()]


def best_ious(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """For each of these that is large enough."""
    these = these[shapely.area(these) >= SMALLEST]
    a, b = shapely.STRtree(those).query(these, predicate="intersects")
    shared, best = shapely.area(shapely.intersection(these[a], those[b])), np.zeros(len(these))
    np.maximum.at(best, a, shared / (shapely.area(these[a]) + shapely.area(those[b]) - shared))
    return best


def report(name: str, ours: np.ndarray, theirs: np.ndarray) -> None:
    shares = (100 * (ious >= 0.5).sum() / max(len(ious), 1) for ious in (ours, theirs))
    row(name, len(ours), len(theirs), *shares, 100 * theirs[theirs >= 0.5].sum() / max((theirs >= 0.5).sum(), 1))


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("folder", type=Path, help="of LAZ files whose buildings have class 6")
    options.add_argument("--model", default="aerial")
    args = options.parse_args()
    model, scores = pp.load(args.model), []
    row("Tile", "Ours", "Reference", "Precision", "Recall", "IoU of the matches")
    for path in sorted(args.folder.glob("*.laz")):
        cloud = pp.read(path)
        ours, theirs = found(cloud, model.segment(replace(cloud, label=None))), reference(cloud)
        scores.append((best_ious(ours, theirs), best_ious(theirs, ours)))
        report(path.stem, *scores[-1])
    report("All", *map(np.concatenate, zip(*scores, strict=True)))
