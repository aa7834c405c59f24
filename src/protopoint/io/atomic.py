"""Outputs: which may be written, and how each appears whole or not at all."""

import os
import secrets
import shutil
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import count
from pathlib import Path

from filelock import FileLock

from protopoint.errors import FileError

_LOCK = ".protopoint-lock"


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None], overwrite: bool) -> None:
    """The guard before any work. Whatever `overwrite` says, no output may be an input or another output.

    `inputs` is gone through only if an output exists, so it can be a lazy listing.
    """
    paths = list(filter(None, outputs))
    taken: dict[object, Path] = {}
    for path in paths:
        for identity in _identities(path):
            if identity in taken:
                raise FileError(f"{path}: two outputs would go to this one file ({taken[identity]} is the other)")
            taken[identity] = path
    for source in filter(None, inputs if any(map(os.path.exists, paths)) else ()):
        for identity in taken.keys() & _identities(source):
            raise FileError(f"{taken[identity]}: is an input, and inputs are never replaced; choose another output")
    for path in paths:
        check_free(path, overwrite)
    for parent, path in {path.absolute().parent: path for path in paths}.items():
        for folder in (parent, *parent.parents):
            if os.path.lexists(folder) or taken.keys() & _identities(folder):
                break
        if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):  # noqa: PTH112
            raise FileError(f"{path}: can't be written: {folder} is not a folder that you may write to")


def _identities(path: Path) -> Iterator[object]:
    """Two paths that share one are one file: through links, or where letter case and accents' forms don't count."""
    yield unicodedata.normalize("NFC", os.path.realpath(path)).casefold()
    with suppress(OSError):
        if (status := path.stat()).st_ino:
            yield status.st_dev, status.st_ino


def check_free(path: Path, overwrite: bool) -> None:
    if os.path.exists(path) and not path.is_file():  # noqa: PTH110 (pathlib raises for a name that is too long)
        raise FileError(f"{path}: is {'a folder' if path.is_dir() else 'not a regular file'}")
    if os.path.lexists(path) and not overwrite:
        raise FileError(f"{path}: already exists; use --overwrite to replace it")


def unused(path: Path) -> Path:
    """`path`, or with the lowest number from 2 that no file has."""
    names = (path.with_stem(f"{path.stem}-{number}") if number > 1 else path for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


@contextmanager
def whole_file(path: str | Path, overwrite: bool = False) -> Iterator[Path]:
    """Yields a hidden path with the same suffix, which becomes `path` if the block ends without an error."""
    path = Path(path)
    draft = path.with_name(f".{path.stem[:40]}.{secrets.token_hex(4)}.part{path.suffix}")
    try:
        check_free(path, overwrite)
        path.parent.mkdir(parents=True, exist_ok=True)
        _sweep_once(path.absolute().parent)
        with FileLock(f"{draft}{_LOCK}"):
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            check_free(path, overwrite)  # the block may have taken minutes
            if path.exists():
                shutil.copymode(path, draft)  # a private file stays private
            draft.replace(path)
    except OSError as error:
        raise FileError(f"{path}: can't be written: {error.strerror or error}") from None
    finally:
        _discard(draft)


def sweep(folder: Path) -> None:
    """Removes the drafts of killed runs. A live run holds its draft's lock, which dies with the process."""
    for lock in folder.glob(f".*.part*{_LOCK}"):
        with suppress(OSError):  # as is filelock's Timeout
            with FileLock(lock, timeout=0):
                lock.with_suffix("").unlink(missing_ok=True)
            lock.unlink()


_sweep_once = lru_cache(maxsize=4096)(sweep)  # listing a folder for each of its files would take quadratic time


def _discard(draft: Path) -> None:
    with suppress(OSError):
        draft.unlink(missing_ok=True)
        Path(f"{draft}{_LOCK}").unlink()
