from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from protopoint.cli import options as o
from protopoint.cli.console import out
from protopoint.errors import ProtopointError

if TYPE_CHECKING:
    import polars as pl

    from protopoint.vocabulary.cloud import PointCloud
    from protopoint.vocabulary.result import Result


def demo(
    kind: Annotated[str, Argument(metavar="[KIND]", help="aerial, street or indoor.")] = "aerial",
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="Where the files go.")] = Path(
        "protopoint-demo"
    ),
    overwrite: o.Overwrite = False,
    device: o.Device = "auto",
    threads: o.Threads = None,
) -> None:
    """Label a simulated town, street or room. It writes the cloud, a picture and a table of the objects.

    \b
    protopoint demo
    protopoint demo indoor
    """
    o.use_threads(threads)
    import numpy as np

    from protopoint import io
    from protopoint.demo.scenes import SCENES
    from protopoint.io.atomic import whole_file
    from protopoint.products.export import write_objects
    from protopoint.simulation.lookup import named

    scene, from_the_air = named(SCENES, kind, "kind of scan"), kind == "aerial"
    labelled, picture, terrain = (output / name for name in (f"{scene.name}.laz", f"{scene.name}.png", "hillshade.png"))
    objects = output / ("objects.csv" if from_the_air else f"{scene.name}-objects.csv")
    o.guard([labelled, picture, objects, terrain if from_the_air else None], overwrite, kind)

    cloud, result = scene.labelled_by(model := o.model_for([], kind, device))
    io.write(labelled, cloud, result, overwrite=overwrite)
    title = f"A simulated {scene.name}, labelled by the ready {kind} model"
    with whole_file(picture, overwrite) as draft:
        scene.picture(cloud, result, title).save(draft, "PNG")
    table = write_objects(objects, cloud, result, overwrite)

    truth, found = (model.classes.encode(np.asarray(codes)) for codes in (cloud.label, result.nearest_class))
    right = (found == truth)[truth >= 0]
    out.print(f"Labelled {len(cloud):,} points, {right.sum() / max(len(right), 1):.1%} of them rightly.")
    if from_the_air:
        _tell_of_the_town(cloud, result, table)
        _write_hillshade(terrain, cloud, result, overwrite)
    else:
        counts = table["class"].value_counts(sort=True).rows()
        out.print(f"Objects: {', '.join(f'{count} {name}' for name, count in counts) or 'none'}.")
    out.print(f"Wrote {labelled}, {picture} and {objects}.")
    out.print(f"Next: protopoint view {labelled}")


def _tell_of_the_town(town: "PointCloud", result: "Result", objects: "pl.DataFrame") -> None:
    from protopoint.demo.town import CRANE

    marked = result.unknown[town.label == CRANE].mean()
    out.print(f"The model was never taught the town's crane, and marks {marked:.0%} of it unknown.")
    trees = objects.filter(objects["crown_area"] > 0).sort("height", descending=True)
    out.print(f"It found {len(trees)} trees. The tallest, in metres:\n      x      y height  crown")
    for sizes in trees.select("top_x", "top_y", "height", "crown_diameter").head(5).rows():
        out.print("".join(f"{size:7.1f}" for size in sizes))


def _write_hillshade(path: Path, town: "PointCloud", result: "Result", overwrite: bool) -> None:
    from PIL import Image

    from protopoint.io.atomic import whole_file
    from protopoint.products.rasters import make_rasters
    from protopoint.products.report import hillshade

    try:
        dtm = make_rasters(town, result).dtm
    except ProtopointError as error:  # an install without the geo extra
        out.print(f"No hillshade: {error}")
        return
    with whole_file(path, overwrite) as draft:
        Image.fromarray((255 * hillshade(dtm.values, dtm.transform[0], dtm.transform[0])).astype("uint8")).save(draft)
    out.print(f"The terrain under the town is in {path}.")
