from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from protopoint.cli import options as o
from protopoint.cli.console import notes, out, progress_bars
from protopoint.errors import DataError

if TYPE_CHECKING:
    from protopoint.model.model import Model
    from protopoint.vocabulary.cloud import PointCloud


class Labels(StrEnum):
    model = "model"
    file = "file"
    none = "none"


@o.reads_clouds
def view(
    source: Annotated[Path, Argument(metavar="IN", help="The cloud to look at.")],
    model: o.Model = None,
    labels: Annotated[
        Labels | None,
        Option(help="What to start from. Default: the model's answers; for a cloud that was saved here, the file's."),
    ] = None,
    classes: o.Classes = None,
    output: Annotated[
        Path, Option("-o", "--output", metavar="DIR", help="Where the journal and saved models and clouds go.")
    ] = Path(),
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes a free one.")] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    false_alarm: o.FalseAlarm = None,
    device: o.Device = "auto",
    *,
    options: "o.ReadOptions",
) -> None:
    """Open a scan in the browser: look, ask why, label, learn.

    \b
    protopoint view tile.laz
    protopoint view room.ply --model office.safetensors
    protopoint view quarry.e57 --labels none
    """
    from protopoint import io
    from protopoint.io.atomic import unused
    from protopoint.io.bags import is_bag
    from protopoint.vocabulary.classes import ClassSet

    # Saving replaces no file. A folder that can't be saved to is better found now than after the labelling.
    o.guard([unused(output / "taught.safetensors")], False, model)
    cloud = io.read(source, options)
    file = None if is_bag(source) else source  # a sweep is known by its points, and not by its bag
    named = None if classes is None else ClassSet.read(classes, cloud.asprs)
    loaded = _model_for(cloud, model, device)
    from protopoint.viewer import Session, Viewer, listen

    with listen(port) as listener:
        with progress_bars() as report:
            session = Session(
                cloud, loaded, source=file, folder=output, labels=labels.value if labels else None, classes=named,
                false_alarm=false_alarm, report=report,
            )  # fmt: skip
        for note in session.notes:
            notes.print(note)
        viewer = Viewer(session, listener)
        out.print(f"The viewer is at {viewer.url}")
        notes.print("Anyone on this machine who has that address can see the scan. Ctrl-C stops it.")
        if not no_browser:
            viewer.open_browser()
        viewer.serve()
    if not session.saved:
        notes.print(f"Your work is in {session.journal.files[0]}. Run the same command to carry on, and to save it.")


def _model_for(cloud: "PointCloud", model: str | None, device: str) -> "Model | None":
    """A scan that no ready model fits opens all the same."""
    try:
        return o.model_for(cloud, model, device)
    except DataError as error:
        notes.print(f"Opening it with no model. {error}")
        return None
