from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from protopoint.cli import options as o
from protopoint.cli.console import notes, out, progress_bars
from protopoint.errors import DataError, SettingError

if TYPE_CHECKING:
    from protopoint.model.model import Model
    from protopoint.vocabulary.cloud import PointCloud


class Labels(StrEnum):
    model = "model"
    file = "file"
    none = "none"


@o.reads_clouds
def view(
    source: Annotated[Path, Argument(metavar="IN", help="The cloud to look at; or a folder, with --at.")],
    model: o.Model = None,
    labels: Annotated[
        Labels | None,
        Option(help="What to start from. Default: the model's answers; in a file that we wrote, the file's."),
    ] = None,
    at: Annotated[
        str | None, Option(metavar="X,Y", help="Open at this place. In a folder, open the file that holds it.")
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
    protopoint view labelled/ --at 652310,6862040
    protopoint view room.ply --model office.safetensors
    protopoint view quarry.e57 --labels none
    """
    from protopoint import io
    from protopoint.io.atomic import unused
    from protopoint.io.bags import is_bag
    from protopoint.viewer import Session, Viewer, listen
    from protopoint.viewer.places import file_holding, parse_place
    from protopoint.vocabulary.classes import ClassSet

    place = None if at is None else parse_place(at)
    # Saving replaces no file. A folder that can't be saved to is better found now than after the labelling.
    o.guard([unused(output / "taught.safetensors")], False, model)
    if source.is_dir() and not is_bag(source):
        if place is None:
            raise SettingError(f"{source}: is a folder; name one of its files, or a place in it with --at X,Y")
        source = file_holding(source, place, options)
        notes.print(f"Opening {source}, which holds that place.")
    cloud = io.read(source, options)
    file = None if is_bag(source) else source  # a sweep is known by its points, and not by its bag
    named = None if classes is None else ClassSet.read(classes, cloud.asprs)
    loaded = _model_for(cloud, model, device)
    with listen(port) as listener:
        with progress_bars() as report:
            session = Session(
                cloud, loaded, source=file, folder=output, labels=labels.value if labels else None, classes=named,
                false_alarm=false_alarm, at=place, report=report,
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
