"""Draws the guides' pictures in docs/images, from simulated scans: python benchmarks/guide_pictures.py [NAME...]"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from matplotlib.figure import Figure

import protopoint as pp
from protopoint.pictures import palette, save_picture
from protopoint.products.parts import object_parts
from protopoint.products.rasters import Raster
from protopoint.products.report import hillshade
from protopoint.products.table import join_parts
from protopoint.simulation import simulate

IMAGES = Path(__file__).parents[1] / "docs/images"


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


def bare(kind: str, seed: int, **choices) -> pp.PointCloud:
    return replace(simulate(kind, seed, **choices), label=None, instance=None, fields={})


def outlined(cloud: pp.PointCloud, result: pp.Result):
    return join_parts([object_parts(cloud, result)], outlines=True)


def plain_panel(width: float, height: float):
    panel = Figure((width, height), layout="constrained").subplots()
    panel.set_aspect("equal")
    panel.set_axis_off()
    return panel


def save(panel, name: str) -> None:
    panel.figure.savefig(IMAGES / name, dpi=100, pil_kwargs={"quality": 88})


def surveys() -> None:
    cloud = bare("aerial", 4, world="suburb", scanner="linear", size=160, density=12, faults=())
    result = pp.load("aerial").segment(cloud)
    title = "A simulated suburb, labelled by the aerial model"
    save_picture(IMAGES / "aerial.png", cloud, result, title=title, overwrite=True)
    dtm, dsm, chm = pp.make_rasters(cloud, result)
    table, outlines = outlined(cloud, result)
    buildings, trees = (table["form"].eq_missing(form).to_numpy() for form in ("building", "tree"))
    draw("rasters.jpg", {"--dsm": dsm, "--dtm": dtm, "--chm": chm})
    draw("buildings.jpg", {"--dsm": dsm}, outlines[buildings])
    draw("trees.jpg", {"--chm": chm}, outlines[trees], table.filter(trees).select("top_x", "top_y").to_numpy().T)


def power_lines() -> None:
    cloud = bare("aerial", 3, world="corridor", scanner="linear", size=260, density=8, faults=(), gaps=False)
    result = pp.load("aerial").segment(cloud, clearance=12)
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
    cloud = bare("street", seed, world="town", scanner=scanner)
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


def streets() -> None:
    street_from_above("inventory.jpg", 5, "profiler", on_terrain=True)
    street_from_above("robots.jpg", 2, "64-blocks", on_terrain=False)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (surveys, power_lines, streets)}
    for name in sys.argv[1:] or jobs:
        jobs[name]()
