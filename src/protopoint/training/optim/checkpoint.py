"""A run's state on disk, for `--resume`."""

import hashlib
import json
import logging
from dataclasses import asdict, dataclass, field
from pathlib import Path

from protopoint.errors import FileError, ModelError
from protopoint.model.storage import read_tensors, write_tensors
from protopoint.training.optim.trainer import Trainer

_KEY = "protopoint-checkpoint"


@dataclass
class RunState:
    progress: float = 0.0
    steps: int = 0
    seconds: float = 0.0
    anchors: list[int] | None = None
    history: dict[str, list[float]] = field(default_factory=dict)


def _fingerprint(trainer: Trainer) -> str:
    corpus = trainer.batches.corpus
    recipe = corpus.recipe.model_dump_json(exclude={"minutes", "epochs", "memory_gb"})
    names = [scan.name for scan in corpus.dataset.scans]
    run = json.dumps([recipe, corpus.classes.model_dump_json(), names, trainer.seed])
    return hashlib.sha256(run.encode()).hexdigest()


def save_checkpoint(path: Path, trainer: Trainer, state: RunState, warn: bool = True) -> bool:
    """Whether it could be written. The run is worth more than its checkpoint, and goes on either way."""
    tensors = {f"network/{name}": tensor for name, tensor in trainer.network.state_dict().items()}
    for number, optimiser in enumerate(trainer.optimisers):
        for weight, moments in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{weight}/{name}": tensor for name, tensor in moments.items()}
    try:
        write_tensors(path, tensors, _KEY, json.dumps([_fingerprint(trainer), asdict(state)]), overwrite=True)
    except FileError as error:
        if warn:
            logging.getLogger("protopoint").warning("%s. Training goes on, but can't be resumed from here.", error)
        return False
    return True


def load_checkpoint(path: Path, trainer: Trainer) -> RunState:
    text, tensors, _ = read_tensors(path, _KEY, "checkpoint")
    fingerprint, state = json.loads(text)
    if fingerprint != _fingerprint(trainer):
        raise ModelError(
            f"{path}: is from a run with other data, classes, settings or seed; repeat that command, or drop --resume"
        )
    weights = {}
    moments: list[dict] = [optimiser.state_dict() | {"state": {}} for optimiser in trainer.optimisers]
    for key, tensor in tensors.items():
        match key.split("/"):
            case ["network", name]:
                weights[name] = tensor
            case [number, weight, name]:
                moments[int(number)]["state"].setdefault(int(weight), {})[name] = tensor
    trainer.network.load_state_dict(weights)
    for optimiser, saved in zip(trainer.optimisers, moments, strict=True):
        optimiser.load_state_dict(saved)
    trainer.steps = state["steps"]
    return RunState(**state)
