"""Labelled scans of invented places: seeded worlds, seen by seeded scanners."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from protopoint.simulation import aerial, forest, indoor, street
from protopoint.simulation.aerial.landscapes import LANDSCAPES
from protopoint.simulation.aerial.scanners import SCANNERS
from protopoint.simulation.lookup import named
from protopoint.vocabulary.cloud import PointCloud

__all__ = ["KINDS", "LANDSCAPES", "SCANNERS", "class_file", "simulate"]

KINDS: dict[str, Callable[..., PointCloud]] = {  # each has a class file of its name in this folder
    "aerial": aerial.scan,
    "forest": forest.scan,
    "indoor": indoor.scan,
    "street": street.scan,
}


def simulate(kind: str, seed: int, **choices: Any) -> PointCloud:
    """A scan with true labels and object ids. The same arguments give the same scan, on any thread.

    The seed draws whatever is not chosen, such as the `world` and the `scanner`: see each kind's `scan`.
    """
    return named(KINDS, kind, "kind of scan")(seed, **choices)


def class_file(kind: str) -> Path:
    """The class file that names the labels of this kind of scan."""
    named(KINDS, kind, "kind of scan")
    return Path(__file__).with_name(f"{kind}.toml")
