from typing import Annotated

from typer import Option

from protopoint.cli import options as o
from protopoint.cli.console import out
from protopoint.errors import DataError, SettingError

_MOST_SCANS = 6  # that hold the class; a lesson has no room for more


@o.reads_clouds
def teach(
    data: o.Data,
    taught: Annotated[str, Option("--class", metavar="NAME=CODE", help="The class, and its code in DATA.")],
    output: o.NewModel,
    model: o.Model = None,
    overwrite: o.Overwrite = False,
    device: o.Device = "auto",
    *,
    options: "o.ReadOptions",
) -> None:
    """Add or correct a class from a few labelled points, in seconds.

    \b
    protopoint teach site.laz --model aerial --class crane=64 -o site.safetensors
    """
    name, _, digits = (part.strip() for part in taught.rpartition("="))
    if not (name and digits.isascii() and digits.isdigit()):
        raise SettingError(f"--class {taught}: expected NAME=CODE, such as crane=64")
    from protopoint.datasets import find_scans
    from protopoint.datasets.discovery import files_in

    o.guard([output], overwrite, model, files_in(data, options))
    from protopoint.explain.exemplars import sharing_note
    from protopoint.teach.examples import Example

    code, examples = int(digits), []
    for scan in find_scans(data, options=options)[0]:
        if scan.labelled and (cloud := scan.load()).label is not None and (mask := cloud.label == code).any():
            examples.append(Example(cloud, mask, scan.digest()))
        if len(examples) == _MOST_SCANS:
            break
    if not examples:
        raise DataError(f"{', '.join(map(str, data))}: no point is labelled {code}")
    loaded = o.model_for([example.cloud for example in examples], model, device)
    name = loaded.classes.own_name(name)
    private_file = loaded.teach_all(examples, name, code).save(output, overwrite=overwrite)
    points = sum(int(example.mask.sum()) for example in examples)
    limit = f", in the first {_MOST_SCANS} files that have it" if len(examples) == _MOST_SCANS else ""
    out.print(f"Taught {name} from {points:,} {'point' if points == 1 else 'points'}{limit}. Saved {output}.")
    out.print(sharing_note(private_file))
