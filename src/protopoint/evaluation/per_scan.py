"""APF's Eq. 13 as published, for evaluation only: a point's score then depends on the rest of its scan."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from protopoint.classes import ClassSet
from protopoint.cloud import PointCloud
from protopoint.model.model import Model
from protopoint.result import Result


@dataclass(frozen=True)
class PerScanApf:
    model: Model

    @property
    def classes(self) -> ClassSet:
        return self.model.classes

    def segment(self, cloud: PointCloud, **options: Any) -> Result:
        options["unknown_method"] = "apf"
        result = self.model.segment(cloud, **options)
        sums = 1 - result.unknown_score  # over the calibrated divisor, which cancels
        return replace(result, unknown_score=1 - sums / np.fmax.reduce(sums, initial=1e-30))
