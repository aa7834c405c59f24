"""One HTML file with the scores and their pictures. It has no script and fetches nothing."""

from pathlib import Path

from protopoint.evaluation import figures, tables
from protopoint.evaluation.scores import Scores
from protopoint.io.atomic import whole_file
from protopoint.pictures import palette
from protopoint.safe_text import printable

_MOST_SCANS = 50
_MOST_CLASSES_IN_A_MATRIX = 60


def write_report(
    path: str | Path,
    scores: Scores,
    model: figures.HasExemplars | None = None,
    *,
    title: str = "Evaluation",
    overwrite: bool = False,
) -> None:
    """With a model, the report ends with its prototypes, which are pictures of its training data."""
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters.update(number=tables.number, printable=printable, hex=palette.hex_colour)
    with whole_file(path, overwrite) as temporary:
        page = templates.get_template("report.html").render(
            title=title,
            scores=scores,
            summary=scores.totals(),
            per_class=scores.per_class(),
            per_scan=scores.per_scan(_MOST_SCANS),
            show_matrix=len(scores.classes) <= _MOST_CLASSES_IN_A_MATRIX,
            colours=palette.class_colours(scores.classes),
            palette=palette,
            curves=figures.curves(scores),
            worst=[(sample.scores, figures.scan_views(sample, scores.classes)) for sample in scores.worst],
            gallery=figures.gallery(model) if model is not None else {},
        )
        temporary.write_text(page, encoding="utf-8")
