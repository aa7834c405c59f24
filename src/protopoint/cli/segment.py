import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from protopoint.cli import options as o
from protopoint.cli.console import notes, out, print_facts, progress_bars
from protopoint.errors import SettingError

if TYPE_CHECKING:
    from protopoint.io import ReadOptions
    from protopoint.survey.summary import RunSummary


@o.reads_clouds
def segment(
    inputs: Annotated[list[Path], Argument(metavar="IN...", help="Files, folders of them, or one ROS bag.")],
    output: Annotated[
        Path | None,
        Option(
            "-o",
            "--output",
            metavar="OUT",
            help="For one file, a file whose suffix picks the format. Otherwise a folder."
            " Not needed with a raster, --objects or --report.",
        ),
    ] = None,
    model: o.Model = None,
    objects: Annotated[
        Path | None, Option(metavar="FILE", help="Also list the objects, as .gpkg, .csv or .geojson.")
    ] = None,
    dtm: Annotated[Path | None, Option(metavar="FILE", help="Also write the terrain, as GeoTIFF.")] = None,
    dsm: Annotated[Path | None, Option(metavar="FILE", help="Also write the surface, as GeoTIFF.")] = None,
    chm: Annotated[Path | None, Option(metavar="FILE", help="Also write the canopy's height, as GeoTIFF.")] = None,
    resolution: Annotated[
        float | None, Option(metavar="METRES", help="Side of a raster's pixel. Default: from the density.")
    ] = None,
    height: Annotated[bool, Option("--height", help="Add the field height_above_ground.")] = False,
    report: Annotated[Path | None, Option(metavar="FILE", help="Also write a check of the delivery, as .html.")] = None,
    clearance: Annotated[
        float | None,
        Option(metavar="METRES", help="Add the field wire_distance up to this, and list what is that close to a wire."),
    ] = None,
    codes: Annotated[
        str | None, Option(metavar="asprs", help="Write the nearest ASPRS code for each class, as LAS tools expect.")
    ] = None,
    false_alarm: o.FalseAlarm = None,
    unknown_method: o.UnknownMethod = None,
    vegetation_heights: Annotated[
        str | None, Option(metavar="METRES", help="Where low, medium and high vegetation meet, such as 0.5,1.5.")
    ] = None,
    keep_classes: Annotated[
        str | None, Option(metavar="CODES", help="Points with these input classes keep them, such as 2,9.")
    ] = None,
    only_unclassified: Annotated[
        bool, Option("--only-unclassified", help="Every point that has a class keeps it.")
    ] = False,
    freeze: Annotated[
        str | None, Option(metavar="CODES", help="These input classes neither lose points nor gain them, such as 2,9.")
    ] = None,
    separate: Annotated[
        bool, Option("--separate", help="Overlapping files are repeat surveys of one place, not parts of one cloud.")
    ] = False,
    tile_size: o.TileSize = None,
    votes: o.Votes = 1,
    split: o.Split = None,
    submission: Annotated[
        str | None,
        Option(
            metavar="KIND",
            help="Write a benchmark server's layout: semantickitti-semantic, semantickitti-panoptic,"
            " scannet-semantic or scannet-instance.",
        ),
    ] = None,
    overwrite: o.Overwrite = False,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Spread the files over a Ray cluster; 'local' starts one here.")
    ] = None,
    device: o.Device = "auto",
    *,
    options: "ReadOptions",
) -> None:
    """Label every point with a class and an object. A folder's tiles and strips are one survey; a rerun carries on.

    \b
    protopoint segment tile.laz -o labelled.laz --objects objects.csv
    protopoint segment survey/ -o labelled/ --model site.safetensors
    protopoint segment survey/ --freeze 2,9 --dtm dtm.tif --chm chm.tif --report qa.html
    protopoint segment corridor/ --objects line.gpkg --clearance 5
    protopoint segment drive.mcap -o labelled.mcap
    """
    kept, frozen = _codes("--keep-classes", keep_classes), _codes("--freeze", freeze)
    heights = None if vegetation_heights is None else _two_heights(vegetation_heights)
    from protopoint.pipeline import segment_files

    with progress_bars() as progress:
        summary = segment_files(
            inputs,
            output,
            model,
            objects=objects,
            dtm=dtm,
            dsm=dsm,
            chm=chm,
            resolution=resolution,
            height=height,
            report=report,
            clearance=clearance,
            codes=codes and codes.lower(),
            false_alarm=false_alarm,
            unknown_method=unknown_method,
            tile_size=tile_size,
            votes=votes,
            vegetation_heights=heights,
            keep_classes=kept,
            freeze=frozen,
            only_unclassified=only_unclassified,
            separate=separate,
            split=split,
            submission=submission,
            overwrite=overwrite,
            ray=ray,
            device=device,
            options=options,
            progress=progress,
        )
    _print_summary(summary, output or inputs[0], objects)
    if summary.points and (others := [str(path) for path in (dtm, dsm, chm, report) if path]):
        out.print(f"Wrote {', '.join(others)}")
    for message in summary.failed.values():
        notes.print(f"Error: {message}")
    if summary.failed:
        raise Exit(1)


def _codes(option: str, text: str | None) -> list[int]:
    codes = (text or "").replace(",", " ").split()
    if not all(code.isdecimal() and len(code) < 10 for code in codes):
        raise SettingError(f"{option} takes class codes, such as 2,9, not {text!r}")
    return list(map(int, codes))


def _two_heights(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.replace(",", " ").split())
    except ValueError:
        raise SettingError(f"--vegetation-heights takes two heights in metres, such as 0.5,1.5, not {text!r}") from None
    return low, high


def _print_summary(summary: "RunSummary", output: Path, objects: Path | None) -> None:
    files = {"written": summary.written, "already finished": summary.skipped, "failed": summary.failed}
    counts = ", ".join(f"{len(paths):,} {state}" for state, paths in files.items() if paths)
    alone = not counts or [path.absolute() for path in summary.written] == [output.absolute()]
    which = "" if alone else f" (files: {counts})"
    out.print(f"{output}: {summary.points:,} points in {time.monotonic() - o.STARTED:.1f} s{which}")
    if not summary.points:
        return
    others = summary.points - summary.classes.total() - summary.unknown - summary.ignored
    shares = {name: count for name, count in summary.classes.items() if count} | {"(unknown)": summary.unknown}
    shares |= {"(ignored)": summary.ignored} if summary.ignored else {}
    shares |= {"(other classes)": others} if others else {}
    facts: dict[str, object] = {f"  {name}": f"{count / summary.points:6.1%}" for name, count in shares.items()}
    print_facts(facts)
    out.print(f"Objects: {summary.objects:,}" + (f", listed in {objects}" if objects else ""))
