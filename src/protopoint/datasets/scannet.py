"""ScanNet v2 (Dai et al., 2017): `scans/sceneRRRR_NN/`, with a mesh, a label mesh, segments and objects."""

import csv
import json
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from protopoint import io
from protopoint.datasets.dataset import Benchmark, Scan
from protopoint.errors import FileError
from protopoint.io.formats import reading
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud

_NYU40 = {
    "wall": 1, "floor": 2, "cabinet": 3, "bed": 4, "chair": 5, "sofa": 6, "table": 7, "door": 8, "window": 9,
    "bookshelf": 10, "picture": 11, "counter": 12, "desk": 14, "curtain": 16, "refrigerator": 24,
    "shower-curtain": 28, "toilet": 33, "sink": 34, "bathtub": 36, "other-furniture": 39,
}  # fmt: skip
CLASSES = ClassSet(classes={n: (code,) for n, code in _NYU40.items()}, things=tuple(_NYU40)[2:], unknown_code=0)

# The official split is by room. Its lists aren't part of the download.
VAL_ROOMS = frozenset({
    11, 15, 19, 25, 30, 46, 50, 63, 64, 77, 81, 84, 86, 88, 95, 100, 131, 139, 144, 146, 149, 153, 164, 169,
    187, 193, 196, 203, 207, 208, 217, 221, 222, 231, 246, 249, 251, 256, 257, 277, 278, 300, 304, 307, 314,
    316, 328, 329, 334, 338, 342, 343, 351, 353, 354, 355, 356, 357, 377, 378, 382, 389, 406, 412, 414, 423,
    426, 427, 430, 432, 435, 441, 458, 461, 462, 474, 488, 490, 494, 496, 500, 518, 527, 535, 549, 550, 552,
    553, 558, 559, 565, 568, 574, 575, 578, 580, 583, 591, 593, 595, 598, 599, 606, 607, 608, 609, 616, 618,
    621, 629, 633, 643, 644, 645, 647, 648, 651, 652, 653, 655, 658, 660, 663, 664, 665, 670, 671, 678, 684,
    685, 686, 689, 690, 693, 695, 696, 697, 699, 700, 701, 702, 704,
})  # fmt: skip
FIRST_TEST_ROOM = 707
MESH = "_vh_clean_2.ply"
_LABEL_TABLE = "scannetv2-labels.combined.tsv"


def _scans(folder: Path, options: io.ReadOptions) -> list[Scan]:
    """The folder may be the download, its `scans` or `scans_test` folder, or one scene."""
    places, scans = ("", "scene*/", "scans/scene*/", "scans_test/scene*/"), []
    for mesh in sorted(mesh for place in places for mesh in folder.glob(f"{place}scene{'[0-9]' * 4}_[0-9][0-9]{MESH}")):
        room, (label_mesh, _, objects) = int(mesh.name[5:9]), _annotations(mesh)
        splits = ["test"] if room >= FIRST_TEST_ROOM else ["val" if room in VAL_ROOMS else "train", "trainval"]
        name, labelled = mesh.relative_to(folder).as_posix(), label_mesh.exists() or objects.exists()
        scans.append(Scan(name, mesh, mesh.name[:9], partial(_load, mesh, options), (), labelled, frozenset(splits)))
    return scans


def _annotations(mesh: Path) -> list[Path]:
    endings = ("_vh_clean_2.labels.ply", "_vh_clean_2.0.010000.segs.json", ".aggregation.json")
    return [mesh.with_name(mesh.name.replace(MESH, ending)) for ending in endings]


def label_files(mesh: Path) -> list[Path]:
    """Where a mesh's labels may be."""
    return [*_annotations(mesh), *(folder / _LABEL_TABLE for folder in mesh.absolute().parents[:3])]


def _load(mesh: Path, options: io.ReadOptions) -> PointCloud:
    """Classes come from the objects and the label table, as in the benchmark's truth; else the label mesh."""
    cloud = io.read(mesh, options)
    label_mesh, segments, objects, *tables = label_files(mesh)
    label = instance = None
    if objects.exists():
        instance, categories = _read_objects(segments, objects, len(cloud))
        if table := next(filter(Path.exists, tables), None):
            codes = _nyu40_codes(table)
            label = np.array([codes.get(category, 0) for category in categories], np.uint8)[instance]
        elif not label_mesh.exists():
            raise FileError(f"{objects}: its labels need {_LABEL_TABLE}, beside the scans folder")
    if label is None and label_mesh.exists():
        label = io.read(label_mesh).label
        if label is None or len(label) != len(cloud):
            raise FileError(f"{label_mesh}: doesn't have a label for each of the mesh's {len(cloud):,} vertices")
    return replace(cloud, label=label, instance=instance)


def _read_objects(segments: Path, objects: Path, vertices: int) -> tuple[np.ndarray, list[str]]:
    """Each vertex's object, counted from 1 in the file's order, and each object's category."""
    with reading(segments):
        found, segment_of = np.unique(json.loads(segments.read_bytes())["segIndices"], return_inverse=True)
    if len(segment_of) != vertices:
        raise FileError(f"{segments}: has {len(segment_of):,} entries for {vertices:,} vertices")
    with reading(objects):
        groups = json.loads(objects.read_bytes())["segGroups"]
        object_of = np.zeros(len(found), np.uint32)
        for number, group in enumerate(groups, 1):
            object_of[np.isin(found, group["segments"])] = number
        return object_of[segment_of], ["", *(group["label"] for group in groups)]


@lru_cache(maxsize=4)
def _nyu40_codes(table: Path) -> dict[str, int]:
    with reading(table), table.open(encoding="utf-8-sig", newline="") as file:
        return {row["raw_category"]: int(row["nyu40id"] or 0) for row in csv.DictReader(file, delimiter="\t")}


BENCHMARK = Benchmark("scannet", CLASSES, ("train", "val", "trainval", "test"), _scans)
