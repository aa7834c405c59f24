from pathlib import Path
from typing import Annotated, Any

from typer import Option

from protopoint.cli import options as o
from protopoint.cli.console import out, progress_bars
from protopoint.errors import SettingError


@o.reads_clouds
def evaluate(
    data: o.Data,
    model: o.Model = None,
    predictions: Annotated[
        Path | None, Option(metavar="PATH", help="Score files that any tool labelled instead.")
    ] = None,
    prediction_field: Annotated[str | None, Option(metavar="NAME", help="The field that holds their labels.")] = None,
    classes: o.Classes = None,
    json_file: o.JsonFile = None,
    report_file: Annotated[
        Path | None, Option("--report", metavar="FILE.html", help="Also write a self-contained report.")
    ] = None,
    exemplars: Annotated[
        bool, Option("--exemplars", help="End the report with pictures of the model's training data.")
    ] = False,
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
    options: "o.ReadOptions",
) -> None:
    """Score a model, or labelled files, against the true labels.

    \b
    protopoint evaluate test/ --model site.safetensors --report report.html
    protopoint evaluate test/ --predictions labelled/ --json scores.json
    """
    if model and predictions:
        raise SettingError("give --model or --predictions, not both")
    from protopoint import evaluation
    from protopoint.datasets.discovery import files_in, find_scans
    from protopoint.evaluation.predictions import candidate_files

    predicted = candidate_files(predictions) if predictions else []
    o.guard([json_file, report_file], overwrite, model, [classes], predicted, files_in(data, options))
    loaded = (
        None if predictions else o.model_for(find_scans(data, split=split, options=options)[0], model, device, options)
    )
    with progress_bars() as report:
        common: dict[str, Any] = {"classes": classes, "split": split, "options": options, "report": report}
        if loaded:
            labeller = evaluation.PerScanApf(loaded) if per_scan_divisor else loaded
            common |= {"false_alarm": false_alarm, "unknown_method": unknown_method}
            scores = evaluation.evaluate(labeller, data, tile_size=tile_size, votes=votes, **common)
        elif predictions:
            scores = evaluation.evaluate_predictions(predictions, data, prediction_field=prediction_field, **common)
    out.print(scores, soft_wrap=False)
    if json_file:
        scores.write_json(json_file, overwrite)
    if report_file:
        evaluation.write_report(report_file, scores, loaded if exemplars else None, overwrite=overwrite)
