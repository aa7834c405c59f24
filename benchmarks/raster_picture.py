"""Draws docs/images/rasters.jpg: the rasters of a simulated scan, reclassified on its true ground."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import protopoint as pp
from protopoint.products.report import hillshade
from protopoint.simulation import simulate

cloud = replace(simulate("aerial", 4, world="suburb", size=160, density=12), instance=None)
dtm, dsm, chm = pp.make_rasters(cloud, pp.load(*sys.argv[1:]).segment(cloud, freeze=(2, 9)))
figure, pixel = Figure((12.6, 4.3), layout="constrained"), dtm.transform[0]
for panel, (title, raster) in zip(
    figure.subplots(1, 3), {"--dsm": dsm, "--dtm": dtm, "--chm": chm}.items(), strict=True
):
    if raster is chm:
        figure.colorbar(panel.imshow(chm.values, cmap="YlGn"), label="m", shrink=0.8)
    else:
        shade = np.where(np.isnan(raster.values), np.nan, hillshade(raster.values, pixel, pixel))
        panel.imshow(shade, cmap="gray", vmin=0, vmax=1)
    panel.set_title(title, family="monospace")
    panel.set_axis_off()
figure.savefig(Path(__file__).parents[1] / "docs/images/rasters.jpg", dpi=100, pil_kwargs={"quality": 88})
