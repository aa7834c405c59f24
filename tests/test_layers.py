"""Data flows one way: a folder imports only from those before it."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import protopoint

LAYERS = [
    "support", "vocabulary", "io", "ops", "backbones", "heads", "unknown", "instances", "metrics", "pictures",
    "datasets", "network", "segment", "products", "explain", "teach", "model", "export", "evaluation", "simulation",
    "training", "survey", "ros", "pipeline", "demo", "viewer", "cli",
]  # fmt: skip
ROOT = Path(protopoint.__file__).parent


def imported_layers(path):
    package = ".".join(path.relative_to(ROOT.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            base = (
                resolve_name("." * node.level + (node.module or ""), package) + "."
                if isinstance(node, ast.ImportFrom)
                else ""
            )
            for parts in ((base + alias.name).split(".") for alias in node.names):
                if parts[0] == "protopoint" and parts[1:] and parts[1] in LAYERS:
                    yield parts[1]


def test_every_folder_has_its_place():
    folders = {path.parent.name for path in ROOT.glob("*/__init__.py")}
    assert folders == {layer for layer in LAYERS if not (ROOT / f"{layer}.py").exists()}


def test_no_folder_imports_from_a_later_one():
    backwards = []
    for path in set(ROOT.rglob("*.py")) - {ROOT / "__init__.py", ROOT / "__main__.py"}:
        own = path.relative_to(ROOT).parts[0].removesuffix(".py")
        rank = LAYERS.index(own) if own in LAYERS else -1  # the errors come before all
        backwards += [
            (str(path.relative_to(ROOT)), layer) for layer in imported_layers(path) if LAYERS.index(layer) > rank
        ]
    assert backwards == []
