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
    compare: Annotated[
        list[str] | None,
        Option(metavar="MODEL|PATH", help="Another model, or another tool's files, to set beside it in the report."),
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
    protopoint evaluate test/ --model site.safetensors --compare aerial --report report.html
    protopoint evaluate test/ --predictions labelled/ --json scores.json
    """
    if model and predictions:
        raise SettingError("give --model or --predictions, not both")
    if compare and not report_file:
        raise SettingError("--compare sets methods side by side in the report: give --report FILE.html")
    from protopoint import evaluation
    from protopoint.datasets.discovery import files_in, find_scans
    from protopoint.evaluation.predictions import candidate_files
    from protopoint.model.ready import SUFFIX, locate, ready_models

    compared = dict.fromkeys(compare or ())
    if (name := str(model or predictions or "the ready model")) in compared:
        raise SettingError(f"--compare {name}: is the method that is being scored; give each once")
    others_models = {name: locate(name) for name in compared if name in ready_models() or name.endswith(SUFFIX)}
    others_files = [name for name in compared if name not in others_models]
    if absent := [name for name in others_files if not Path(name).exists()]:
        raise SettingError(f"--compare {absent[0]}: no such ready model, file or folder")
    predicted = [file for path in (predictions, *others_files) if path for file in candidate_files(Path(path))]
    read = [classes, *others_models.values(), *predicted]
    o.guard([json_file, report_file], overwrite, model, read, files_in(data, options))
    loaded = (
        None if predictions else o.model_for(find_scans(data, split=split, options=options)[0], model, device, options)
    )
    with progress_bars() as report:
        common: dict[str, Any] = {"classes": classes, "split": split, "options": options, "report": report}
        labelling: dict[str, Any] = {"false_alarm": false_alarm, "tile_size": tile_size, "votes": votes}
        if loaded:
            labeller = evaluation.PerScanApf(loaded) if per_scan_divisor else loaded
            scores = evaluation.evaluate(labeller, data, unknown_method=unknown_method, **labelling, **common)
        elif predictions:
            scores = evaluation.evaluate_predictions(predictions, data, prediction_field=prediction_field, **common)
        others = {}
        for other in compared:
            if other in others_models:
                rival = o.model_for([], other, device)
                others[other] = evaluation.evaluate(rival, data, beside=scores, **labelling, **common)
            else:
                others[other] = evaluation.evaluate_predictions(other, data, beside=scores, **common)
    out.print(scores, soft_wrap=False)
    if json_file:
        scores.write_json(json_file, overwrite)
    if report_file:
        name = name if others else "Prediction"
        shown = loaded if exemplars else None
        evaluation.write_report(report_file, scores, shown, name=name, others=others, overwrite=overwrite)
