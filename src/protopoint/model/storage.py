"""A model in a .safetensors file, and what it holds of the user's scans in a private file beside it.

The model file records its private file's checksum, and the private file has the start of that in its name. So a model
finds its own after it is renamed, and never takes another's. Nothing is ever unpickled.
"""

import hashlib
import json
import logging
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import torch
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from protopoint.errors import ModelError
from protopoint.io.atomic import whole_file
from protopoint.model.migrations import MIGRATIONS
from protopoint.model.ready import SUFFIX
from protopoint.network.card import FORMAT_VERSION, Card
from protopoint.support.settings import first_fault

_KEY, _CHECKSUM = "protopoint", "sha256"
_PRIVATE_KEY, _PRIVATE_CHECKSUM = "protopoint-private", "private-sha256"
_FIRST_WITH_CHECKSUM = 3

Tensors = dict[str, Tensor]


def _checksum(text: str, tensors: Tensors) -> str:
    digest = hashlib.sha256(text.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _plain(tensors: Mapping[str, Tensor]) -> Tensors:
    return {name: one.detach().cpu().clone(memory_format=torch.contiguous_format) for name, one in tensors.items()}


def _encode(tensors: Mapping[str, Tensor], key: str, text: str, more: Mapping[str, str] | None = None) -> bytes:
    plain = _plain(tensors)
    content = save(plain, {key: text, _CHECKSUM: _checksum(text, plain), **(more or {})})
    # safetensors orders the metadata at random, and a survey's rerun knows its model by the bytes.
    end = 8 + int.from_bytes(content[:8], "little")
    header = json.dumps(json.loads(content[8:end]), sort_keys=True).encode()
    header += b" " * (-len(header) % 8)
    return len(header).to_bytes(8, "little") + header + content[end:]


def write_tensors(path: str | Path, tensors: Mapping[str, Tensor], key: str, text: str, overwrite: bool) -> None:
    with whole_file(path, overwrite) as draft:
        draft.write_bytes(_encode(tensors, key, text))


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


def write_model(path: Path, card: Card, public: Tensors, private: Tensors, overwrite: bool) -> Path | None:
    """Gives the private file, if one was needed. A model that is replaced stays whole until the new one is."""
    replaced = private_file(path)
    checksum = _checksum("", _plain(private)) if private else None
    beside = path.with_name(f"{path.stem[:50]}.{checksum[:8]}.private") if checksum else None
    link = {_PRIVATE_CHECKSUM: checksum} if checksum else {}
    with whole_file(path, overwrite) as draft:
        draft.write_bytes(_encode(public, _KEY, card.model_dump_json(), link))
        if beside:
            write_tensors(beside, private, _PRIVATE_KEY, "", overwrite=True)  # the same name means the same content
            if path.exists():
                shutil.copymode(path, beside)  # no more readable than its model
    if replaced and replaced != beside:
        _remove_if_unused(replaced)
    return beside


def private_file(path: Path) -> Path | None:
    """The model's own, if it has one and that is in its folder."""
    if checksum := _private_checksum(path):
        for folder in (path.parent, path.resolve().parent):
            for found in sorted(folder.glob(f"*.{checksum[:8]}.private")):
                if _metadata(found).get(_CHECKSUM) == checksum:
                    return found
    return None


def _private_checksum(path: Path) -> str | None:
    checksum = _metadata(path).get(_PRIVATE_CHECKSUM, "")
    return checksum if checksum.isalnum() else None  # it becomes part of a path


def _metadata(path: Path) -> dict[str, str]:
    with suppress(SafetensorError, OSError):
        if path.is_file():
            with safe_open(path, "pt") as file:
                return file.metadata() or {}
    return {}


def _remove_if_unused(private: Path) -> None:
    """The private file of a model that was replaced. A backup of that model still needs it."""
    checksum = _metadata(private).get(_CHECKSUM)
    if not any(_private_checksum(model) == checksum for model in private.parent.glob(f"*{SUFFIX}*")):
        with suppress(OSError):
            private.unlink()


def _read_private(path: Path) -> Tensors:
    """A model labels scans as well without them, so a damaged file doesn't stop it."""
    if found := private_file(path):
        try:
            return read_tensors(found, _PRIVATE_KEY, "private file")[1]
        except ModelError as error:
            logging.getLogger("protopoint").warning("%s. The model is used without its exemplars.", error)
    return {}


def read_model(path: Path) -> tuple[Card, Tensors]:
    """With the tensors of its private file, if that is there."""
    text, tensors, vouched = read_tensors(path, _KEY, "model")
    tensors = _read_private(path) | tensors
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
