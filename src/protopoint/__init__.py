"""Label every point of a 3D scan with a class and an object, flag the unknown, and show why."""

from typing import TYPE_CHECKING

from protopoint.errors import DataError, FileError, ModelError, ProtopointError, SettingError
from protopoint.support.lazy import imported_on_use

if TYPE_CHECKING:
    from protopoint.evaluation import evaluate, evaluate_predictions
    from protopoint.io import read, write
    from protopoint.model.model import Model, load, load_for
    from protopoint.pipeline import segment_files
    from protopoint.products.export import write_objects
    from protopoint.products.rasters import make_rasters
    from protopoint.products.table import object_table
    from protopoint.support.threads import set_threads
    from protopoint.training.run import train
    from protopoint.vocabulary.classes import ClassSet
    from protopoint.vocabulary.cloud import PointCloud
    from protopoint.vocabulary.result import Result

__all__ = [
    "ClassSet", "DataError", "FileError", "Model", "ModelError", "PointCloud", "ProtopointError", "Result",
    "SettingError", "evaluate", "evaluate_predictions", "load", "load_for", "make_rasters", "object_table", "read",
    "segment_files", "set_threads", "train", "write", "write_objects",
]  # fmt: skip

# PyTorch takes seconds to load.
__getattr__ = imported_on_use(
    __name__,
    {
        "vocabulary.classes": ("ClassSet",),
        "vocabulary.cloud": ("PointCloud",),
        "evaluation": ("evaluate", "evaluate_predictions"),
        "io": ("read", "write"),
        "model.model": ("Model", "load", "load_for"),
        "pipeline": ("segment_files",),
        "products.export": ("write_objects",),
        "products.rasters": ("make_rasters",),
        "products.table": ("object_table",),
        "vocabulary.result": ("Result",),
        "support.threads": ("set_threads",),
        "training.run": ("train",),
    },
)


def __dir__() -> list[str]:
    return sorted(__all__)
