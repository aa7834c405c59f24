"""One model's answers for the scan, in the forms that the page asks for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from protopoint.cloud import PointCloud
from protopoint.instances.table import UNKNOWN_NAME, object_table
from protopoint.pictures.palette import hex_colour, index_colours
from protopoint.result import Result

_LISTED_OBJECTS = 100


@dataclass
class Labelling:
    result: Result  # the model's own answers: no input label is kept
    threshold: float  # of the unknown score

    @cached_property
    def kinds(self) -> np.ndarray:
        """Each point's row in the legend: its class's index, or one more for unknown."""
        classes = self.result.classes
        index = classes.encode(self.result.class_code)
        index[index < 0] = len(classes)
        return index

    @cached_property
    def unknown(self) -> np.ndarray:
        return self.kinds == len(self.result.classes)

    @cached_property
    def colours(self) -> np.ndarray:
        """By kind."""
        return index_colours(self.result.classes)[:-1]

    @cached_property
    def legend(self) -> list[dict[str, Any]]:
        classes = self.result.classes
        names, codes = (*classes.names, UNKNOWN_NAME), (*classes.codes, classes.unknown_code)
        counts = np.bincount(self.kinds, minlength=len(names)).tolist()
        return [
            {"name": name, "code": code, "colour": hex_colour(colour), "count": count}
            for name, code, colour, count in zip(names, codes, self.colours, counts, strict=True)
        ]

    def unknown_objects(self, metres: np.ndarray, origin: np.ndarray) -> dict[str, Any]:
        """How many there are, and the least familiar, with their boxes in the page's coordinates."""
        rows = np.flatnonzero(self.unknown & (self.result.instance > 0))
        if not len(rows):
            return {"count": 0, "listed": []}
        table = object_table(PointCloud(metres.take(rows, axis=0) - origin), self.result.select(rows))
        listed = [
            {name: row[name] for name in ("id", "points", "nearest_class", "unknown_score")}
            | {"box": [[row[f"{end}_{axis}"] for axis in "xyz"] for end in ("min", "max")]}
            for row in table.head(_LISTED_OBJECTS).iter_rows(named=True)
        ]
        return {"count": len(table), "listed": listed}
