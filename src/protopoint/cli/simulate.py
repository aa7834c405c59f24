from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from protopoint.cli import options as o
from protopoint.cli.console import out


def simulate(
    kind: Annotated[str, Argument(metavar="KIND", help="The kind of scan: aerial, street, indoor or forest.")],
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="Where the files go.")],
    scenes: Annotated[int, Option(metavar="N", min=1, max=100_000, help="How many scans to write.")] = 10,
    seed: Annotated[int, Option(metavar="N", min=0, help="The first scan's seed; the others count on from it.")] = 0,
    overwrite: o.Overwrite = False,
    threads: o.Threads = None,
) -> None:
    """Write labelled scans of invented places, and their class file.

    \b
    protopoint simulate aerial -o scans/ --scenes 20
    """
    o.use_threads(threads)
    from protopoint import io, simulation
    from protopoint.io.atomic import whole_file
    from protopoint.support.threads import each
    from protopoint.vocabulary.classes import ClassSet

    classes, written = simulation.class_file(kind), output / "classes.toml"
    paths = {number: output / f"{kind}-{number:05}.laz" for number in range(seed, seed + scenes)}
    o.guard([*paths.values(), written], overwrite, None, [classes])

    named = ClassSet.read(classes)

    def write(number: int) -> int:
        scan = simulation.simulate(kind, number)
        if not scan.asprs:  # or a LAS file's codes are taken for ASPRS's
            scan.class_names = dict(zip(named.codes, named.names, strict=True))
        io.write(paths[number], scan, overwrite=overwrite)
        return len(scan)

    with whole_file(written, overwrite) as draft:
        draft.write_bytes(classes.read_bytes())
    points = sum(each(write, paths))
    out.print(
        f"Wrote {points:,} points in {scenes:,} {'scan' if scenes == 1 else 'scans'} to {output}, with {written}."
    )
