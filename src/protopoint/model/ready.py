"""Where model files are, and where they may go. It needs no PyTorch, so a wrong path is refused at once."""

import os
from importlib import resources
from pathlib import Path

from protopoint.errors import FileError, ModelError
from protopoint.io.atomic import check_free

BUNDLED = ("aerial",)
SUFFIX = ".safetensors"


def locate(name: str | Path) -> Path:
    if isinstance(name, str) and name in BUNDLED:
        return Path(str(resources.files("protopoint") / "bundled" / f"{name}{SUFFIX}"))
    if not Path(name).is_file():
        raise ModelError(f"{name}: no such model file; the bundled model is called {', '.join(BUNDLED)}")
    return Path(name)


def check_model_path(path: Path, overwrite: bool) -> None:
    """Raises now what saving would raise after the work is done."""
    if path.suffix.lower() != SUFFIX:
        raise FileError(f"{path}: a model's name must end in {SUFFIX}")
    check_free(path, overwrite)
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise FileError(f"{path}: can't be written: {folder} is not a folder that you may write to")
