"""From each released format's card and tensors to the next one's."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from protopoint.instances.score import scorer_like

Values = dict[str, Any]
Tensors = dict[str, Tensor]

_BRANCH = "network.objects."
_LEVELS = {f"{_BRANCH}fine.weight": 0, f"{_BRANCH}coarse.weight": 1}


def _from_format_2(card: Values, tensors: Tensors) -> tuple[Values, Tensors]:
    added = {"wide_context": False, "vegetation_heights": None, "shapeless_lessons": card.get("lessons", 0)}
    return card | added, tensors


def _from_format_3(card: Values, tensors: Tensors) -> tuple[Values, Tensors]:
    """Its object branch keeps its weights, and still votes class by class."""
    architecture = card["architecture"]
    kept = {name: architecture["objects"][name] for name in ("learn", "prototypes", "per_crop", "kappa", "tau")}
    settings = kept | {"by_class": True, "levels": 2, "width": 48}
    learns = f"{_BRANCH}waves" in tensors
    names = {name: f"{_BRANCH}from_levels.{level}.weight" for name, level in _LEVELS.items()}
    tensors = {names.get(name, name): tensor for name, tensor in tensors.items() if name != f"{_BRANCH}waves"}
    objects = {name: _object_class(size, learns) for name, size in card.get("objects", {}).items()}
    changes = {"architecture": architecture | {"objects": settings}, "learns_objects": learns, "objects": objects}
    return card | changes, tensors


def _object_class(size: Values, learns: bool) -> Values:
    votes = learns and size.get("learnt", False) and size.get("vote_cell", 1) is not None
    scorer = scorer_like(size["fewest_voxels"], size.get("least_confidence", 0))
    kept = {"link": size["link"], "from_above": size.get("from_above")}
    return kept | {"votes": votes, "radius": size["radius"] if votes else None, "scorer": scorer}


MIGRATIONS: dict[int, Callable[[Values, Tensors], tuple[Values, Tensors]]] = {2: _from_format_2, 3: _from_format_3}
