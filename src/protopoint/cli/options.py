"""Options that several commands share."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from inspect import Signature, signature
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from protopoint.errors import FileError
from protopoint.model.ready import SUFFIX, locate, ready_models

if TYPE_CHECKING:
    from protopoint.datasets import Scan
    from protopoint.io import ReadOptions
    from protopoint.model.model import Model as LoadedModel
    from protopoint.vocabulary.cloud import PointCloud

STARTED = time.monotonic()  # before the slow imports


def _model_name(path: Path) -> Path:
    if path.suffix.lower() != SUFFIX:
        raise FileError(f"{path}: a model's name must end in {SUFFIX}")
    return path


NewModel = Annotated[
    Path, Option("-o", "--output", metavar="MODEL", callback=_model_name, help="The .safetensors file to write.")
]
Data = Annotated[list[Path], Argument(metavar="DATA...", help="Labelled files, folders, or a benchmark's folder.")]
Model = Annotated[
    str | None,
    Option(
        "--model", metavar="MODEL", help=f"A model file, or {'|'.join(ready_models())}. Default: by the scan's kind."
    ),
]
Classes = Annotated[Path | None, Option("--classes", metavar="FILE", help="A class file (TOML).")]
Split = Annotated[str | None, Option(metavar="NAME", help="A benchmark's official split, such as train, val or test.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that already exist.")]
JsonFile = Annotated[Path | None, Option("--json", metavar="FILE", help="Also write the result as JSON.")]

FalseAlarm = Annotated[
    float | None,
    Option(metavar="RATE", help="Share of known points that may be marked unknown; 0 marks none. Default: 0.01."),
]
UnknownMethod = Annotated[
    str | None, Option(metavar="NAME", help="default, familiarity, apf, real, dmlnet, mc-dropout, maxlogit or msp.")
]
TileSize = Annotated[float | None, Option(metavar="METRES", help="Side of a tile. Default: from the density.")]
Votes = Annotated[
    int, Option(metavar="N", min=1, max=100, help="Average the classes over N turned and mirrored copies.")
]

Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda, cuda:1, mps ...")]
Threads = Annotated[int | None, Option(metavar="N", min=1, max=1024, help="Default: all cores.")]


def guard(outputs: Iterable[Path | None], overwrite: bool, model: str | None, *inputs: Iterable[Path | None]) -> None:
    """Every command calls this, or `check_outputs` itself, before any work."""
    from protopoint.io.atomic import check_outputs

    check_outputs(outputs, chain(ready_models().values(), [locate(model)] if model else [], *inputs), overwrite)


def model_for(
    scans: "PointCloud | Sequence[Scan | PointCloud]",
    model: str | None,
    device: str,
    options: "ReadOptions | None" = None,
) -> "LoadedModel":
    """The model named, or else the ready one of the scans' kind."""
    from protopoint.model.choice import ready_model_for

    name = model or ready_model_for(scans if isinstance(scans, Sequence) else [scans], options)
    from protopoint.model.model import load

    return load(name, device)


def use_threads(count: int | None) -> None:
    """Call before the work's imports: the libraries' pools read these variables once."""
    if count:
        os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS"), str(count)))
        from protopoint.support.threads import set_threads

        set_threads(count)


def _reading(
    *,
    threads: Threads = None,
    units: Annotated[
        str | None, Option(metavar="UNIT", help="m, cm, mm, ft or us-ft. Default: the file's or its CRS's, else m.")
    ] = None,
    crs: Annotated[
        str | None, Option("--crs", metavar="CRS", help="Such as EPSG:2154, for a file that has none.")
    ] = None,
    up: Annotated[str | None, Option(metavar="AXIS", help="What is up: z, y, x, -z, -y, -x, or as 0.2,0,1.")] = None,
    label_field: Annotated[str | None, Option(metavar="NAME", help="The field that holds the labels.")] = None,
    instance_field: Annotated[str | None, Option(metavar="NAME", help="The field that holds the object ids.")] = None,
    columns: Annotated[
        str | None, Option(metavar="NAMES", help="For text or arrays with no header, such as x,y,z,_,label.")
    ] = None,
    topic: Annotated[str | None, Option(metavar="NAME", help="Which point clouds of a ROS bag.")] = None,
    sweep: Annotated[int | None, Option(metavar="N", min=0, help="Which one of those, from 0.")] = None,
) -> "ReadOptions":
    use_threads(threads)
    from protopoint.io import ReadOptions

    return ReadOptions(units, crs, up, label_field, instance_field, columns, topic, sweep)


def reads_clouds(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces a command's `options` parameter with those of `_reading`, from which it is then made."""
    shared, own = signature(_reading).parameters, signature(command).parameters

    def run(**given: Any) -> None:
        options = _reading(**{name: given.pop(name) for name in shared})
        command(**given, options=options)

    parameters = [parameter for name, parameter in {**own, **shared}.items() if name != "options"]
    run.__name__, run.__doc__ = command.__name__, command.__doc__
    run.__dict__["__signature__"] = Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
