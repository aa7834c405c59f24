import os
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from protopoint.cli import options as o
from protopoint.cli.console import out, progress_bars
from protopoint.errors import SettingError
from protopoint.model.ready import AUTO, SCRATCH
from protopoint.support.safe_text import printable

_SAVING_SECONDS = 2.0  # kept back from --minutes for the plot and the file


@o.reads_clouds
def train(
    data: o.Data,
    output: o.NewModel,
    classes: o.Classes = None,
    val: Annotated[
        list[Path] | None, Option(metavar="DATA", help="Labelled data to report a score on. It changes nothing.")
    ] = None,
    minutes: Annotated[float | None, Option(metavar="N", help="Time for the whole command. Default: 5.")] = None,
    epochs: Annotated[
        float | None, Option(metavar="N", help="Passes over the data instead; such a run repeats exactly.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", min=0, max=2**63 - 1)] = 0,
    recipe: Annotated[
        str | None, Option(metavar="NAME|FILE", help="A bundled recipe, or a TOML file of settings.")
    ] = None,
    changes: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Overrides a setting of the recipe.")
    ] = None,
    start_from: Annotated[
        str,
        Option(
            "--from",
            metavar="auto|scratch|MODEL",
            help="What to start from, whatever the classes are. auto is the ready model of the scans' kind, if any.",
        ),
    ] = AUTO,
    resume: Annotated[bool, Option("--resume", help="Carry on the same command after it was stopped.")] = False,
    split: o.Split = None,
    overwrite: o.Overwrite = False,
    device: o.Device = "auto",
    *,
    options: "o.ReadOptions",
) -> None:
    """Train a model on labelled scans. Ctrl-C stops early and still saves one.

    \b
    protopoint train labelled/ -o site.safetensors --minutes 5
    protopoint train tile.laz -o site.safetensors --from other-site.safetensors
    """
    from protopoint.datasets.discovery import files_in

    checkpoint, plot = output.with_name(output.name + ".checkpoint"), output.with_suffix(".curves.png")
    # A run stopped by Ctrl-C saved a model, which its resumption replaces.
    replace = overwrite or (resume and checkpoint.is_file())
    read = [classes, Path(recipe) if recipe else None], files_in([*data, *(val or [])], options)
    o.guard([output, checkpoint, plot], True, None if start_from in (AUTO, SCRATCH) else start_from, *read)
    o.guard([output], replace, None)
    if checkpoint.exists() and not replace:
        raise SettingError(
            f"{checkpoint}: an unfinished run; carry it on with --resume, or start again with --overwrite"
        )

    from protopoint.explain.exemplars import sharing_note
    from protopoint.pictures import plot_curves
    from protopoint.training import run
    from protopoint.training.recipe import parse_change

    with progress_bars() as report:
        model = run.train(
            data,
            classes=classes,
            minutes=minutes,
            epochs=epochs,
            seed=seed,
            recipe=recipe,
            settings=dict(map(parse_change, changes or [])),
            start_from=start_from,
            val=val or None,
            split=split,
            options=options,
            device=device,
            checkpoint=checkpoint,
            resume=resume,
            report=report,
            started=o.STARTED - _SAVING_SECONDS,
        )
    if os.environ.get("RANK", "0") != "0":
        return
    private_file = model.save(output, overwrite=replace)
    scores = "".join(f", {name} {value:g}" for name, value in model.card.scores.items())
    out.print(f"Saved {output}: {model.card.training['steps']:,.0f} steps{scores}.")
    if scores:
        out.print(f"Scores are over the classes present, of {', '.join(map(printable, model.classes.names))}.")
    out.print(sharing_note(private_file))
    if model.history and (replace or not plot.exists()):
        plot_curves(model.history, plot, overwrite=True)
        out.print(f"Training curves: {plot}")
    if model.interrupted:
        out.print("Stopped early. The same command with --resume carries on.")
        raise Exit(130)
    checkpoint.unlink(missing_ok=True)
