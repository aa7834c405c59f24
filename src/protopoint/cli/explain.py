import json
from dataclasses import asdict
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from protopoint.cli import options as o
from protopoint.cli.console import out, print_facts
from protopoint.errors import SettingError

if TYPE_CHECKING:
    from protopoint.datasets import Scan
    from protopoint.explain.explanation import Explanation
    from protopoint.vocabulary.classes import ClassSet
    from protopoint.vocabulary.cloud import PointCloud


@o.reads_clouds
def explain(
    source: Annotated[Path | None, Argument(metavar="[IN]", help="The cloud that holds the point.")] = None,
    model: o.Model = None,
    point: Annotated[int | None, Option(metavar="INDEX", help="The point's place in the file, from 0.")] = None,
    rules: Annotated[bool, Option("--rules", help="Print every class's rule instead.")] = False,
    gallery: Annotated[
        Path | None, Option(metavar="FILE.html", help="Write a page with every prototype and rule. It needs no data.")
    ] = None,
    data: Annotated[
        list[Path] | None, Option(metavar="DATA", help="The training data, to name the exemplars' files.")
    ] = None,
    json_file: o.JsonFile = None,
    picture: Annotated[
        Path | None, Option(metavar="FILE.png", help="Also draw the point beside the exemplars.")
    ] = None,
    false_alarm: o.FalseAlarm = None,
    unknown_method: o.UnknownMethod = None,
    tile_size: o.TileSize = None,
    overwrite: o.Overwrite = False,
    device: o.Device = "auto",
    *,
    options: "o.ReadOptions",
) -> None:
    """Show why a point got its class, or a model's prototypes and rules.

    \b
    protopoint explain tile.laz --point 1234 --picture why.png
    protopoint explain --model indoor --gallery prototypes.html
    protopoint explain --model site.safetensors --rules
    """
    of_the_model = rules or (gallery is not None and point is None)
    if not of_the_model and (source is None or point is None):
        raise SettingError("give a cloud and --point INDEX, or --rules, or --gallery FILE.html")
    if picture and point is None and not rules:
        raise SettingError("--picture draws one point's answer: give a cloud and --point INDEX")
    from protopoint import io
    from protopoint.datasets.discovery import files_in, files_read, open_dataset
    from protopoint.io.atomic import whole_file

    outputs = [json_file, picture, gallery]
    o.guard(outputs, overwrite, model, files_read(source) if source else [], files_in(data, options))
    cloud = None if source is None or (of_the_model and model) else io.read(source, options)
    loaded = o.model_for([], model or "aerial", device) if cloud is None else o.model_for(cloud, model, device)
    if rules or cloud is None or point is None:
        content: Any = [asdict(rule) for rule in loaded.rules()]
        if rules:
            _print_rules(loaded)
    else:
        settings = {"false_alarm": false_alarm, "unknown_method": unknown_method, "tile_size": tile_size}
        found = loaded.explain(cloud, point, **settings)
        content = found.as_dict() | {"written_label": _written_label(found, cloud, loaded.classes)}
        if data:
            _add_origins(content, open_dataset(data, classes=loaded.classes, options=options).scans)
        _print_explanation(found, content)
        if picture:
            with whole_file(picture, overwrite) as draft:
                found.draw().save(draft, "PNG")
    if gallery:
        loaded.write_gallery(gallery, overwrite=overwrite)
        out.print(f"Wrote the prototypes and rules of {len(loaded.classes)} classes to {gallery}")
    if json_file:
        with whole_file(json_file, overwrite) as draft:
            draft.write_text(json.dumps(content, indent=1) + "\n", "utf-8")


def _written_label(found: "Explanation", cloud: "PointCloud", classes: "ClassSet") -> int:
    """What `segment` writes for the point, since the file's own label may stand."""
    import numpy as np

    from protopoint.vocabulary.result import Result

    label, zero = np.array([found.label]), np.zeros(1, np.uint8)
    result = Result(label, label, confidence=zero, unknown_score=zero, instance=zero, classes=classes)
    return int(result.keeping(cloud.select(np.array([found.point]))).label[0])


def _add_origins(content: dict[str, Any], scans: "list[Scan]") -> None:
    """Turns each exemplar's digest back into its file, for someone who has the training data."""
    matches = content["winner"], content["runner_up"], *(content["object"] or {}).get("nearest", ())
    sought = [match["exemplar"] for match in matches if match and match["exemplar"]]
    for exemplar in sought:
        exemplar["file"] = exemplar["position"] = None
    for scan in takewhile(lambda _: not all(exemplar["file"] for exemplar in sought), scans):
        digest = scan.digest()
        for exemplar in sought:
            if exemplar["digest"] == digest and scan.path:
                exemplar["file"] = str(scan.path.resolve())
                exemplar["position"] = scan.load().xyz[exemplar["point"]].tolist()


def _print_rules(model: "o.LoadedModel") -> None:
    out.print("E is a point's embedding, and [E, P] its similarity to prototype P.")
    exemplars, kind = model.exemplars(), "is" if model.card.anchored else "is nearest to"
    for rule in model.rules():
        out.print(f"\n{rule}")
        for number in rule.prototypes:
            if exemplars and (exemplar := exemplars[number]).point >= 0:
                out.print(f"     P{number} {kind} point {exemplar.point} of scan {exemplar.digest[:12]}")


def _print_explanation(found: "Explanation", content: dict[str, Any]) -> None:
    def place(position: tuple[float, ...]) -> str:
        return ", ".join(f"{value:.3f}" for value in position)

    def told(match: dict[str, Any] | None, letter: str = "P", measure: str = found.measure) -> str | None:
        if match is None:
            return None
        text = f"{match['class']}: prototype {letter}{match['prototype']}, {measure} {match['similarity']:.3f}"
        exemplar = match["exemplar"]
        if not exemplar or exemplar["point"] < 0:
            return text
        if exemplar.get("file"):
            origin = f"{exemplar['file']}, at {place(exemplar['position'])}"
        else:
            origin = f"scan {exemplar['digest'][:12]}" + (", which is not in --data" if "file" in exemplar else "")
        return f"{text}\nexemplar: point {exemplar['point']} of {origin} (a patch of {len(exemplar['xyz'])} points)"

    winner, code = found.winner.class_name, f"(code {found.label})"
    decision = f"unknown {code}; nearest is {winner}" if found.unknown else f"{winner} {code}"
    marking = "marking is off" if content["threshold"] is None else f"unknown above {found.threshold:.3f}"
    written = content["written_label"]
    facts: dict[str, object] = {
        "Point": f"{found.point}, at {place(found.position)}",
        "Decision": f"{decision}, confidence {found.confidence}",
        "Kept": None if written == found.label else f"segment writes {written} here, as the file's own label stands",
        "Winner": told(content["winner"]),
        "Runner-up": told(content["runner_up"]),
        "All classes": ", ".join(f"{match.class_name} {match.similarity:.3f}" for match in found.matches),
        "Its object": found.object and f"{found.object.points:,} points, score {found.object.score:.2f}",
        "Nearest object": found.object and told(content["object"]["nearest"][0], "O", "cosine"),
        "Unknown score": f"{found.unknown_score:.3f}; {marking}",
        "Note": found.exemplar_note,
    }
    print_facts(facts)
