from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from protopoint.cli import options as o
from protopoint.cli.console import notes, out, progress_bars


@o.reads_clouds
def view(
    source: Annotated[Path, Argument(metavar="IN", help="The cloud to look at.")],
    model: o.Model = None,
    output: Annotated[
        Path, Option("-o", "--output", metavar="DIR", help="Where the page saves models and clouds.")
    ] = Path(),
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes a free one.")] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    false_alarm: o.FalseAlarm = None,
    device: o.Device = "auto",
    *,
    options: "o.ReadOptions",
) -> None:
    """Open a scan in the browser: look, ask why, teach.

    \b
    protopoint view tile.laz
    protopoint view room.ply --model office.safetensors
    """
    from protopoint import io
    from protopoint.io.atomic import unused

    # Saving replaces no file. A folder that can't be saved to is better found now than after the teaching.
    o.guard([unused(output / "taught.safetensors")], False, model)
    cloud = io.read(source, options)
    loaded = o.model_for(cloud, model, device)
    from protopoint.viewer import Session, Viewer, listen

    with listen(port) as listener:
        with progress_bars() as report:
            session = Session(cloud, loaded, source=source, folder=output, false_alarm=false_alarm, report=report)
        viewer = Viewer(session, listener)
        out.print(f"The viewer is at {viewer.url}")
        notes.print("Anyone on this machine who has that address can see the scan. Ctrl-C stops it.")
        if not no_browser:
            viewer.open_browser()
        viewer.serve()
    # Teaching is handwork, which a stray Ctrl-C must not cost.
    if not session.steps[-1].saved:
        notes.print(session.save_model())
