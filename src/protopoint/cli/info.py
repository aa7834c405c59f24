from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from protopoint.cli import options as o
from protopoint.cli.console import out, print_facts

if TYPE_CHECKING:
    from protopoint.io import CloudInfo

Described = Annotated[
    str, Argument(metavar="PATH", help="A cloud, a folder of clouds, a ROS bag, a model file, or a ready model's name.")
]


@o.reads_clouds
def info(path: Described, device: o.Device = "auto", *, options: "o.ReadOptions") -> None:
    """Show what a cloud or a model holds.

    \b
    protopoint info tile.laz
    protopoint info aerial
    """
    from protopoint import io
    from protopoint.io.bags import is_bag
    from protopoint.model.ready import SUFFIX, ready_models

    if path in ready_models() or Path(path).suffix.lower() == SUFFIX:
        from protopoint.model.model import load
        from protopoint.model.storage import private_file

        print_facts({"Model": path} | _model_facts(load(path, "cpu"), private_file(Path(path))))
        return
    if is_bag(Path(path)):
        return _print_bag(Path(path), options)
    for number, file in enumerate(io.find_clouds(path, options)):
        out.line(min(number, 1))
        print_facts(_cloud_facts(io.describe(file, options)))


def _print_bag(path: Path, options: "o.ReadOptions") -> None:
    """With one sweep of each topic of point clouds."""
    from protopoint import io
    from protopoint.io.bags import open_bag

    with open_bag(path) as bag:
        topics = (f"{name}: {one.msgcount:,} of {one.msgtype}" for name, one in bag.reader.topics.items())
        facts: dict[str, object] = {"Bag": path, "Format": "ROS 1" if bag.is_ros1 else "ROS 2"}
        print_facts(facts | {"Duration": f"{bag.reader.duration / 1e9:.1f} s", "Topics": "\n".join(topics)})
        shown = [bag.topic(options.topic)] if options.topic else list(bag.topics())
    for topic in shown:
        out.line()
        sweep = replace(options, topic=topic, sweep=options.sweep or 0)
        facts = _cloud_facts(io.describe(path, sweep))
        print_facts({"Sweep": f"{sweep.sweep} of {topic}"} | facts | {"File": None, "Format": None})


def _cloud_facts(cloud: "CloudInfo") -> dict[str, object]:
    def numbers(values: tuple[float, ...] | None, between: str) -> str | None:
        return (values and between.join(f"{value:.2f}" for value in values)) or None

    classes = (
        f"{code:>3} {cloud.class_names.get(code, ''):<18} {count:>12,} {count / cloud.points:>6.1%}"
        for code, count in cloud.class_counts.items()
    )
    unplaced = f" ({cloud.invalid_points:,} with no position)" if cloud.invalid_points else ""
    return {
        "File": cloud.path,
        "Format": cloud.format,
        "Points": f"{cloud.points:,}{unplaced}",
        "CRS": cloud.crs or "none",
        "Units": f"{cloud.units}, {cloud.up} up",
        "From": numbers(cloud.low, ", "),
        "To": numbers(cloud.high, ", "),
        "Size": cloud.size_metres and f"{numbers(cloud.size_metres, ' x ')} m",
        "Density": cloud.density and f"{cloud.density:,.1f} points/m²",
        "Fields": ", ".join(f"{name} ({kind})" for name, kind in cloud.fields.items()),
        "Usable": ", ".join(("geometry", *cloud.features)),
        "Classes": "\n".join(classes),
        "Objects": cloud.objects or None,
    }


def _model_facts(model: "o.LoadedModel", private_file: Path | None) -> dict[str, object]:
    from protopoint.explain.exemplars import patches_in

    card, counts = model.card, model.card.counts
    patches = patches_in(model.exemplars(), model.object_exemplars())
    classes = (
        f"{name} (code {', '.join(map(str, codes))}): {count} prototypes, {share:.1%} of training points"
        + (", objects" if name in (*card.classes.things, *card.classes.trees) else "")
        for (name, codes), count, share in zip(card.classes.classes.items(), counts, card.shares, strict=True)
    )
    settings = card.recipe | card.architecture.model_dump()
    recipe = (f"{name}: {_listed(v) if isinstance(v, dict) else v}" for name, v in settings.items() if v is not None)
    held = f"{patches} small patches of training points, in {private_file or 'the model file'}"
    return {
        "Format": card.format_version,
        "Classes": "\n".join(classes),
        "Unknown": f"code {card.classes.unknown_code}; scores: {', '.join(model.network.unknown_methods())}",
        "Inputs": ", ".join(("geometry", *card.attributes)),
        "Voxel size": f"{card.voxel_size:g} m",
        "Weights": f"{sum(weight.numel() for weight in model.network.parameters()):,}",
        "Exemplars": held if patches else "none",
        "Lessons": card.lessons or None,
        "Training": _listed(card.training),
        "Scores": f"{_listed(card.scores)}; over the classes above that were present" if card.scores else None,
        "Recipe": "\n".join(recipe),
        "Credits": "\n".join(card.credits),
        "Limits": "\n".join(card.limits),
    }


def _listed(values: dict) -> str:
    return ", ".join(f"{name} {v:g}" if isinstance(v, float) else f"{name} {v}" for name, v in values.items())
