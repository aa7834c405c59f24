"""Times every reader and writer beside its library's own call, on the same points and fields.

python benchmarks/formats.py [--points 10000000] [--only laz,csv]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import laspy
import numpy as np
import plyfile
import polars as pl
import pye57
import pypcd4

from protopoint import io
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

REPEATS = 3  # the fastest counts


def survey(points: int) -> PointCloud:
    """Scan lines over rolling ground, so that LAZ has something to compress."""
    random, index = np.random.default_rng(0), np.arange(points)
    x, y = index % 3000 * 0.3 + random.normal(0, 0.03, points), index // 3000 * 0.3
    z = 10 * np.sin(x / 50) + random.exponential(0.5, points)
    return PointCloud(
        np.column_stack([x + 650_000, y + 6_860_000, z]).round(3),
        rgb=random.integers(90, 130, (points, 3), np.uint8),
        intensity=random.integers(0, 2000, points, np.uint16),
        label=np.where(index // 200 % 3, 2, 6).astype(np.uint8),
    )


def made_up_result(cloud: PointCloud) -> Result:
    random, points = np.random.default_rng(1), len(cloud)
    confidence, score = random.integers(80, 101, points, np.uint8), random.random(points, np.float32)
    objects = (np.arange(points) // 600 * (cloud.label == 6)).astype(np.uint32)
    classes = ClassSet.from_labels([2, 6], asprs=True)
    return Result(cloud.label, cloud.label, confidence, score, objects, classes)


def write_e57(path: Path, cloud: PointCloud) -> None:
    fields = dict(zip(("cartesianX", "cartesianY", "cartesianZ"), cloud.xyz.T.copy(), strict=True))
    with pye57.E57(str(path), "w") as file:
        file.write_scan_raw(fields | {"intensity": cloud.intensity.astype(np.float32)})


def read_e57(path: Path) -> dict:
    with pye57.E57(str(path)) as file:
        return file.read_scan(0, intensity=True, ignore_missing_fields=True)


# Each library's own reader, and its writer for what that reader gave.
LIBRARIES = {
    "laz": ("laspy", laspy.read, lambda data, path: data.write(path)),
    "las": ("laspy", laspy.read, lambda data, path: data.write(path)),
    "ply": ("plyfile", lambda path: np.array(plyfile.PlyData.read(path)["vertex"].data),
            lambda data, path: plyfile.PlyData([plyfile.PlyElement.describe(data, "vertex")]).write(path)),
    "pcd": ("pypcd4", pypcd4.PointCloud.from_path, lambda data, path: data.save(path)),
    "csv": ("polars", pl.read_csv, lambda data, path: data.write_csv(path)),
    "npy": ("numpy", np.load, lambda data, path: np.save(path, data)),
    "npz": ("numpy", lambda path: dict(np.load(path)), lambda data, path: np.savez(path, **data)),
    "bin": ("numpy", lambda path: np.fromfile(path, "f4"), lambda data, path: data.tofile(path)),
    "e57": ("pye57", read_e57, None),
    "compressed.pcd": ("pypcd4", pypcd4.PointCloud.from_path, None),
    "ascii.pcd": ("pypcd4", pypcd4.PointCloud.from_path, None),
    "ascii.ply": ("plyfile", plyfile.PlyData.read, None),
}  # fmt: skip


def write_input(path: Path, cloud: PointCloud) -> None:
    """With our writer, except for the kinds of file that we only read."""
    points = pl.DataFrame(cloud.xyz, ["x", "y", "z"], orient="row")
    pcd = pypcd4.PointCloud.from_points(cloud.xyz, ("x", "y", "z"), [np.float64] * 3) if "pcd" in path.name else None
    match path.name.removeprefix("in."):
        case "e57":
            write_e57(path, cloud)
        case "compressed.pcd":
            pcd.save(path, pypcd4.Encoding.BINARY_COMPRESSED)
        case "ascii.pcd":
            write_text(path, pcd.metadata.compose_header(pypcd4.Encoding.ASCII), points)
        case "ascii.ply":
            few = points[: len(points) // 20]  # plyfile parses text a value at a time
            axes = "".join(f"property double {axis}\n" for axis in "xyz")
            write_text(path, f"ply\nformat ascii 1.0\nelement vertex {len(few)}\n{axes}end_header\n", few)
        case "bin":
            io.write(path, PointCloud((cloud.xyz - cloud.xyz[0]).astype("f4"), intensity=cloud.intensity))
        case _:
            io.write(path, cloud)


def write_text(path: Path, header: str, points: pl.DataFrame) -> None:
    path.write_text(header + points.write_csv(include_header=False, separator=" "))


def compare(suffix: str, cloud: PointCloud, folder: Path) -> None:
    library, their_read, their_write = LIBRARIES[suffix]
    path, copy = folder / f"in.{suffix}", folder / f"out.{suffix}"
    write_input(path, cloud)

    best: dict[str, float] = {}

    def timed(step: str, call, *arguments):
        start = time.perf_counter()
        value = call(*arguments)
        best[step] = min(best.get(step, np.inf), time.perf_counter() - start)
        copy.unlink(missing_ok=True)
        return value

    for _ in range(REPEATS):
        data = timed("their read", their_read, path)
        if their_write:
            timed("their write", write_to_disk, their_write, data, copy)
        del data
        data = timed("our read", io.read, path)
        if their_write:
            timed("our write", io.write, copy, data)
        if suffix == "laz":
            timed("labelled", io.write, copy, data, made_up_result(data))
        del data

    def ratio(ours: float, theirs: float) -> str:
        return f"{ours:.2f} / {theirs:.2f} = {ours / theirs:.2f}"

    writing = ratio(best["our write"], best["their write"]) if their_write else ""
    print(f"| {suffix} | {library} | {ratio(best['our read'], best['their read'])} | {writing} |", flush=True)
    if suffix == "laz":
        print(f"| laz, adding our fields | laspy, without | | {ratio(best['labelled'], best['their write'])} |")
    for file in folder.iterdir():
        file.unlink()


def write_to_disk(write, data, path: Path) -> None:
    """Ours waits for the disk before it renames, so the library's call is made to wait too."""
    write(data, path)
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=10_000_000)
    parser.add_argument("--only", default=",".join(LIBRARIES))
    arguments = parser.parse_args()
    cloud = survey(arguments.points)
    print("| Format | Library | Read, s: ours / theirs | Write, s: ours / theirs |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for suffix in arguments.only.split(","):
            compare(suffix, cloud, Path(folder))


if __name__ == "__main__":
    main()
