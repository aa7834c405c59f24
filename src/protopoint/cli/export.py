from pathlib import Path
from typing import Annotated

from typer import Option

from protopoint.cli import options as o
from protopoint.cli.console import out
from protopoint.errors import FileError, SettingError


def export(
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="A .onnx or .safetensors file.")],
    model: o.Model = "aerial",
    no_exemplars: Annotated[
        bool, Option("--no-exemplars", help="Leave out the patches and features of the training scans.")
    ] = False,
    false_alarm: o.FalseAlarm = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Write a model as ONNX, or as a copy that is fit for sharing.

    \b
    protopoint export --model site.safetensors -o site.onnx
    protopoint export --model site.safetensors -o shared.safetensors --no-exemplars
    """
    from protopoint.io.atomic import check_free
    from protopoint.model.ready import SUFFIX, locate

    suffix = output.suffix.lower()
    if suffix not in (".onnx", SUFFIX):
        raise FileError(f"{output}: the name must end in .onnx or {SUFFIX}")
    if suffix == SUFFIX and false_alarm is not None:
        raise SettingError(f"--false-alarm is for .onnx; a {SUFFIX} model takes it when it segments")
    if output.exists() and output.samefile(locate(model)):
        raise FileError(f"{output}: is the model to export; choose another name")
    check_free(output, overwrite)
    from protopoint.model.model import load

    loaded, patches = load(model, "cpu"), 0
    if suffix == SUFFIX:
        loaded.save(output, overwrite=overwrite, exemplars=not no_exemplars)
        patches = 0 if no_exemplars else len(loaded.exemplars())
    else:
        from protopoint.export.graph import write_onnx

        write_onnx(loaded, output, false_alarm=false_alarm, overwrite=overwrite)
    held = f"{patches} small patches" if patches else "no patch"
    out.print(f"Saved {output}, which holds {held} of the training scans.")
