"""Keeps a fine-tuned model from forgetting: scenes of the simulator that it first learnt from join the user's scans."""

import logging

import numpy as np

from protopoint.model.model import Model, load
from protopoint.segment.driver import label_points
from protopoint.support.progress import Report
from protopoint.support.threads import each
from protopoint.training.calibrate.windows import spread_over
from protopoint.training.data.corpus import Corpus
from protopoint.training.data.rehearsal import Meanings
from protopoint.training.data.scans import BlockedScan
from protopoint.training.inherit import same_classes
from protopoint.training.recipe import DEFAULT_MINUTES, SimulateSettings

log = logging.getLogger("protopoint")

_SHARE = 0.5  # of the crops, at most
_FEW_PLACES, _ENOUGH_PLACES = 8, 16  # that show a typical class; with enough, rehearsal only dilutes the labels
_PLACE_VOXELS = 100_000  # a larger scan counts as several places
_LEAST_MINUTES, _LEAST_STEPS = 2, 600  # a shorter run forgets little, and has no time to spare
_CROPS, _CROP_VOXELS = 24, 25_000  # in which the ready model's classes are set beside the user's


def rehearse(corpus: Corpus, start: Model, report: Report) -> None:
    recipe, theirs = corpus.recipe, SimulateSettings.model_validate(start.card.recipe.get("simulate", {}))
    steps = (recipe.epochs or 0) * corpus.voxels / (recipe.crops * recipe.crop_voxels)
    is_long = steps >= _LEAST_STEPS if recipe.epochs else (recipe.minutes or DEFAULT_MINUTES) >= _LEAST_MINUTES
    share = _share_for(corpus) * is_long if recipe.rehearsal is None else recipe.rehearsal
    if not (share and theirs.kind) or recipe.simulate.kind:
        return
    ready = load(theirs.kind, "cpu")
    meanings = Meanings.of(ready.classes, same_classes(corpus.classes, ready.card), _called(corpus, ready))
    if meanings.possible.any(0).sum() < 2:
        return
    settings = recipe.simulate.model_copy(update={"kind": theirs.kind, "share": share, "oddities": theirs.oddities})
    corpus.rehearse(settings, meanings, report)
    log.info(
        "Rehearsing: %.0f%% of the crops are simulated %s scenes; --set rehearsal=0 stops it", 100 * share, theirs.kind
    )
    for name, possible in zip(ready.classes.names, meanings.possible, strict=True):
        log.debug("  %s: %s", name, " or ".join(np.array(corpus.classes.names)[possible]) or "unlabelled")


def _share_for(corpus: Corpus) -> float:
    places = sum(scan.class_voxels.any(0) * max(1, scan.voxels.sum() / _PLACE_VOXELS) for scan in corpus.scans)
    typical = np.median(np.extract(places, places)) * corpus.total_scans / len(corpus.scans)
    return round(float(np.interp(typical, [_FEW_PLACES, _ENOUGH_PLACES], [_SHARE, 0])), 1)


def _called(corpus: Corpus, ready: Model) -> np.ndarray:
    """(R, C + 1): our points, by what the ready model calls them. The unlabelled come last."""
    segmenter, columns = ready.segmenter(objects=False, false_alarm=0), len(corpus.classes) + 1

    def count(place: tuple[BlockedScan, int]) -> np.ndarray:
        crop = place[0].crop(place[0].rows_of(place[0].blocks_around(place[1], _CROP_VOXELS)))
        theirs = ready.classes.encode(label_points(segmenter, crop.points).class_code).astype(np.int64)
        return np.bincount(theirs * columns + crop.classes % columns, minlength=len(ready.classes) * columns)

    places = spread_over(corpus.scans, _CROPS, corpus.class_weights, np.random.default_rng(corpus.seed))
    return np.sum(list(each(count, places)), axis=0).reshape(-1, columns)
