from pathlib import Path
from typing import Annotated

from typer import Option

from protopoint.cli import options as o
from protopoint.cli.console import out
from protopoint.errors import FileError, SettingError
from protopoint.model.ready import SUFFIX


def export(
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="A .onnx or .safetensors file.")],
    model: Annotated[str, Option("--model", metavar="MODEL", help="A model file, or a ready model's name.")] = "aerial",
    exemplars: Annotated[
        bool, Option(help="Whether a .safetensors copy keeps the patches and features of the training scans.")
    ] = False,
    false_alarm: o.FalseAlarm = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Write a model as ONNX, or as a copy that is fit for sharing.

    \b
    protopoint export --model site.safetensors -o site.onnx
    protopoint export --model site.safetensors -o shared.safetensors
    """
    suffix = output.suffix.lower()
    if suffix not in (".onnx", SUFFIX):
        raise FileError(f"{output}: the name must end in .onnx or {SUFFIX}")
    if suffix == SUFFIX and false_alarm is not None:
        raise SettingError(f"--false-alarm is for .onnx; a {SUFFIX} model takes it when it segments")
    o.guard([output], overwrite, model)
    loaded, patches = o.model_for([], model, "cpu"), 0
    if suffix == SUFFIX:
        from protopoint.explain.exemplars import patches_in

        loaded.save(output, overwrite=overwrite, exemplars=exemplars, embed=True)
        patches = patches_in(loaded.exemplars(), loaded.object_exemplars()) if exemplars else 0
    else:
        from protopoint.export.graph import write_onnx

        write_onnx(loaded, output, false_alarm=false_alarm, overwrite=overwrite)
    held = f"{patches} small patches" if patches else "no patch"
    out.print(f"Saved {output}, which holds {held} of the training scans.")
