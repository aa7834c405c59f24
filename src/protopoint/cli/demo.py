from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from protopoint.cli import options as o
from protopoint.cli.console import out
from protopoint.errors import ProtopointError


def demo(
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="Where the files go.")] = Path(
        "protopoint-demo"
    ),
    overwrite: o.Overwrite = False,
    device: o.Device = "auto",
    threads: o.Threads = None,
) -> None:
    """Simulate a small town, and label it with the bundled model: a picture, a hillshade and a table of its trees."""
    o.use_threads(threads)
    from protopoint import io
    from protopoint.io.atomic import whole_file

    paths = [output / name for name in ("town.laz", "town.png", "hillshade.png", "objects.csv")]
    labelled, picture, terrain, objects = paths
    o.guard(paths, overwrite, None)

    import numpy as np
    import polars as pl
    from PIL import Image

    from protopoint.demo.town import CRANE, make_town
    from protopoint.instances.export import write_objects
    from protopoint.instances.table import object_table
    from protopoint.model.model import load
    from protopoint.pictures import save_picture
    from protopoint.products.rasters import make_rasters
    from protopoint.products.report import hillshade

    town, model = make_town(), load("aerial", device)
    # The true labels are set aside: the crane's would otherwise be kept, as a class that the model lacks.
    result = replace(model.segment(replace(town, label=None, instance=None)), input_class=town.label)
    io.write(labelled, replace(town, instance=None), result, overwrite=overwrite)
    save_picture(
        picture, town, result, title="A simulated town, labelled by the bundled aerial model", overwrite=overwrite
    )

    assert town.label is not None
    known, crane = model.classes.encode(town.label) >= 0, town.label == CRANE
    right = np.mean(result.nearest_class[known] == town.label[known])
    out.print(f"Labelled {len(town):,} points, {right:.1%} of them rightly.")
    out.print(
        f"The model was never taught the town's crane, and marks {result.unknown[crane].mean():.0%} of it unknown."
    )

    write_objects(objects, town, result, overwrite)
    trees = object_table(town, result).filter(pl.col("crown_area") > 0).sort("height", descending=True)
    out.print(f"It found {len(trees)} trees. The tallest, in metres:\n      x      y height  crown")
    for sizes in trees.select("top_x", "top_y", "height", "crown_diameter").head(5).rows():
        out.print("".join(f"{size:7.1f}" for size in sizes))
    out.print(f"Wrote {labelled}, {picture} and {objects}.")
    try:
        dtm = make_rasters(town, result).dtm
    except ProtopointError as error:  # an install without the geo extra
        out.print(f"No hillshade: {error}")
    else:
        with whole_file(terrain, overwrite) as draft:
            shade = hillshade(dtm.values, dtm.transform[0], dtm.transform[0])
            Image.fromarray((255 * shade).astype(np.uint8)).save(draft)
        out.print(f"The terrain under the town is in {terrain}.")
    out.print(f"Next: protopoint view {labelled}")
