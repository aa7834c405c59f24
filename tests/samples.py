"""Tiny stand-ins for the files that the docs name."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pye57
from rosbags import rosbag2
from rosbags.typesys import Stores, get_typestore

import protopoint as pp
from protopoint.demo.town import CRANE, make_town
from protopoint.io.pointcloud2 import TYPE
from protopoint.model.ready import locate
from protopoint.ros.writing import _empty
from protopoint.simulation import class_file, simulate

POINTS = 6000


def thinned(cloud: pp.PointCloud) -> pp.PointCloud:
    rows = np.sort(np.random.default_rng(0).permutation(len(cloud))[:POINTS])
    return replace(cloud.select(rows), fields={})


def on_a_map(cloud: pp.PointCloud) -> pp.PointCloud:
    return replace(thinned(cloud), xyz=thinned(cloud).xyz + np.array([652_300, 6_862_000, 40]), crs="EPSG:2154")


@cache
def scan(kind: str) -> pp.PointCloud:
    if kind in ("town", "site"):
        town = make_town(size=30)
        is_crane = town.label == CRANE
        return on_a_map(town.select(~is_crane) if kind == "town" else replace(town, label=64 * is_crane))
    if kind == "corridor":
        return on_a_map(simulate("aerial", 3, world="corridor", scanner="linear", size=60, density=2, faults=()))
    if kind == "street":
        return replace(
            simulate("street", 1, world="town", scanner="32", columns=300, intensity="calibrated"), fields={}
        )
    if kind == "room":
        return thinned(simulate("indoor", 8, world="office", scanner="fused", rooms=1, spacing=0.08, colour=True))
    return thinned(simulate("forest", 0, size=8, points=2 * POINTS))


def one_file(kind: str, path: Path) -> None:
    pp.write(path, scan(kind))


def two_tiles(kind: str, folder: Path) -> None:
    cloud = scan(kind)
    is_west = cloud.xyz[:, 0] < np.median(cloud.xyz[:, 0])
    pp.write(folder / "west.laz", cloud.select(is_west))
    pp.write(folder / "east.laz", cloud.select(~is_west))


def two_scans(kind: str, folder: Path) -> None:
    for name in ("a.ply", "b.ply"):
        one_file(kind, folder / name)


def e57(path: Path) -> None:
    with pye57.E57(str(path), "w") as file:
        file.write_scan_raw(
            {f"cartesian{axis}": row.copy() for axis, row in zip("XYZ", scan("room").xyz.T, strict=True)}
        )


def sweep_rows() -> np.ndarray:
    return np.column_stack([scan("street").xyz, scan("street").intensity]).astype("<f4")


def bag(path: Path) -> None:
    types, rows = get_typestore(Stores.LATEST), sweep_rows()
    message, field = _empty(types, TYPE), types.types["sensor_msgs/msg/PointField"]
    message.fields = [field(name, 4 * place, field.FLOAT32, 1) for place, name in enumerate([*"xyz", "intensity"])]
    message.height, message.width, message.point_step, message.row_step = 1, len(rows), 16, rows.nbytes
    message.data = rows.view(np.uint8).ravel()
    folder = path.with_suffix("")
    with rosbag2.Writer(folder, version=9, storage_plugin=rosbag2.StoragePlugin.MCAP) as writer:
        writer.write(writer.add_connection("/points", TYPE, typestore=types), 1, types.serialize_cdr(message, TYPE))
    next(folder.glob("*.mcap")).rename(path)


def s3dis(folder: Path) -> None:
    room, names = scan("room"), pp.ClassSet.read(class_file("indoor")).names
    for area in ("Area_1", "Area_5"):
        (annotations := folder / area / "office_1" / "Annotations").mkdir(parents=True)
        for code in np.unique(room.label[room.label <= 12]):
            rows = np.column_stack([room.xyz, room.rgb])[room.label == code][::8]
            np.savetxt(annotations / f"{names[code]}_1.txt", rows, "%.3f %.3f %.3f %d %d %d")


def semantickitti(folder: Path) -> None:
    for number in ("00", "08", "11"):
        for part in ("velodyne", "labels"):
            (folder / "sequences" / number / part).mkdir(parents=True)
        sweep_rows()[::20].tofile(folder / "sequences" / number / "velodyne" / "000000.bin")
        scan("street").label[::20].astype("<u4").tofile(folder / "sequences" / number / "labels" / "000000.label")


SAMPLES: dict[str, Callable[[Path], object]] = {
    "tile.laz": partial(one_file, "town"),
    "site.laz": partial(one_file, "site"),
    "corridor.laz": partial(one_file, "corridor"),
    "room.ply": partial(one_file, "room"),
    "sweep.pcd": partial(one_file, "street"),
    "drive.laz": partial(one_file, "street"),
    "plot.laz": partial(one_file, "forest"),
    "survey/": partial(two_tiles, "town"),
    "delivered/": partial(two_tiles, "town"),
    "labelled/": partial(two_tiles, "town"),
    "test/": partial(two_tiles, "town"),
    "corridor/": partial(two_tiles, "corridor"),
    "rooms/": partial(two_scans, "room"),
    "plots/": partial(two_scans, "forest"),
    "flat.e57": e57,
    "000000.bin": lambda path: sweep_rows().tofile(path),
    "drive.mcap": bag,
    "classes.toml": lambda path: path.write_text("[classes]\nground = [2]\nvegetation = [5, 3, 4]\nbuilding = [6]\n"),
    "site.safetensors": partial(shutil.copy, locate("aerial")),
    "S3DIS/": s3dis,
    "SemanticKITTI/": semantickitti,
}
