from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from protopoint.cli import options as o
from protopoint.cli.console import out, progress_bars
from protopoint.errors import SettingError

if TYPE_CHECKING:
    from protopoint.io import ReadOptions


@o.reads_clouds
def evaluate(
    data: o.Data,
    model: o.ModelOrBundled = None,
    predictions: Annotated[
        Path | None, Option(metavar="PATH", help="Score files that any tool labelled instead.")
    ] = None,
    prediction_field: Annotated[str | None, Option(metavar="NAME", help="The field that holds their labels.")] = None,
    classes: o.Classes = None,
    json_file: o.JsonFile = None,
    report_file: Annotated[
        Path | None, Option("--report", metavar="FILE.html", help="Also write a self-contained report.")
    ] = None,
    split: o.Split = None,
    false_alarm: o.FalseAlarm = None,
    unknown_method: o.UnknownMethod = None,
    per_scan_divisor: Annotated[
        bool, Option("--per-scan-divisor", help="APF's Eq. 13 as published: each scan by its own maximum.")
    ] = False,
    tile_size: o.TileSize = None,
    votes: o.Votes = 1,
    overwrite: o.Overwrite = False,
    device: o.Device = "auto",
    *,
    options: "ReadOptions",
) -> None:
    """Score a model, or labelled files, against the true labels.

    \b
    protopoint evaluate test/ --model site.safetensors --report report.html
    protopoint evaluate test/ --predictions labelled/ --json scores.json
    """
    if model and predictions:
        raise SettingError("give --model or --predictions, not both")
    from protopoint import evaluation
    from protopoint.io.atomic import check_free

    for path in filter(None, (json_file, report_file)):
        check_free(path, overwrite)
    loaded = None
    with progress_bars() as report:

        def progress(done: int, total: int) -> None:
            report("Scoring", done, total)

        if predictions:
            scores = evaluation.evaluate_predictions(
                predictions,
                data,
                classes=classes,
                split=split,
                options=options,
                progress=progress,
                prediction_field=prediction_field,
            )
        else:
            from protopoint.evaluation.per_scan import PerScanApf
            from protopoint.model.model import load

            loaded = load(model or "aerial", device)
            scores = evaluation.evaluate(
                PerScanApf(loaded) if per_scan_divisor else loaded,
                data,
                classes=classes,
                split=split,
                options=options,
                progress=progress,
                false_alarm=false_alarm,
                unknown_method=unknown_method,
                tile_size=tile_size,
                votes=votes,
            )
    out.print(scores, soft_wrap=False)
    if json_file:
        scores.write_json(json_file, overwrite)
    if report_file:
        evaluation.write_report(report_file, scores, loaded, overwrite=overwrite)
