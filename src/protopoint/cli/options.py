"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[list[Path], Argument(metavar="DATA...", help="Labelled files, folders, or a benchmark's folder.")]
Model = Annotated[str, Option("--model", metavar="MODEL", help="A model file, or the bundled 'aerial'.")]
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
Units = Annotated[
    str | None, Option(metavar="m|ft|us-ft", help="Units of the coordinates. Default: the CRS's, else metres.")
]
Crs = Annotated[str | None, Option("--crs", metavar="CRS", help="Such as EPSG:2154, for a file that has none.")]
Up = Annotated[str | None, Option(metavar="AXIS", help="The axis that points up: z, y, x, -z, -y or -x.")]
LabelField = Annotated[str | None, Option(metavar="NAME", help="The field that holds the labels.")]
InstanceField = Annotated[str | None, Option(metavar="NAME", help="The field that holds the object ids.")]
Columns = Annotated[
    str | None, Option(metavar="NAMES", help="For text or arrays with no header, such as x,y,z,_,label.")
]


def use_threads(count: int | None) -> None:
    """Call before the work's imports: the libraries' pools read these variables once."""
    if count:
        import os

        os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS"), str(count)))
        from protopoint.threads import set_threads

        set_threads(count)
