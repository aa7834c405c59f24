from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from protopoint.cli import options as o


def segment(
    source: Annotated[Path, Argument(metavar="IN")],
    output: Annotated[Path, Option("-o", "--output", metavar="OUT")],
    model: o.Model = "aerial",
    overwrite: o.Overwrite = False,
) -> None:
    """Label a file."""
    from protopoint import io
    from protopoint.model.model import load

    io.check_writable(output, overwrite)
    cloud = io.read(source)
    io.write(output, cloud, load(model).segment(cloud), overwrite=overwrite)
