"""Results in the layouts that the SemanticKITTI and ScanNet servers take."""

from pathlib import Path

import numpy as np

from protopoint.datasets import scannet, semantickitti
from protopoint.datasets.dataset import Scan
from protopoint.errors import ModelError, SettingError
from protopoint.io.atomic import check_free, whole_file
from protopoint.io.kitti import write_labels
from protopoint.vocabulary.result import Result


def write_submission(folder: str | Path, kind: str, scan: Scan, result: Result, *, overwrite: bool = False) -> Path:
    """Writes one scan's part, and gives its path.

    The servers have no unknown, so classes are `nearest_class`. Segment with `false_alarm=0`, or unknown points
    are missing from their objects.
    """
    if kind not in KINDS:
        raise SettingError(f"submission {kind!r} is not one of {', '.join(KINDS)}")
    official, ending, write = KINDS[kind]
    if scan.path is None or not scan.path.name.endswith(ending):
        raise SettingError(f"{scan.path or scan.name}: a {kind} submission is for the benchmark's *{ending} files")
    codes = np.array(result.classes.codes)
    if len(foreign := codes[official.encode(codes) < 0]):
        raise ModelError(f"{scan.path}: the model writes code {foreign[0]}, which {kind} doesn't have")
    is_thing = np.array([name in official.things for name in official.names])
    objects = np.where(is_thing[official.encode(result.nearest_class)], result.instance, 0)
    return write(Path(folder), scan.path, result, 0 * objects if kind.endswith("semantic") else objects, overwrite)


def _kitti(folder: Path, scan: Path, result: Result, objects: np.ndarray, overwrite: bool) -> Path:
    path = folder / "sequences" / scan.absolute().parent.parent.name / "predictions" / f"{scan.stem}.label"
    write_labels(path, result.nearest_class, objects, overwrite)
    return path


def _scannet_semantic(folder: Path, scan: Path, result: Result, objects: np.ndarray, overwrite: bool) -> Path:
    path = folder / f"{_scene(scan)}.txt"
    with whole_file(path, overwrite) as draft:
        draft.write_bytes(b"".join(b"%d\n" % code for code in result.nearest_class.tolist()))
    return path


def _scannet_instance(folder: Path, scan: Path, result: Result, objects: np.ndarray, overwrite: bool) -> Path:
    path, lines = folder / f"{_scene(scan)}.txt", []
    check_free(path, overwrite)
    text = np.full((len(objects), 2), ord("\n"), np.uint8)
    for number, object_id in enumerate(np.unique(objects[objects > 0])):
        mask, name = objects == object_id, f"predicted_masks/{_scene(scan)}_{number:03d}.txt"
        text[:, 0] = ord("0") + mask
        with whole_file(folder / name, overwrite=True) as draft:  # masks count only once `path` lists them
            draft.write_bytes(text.data)
        rated = object_id <= len(result.object_confidence)
        confidence = result.object_confidence[object_id - 1] if rated else result.confidence[mask].mean() / 100
        lines.append(f"{name} {np.bincount(result.nearest_class[mask]).argmax()} {confidence:.4f}\n")
    with whole_file(path, overwrite) as draft:
        draft.write_bytes("".join(lines).encode())
    return path


def _scene(mesh: Path) -> str:
    return mesh.name.removesuffix(scannet.MESH)


KINDS = {
    "semantickitti-semantic": (semantickitti.CLASSES, ".bin", _kitti),
    "semantickitti-panoptic": (semantickitti.CLASSES, ".bin", _kitti),
    "scannet-semantic": (scannet.CLASSES, scannet.MESH, _scannet_semantic),
    "scannet-instance": (scannet.CLASSES, scannet.MESH, _scannet_instance),
}
