"""Everything that an evaluation found."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydantic import BaseModel, Field, InstanceOf

from protopoint import metrics
from protopoint.classes import ClassSet
from protopoint.io.atomic import whole_file

if TYPE_CHECKING:
    from rich.console import RenderableType


class ScanScores(BaseModel):
    name: str
    points: int
    oa: float | None
    miou: float | None
    false_alarm: float | None


@dataclass(frozen=True)
class Sample:
    """A scan's points, thinned for a picture."""

    scores: ScanScores
    xyz: np.ndarray = field(compare=False)
    truth: np.ndarray = field(compare=False)  # class indices
    predicted: np.ndarray = field(compare=False)


class Scores(
    metrics.CoverageScores,
    metrics.ObjectPrecisionScores,
    metrics.PanopticScores,
    metrics.TerrainScores,
    metrics.CalibrationScores,
    metrics.OpenSetScores,
    metrics.SemanticScores,
):
    """Percentages, but for the terrain's errors in metres. None where the data can't give a score."""

    classes: ClassSet
    scans: list[ScanScores]
    worst: list[InstanceOf[Sample]] = Field(default=[], exclude=True)

    def to_json(self) -> str:
        return self.model_dump_json(indent=2)

    def write_json(self, path: str | Path, overwrite: bool = False) -> None:
        with whole_file(path, overwrite) as temporary:
            temporary.write_text(self.to_json() + "\n", encoding="utf-8")

    def __rich__(self) -> RenderableType:
        """`rich.print(scores)` shows the tables."""
        from protopoint.evaluation.tables import for_terminal

        return for_terminal(self)

    def __repr_args__(self) -> list[tuple[str, float]]:
        return [(name, round(value, 3)) for name, value in self if isinstance(value, int | float)]
