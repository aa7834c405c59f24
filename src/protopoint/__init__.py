"""Label every point of a 3D scan with a class and an object, flag the unknown, and show why."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from protopoint.errors import DataError, FileError, ModelError, ProtopointError, SettingError

if TYPE_CHECKING:
    from protopoint.classes import ClassSet
    from protopoint.cloud import PointCloud
    from protopoint.evaluation import evaluate, evaluate_predictions
    from protopoint.io import read, write
    from protopoint.model.model import Model, load
    from protopoint.pipeline import segment_files
    from protopoint.result import Result
    from protopoint.threads import set_threads
    from protopoint.training.run import train

# Imported when first used, since PyTorch takes seconds to load.
_MODULES = {
    "ClassSet": "classes",
    "Model": "model.model",
    "PointCloud": "cloud",
    "Result": "result",
    "evaluate": "evaluation",
    "evaluate_predictions": "evaluation",
    "load": "model.model",
    "read": "io",
    "segment_files": "pipeline",
    "set_threads": "threads",
    "train": "training.run",
    "write": "io",
}

__all__ = [
    "ClassSet", "DataError", "FileError", "Model", "ModelError", "PointCloud", "ProtopointError", "Result",
    "SettingError", "evaluate", "evaluate_predictions", "load", "read", "segment_files", "set_threads",
    "train", "write",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'protopoint' has no attribute {name!r}")
    return getattr(import_module(f"protopoint.{_MODULES[name]}"), name)
