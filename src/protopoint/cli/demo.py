from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from protopoint.cli import options as o
from protopoint.cli.console import out


def demo(
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="Where the files go.")] = Path(
        "protopoint-demo"
    ),
    overwrite: o.Overwrite = False,
    device: o.Device = "auto",
    threads: o.Threads = None,
) -> None:
    """Simulate a small town, label it with the bundled model, and draw it."""
    o.use_threads(threads)
    from protopoint import io

    labelled, picture = output / "town.laz", output / "town.png"
    o.guard([labelled, picture], overwrite, None)

    import numpy as np

    from protopoint.demo.town import CRANE, make_town
    from protopoint.model.model import load
    from protopoint.pictures import save_picture

    town, model = make_town(), load("aerial", device)
    # The true labels are set aside: the crane's would otherwise be kept, as a class that the model lacks.
    result = replace(model.segment(replace(town, label=None, instance=None)), input_class=town.label)
    io.write(labelled, replace(town, instance=None), result, overwrite=overwrite)
    save_picture(
        picture, town, result, title="A simulated town, labelled by the bundled aerial model", overwrite=overwrite
    )

    assert town.label is not None
    known, unknown = model.classes.encode(town.label) >= 0, result.label == model.classes.unknown_code
    crane = town.label == CRANE
    right = np.mean(result.nearest_class[known] == town.label[known])
    out.print(f"Labelled {len(town):,} points, {right:.1%} of them rightly.")
    out.print(f"The model was never taught the town's crane, and marks {unknown[crane].mean():.0%} of it unknown.")
    out.print(f"Wrote {labelled} and {picture}. Next: protopoint view {labelled}")
