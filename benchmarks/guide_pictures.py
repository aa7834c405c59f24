"""Draws the guides' pictures in docs/images, from a simulated scan: python benchmarks/guide_pictures.py [MODEL]"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from matplotlib.figure import Figure

import protopoint as pp
from protopoint.pictures import save_picture
from protopoint.products.rasters import Raster
from protopoint.products.report import hillshade
from protopoint.products.table import join_parts, object_parts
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


cloud = replace(
    simulate("aerial", 4, world="suburb", scanner="linear", size=160, density=12, faults=()), label=None, instance=None
)
result = pp.load(*sys.argv[1:]).segment(cloud)
save_picture(
    IMAGES / "aerial.png", cloud, result, title="A simulated suburb, labelled by the aerial model", overwrite=True
)
dtm, dsm, chm = pp.make_rasters(cloud, result)
table, outlines = join_parts([object_parts(cloud, result, outlines=True)], outlines=True)
buildings, trees = (table["form"].eq_missing(form).to_numpy() for form in ("building", "tree"))
draw("rasters.jpg", {"--dsm": dsm, "--dtm": dtm, "--chm": chm})
draw("buildings.jpg", {"--dsm": dsm}, outlines[buildings])
draw("trees.jpg", {"--chm": chm}, outlines[trees], table.filter(trees).select("top_x", "top_y").to_numpy().T)
