"""Draws the guides' pictures in docs/images. Only open and simulated scans may appear in them."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from matplotlib.figure import Figure
from PIL import Image

import protopoint as pp
from protopoint.demo.scenes import SCENES
from protopoint.demo.town import CRANE, make_town
from protopoint.pictures import draw_result, palette
from protopoint.products.parts import object_parts
from protopoint.products.rasters import Raster
from protopoint.products.report import hillshade
from protopoint.products.table import join_parts
from protopoint.simulation import simulate

IMAGES = Path(__file__).parents[1] / "docs/images"
VILLAGE = "aerial/val/ign_village_0563_6449.laz"  # IGN, Lidar HD (Etalab 2.0)
CORRIDOR = "world/train/netherlands_powerline_07cz2_pylon.laz"  # AHN4 (CC0)
PROTOTYPES = ["chair", "sofa", "table", "bookcase", "bed", "toilet", "door", "stairs"]


def draw(name: str, panels: dict[str, Raster], outlines=(), tops=None) -> None:
    figure = Figure((max(4.2 * len(panels), 7), 4.3 if len(panels) > 1 else 6.4), layout="constrained")
    for panel, (title, raster) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        (pixel, _, west, _, _, north), (rows, columns) = raster.transform, raster.values.shape
        extent = west, west + columns * pixel, north - rows * pixel, north
        if title == "--chm":
            figure.colorbar(panel.imshow(raster.values, cmap="YlGn", extent=extent), label="m", shrink=0.8)
        else:
            shade = np.where(np.isnan(raster.values), np.nan, hillshade(raster.values, pixel, pixel))
            panel.imshow(shade, cmap="gray", vmin=0, vmax=1, extent=extent)
        for ring in shapely.get_rings(shapely.get_parts(outlines)):
            panel.plot(*ring.xy, color="crimson", linewidth=1)
        if tops is not None:
            panel.plot(*tops, "k.", markersize=2)
        panel.set_title(title if len(panels) > 1 else "", family="monospace")
        panel.set_axis_off()
    figure.savefig(IMAGES / name, dpi=100, pil_kwargs={"quality": 88})


def bare(cloud: pp.PointCloud) -> pp.PointCloud:
    return replace(cloud, label=None, instance=None, fields={})


def side_by_side(name: str, *pictures: Image.Image) -> None:
    page = Image.new("RGB", (sum(one.width for one in pictures), max(one.height for one in pictures)), palette.PAPER)
    left = 0
    for picture in pictures:
        page.paste(picture, (left, 0))
        left += picture.width
    page.save(IMAGES / name, quality=88, subsampling=0)


def outlined(cloud: pp.PointCloud, result: pp.Result):
    return join_parts([object_parts(cloud, result)], outlines=True)


def plain_panel(width: float, height: float):
    panel = Figure((width, height), layout="constrained").subplots()
    panel.set_aspect("equal")
    panel.set_axis_off()
    return panel


def save(panel, name: str) -> None:
    panel.figure.savefig(IMAGES / name, dpi=100, pil_kwargs={"quality": 88})


def surveys(data: Path) -> None:
    cloud, model = bare(pp.read(data / VILLAGE)), pp.load("aerial")
    result = model.segment(cloud)
    side_by_side("survey.jpg", draw_result(cloud, result, size=(1400, 600), elevation=24))
    roofs = np.flatnonzero((result.label == 6) & (result.confidence > 95))
    side_by_side("why.jpg", model.explain(cloud, roofs[len(roofs) // 2]).draw())
    dtm, dsm, chm = pp.make_rasters(cloud, result)
    table, outlines = outlined(cloud, result)
    buildings, trees = (table["form"].eq_missing(form).to_numpy() for form in ("building", "tree"))
    draw("rasters.jpg", {"--dsm": dsm, "--dtm": dtm, "--chm": chm})
    draw("buildings.jpg", {"--dsm": dsm}, outlines[buildings])
    draw("trees.jpg", {"--chm": chm}, outlines[trees], table.filter(trees).select("top_x", "top_y").to_numpy().T)


def power_lines(data: Path) -> None:
    cloud = bare(pp.read(data / CORRIDOR))
    result = pp.load("aerial").segment(cloud, clearance=15)
    longest, panel = max(result.conductors, key=lambda conductor: conductor.span), plain_panel(11, 3.4)
    along, aside, _ = longest.offsets(cloud.xyz)
    shown = np.abs(aside) < 22
    is_near = np.isfinite(result.wire_distance) & ~np.isin(result.label, (14, 15))
    panel.scatter(along[shown], cloud.xyz[shown, 2], s=0.6, c="0.6", linewidths=0)
    dots = panel.scatter(along[is_near], cloud.xyz[is_near, 2], s=1.5, c=result.wire_distance[is_near], cmap="autumn")
    for line in (conductor.line(2.0) for conductor in result.conductors):
        panel.plot(longest.offsets(line)[0], line[:, 2], linewidth=0.9)
    panel.figure.colorbar(dots, label="wire_distance, m", shrink=0.7)
    save(panel, "power-lines.jpg")


def street_from_above(name: str, seed: int, scanner: str, on_terrain: bool) -> None:
    cloud = bare(simulate("street", seed, world="town", scanner=scanner))
    result, panel = pp.load("street").segment(cloud), plain_panel(10, 5.2)
    if on_terrain:
        dtm = pp.make_rasters(cloud, result).dtm
        (pixel, _, west, _, _, north), (rows, columns) = dtm.transform, dtm.values.shape
        shade = np.where(np.isnan(dtm.values), np.nan, hillshade(3 * dtm.values, pixel, pixel))
        panel.imshow(
            shade, cmap="gray", vmin=-0.4, vmax=1, extent=(west, west + columns * pixel, north - rows * pixel, north)
        )
    shown = result.instance > 0 if on_terrain else slice(None)
    colours = palette.label_colours(result.label, result.classes)[shown] / 255
    panel.scatter(*cloud.xyz[shown, :2].T, s=0.7, c=colours, linewidths=0)
    table, boxes = outlined(cloud, result)
    for box, is_unknown in zip(boxes, table["class"] == "unknown", strict=True):
        panel.plot(*box.exterior.xy, color="purple" if is_unknown else "black", linewidth=0.9)
    if on_terrain:
        panel.plot(*table.filter(form="pole").select("base_x", "base_y").to_numpy().T, "r+", markersize=9)
    panel.set(xlim=(-22, 22), ylim=(-11.5, 11.5))
    save(panel, name)


def demo_scene(kind: str) -> None:
    scene = SCENES[kind]
    side_by_side(f"{scene.name}.jpg", scene.picture(*scene.labelled_by(pp.load(kind)), "", (1200, 660)))


def streets(data: Path) -> None:
    demo_scene("street")
    street_from_above("inventory.jpg", 5, "profiler", on_terrain=True)
    street_from_above("robots.jpg", 2, "64-blocks", on_terrain=False)


def rooms(data: Path) -> None:
    demo_scene("indoor")
    model, figure = pp.load("indoor"), Figure((10, 5.4), layout="constrained", facecolor=np.divide(palette.PAPER, 255))
    colours = dict(zip(model.classes.names, palette.class_colours(model.classes), strict=True))
    for panel, name in zip(figure.subplots(2, 4).flat, PROTOTYPES, strict=True):
        number, exemplar = next((n, one) for n, one in enumerate(model.exemplars()) if one.class_name == name)
        panel.imshow(exemplar.draw(colours[name], (260, 260)))
        panel.set_title(f"P{number}: {name}")
        panel.set_axis_off()
    figure.savefig(IMAGES / "prototypes.jpg", dpi=100, pil_kwargs={"quality": 88})


def teaching(data: Path) -> None:
    """The crane of one town is taught, and another town is shown."""
    model, lesson, other = pp.load("aerial"), make_town(0, 60), bare(make_town(1, 60))
    taught = model.teach(bare(lesson), lesson.label == CRANE, "crane", 64)
    models = {"The ready model": model, "After it was taught a crane in another town": taught}
    panels = [draw_result(other, one.segment(other), title, (700, 520)) for title, one in models.items()]
    side_by_side("taught.jpg", *panels)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (surveys, power_lines, streets, rooms, teaching)}
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("data", type=Path, help="the folder with aerial/ and world/")
    options.add_argument("--only", nargs="+", choices=jobs, default=jobs)
    args = options.parse_args()
    for name in args.only:
        jobs[name](args.data)
