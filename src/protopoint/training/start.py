"""Which model a run starts from, and the settings that it takes over."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from protopoint.datasets import Dataset
from protopoint.errors import DataError
from protopoint.io import ReadOptions
from protopoint.model.choice import Vote, verdict_on
from protopoint.model.model import Model, load
from protopoint.model.ready import AUTO, SCRATCH, ready_models
from protopoint.ops.heights import heights_above
from protopoint.training.data.corpus import Corpus
from protopoint.training.recipe import Recipe
from protopoint.vocabulary.classes import ASPRS_GROUND

log = logging.getLogger("protopoint")

_FINE_TUNING_RATE = 0.0005  # at 0.004, a few rooms made the indoor model forget much of what it knew
_BAND_SCANS, _BAND_VOXELS = 12, 20_000  # in which vegetation is measured
_FEWEST_OF_A_BAND = 50  # points
_BAND_ERROR, _AS_GOOD = 0.2, 0.05  # shares of two neighbouring bands that a height puts in the wrong one


def named_start(start_from: Model | str | Path | None) -> Model | None:
    if start_from is None or start_from in (AUTO, SCRATCH):
        return None
    start = start_from if isinstance(start_from, Model) else load(start_from, "cpu")
    log.info("Starting from: %s", start_from)
    return start


def ready_start(dataset: Dataset, recipe: Recipe, own_backbone: bool, options: ReadOptions | None) -> Model | None:
    """The ready model of the data's kind, unless there is a reason for none. `recipe` is as the user gave it."""
    if own_backbone or "backbone" in recipe.model_fields_set or recipe.head.name != Recipe().head.name:
        reason = "the run has a network of its own"
    elif dataset.classes.unseen:
        reason = "a ready model may know the unseen classes"
    elif (kind := _kind_of(dataset, options)) not in ready_models():
        reason = "no ready model fits these scans"
    elif (start := load(str(kind), "cpu")).card.wide_context != recipe.wide_context and (
        "wide_context" in recipe.model_fields_set
    ):
        reason = f"the ready model {kind} has other inputs"
    else:
        log.info("Starting from: the ready model %s, which is of the scans' kind; --from scratch doesn't", kind)
        return start
    log.info("Starting from: scratch, since %s", reason)
    return None


def _kind_of(dataset: Dataset, options: ReadOptions | None) -> str | None:
    """That of most of a few scans."""
    with suppress(DataError):  # the corpus reports what is wrong with a file
        vote = Vote.among(dataset.scans, lambda scan: verdict_on(scan, options))
        if vote.is_clear:
            return vote.winner.kind
    return None


def settings_of(start: Model) -> dict[str, Any]:
    """What a recipe inherits. The attributes are the data's own, and the run's length decides on anchoring."""
    inputs = start.card.model_dump(include={"voxel_size", "wide_context", "by_storey"})
    settings = start.card.architecture.model_dump() | inputs
    settings["head"].pop("anchored", None)
    del settings["objects"]["prototypes"]  # it doesn't shape the network
    if not start.card.finds_things:  # any object branch will be a new one
        del settings["objects"]
    return settings | {"optimiser": {"learning_rate": _FINE_TUNING_RATE}}


def vegetation_heights_for(corpus: Corpus, start: Model) -> tuple[float, float] | None:
    """Where the start model measures the bands, they are measured still, but at the heights where the labels change.

    None if the labels don't go by height.
    """
    classes, usual = corpus.classes, start.card.vegetation_heights
    if not (usual and classes.vegetation and ASPRS_GROUND in classes.codes):
        return None
    found: list[list[np.ndarray]] = [[], [], []]
    for scan in corpus.scans[:: len(corpus.scans) // _BAND_SCANS + 1]:
        shrubbiest = int(scan.class_voxels[:, classes.vegetation[1]].argmax())
        crop = scan.labelled.take(scan.rows_of(scan.blocks_around(shrubbiest, _BAND_VOXELS)))
        ground = crop.points.xyz[crop.classes == classes.codes.index(ASPRS_GROUND)]
        for band, index in zip(found, classes.vegetation, strict=True):
            heights = heights_above(ground, crop.points.xyz[crop.classes == index], corpus.voxel_size)
            band.append(heights[~np.isnan(heights)])
    low, medium, high = (np.sort(np.concatenate(band)) for band in found)
    lower, upper = _parting(low, medium, usual[0]), _parting(medium, high, usual[1])
    if lower is None or upper is None or lower > upper:
        return None
    log.info("Vegetation bands: measured from the ground, meeting at %g and %g m", lower, upper)
    return lower, upper


def _parting(below: np.ndarray, above: np.ndarray, usual: float) -> float | None:
    """The height that best parts two sorted bands; the `usual` one where it is about as good."""
    if min(len(below), len(above)) < _FEWEST_OF_A_BAND:
        return usual
    heights = np.append(usual, np.arange(1, 301) / 20)
    errors = (1 - np.searchsorted(below, heights) / len(below) + np.searchsorted(above, heights) / len(above)) / 2
    if errors.min() > _BAND_ERROR:
        return None
    return usual if errors[0] < errors.min() + _AS_GOOD else float(heights[errors.argmin()])
