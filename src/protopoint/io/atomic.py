"""Outputs: which may be written, and how each appears whole or not at all."""

import glob
import logging
import os
import secrets
import shutil
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import count
from pathlib import Path

from filelock import FileLock

from protopoint.errors import FileError
from protopoint.io import sidecars

log = logging.getLogger("protopoint")
_LOCK = ".protopoint-lock"


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None], overwrite: bool) -> None:
    """The guard before any work. Whatever `overwrite` says, no output may be an input or another output."""
    paths = list(filter(None, outputs))
    taken = check_apart(paths, inputs)
    for path in paths:
        check_free(path, overwrite)
    for parent, path in {path.absolute().parent: path for path in paths}.items():
        for folder in (parent, *parent.parents):
            if os.path.lexists(folder) or taken.intersection(_identities(folder)):
                break
        if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):  # noqa: PTH112
            raise FileError(f"{path}: can't be written: {folder} is not a folder that you may write to")


def check_apart(outputs: list[Path], inputs: Iterable[Path | None]) -> set[object]:
    """No output may be an input or another output. Returns the outputs' identities.

    `inputs` is gone through only if an output exists, so it can be a lazy listing.
    """
    taken: dict[object, Path] = {}
    for path in outputs:
        for identity in _identities(path):
            if identity in taken:
                raise FileError(f"{path}: two outputs would go to this one file ({taken[identity]} is the other)")
            taken[identity] = path
    copies = filter(None, map(sidecars.stale_copy_of, outputs))
    displaced = {identity: copy for copy in copies for identity in _identities(copy)} | taken
    for source in filter(None, inputs if any(map(os.path.exists, outputs)) else ()):
        for identity in displaced.keys() & _identities(source):
            raise FileError(f"{displaced[identity]}: is an input, and inputs are never replaced; choose another output")
    return set(taken)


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
    for journal in sidecars.journals_of(path):
        if journal.stat().st_size and not overwrite:
            raise FileError(f"{journal}: holds edits to an earlier {path.name}; use --overwrite to discard them")
    for old in (path, *sidecars.journals_of(path), *sidecars.caches_of(path), sidecars.stale_copy_of(path)):
        if old and os.path.lexists(old):
            _check_replaceable(old)


def _check_replaceable(path: Path) -> None:
    """Windows replaces no file that is open or read-only. Opening it would not tell: most programs allow that."""
    try:
        path.rename(path)  # needs the same access as replacing it does, and changes nothing
    except PermissionError:
        raise FileError(f"{path}: can't be replaced; close it in any program that has it open") from None
    except OSError as error:
        raise FileError(f"{path}: can't be replaced: {error.strerror}") from None
    if sys.platform == "win32" and not os.access(path, os.W_OK):
        raise FileError(f"{path}: can't be replaced, as it is read-only")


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
            _put_in_place(draft, path, overwrite)
    except OSError as error:
        raise FileError(f"{path}: can't be written: {error.strerror or error}") from None
    finally:
        _discard(draft)


def _put_in_place(draft: Path, path: Path, overwrite: bool) -> None:
    if path.is_file():
        shutil.copymode(path, draft)  # a private file stays private
    try:
        check_free(path, overwrite)  # the work may have taken hours
    except FileError as error:
        kept = draft.replace(unused(path.with_stem(f"{path.stem}-new")))
        raise FileError(f"{error}. The new file is kept as {kept.name}") from None
    if copy := sidecars.stale_copy_of(path):
        kept = copy.replace(unused(copy.with_name(f"{copy.name}.old")))
        log.warning("%s: QGIS would show it in place of the new %s, so it is now %s", copy, path.name, kept.name)
    # These go first. If the run were killed between the two steps, the new file must not have the old one's parts.
    for stale in (*sidecars.caches_of(path), *sidecars.journals_of(path)):
        stale.unlink(missing_ok=True)
    draft.replace(path)


def sweep(folder: Path) -> None:
    """Removes the drafts of killed runs. A live run holds its draft's lock, which dies with the process."""
    for lock in folder.glob(f".*.part*{_LOCK}"):
        with suppress(OSError):  # as is filelock's Timeout
            with FileLock(lock, timeout=0):
                # The draft, and the files and folders that its writer named after it
                for left in set(folder.glob(f"{glob.escape(lock.stem)}*")) - {lock}:
                    if left.is_dir():
                        shutil.rmtree(left)
                    else:
                        left.unlink()
            lock.unlink()


_sweep_once = lru_cache(maxsize=4096)(sweep)  # listing a folder for each of its files would take quadratic time


def _discard(draft: Path) -> None:
    with suppress(OSError):
        draft.unlink(missing_ok=True)
        Path(f"{draft}{_LOCK}").unlink()
