"""Arrays that were slow to parse, kept in the user's cache folder."""

import hashlib
import logging
import os
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from protopoint.errors import FileError
from protopoint.io.atomic import whole_file

log = logging.getLogger("protopoint")
VERSION = 1  # of what the parsers give


def cache_folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "protopoint"
    return Path(os.environ.get("PROTOPOINT_CACHE") or usual) / "scans"


def cached(files: Sequence[Path], parse: Callable[[], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """What `parse` gives, from the cache unless one of `files` has changed."""
    stamp = repr([VERSION, *((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)])
    entry = cache_folder() / f"{hashlib.sha256(bytes(files[0].resolve().parent)).hexdigest()[:32]}.npz"
    with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile), np.load(entry) as stored:
        if stored["stamp"] == stamp:
            return {name: stored[name] for name in stored.files if name != "stamp"}
    arrays = parse()
    try:
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # the scans may be private
        with whole_file(entry, overwrite=True) as draft:
            np.savez(draft, stamp=stamp, **arrays)  # type: ignore[arg-type]
    except (OSError, FileError) as error:
        log.info("not cached: %s", error)
    return arrays
