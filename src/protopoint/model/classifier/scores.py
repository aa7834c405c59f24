"""The classifier's network, which scores each direction that may be up, for each kind and unit."""

from collections.abc import Mapping
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
from numpy import ndarray

from protopoint.model.classifier.features import SIZES

KINDS = ("aerial", "street", "indoor", "forest")
UNITS = ("m", "cm", "mm", "ft")
TILTING = np.isin(KINDS, ["street", "indoor"])  # in the others, sloping ground is always a hill
WEIGHTS = Path(str(resources.files("protopoint") / "bundled" / "scan-classifier.npz"))
_STEP = 1.0
_MARKS = np.add.outer([-1, -1, -2, -3, -5], _STEP * np.arange(15)).astype(np.float32)  # for each of the sizes


def inputs_of(features: ndarray) -> ndarray:
    """With each size also spread over marks on its scale, since a kind of scan has a range of sizes."""
    sizes = features[..., :SIZES, None].clip(_MARKS[:, :1], _MARKS[:, -1:])
    nearness = (1 - np.abs(sizes - _MARKS) / _STEP).clip(0)
    return np.concatenate([features, nearness.reshape(*features.shape[:-1], -1)], axis=-1)


def logits_of(inputs: Any, weights: Mapping[str, Any]) -> tuple[Any, Any]:
    """(..., directions, kinds, units), and (...) for no known kind. It serves NumPy and PyTorch alike."""
    standard = ((inputs - weights["mean"]) / weights["deviation"]).clip(-6, 6)
    first = (standard @ weights["first"] + weights["first_bias"]).clip(0)
    # Each direction is compared with z, which comes first.
    second = (first @ weights["second"] + first[..., :1, :] @ weights["from_z"] + weights["second_bias"]).clip(0)
    logits = second @ weights["last"] + weights["last_bias"]
    return logits[..., 1:].reshape(*logits.shape[:-1], len(KINDS), len(UNITS)), logits[..., 0, 0]


def possible(ups: ndarray) -> ndarray:
    """(..., directions, kinds) bool."""
    return is_axis(ups)[..., None] | TILTING


def is_axis(ups: ndarray) -> ndarray:
    return np.abs(ups).max(axis=-1) == 1


@cache
def bundled_weights() -> dict[str, ndarray]:
    with np.load(WEIGHTS) as stored:
        return {name: values.astype(np.float32) for name, values in stored.items()}
