"""What formats share about their scans: counts that the data belies, poses, and joining several."""

import logging
from pathlib import Path

import numpy as np

from protopoint.errors import FileError
from protopoint.io.columns import AXES
from protopoint.io.output import Columns

log = logging.getLogger("protopoint")


def check_count(path: Path, found: int, claimed: int) -> None:
    """A program that is stopped, or appends, leaves more points than its header counts. All of them are read."""
    if found < claimed:
        raise FileError(f"{path}: truncated: it has {found:,} of the {claimed:,} points that its header claims")
    if found > claimed:
        log.warning("%s: has %s points, where its header counts %s; all are read", path, f"{found:,}", f"{claimed:,}")


def count_records(path: Path, body: np.ndarray, size: int, claimed: int) -> int:
    """The records of `size` bytes in `body`. Zeros or a line end after the last one are padding."""
    surplus = len(body[claimed * size :].tobytes().rstrip(b"\0\r\n"))
    found = claimed + -(-surplus // size)
    if surplus and found * size > len(body):
        raise FileError(f"{path}: damaged: {surplus:,} bytes follow its {claimed:,} points, and aren't whole points")
    check_count(path, min(found, len(body) // size), claimed)
    return found


def posed(scan: Columns, rotation: np.ndarray, translation: np.ndarray, invalid: np.ndarray) -> Columns:
    """From the scanner's frame to the file's. An invalid position becomes NaN."""
    if translation.any() or invalid.any() or not np.array_equal(rotation, np.eye(3)):
        xyz = rotation @ np.array([scan[axis] for axis in AXES], np.float64) + translation[:, None]
        xyz[:, invalid] = np.nan
        scan = scan | dict(zip(AXES, xyz, strict=True))
    if scan.keys() >= {"nx", "ny", "nz"}:
        normals = rotation @ np.array([scan["nx"], scan["ny"], scan["nz"]])
        scan = scan | dict(zip(("nx", "ny", "nz"), normals.astype(np.float32), strict=True))
    return scan


def joined(scans: list[Columns]) -> Columns:
    """With the field `scan` to tell them apart. A field that only some scans have is 0 in the others."""
    if len(scans) < 2:
        return scans[0] if scans else dict.fromkeys(AXES, np.zeros(0))
    types = {name: values.dtype for scan in scans for name, values in scan.items()}
    columns = {
        name: np.concatenate([scan.get(name, np.zeros(len(scan["x"]), dtype)) for scan in scans])
        for name, dtype in types.items()
    }
    numbers = np.arange(len(scans), dtype=np.min_scalar_type(len(scans)))
    return columns | {"scan": np.repeat(numbers, [len(scan["x"]) for scan in scans])}
