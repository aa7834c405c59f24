"""Checks a device against the CPU, and times it against the targets set for an H100.

python benchmarks/gpu.py [--device cuda] [--model aerial] [--scan 000000.bin] [--tile tile.laz] [--points 2e7]

Without files it uses the demo town. On CUDA with Triton installed, it tests the Triton kernels and then
measures with and without them. It exits with 1 if a check fails or, on CUDA, if a time is missed.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch

import protopoint as pp
from protopoint.demo.town import make_town
from protopoint.ops.primitives import triton_devices

AGREEMENT, SCAN_MILLISECONDS, MILLION_POINTS_A_SECOND = 99.9, 5, 50
STREET_SCAN_POINTS = 125_000
TESTS = Path(__file__).parents[1] / "tests" / "ops" / "test_triton.py"


def repeated(cloud: pp.PointCloud, points: int) -> pp.PointCloud:
    """Copies side by side on a square, cut to this many points."""
    copy, rows = np.divmod(np.arange(points), len(cloud))
    xyz = cloud.metres()[rows]
    xyz[:, :2] += np.column_stack(np.divmod(copy, int(np.ceil(np.sqrt(copy[-1] + 1))))) * np.ptp(xyz[:, :2], axis=0)
    names = "rgb", "intensity", "return_number", "number_of_returns"
    return pp.PointCloud(xyz, **{n: getattr(cloud, n)[rows] for n in names if getattr(cloud, n) is not None})


def seconds(model: pp.Model, cloud: pp.PointCloud, repeats: int) -> float:
    """The median, after a first run. Results come back as NumPy arrays, so the device has finished."""
    times = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        model.segment(cloud)
        times.append(time.perf_counter() - began)
    return float(np.median(times[1:]))


def report(what: str, value: float, target: float, met: bool) -> bool:
    print(f"  {what:44}{value:9.2f}   target {target:<5} {'met' if met else 'missed'}")
    return met


def measure(model: pp.Model, reference: pp.Model, scan: pp.PointCloud, large: pp.PointCloud) -> bool:
    same = 100 * (model.segment(scan).label == reference.segment(scan).label).mean()
    agrees = report("labels that agree with the CPU's, %", same, AGREEMENT, same >= AGREEMENT)
    took, rate = 1000 * seconds(model, scan, 10), len(large) / seconds(model, large, 2) / 1e6
    in_time = [
        report(f"a scan of {len(scan):,} points, ms", took, SCAN_MILLISECONDS, took <= SCAN_MILLISECONDS),
        report(
            f"{len(large):,} points, millions a second", rate, MILLION_POINTS_A_SECOND, rate >= MILLION_POINTS_A_SECOND
        ),
    ]
    return agrees and (all(in_time) or model.network.device.type != "cuda")


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--model", default="aerial")
    parser.add_argument("--scan", help="a street scan; give a model trained on such scans")
    parser.add_argument("--tile", help="repeated to make the large cloud")
    parser.add_argument("--points", type=float, default=2e7)
    given = parser.parse_args()
    model, reference = pp.load(given.model, given.device), pp.load(given.model, "cpu")
    tile, device = pp.read(given.tile) if given.tile else make_town(), model.network.device
    scan = pp.read(given.scan) if given.scan else repeated(tile, STREET_SCAN_POINTS)
    large = repeated(tile, int(given.points))

    print(f"Device: {torch.cuda.get_device_name(device) if device.type == 'cuda' else device}", flush=True)
    correct = subprocess.run([sys.executable, "-m", "pytest", "-q", TESTS]).returncode == 0
    with_triton = device in triton_devices
    print("By default, " + ("with" if with_triton else "without") + " the Triton kernels")
    met = measure(model, reference, scan, large)
    if with_triton:
        triton_devices.discard(device)
        print("Without them")
        measure(model, reference, scan, large)
    return correct and met


if __name__ == "__main__":
    sys.exit(not main())
