"""Where model files are. It needs no PyTorch, so a wrong path is refused at once."""

from importlib import resources
from pathlib import Path

from protopoint.errors import ModelError

SUFFIX = ".safetensors"
AUTO, SCRATCH = "auto", "scratch"  # what training may start from, beside a model
FOLDER = Path(str(resources.files("protopoint") / "bundled"))


def ready_models() -> dict[str, Path]:
    """By name, which is that of the kind of scan that each is for."""
    return {path.stem: path for path in sorted(FOLDER.glob(f"*{SUFFIX}"))}


def locate(name: str | Path) -> Path:
    ready = ready_models()
    if isinstance(name, str) and name in ready:
        return ready[name]
    if not Path(name).is_file():
        raise ModelError(f"{name}: no such model file, and the ready models are {', '.join(ready)}")
    return Path(name)
