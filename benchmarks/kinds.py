"""How often a scan's kind is told rightly, and how fast: on the real sets, and on fresh simulated scans."""

import time
from collections import Counter

import numpy as np
from common import parser, row

import protopoint as pp
from protopoint.datasets import find_scans
from protopoint.model.verdict import Verdict
from protopoint.simulation import simulate

SETS = {"aerial": "aerial trees world isprs crowns hard", "street": "street/train street/val", "indoor": "office home"}


def tell(title: str, clouds) -> None:
    told, seconds = Counter(), []
    for cloud in clouds:
        bare, began = pp.PointCloud(cloud.metres()), time.process_time()
        try:
            told[Verdict.of([bare]).kind] += 1
        except pp.DataError:
            told[None] += 1
        seconds.append(time.process_time() - began)
    row(title, *(told[kind] for kind in (*SETS, None)), round(1000 * np.median(seconds)))


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--scenes", type=int, default=100)
    args = options.parse_args()
    row("Scans", *SETS, "Refused", "Milliseconds")
    for kind, folders in SETS.items():
        tell(f"Real, {kind}", (scan.load() for scan in find_scans([args.data / name for name in folders.split()])[0]))
        tell(f"Simulated, {kind}", (simulate(kind, 9000 + number) for number in range(args.scenes)))
