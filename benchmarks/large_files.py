"""Times `protopoint segment` from LAZ to LAZ, as a whole process, beside a laspy read and write.

python benchmarks/large_files.py DATA [--millions 20] [--scaling 10 100] [--pdal pdal] [--against CHECKOUT]
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

TILE, SMALL_TILE = "aerial/train/ahn3_delft_1.laz", "aerial/val/ahn4_amsterdam_2463_9714.laz"
COPY = "import laspy, sys; laspy.read(sys.argv[1]).write(sys.argv[2])"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:6.1f} s, {self.cpu_seconds:6.1f} CPU s, {self.gigabytes:4.2f} GB"

    def against(self, other: "Cost") -> str:
        return f"{self.seconds / other.seconds:.2f}x in time, {self.cpu_seconds / other.cpu_seconds:.2f}x in CPU"


def run(*arguments: object, program: str = sys.executable, checkout: Path | None = None) -> Cost:
    """A child's peak memory starts at its parent's, so everything heavy is done in children."""
    start = time.perf_counter()
    environment = os.environ | ({"PYTHONPATH": str(checkout / "src")} if checkout else {})
    process = subprocess.Popen([program, *map(str, arguments)], stdout=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {arguments}")
    memory = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, memory)


def repeat_tile(tile: Path, path: Path, points: int, shuffled: bool, format_6: bool) -> None:
    """Copies side by side in a square. Shuffled, every stretch of the file has points from all over it."""
    import laspy
    import numpy as np

    las, rng = laspy.read(tile), np.random.default_rng(0)
    las = laspy.convert(las, point_format_id=6) if format_6 else las
    records, copies = las.points.array, -(-points // len(las.points))
    across, order = int(np.ceil(np.sqrt(copies))), rng.permutation(len(records))
    width, depth = (int(np.ptp(records[axis])) + 1 for axis in "XY")
    first_copy = rng.integers(copies, size=len(records))
    with laspy.open(path, "w", header=las.header) as writer:
        for number in range(copies):
            part = (records[order] if shuffled else records.copy())[: points - number * len(records)]
            copy = (first_copy[: len(part)] + number) % copies if shuffled else number
            part["X"] += np.int32(copy % across * width)
            part["Y"] += np.int32(copy // across * depth)
            writer.write_points(laspy.PackedPointRecord(part, las.point_format))


def agreement(first: Path, second: Path) -> float:
    import laspy
    import numpy as np

    return float(np.mean(np.asarray(laspy.read(first).classification) == laspy.read(second).classification))


def pdal_pipeline(source: Path, folder: Path) -> list[object]:
    """Ground, heights, the three rasters and the cloud. It finds no other class and no object."""

    def raster(name: str, **settings: str) -> dict[str, object]:
        return {"type": "writers.gdal", "filename": str(folder / f"pdal-{name}.tif"), "resolution": 0.5, **settings}

    return [
        str(source),
        {"type": "filters.smrf"},
        {"type": "filters.hag_nn"},
        raster("dtm", output_type="idw", where="Classification == 2"),
        raster("dsm", output_type="max"),
        raster("chm", output_type="max", dimension="HeightAboveGround"),
        {"type": "writers.las", "filename": str(folder / "pdal.laz"), "extra_dims": "HeightAboveGround=float"},
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="aerial")
    parser.add_argument("--millions", type=float, default=20, help="points for the comparison with laspy")
    parser.add_argument("--scaling", type=float, nargs="*", default=[10, 100], help="millions; none skips it")
    parser.add_argument("--products", action="store_true", help="scale with rasters, heights and objects on")
    parser.add_argument("--pdal", help="its executable, to time the same job there")
    parser.add_argument("--against", type=Path, help="another checkout of protopoint, to time beside this one")
    parser.add_argument("--format-6", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--repeat-into", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--shuffled", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.repeat_into:
        points = int(options.millions * 1e6)
        repeat_tile(options.data / TILE, options.repeat_into, points, options.shuffled, options.format_6)
        return

    with TemporaryDirectory() as folder:
        large, output = Path(folder, "large.laz"), Path(folder, "out.laz")

        def build(millions: float, *flags: str) -> None:
            run(__file__, options.data, "--repeat-into", large, "--millions", millions, *flags)

        def segment(source: Path, *flags: object, target: Path = output, checkout: Path | None = None) -> Cost:
            target.unlink(missing_ok=True)
            command = "-m", "protopoint", "segment", source, "-o", target, "--model", options.model, *flags
            return run(*command, checkout=checkout)

        def compare(*flags: str) -> Cost:
            build(options.millions, *flags)
            baseline, ours = run("-c", COPY, large, output), segment(large)
            print(f"{options.millions:4g}M laspy             {baseline}", *flags)
            print(f"{options.millions:4g}M protopoint        {ours}: {ours.against(baseline)}", flush=True)
            if options.against:
                theirs = segment(large, checkout=options.against)
                print(f"{options.millions:4g}M other checkout    {theirs}: ours is {ours.against(theirs)}", flush=True)
            return ours

        products = ["--overwrite", "--height", f"--objects={folder}/objects.csv"]
        products += [f"--{kind}={folder}/{kind}.tif" for kind in ("dtm", "dsm", "chm")]
        for flags in (), ("--format-6",):
            build(2.5, *flags)
            for checkout in {None, options.against}:
                segment(large, checkout=checkout)  # compiles the kernels, those for streaming too
        segment(large, *products)
        print(f"small tile              {min(segment(options.data / SMALL_TILE) for _ in range(3))}")

        compare("--format-6")
        ours = compare()
        whole = segment(large, *products)
        print(f"{options.millions:4g}M with products     {whole}: {whole.against(ours)}", flush=True)
        if options.pdal:
            (pipeline := Path(folder, "pdal.json")).write_text(json.dumps(pdal_pipeline(large, Path(folder))))
            theirs = run("pipeline", pipeline, program=options.pdal)
            print(f"{options.millions:4g}M PDAL              {theirs}: {theirs.against(whole)}", flush=True)

        for order, flags in {"in order": (), "shuffled": ("--shuffled",)}.items():
            costs = []
            for millions in options.scaling:
                build(millions, *flags)
                costs.append(segment(large, *products * options.products))
                print(f"{millions:4g}M {order}          {costs[-1]}: {costs[-1].against(costs[0])}", flush=True)

        build(min(options.millions, 4))
        segment(large, "--tile-size", 64, target=(fine := Path(folder, "fine.laz")))
        segment(large, "--tile-size", 512)
        print(f"64 m and 512 m tiles agree on {agreement(fine, output):.2%} of labels")


if __name__ == "__main__":
    main()
