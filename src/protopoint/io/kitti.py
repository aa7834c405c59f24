"""KITTI's raw float32 scans (.bin) and SemanticKITTI's labels (.label)."""

from pathlib import Path

import numpy as np

from protopoint.errors import FileError
from protopoint.io.atomic import check_free, whole_file
from protopoint.io.columns import cloud_from_columns
from protopoint.io.options import ReadOptions
from protopoint.io.output import as_single, check_fits, write_records
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result


def _column_names(path: Path, options: ReadOptions) -> list[str]:
    nuscenes = path.name.lower().endswith(".pcd.bin")
    return options.column_list or ["x", "y", "z", "intensity", *(["ring"] if nuscenes else [])]


def holds_points(path: Path, options: ReadOptions) -> bool:
    if path.parent.name == "velodyne":
        return True
    with np.errstate(invalid="ignore"):
        sizes = np.abs(np.fromfile(path, "<f4", count=4096))
        plausible = ((sizes > 1e-12) & (sizes < 1e8)) | (sizes == 0) | np.isnan(sizes)
    return bool(len(sizes) >= 4 and plausible.all() and sizes.any())


def labels_path(scan: Path) -> Path | None:
    """A scan's labels lie beside it, or in the `labels` folder beside its own."""
    name = scan.with_suffix(".label").name
    places = (scan.with_name(name), scan.absolute().parent.parent / "labels" / name)
    return next((place for place in places if place.is_file()), None)


def read(path: Path, options: ReadOptions) -> PointCloud:
    names = _column_names(path, options)
    if path.stat().st_size % (4 * len(names)):
        raise FileError(f"{path}: truncated, or not rows of {len(names)} float32 values ({' '.join(names)})")
    table = np.fromfile(path, "<f4").reshape(-1, len(names))
    columns = {name: values for name, values in zip(names, table.T, strict=True) if name != "_"}
    if labels := labels_path(path):
        columns["label"], columns["instance"] = read_labels(labels)
        if len(columns["label"]) != len(table):
            raise FileError(f"{labels}: has {len(columns['label']):,} labels for {len(table):,} points in {path}")
    return cloud_from_columns(path, columns, options)


def read_labels(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Class codes and object ids: the low and high halves of a uint32."""
    if path.stat().st_size % 4:
        raise FileError(f"{path}: truncated: its size is not a multiple of 4 bytes")
    halves = np.fromfile(path, "<u2").reshape(-1, 2)
    return halves[:, 0].copy(), halves[:, 1].copy()


def write_labels(path: Path, label: np.ndarray, instance: np.ndarray | None, overwrite: bool) -> None:
    halves = np.zeros((len(label), 2), "<u2")
    for half, (what, values) in enumerate({"class code": label, "object id": instance}.items()):
        if values is not None:
            check_fits(path, what, values, 0, 65535)
            halves[:, half] = values
    with whole_file(path, overwrite) as draft:
        draft.write_bytes(halves.data)


def write(path: Path, cloud: PointCloud, result: Result | None, overwrite: bool) -> None:
    """A .label file, or a .bin file with its .label file beside it."""
    labelled = cloud if result is None else result
    if path.suffix.lower() == ".label":
        if labelled.label is None:
            raise FileError(f"{path}: {cloud.name} has no labels to write")
        return write_labels(path, labelled.label, labelled.instance, overwrite)
    xyz = as_single(cloud.xyz)
    if xyz is None or cloud.rgb is not None or cloud.fields:
        raise FileError(f"{path}: holds only float32 positions and intensity; write .label, .laz or .ply")
    intensity = np.zeros(len(cloud)) if cloud.intensity is None else cloud.intensity
    columns = dict(zip("xyzi", (*xyz.T, intensity.astype(np.float32, copy=False)), strict=True))
    check_free(path.with_suffix(".label"), overwrite)
    with whole_file(path, overwrite) as draft:
        with draft.open("wb") as file:
            write_records(file, columns)
        if labelled.label is not None:
            write_labels(path.with_suffix(".label"), labelled.label, labelled.instance, overwrite)
