"""What the demo shows of each kind of scan."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from protopoint.demo.town import make_town
from protopoint.pictures.poster import draw_result
from protopoint.simulation import simulate
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

if TYPE_CHECKING:
    from PIL.Image import Image

    from protopoint.model.model import Model


@dataclass(frozen=True)
class DemoScene:
    name: str
    make: Callable[[], PointCloud]
    reach: float = np.inf  # metres from the middle that its picture shows
    cut_at: float = np.inf  # metres above the lowest points; a ceiling would hide the room
    elevation: float = 34.0  # of the view, in degrees

    def labelled_by(self, model: Model) -> tuple[PointCloud, Result]:
        """The true labels are set aside meanwhile: those of a class that the model lacks would be kept."""
        cloud = replace(self.make(), instance=None, fields={})
        return cloud, replace(model.segment(replace(cloud, label=None)), input_class=cloud.label)

    def picture(self, cloud: PointCloud, result: Result, title: str, size: tuple[int, int] = (1600, 960)) -> Image:
        xyz = cloud.metres()
        shown = np.abs(xyz - np.median(xyz, axis=0))[:, :2].max(axis=1) < self.reach
        shown &= xyz[:, 2] < np.quantile(xyz[:, 2], 0.01) + self.cut_at
        return draw_result(cloud.select(shown), result.select(shown), title, size, self.elevation)


SCENES = {
    "aerial": DemoScene("town", make_town),
    "street": DemoScene(
        "street",
        partial(simulate, "street", 7, world="town", scanner="built-up", sees_carrier=False),
        reach=22,
        elevation=45,
    ),
    "indoor": DemoScene(
        "room", partial(simulate, "indoor", 8, world="living-room", scanner="fused", rooms=1), cut_at=2, elevation=52
    ),
}
