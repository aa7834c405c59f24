"""A model in one .safetensors file. Nothing is ever unpickled."""

import json
from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from protopoint.card import FORMAT_VERSION, Card
from protopoint.errors import ModelError
from protopoint.io.atomic import whole_file
from protopoint.settings import first_fault

_KEY = "protopoint"


def write_tensors(path: str | Path, tensors: Mapping[str, Tensor], metadata: dict[str, str], overwrite: bool) -> None:
    content = save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, metadata)
    with whole_file(Path(path), overwrite) as temporary:
        temporary.write_bytes(content)


def read_tensors(path: Path, key: str, what: str) -> tuple[str, dict[str, Tensor]]:
    """The metadata under `key`, and the tensors."""
    try:
        with safe_open(path, "pt") as file:
            if key not in (file.metadata() or {}):
                raise ModelError(f"{path}: a safetensors file, but not a protopoint {what}")
            return file.metadata()[key], {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError) as error:
        raise ModelError(f"{path}: not a protopoint {what}, or cut short ({error})") from None


def write_model(path: str | Path, card: Card, tensors: Mapping[str, Tensor], overwrite: bool) -> None:
    write_tensors(path, tensors, {_KEY: card.model_dump_json()}, overwrite)


def read_model(path: Path) -> tuple[Card, dict[str, Tensor]]:
    text, tensors = read_tensors(path, _KEY, "model")
    try:
        values = json.loads(text)
        if values["format_version"] not in range(1, FORMAT_VERSION + 1):
            raise ModelError(f"{path}: model format {values['format_version']!r:.20} needs a newer protopoint")
        # Format 2 added two object settings, whose defaults are what format 1 did.
        card = Card.model_validate(values | {"format_version": FORMAT_VERSION})
    except ValidationError as error:
        raise ModelError(f"{path}: damaged metadata: {first_fault(error)}") from None
    except (ValueError, TypeError, KeyError, RecursionError):
        raise ModelError(f"{path}: damaged metadata") from None
    if card.fewest_weights > sum(tensor.numel() for tensor in tensors.values()):
        raise ModelError(f"{path}: damaged: its metadata claims a larger network than it holds")
    return card, tensors
