"""Files that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from protopoint.errors import FileError


def check_free(path: Path, overwrite: bool) -> None:
    if path.exists() and not path.is_file():
        raise FileError(f"{path}: is {'a folder' if path.is_dir() else 'not a regular file'}")
    if os.path.lexists(path) and not overwrite:
        raise FileError(f"{path}: already exists; use --overwrite to replace it")


@contextmanager
def whole_file(path: str | Path, overwrite: bool = False) -> Iterator[Path]:
    """Yields a hidden path with the same suffix, which becomes `path` if the block ends without an error."""
    path = Path(path)
    draft = path.with_name(f".{path.stem[:40]}.{secrets.token_hex(4)}.part{path.suffix}")
    try:
        check_free(path, overwrite)
        path.parent.mkdir(parents=True, exist_ok=True)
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
        with suppress(OSError):
            draft.unlink()
