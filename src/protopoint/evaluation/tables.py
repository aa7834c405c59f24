"""The scores as tables of text, for the terminal and the report alike."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from protopoint.evaluation.scores import Scores
from protopoint.safe_text import printable

if TYPE_CHECKING:
    from rich.console import RenderableType

_SUMMARY = {
    "Classes": {"miou": "mIoU", "macc": "mAcc", "oa": "OA", "calibration_error": "calibration error"},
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
_PER_CLASS = {"iou": "IoU", "precision": "precision", "recall": "recall", "class_pq": "PQ", "class_ap50": "AP50"}


@dataclass(frozen=True)
class Table:
    title: str
    headers: list[str]
    rows: list[list[str]]
    note: str = ""


def number(value: float | None, decimals: int = 1) -> str:
    return "-" if value is None else f"{value:.{decimals}f}"


def summary(scores: Scores) -> list[Table]:
    """A table of one row for each group of scores that the data gives."""
    tables = []
    for title, labels in _SUMMARY.items():
        values = {label: value for name, label in labels.items() if (value := getattr(scores, name)) is not None}
        if values:
            row = [number(value, 3 if label.endswith("(m)") else 1) for label, value in values.items()]
            tables.append(Table(title, list(values), [row]))
    return tables


def per_class(scores: Scores) -> Table:
    columns = {label: values for name, label in _PER_CLASS.items() if (values := getattr(scores, name))}
    rows = [
        [printable(name), f"{sum(counts):,}", *(number(values[name]) for values in columns.values())]
        for name, counts in zip(scores.classes.names, scores.confusion, strict=True)
    ]
    present = sum(value is not None for value in scores.iou.values())
    note = ""
    if present < len(rows):
        note = f"Means are over the {present} of {len(rows)} classes in the truth."
        note += f" With the others as 0, as on SemanticKITTI, mIoU is {number(scores.miou_all_classes)}"
        note += "." if scores.pq is None else f" and PQ is {number(scores.pq_all_classes)}."
    return Table("Per class", ["class", "points", *columns], rows, note)


def per_scan(scores: Scores, most: int) -> Table:
    scans = sorted((scan for scan in scores.scans if scan.points), key=lambda scan: scan.miou or 0)
    rows = [
        [printable(scan.name), f"{scan.points:,}", number(scan.miou), number(scan.oa), number(scan.false_alarm)]
        for scan in scans[:most]
    ]
    title = "Per scan" if len(scans) <= most else f"The worst {most} of {len(scans):,} scans"
    return Table(title, ["scan", "points", "mIoU", "OA", "false alarms"], rows)


def for_terminal(scores: Scores) -> RenderableType:
    from rich import box, console, table, text

    tables = [per_class(scores), *([per_scan(scores, most=5)] if len(scores.scans) > 1 else [])]
    shown: list[RenderableType] = []
    for source in tables:
        grid = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for index, header in enumerate(source.headers):
            grid.add_column(header, justify="right" if index else "left", overflow="fold")
        for row in source.rows:
            grid.add_row(*map(text.Text, row))  # Text, so that brackets in a name are no markup
        shown += [text.Text(source.title, "bold"), grid, *([text.Text(source.note, "dim")] if source.note else []), ""]

    totals = table.Table.grid(padding=(0, 2))
    for group in summary(scores):
        pairs = zip(group.headers, group.rows[0], strict=True)
        figures = [text.Text.assemble(f"{label} ", (value, "bold")) for label, value in pairs]
        totals.add_row(text.Text(group.title, "bold"), text.Text(", ").join(figures))
    return console.Group(*shown, totals)
