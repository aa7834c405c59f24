"""How often a scan's kind, unit and pose are told rightly: on the real sets, and on changed copies of them.

Every CRS is dropped and every scan moved to the origin, so that only the points can tell.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from common import parser, row
from scipy.spatial.transform import Rotation

import protopoint as pp
from protopoint.model.verdict import FEWEST, Verdict
from protopoint.vocabulary import frame

SETS = {
    "aerial": "aerial trees world isprs crowns hard",
    "street": "street sensors obstacles",
    "indoor": "office home",
    "forest": "forest",
}
OUTCOMES = ("Right", "Refused, with the right option", "Refused wrongly", "Wrong")
POSES = {"With y up": (-90, 0), "Upside down": (180, 0)}
TILTS = {"Tilted by 10°": (0, 10), "Tilted by 25°": (5, 25)}
ASKEW = 5  # degrees
HOME_FLOOR = 2  # NYU40's code


class Copy(NamedTuple):
    change: str
    xyz: np.ndarray
    up: np.ndarray
    unit: str = "m"


def true_up(cloud: pp.PointCloud, is_home: bool) -> np.ndarray:
    """Some of the homes were scanned askew."""
    floor = cloud.xyz[cloud.label == HOME_FLOOR] if is_home else np.zeros((0, 3))
    if len(floor) < 100:
        return np.array([0.0, 0, 1])
    normal = np.linalg.eigh(np.cov(floor.T))[1][:, 0]
    return normal * np.sign(normal[2])


def copies_of(xyz: np.ndarray, up: np.ndarray, may_tilt: bool) -> Iterator[Copy]:
    yield Copy("Whole", xyz, up)
    yield Copy("A half or a quarter", xyz[xyz[:, 0] > 0], up)
    yield Copy("A half or a quarter", xyz[(xyz[:, :2] < 0).all(axis=1)], up)
    for unit in ("cm", "mm", "ft"):
        yield Copy("In feet" if unit == "ft" else "In cm or mm", xyz / frame.METRES_PER[unit], up, unit)
    for change, angles in (POSES | TILTS if may_tilt else POSES).items():
        turn = Rotation.from_euler("xy", angles, degrees=True)
        yield Copy(change, turn.apply(xyz), turn.apply(up))


def outcome_of(verdict: Verdict, kind: str, copy: Copy) -> str:
    def is_up(name: str) -> bool:
        return frame.levelling(name)[:, 2] @ copy.up > np.cos(np.radians(ASKEW))

    if verdict.doubt:
        offered = verdict.doubt.advice.partition("give ")[2].partition(" (")[0].replace("=", " ").split()
        pairs = zip(offered[::3], offered[1::3], strict=True)
        mends = any(value == copy.unit if option == "--units" else is_up(value) for option, value in pairs)
        return OUTCOMES[1 if mends else 2]
    if verdict.kind is None or verdict.rivals:
        return OUTCOMES[2]
    return OUTCOMES[0 if verdict.kind == kind and copy.unit == "m" and is_up(verdict.up or "z") else 3]


if __name__ == "__main__":
    data = parser(__doc__).parse_args().data
    row("Kind", "Scans", *OUTCOMES)
    for kind, folders in SETS.items():
        outcomes, seconds = defaultdict(Counter), []
        paths = [path for folder in folders.split() for path in sorted((data / folder).rglob("*"))]
        for path in (path for path in paths if path.suffix in (".laz", ".ply", ".bin")):
            cloud = pp.read(path)
            xyz = cloud.positions()
            xyz = xyz - np.nanmedian(xyz[::10], axis=0)
            for copy in copies_of(xyz, true_up(cloud, "home" in path.parts), kind in ("street", "indoor")):
                if len(copy.xyz) >= FEWEST:
                    began = time.process_time()
                    verdict = Verdict.of([pp.PointCloud(copy.xyz)])
                    seconds.append(time.process_time() - began)
                    outcomes[copy.change][outcome_of(verdict, kind, copy)] += 1
        for change, counts in outcomes.items():
            row(kind, change, *(counts[outcome] for outcome in OUTCOMES))
        row(kind, "Median CPU time, ms", float(1000 * np.median(seconds)))
