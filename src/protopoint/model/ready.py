"""Where model files are. It needs no PyTorch, so a wrong path is refused at once."""

from importlib import resources
from pathlib import Path

from protopoint.errors import ModelError

BUNDLED = ("aerial",)
SUFFIX = ".safetensors"


def locate(name: str | Path) -> Path:
    if isinstance(name, str) and name in BUNDLED:
        return Path(str(resources.files("protopoint") / "bundled" / f"{name}{SUFFIX}"))
    if not Path(name).is_file():
        raise ModelError(f"{name}: no such model file; the bundled model is called {', '.join(BUNDLED)}")
    return Path(name)


def ready_files() -> list[Path]:
    return [locate(name) for name in BUNDLED]
