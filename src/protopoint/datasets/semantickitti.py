"""SemanticKITTI (Behley et al., 2019): `sequences/NN/velodyne/*.bin`, with `labels/*.label` beside them."""

from functools import partial
from pathlib import Path

from protopoint import io
from protopoint.datasets.dataset import Benchmark, Scan
from protopoint.io.kitti import labels_path
from protopoint.vocabulary.classes import ClassSet

_THINGS = {
    "car": (10, 252), "bicycle": (11,), "motorcycle": (15,), "truck": (18, 258),
    "other-vehicle": (20, 13, 16, 256, 257, 259), "person": (30, 254), "bicyclist": (31, 253),
    "motorcyclist": (32, 255),
}  # fmt: skip
_STUFF = {
    "road": (40, 60), "parking": (44,), "sidewalk": (48,), "other-ground": (49,), "building": (50,),
    "fence": (51,), "vegetation": (70,), "trunk": (71,), "terrain": (72,), "pole": (80,),
    "traffic-sign": (81,),
}  # fmt: skip
CLASSES = ClassSet(classes={**_THINGS, **_STUFF}, things=tuple(_THINGS), unknown_code=1)  # 1 is "outlier"

_TRAIN = (*range(8), 9, 10)
SPLITS = {"train": _TRAIN, "val": (8,), "trainval": (*_TRAIN, 8), "test": tuple(range(11, 22))}
# The folder may be one sequence, or the download's `sequences` or `dataset` folder, or the download.
_PLACES = ("velodyne", "[0-9][0-9]/velodyne", "sequences/*/velodyne", "dataset/sequences/*/velodyne")


def _scans(folder: Path, options: io.ReadOptions) -> list[Scan]:
    scans = []
    for file in sorted(file for place in _PLACES for file in folder.glob(f"{place}/[!.]*.bin")):
        name, number = file.relative_to(folder).as_posix(), file.absolute().parents[1].name
        splits = frozenset(split for split in SPLITS if number.isdecimal() and int(number) in SPLITS[split])
        scans.append(Scan(name, file, number, partial(io.read, file, options), (), bool(labels_path(file)), splits))
    return scans


BENCHMARK = Benchmark("semantickitti", CLASSES, tuple(SPLITS), _scans)
