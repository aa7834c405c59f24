"""A model in one .safetensors file. Nothing is ever unpickled."""

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from protopoint.card import FORMAT_VERSION, Card
from protopoint.errors import ModelError
from protopoint.io.atomic import whole_file
from protopoint.settings import first_fault

_KEY, _CHECKSUM = "protopoint", "sha256"
_FIRST_WITH_CHECKSUM = 3

Tensors = dict[str, Tensor]
Migration = Callable[[dict[str, Any], Tensors], tuple[dict[str, Any], Tensors]]

# From each released format's card and tensors to the next one's
MIGRATIONS: dict[int, Migration] = {
    2: lambda card, tensors: (
        card | {"wide_context": False, "vegetation_heights": None, "shapeless_lessons": card.get("lessons", 0)},
        tensors,
    ),
}


def _checksum(text: str, tensors: Tensors) -> str:
    digest = hashlib.sha256(text.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def write_tensors(path: str | Path, tensors: Mapping[str, Tensor], key: str, text: str, overwrite: bool) -> None:
    plain = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()
    }
    content = save(plain, {key: text, _CHECKSUM: _checksum(text, plain)})
    # safetensors orders the metadata at random, and a survey's rerun knows its model by the bytes.
    end = 8 + int.from_bytes(content[:8], "little")
    header = json.dumps(json.loads(content[8:end]), sort_keys=True).encode()
    header += b" " * (-len(header) % 8)
    with whole_file(Path(path), overwrite) as temporary:
        temporary.write_bytes(len(header).to_bytes(8, "little") + header + content[end:])


def read_tensors(path: Path, key: str, what: str) -> tuple[str, Tensors, bool]:
    """The metadata under `key`, the tensors, and whether a checksum vouches for them."""
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if key not in metadata:
                raise ModelError(f"{path}: a safetensors file, but not a protopoint {what}")
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError) as error:
        raise ModelError(f"{path}: not a protopoint {what}, or cut short ({error})") from None
    if _CHECKSUM in metadata and metadata[_CHECKSUM] != _checksum(metadata[key], tensors):
        raise ModelError(f"{path}: damaged: its content doesn't match its checksum; copy or download it again")
    return metadata[key], tensors, _CHECKSUM in metadata


def write_model(path: str | Path, card: Card, tensors: Tensors, overwrite: bool) -> None:
    write_tensors(path, tensors, _KEY, card.model_dump_json(), overwrite)


def read_model(path: Path) -> tuple[Card, Tensors]:
    text, tensors, vouched = read_tensors(path, _KEY, "model")
    try:
        values = json.loads(text)
        if (version := values["format_version"]) not in (*MIGRATIONS, FORMAT_VERSION):
            raise ModelError(f"{path}: model format {version!r:.20} is unknown here; it may need a newer protopoint")
        for older in range(version, FORMAT_VERSION):
            values, tensors = MIGRATIONS[older](values, tensors)
        card = Card.model_validate(values | {"format_version": FORMAT_VERSION})
    except ValidationError as error:
        raise ModelError(f"{path}: damaged metadata: {first_fault(error)}") from None
    except (ValueError, TypeError, KeyError, RecursionError):
        raise ModelError(f"{path}: damaged metadata") from None
    held = sum(tensor.numel() for tensor in tensors.values())
    if card.architecture.backbone.fewest_weights(sum(card.counts) + card.lessons) > held:
        raise ModelError(f"{path}: damaged: its metadata claims a larger network than it holds")
    # An unfinished download leaves zeros, and no trained network has only zeros in these.
    blank = any(not tensor.any() for name, tensor in tensors.items() if name.endswith(("mix.widen", "head.seeded")))
    if not vouched and (version >= _FIRST_WITH_CHECKSUM or blank):
        raise ModelError(f"{path}: damaged: part of it is missing; copy or download it again")
    return card, tensors
