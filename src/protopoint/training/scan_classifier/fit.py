"""Fits the classifier's weights to examples."""

import logging
import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy import ndarray

from protopoint.model.classifier.features import SIZES
from protopoint.model.classifier.scores import KINDS, UNITS, inputs_of, logits_of, possible
from protopoint.training.scan_classifier.examples import NO_KIND, Example
from protopoint.vocabulary.frame import METRES_PER

log = logging.getLogger("protopoint")
_FIRST, _SECOND = 224, 112
_BATCH, _RATE, _DECAY = 128, 3e-3, 0.1
_NOISE = 0.35  # in deviations of each feature, so that real scans need not match simulated ones closely
_OWN_NOISE = 2.0  # the range of each direction's own noise, in the deviations of that
_UNIT_SHARES = (0.79, 0.09, 0.1, 0.02)
_UNIT_SHIFTS = np.array([-np.log(METRES_PER[unit]) for unit in UNITS], np.float32)
_FLAGS = 6  # the last features, which say how a direction lies


def fit(examples: Sequence[Example], epochs: int) -> dict[str, ndarray]:
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    features = np.vstack([example.features for example in examples[::5]]).astype(np.float32)
    noise = _NOISE * features.std(axis=0)
    noise[:SIZES], noise[-_FLAGS:] = 0.1, 0
    weights = _first_weights(features)
    learnt = [values for values in weights.values() if values.requires_grad]
    optimiser = torch.optim.AdamW(learnt, weight_decay=_DECAY)
    # Examples with as many directions are batched together.
    sizes = np.array([len(example.ups) for example in examples])
    groups = [np.flatnonzero(sizes == size) for size in np.unique(sizes)]
    steps = sum(len(_batches(group, rng)) for group in groups)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, total_steps=epochs * steps, pct_start=0.15)
    for epoch in range(epochs):
        batches = [rows for group in groups for rows in _batches(group, rng)]
        total = 0.0
        for number in rng.permutation(len(batches)):
            loss = _loss([examples[row] for row in batches[number]], weights, noise, rng)
            optimiser.zero_grad()
            (loss / _BATCH).backward()
            torch.nn.utils.clip_grad_norm_(learnt, 2.0)
            optimiser.step()
            schedule.step()
            total += loss.item()
        log.info("Epoch %d: loss %.3f", epoch + 1, total / len(examples))
    return {name: values.detach().numpy().astype(np.float16) for name, values in weights.items()}


def _batches(rows: ndarray, rng: np.random.Generator) -> list[ndarray]:
    return np.array_split(rng.permutation(rows), math.ceil(len(rows) / _BATCH))


def _first_weights(features: ndarray) -> dict[str, torch.Tensor]:
    width, outputs = inputs_of(features[:1]).shape[1], 1 + len(KINDS) * len(UNITS)
    mean, deviation = np.zeros(width, np.float32), np.full(width, 0.3, np.float32)
    mean[: features.shape[1]], deviation[: features.shape[1]] = features.mean(axis=0), features.std(axis=0) + 0.01
    mean[:SIZES], deviation[:SIZES] = mean[:SIZES] + 1, 3.0  # in every unit
    weights = {"mean": torch.from_numpy(mean), "deviation": torch.from_numpy(deviation)}
    shapes = {"first": (width, _FIRST), "second": (_FIRST, _SECOND), "from_z": (_FIRST, _SECOND)}
    for name, (rows, columns) in (shapes | {"last": (_SECOND, outputs)}).items():
        weights[name] = (torch.randn(rows, columns) * 0.7 / rows**0.5).requires_grad_()
        if name != "from_z":
            weights[f"{name}_bias"] = torch.zeros(columns, requires_grad=True)
    return weights


def _loss(
    batch: list[Example], weights: dict[str, torch.Tensor], noise: ndarray, rng: np.random.Generator
) -> torch.Tensor:
    """Of the right kind, unit and direction together, summed over the batch."""
    features, ups, is_right, kinds = (np.array(column) for column in zip(*batch, strict=True))
    units = rng.choice(len(UNITS), len(batch), p=_UNIT_SHARES) * (kinds != NO_KIND)
    # A scan's directions share its oddities, so they share most of the noise.
    shared = rng.standard_normal((len(batch), 1, len(noise)), np.float32)
    own = rng.random(features.shape, np.float32) - np.float32(0.5)
    features = features + noise * (shared + _OWN_NOISE * own)
    features[:, :, :SIZES] += _UNIT_SHIFTS[units, None, None]
    logits, of_no_kind = logits_of(torch.from_numpy(inputs_of(features)), weights)
    logits = logits.masked_fill(torch.from_numpy(~possible(ups))[..., None], -1e4)
    of_truth = logits[np.arange(len(batch)), :, kinds, units].masked_fill(torch.from_numpy(~is_right), -1e4)
    right = torch.where(torch.from_numpy(kinds == NO_KIND), of_no_kind, of_truth.logsumexp(1))
    return (torch.column_stack([logits.flatten(1), of_no_kind]).logsumexp(1) - right).sum()
