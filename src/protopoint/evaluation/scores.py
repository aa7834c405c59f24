"""Everything that an evaluation found, and its tables for the terminal and the report."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field, InstanceOf

from protopoint import metrics
from protopoint.io.atomic import whole_file
from protopoint.support.safe_text import printable
from protopoint.vocabulary.classes import ClassSet

if TYPE_CHECKING:
    from rich.console import RenderableType

_SUMMARY = {
    "Classes as delivered": {"miou": "mIoU", "macc": "mAcc", "oa": "OA"},
    "Nearest class": {
        "closed_set_miou": "closed-set mIoU", "closed_set_oa": "OA", "calibration_error": "calibration error",
    },
    "Unknown points": {
        "auroc": "AUROC", "aupr": "AUPR", "average_precision": "average precision",
        "fpr95": "FPR at 95% recall", "false_alarm": "false alarms", "unknown_recall": "unseen found",
    },
    "Terrain": {
        "terrain_rmse": "RMSE (m)", "terrain_mae": "mean error (m)", "terrain_within_20cm": "within 20 cm",
    },
    "Panoptic": {
        "pq": "PQ", "sq": "SQ", "rq": "RQ", "pq_dagger": "PQ-dagger", "pq_things": "PQ things",
        "pq_stuff": "PQ stuff",
    },
    "Objects": {
        "map": "mAP", "ap50": "AP50", "ap25": "AP25", "mcov": "mCov", "mwcov": "mWCov", "mprec": "mPrec",
        "mrec": "mRec",
    },
}  # fmt: skip
_COMPARED = ("miou", "oa", "closed_set_miou", "auroc", "aupr", "unknown_recall", "pq", "map", "mcov")
_PER_CLASS = {"iou": "IoU", "precision": "precision", "recall": "recall", "class_pq": "PQ", "class_ap50": "AP50"}


@dataclass(frozen=True)
class Table:
    title: str
    headers: list[str]
    rows: list[list[str]]
    note: str = ""


def number(value: float | None, decimals: int = 1) -> str:
    return "-" if value is None else f"{value:.{decimals}f}"


@dataclass(frozen=True)
class ScanScores:
    name: str
    points: int
    classes: list[str]  # in its truth: those that its mIoU is over
    oa: float | None
    miou: float | None
    false_alarm: float | None


@dataclass(frozen=True)
class ScanSample:
    """A scan's points, thinned for a picture."""

    scores: ScanScores
    number: int  # its place among the scans
    xyz: np.ndarray = field(compare=False)
    truth: np.ndarray = field(compare=False)  # class indices
    predicted: np.ndarray = field(compare=False)
    verdicts: np.ndarray = field(compare=False)  # right, wrong or not scored
    marked_unknown: np.ndarray | None = field(compare=False)
    true_objects: np.ndarray | None = field(compare=False)  # 0 for none
    predicted_objects: np.ndarray | None = field(compare=False)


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
    # Of `nearest_class`, where no point is unknown, as papers report. The others are of the class delivered.
    closed_set_miou: float | None = None
    closed_set_oa: float | None = None
    closed_set_iou: dict[str, float | None] = Field(default={})
    scans: list[ScanScores]
    worst: list[InstanceOf[ScanSample]] = Field(default=[], exclude=True)
    most_unseen: InstanceOf[ScanSample] | None = Field(default=None, exclude=True)

    @property
    def pictured(self) -> dict[int, ScanSample]:
        """By number, the scans that a report shows."""
        return {sample.number: sample for sample in [*self.worst, self.most_unseen] if sample}

    def write_json(self, path: str | Path, overwrite: bool = False) -> None:
        with whole_file(path, overwrite) as temporary:
            temporary.write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")

    def totals(self) -> list[Table]:
        """A table of one row for each group of scores that the data gives. Its note says what they are over."""
        ground, unseen = self.classes.ground, ", ".join(map(str, self.classes.unseen))
        over = {
            "Classes as delivered": f"{_scored(self.iou)}; a point marked unknown is wrong",
            "Nearest class": "the same classes, with no point marked unknown, as papers report",
            "Unknown points": "the same classes" + (f", against the unseen codes {unseen}" if unseen else ""),
            "Terrain": "" if ground is None else printable(self.classes.names[ground]),
            "Panoptic": _scored(self.class_pq),
            "Objects": f"the thing classes present, of {printable(', '.join(self.classes.things))}",
        }
        tables = []
        for title, labels in _SUMMARY.items():
            values = {label: value for name, label in labels.items() if (value := getattr(self, name)) is not None}
            if values:
                row = [number(value, 3 if label.endswith("(m)") else 1) for label, value in values.items()]
                tables.append(Table(title, list(values), [row], f"Over {over[title]}."))
        return tables

    def per_class(self) -> Table:
        columns = {label: values for name, label in _PER_CLASS.items() if (values := getattr(self, name))}
        rows = [
            [printable(name), f"{sum(counts):,}", *(number(values[name]) for values in columns.values())]
            for name, counts in zip(self.classes.names, self.confusion, strict=True)
        ]
        note = ""
        if None in self.iou.values():
            note = "Means leave out the classes that the truth lacks."
            note += f" With those as 0, as on SemanticKITTI, mIoU is {number(self.miou_all_classes)}"
            note += "." if self.pq is None else f" and PQ is {number(self.pq_all_classes)}."
        if wrong := sum(self.ruled_out):
            note += f" {wrong:,} points were called a class that their label rules out, and are its false positives."
        return Table("Per class", ["class", "points", *columns], rows, note.strip())

    def per_scan(self, most: int) -> Table:
        scans = sorted((scan for scan in self.scans if scan.points), key=lambda scan: scan.miou or 0)
        rows = [
            [printable(scan.name), f"{scan.points:,}", *map(number, (scan.miou, scan.oa, scan.false_alarm))]
            for scan in scans[:most]
        ]
        title = "Per scan" if len(scans) <= most else f"The worst {most} of {len(scans):,} scans"
        note = "Each is over the classes in that scan's truth, as delivered."
        return Table(title, ["scan", "points", "mIoU", "OA", "false alarms"], rows, note)

    def __rich__(self) -> RenderableType:
        """`rich.print(scores)` shows the tables."""
        from rich import box, console, table, text

        shown: list[RenderableType] = []
        for source in [self.per_class(), *([self.per_scan(5)] if len(self.scans) > 1 else [])]:
            grid = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for index, header in enumerate(source.headers):
                grid.add_column(header, justify="right" if index else "left", overflow="fold")
            for row in source.rows:
                grid.add_row(*map(text.Text, row))  # Text, so that brackets in a name are no markup
            note = [text.Text(source.note, "dim")] if source.note else []
            shown += [text.Text(source.title, "bold"), grid, *note, ""]

        lines = table.Table.grid(padding=(0, 2))
        for group in self.totals():
            pairs = zip(group.headers, group.rows[0], strict=True)
            figures = [text.Text.assemble(f"{label} ", (value, "bold")) for label, value in pairs]
            lines.add_row(text.Text(group.title, "bold"), text.Text(", ").join(figures))
            lines.add_row("", text.Text(group.note, "dim"))
        return console.Group(*shown, lines)

    def __repr_args__(self) -> list[tuple[str, float]]:
        return [(name, round(value, 3)) for name, value in self if isinstance(value, int | float)]


def comparison(methods: Mapping[str, Scores]) -> Table:
    """A row for each method, with the main scores that any of them has."""
    labels = {name: label for group in _SUMMARY.values() for name, label in group.items()}
    names = [name for name in _COMPARED if any(getattr(scores, name) is not None for scores in methods.values())]
    rows = [
        [printable(method), *(number(getattr(scores, name)) for name in names)] for method, scores in methods.items()
    ]
    return Table("Methods", ["method", *(labels[name] for name in names)], rows)


def _scored(by_class: dict[str, float | None]) -> str:
    return printable(", ".join(name for name, value in by_class.items() if value is not None))
