"""`train`: from labelled scans to a model."""

import copy
import logging
import math
import os
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import distributed, nn

from protopoint.backbones.own import OwnSettings
from protopoint.datasets import Dataset, open_dataset
from protopoint.datasets.discovery import files_read
from protopoint.errors import DataError, SettingError
from protopoint.evaluation import evaluate
from protopoint.io import ReadOptions
from protopoint.io.atomic import check_outputs
from protopoint.model.model import Model
from protopoint.model.ready import AUTO
from protopoint.network import Network
from protopoint.network.card import Card
from protopoint.network.devices import choose_device, torch_threads
from protopoint.ops.inputs import voxel_inputs
from protopoint.support.progress import Report, silent
from protopoint.support.threads import thread_count
from protopoint.training.calibrate.finish import Finisher
from protopoint.training.calibrate.object_classes import object_classes
from protopoint.training.data.batches import Batches
from protopoint.training.data.corpus import Corpus
from protopoint.training.data.scans import BLOCK
from protopoint.training.inherit import inherit, inherited_card
from protopoint.training.optim.budget import Budget
from protopoint.training.optim.checkpoint import RunState, load_checkpoint
from protopoint.training.optim.loop import descend
from protopoint.training.optim.memory import with_crops_that_fit, with_scans_that_fit
from protopoint.training.optim.trainer import Trainer
from protopoint.training.recipe import DEFAULT_MINUTES, Recipe, load_recipe
from protopoint.training.rehearse import rehearse
from protopoint.training.start import named_start, ready_start, settings_of, vegetation_heights_for
from protopoint.vocabulary.classes import ASPRS_NOISE, ClassSet

log = logging.getLogger("protopoint")

_READING_SHARE = 0.15  # of the time; scans not read by then take turns with the others
_FINISHING_SHARE = 0.08


def train(
    data: Any,
    *,
    classes: ClassSet | str | Path | None = None,
    minutes: float | None = None,
    epochs: float | None = None,
    seed: int = 0,
    recipe: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    start_from: Model | str | Path | None = AUTO,
    backbone: nn.Module | None = None,
    val: Any = None,
    split: str | None = None,
    options: ReadOptions | None = None,
    device: str = "auto",
    checkpoint: str | Path | None = None,
    resume: bool = False,
    report: Report = silent,
    started: float | None = None,
) -> Model:
    """Trains on labelled files, folders, clouds or a benchmark's layout. `minutes` bounds the whole call.

    `start_from` is a model, "scratch", or "auto": the ready model of the data's kind, where that can be.
    `settings` override the recipe, as in {"head.prototypes": 5}. A `backbone` of your own is trained in
    place. `val` is only scored, into the card. With a `checkpoint` path the run is saved there as it goes, and
    `resume` carries on from it. `started` moves the clock's start back to an earlier `time.monotonic()`.
    """
    started = started or time.monotonic()
    start = named_start(start_from)
    given = {"minutes": minutes, "epochs": epochs, "split": split}
    changes = {**(settings or {}), **{key: value for key, value in given.items() if value is not None}}
    plan = load_recipe(recipe, changes, settings_of(start) if start else None)
    if backbone is not None:
        plan = plan.model_copy(update={"backbone": OwnSettings.of(backbone, voxel_inputs(plan.wide_context))})
    if resume and not (checkpoint and Path(checkpoint).is_file()):
        raise SettingError(f"{checkpoint or 'resume'}: no checkpoint to resume from")
    seconds = math.inf if plan.epochs else 60 * (plan.minutes or DEFAULT_MINUTES)
    place = _join_other_ranks(choose_device(device))

    with torch.random.fork_rng([]), torch_threads(1):
        torch.manual_seed(seed)
        # Read the data, and take from it whatever the recipe left open
        dataset = _open(data, classes, plan.split if split else None, plan.split or "train", options)
        dataset = replace(dataset, classes=dataset.classes.hiding(plan.unseen))
        if len(dataset.classes) == 1 and not dataset.classes.things:
            raise DataError(
                f"{dataset.scans[0].name}: has only one class, {dataset.classes.names[0]}; label another too"
            )
        dataset.classes.vegetation_bands(plan.vegetation_heights)
        if start_from == AUTO and (start := ready_start(dataset, plan, backbone is not None, options)):
            plan = load_recipe(recipe, changes, settings_of(start))
        held = None if val is None else _open(val, dataset.classes, None, plan.val_split or "val", options)
        if checkpoint and Path(checkpoint).is_file():
            named = [Path(name) for name in (classes, recipe, start_from) if isinstance(name, str | Path)]
            scans = [scan.path for scan in dataset.scans + (held.scans if held else []) if scan.path]
            check_outputs([Path(checkpoint)], chain(named, *map(files_read, scans)), overwrite=True)
        reading_ends = math.inf if distributed.is_initialized() else started + _READING_SHARE * seconds
        teacher = start if start and start.card.finds_things and plan.objects.learn else None
        corpus = Corpus(dataset, with_scans_that_fit(plan), seed, reading_ends, report, teacher)
        if start and "vegetation_heights" not in plan.model_fields_set:
            corpus.recipe = corpus.recipe.model_copy(
                update={"vegetation_heights": vegetation_heights_for(corpus, start)}
            )
        if start:
            rehearse(corpus, start, report)
        card = first_card(corpus, start)
        if start or plan.objects_only:
            card = inherited_card(card, start, plan.objects_only)
        if plan.keeps_prototypes and not start:
            raise SettingError("keeps_prototypes needs --from a model")
        if plan.objects_only and not card.learns_objects:
            raise DataError(f"{dataset.scans[0].name}: objects_only needs object ids, and the scans have too few")
        network = Network(card, None if backbone is None else plan.backbone.around(backbone))
        if start:
            inherit(network, card, start, corpus)
        network.to(place)
        batches = Batches(corpus, card, network)
        corpus.recipe = batches.recipe = with_crops_that_fit(batches)
        card = card.model_copy(update={"recipe": card.recipe | {"crop_voxels": corpus.recipe.crop_voxels}})
        _describe(corpus, card, network)

        trainer = Trainer(network, batches, place, seed)
        state = load_checkpoint(Path(checkpoint), trainer) if resume and checkpoint else RunState()
        with torch_threads(thread_count() if network.backbone.uses_torch_threads else 1):
            # Keep back the time that finishing will take
            windows, kept_back = (
                (plan.windows, 0.0) if plan.epochs else _time_finishing(card, trainer, start, held, seconds)
            )
            finisher = Finisher(card, network, corpus, seed, windows, start)
            steps = math.ceil(plan.epochs * corpus.voxels / trainer.voxels_per_step) if plan.epochs else None
            share_left = max(1 - state.progress, (time.monotonic() - started + 2 * kept_back) / seconds)
            budget = Budget(started + min(share_left, 1) * seconds - kept_back, steps, place, state.progress)
            own_checkpoint = Path(checkpoint) if checkpoint and trainer.rank == 0 else None
            with budget.interruptible(), closing(trainer):
                anchors = descend(trainer, finisher, budget, state, own_checkpoint, report)
            report("Calibrating", 0, 1)
            model = finisher.finish(anchors)
            report("Calibrating", 1, 1)

    if not trainer.steps > 20:
        log.warning("Only %d steps of training were run, which is too few for a useful model.", trainer.steps)
    epochs_run = trainer.steps * trainer.voxels_per_step / corpus.voxels
    facts = {
        "steps": trainer.steps,
        "epochs": round(epochs_run, 1),
        "seconds": round(state.seconds),
        "scans": corpus.total_scans,
    }
    scores = {} if held is None or budget.interrupted else {"val mIoU": round(evaluate(model, held).miou or 0.0, 1)}
    model.card = model.card.model_copy(update={"training": facts, "scores": model.card.scores | scores})
    model.history, model.interrupted = state.history, budget.interrupted
    return model


def _open(
    data: Any,
    classes: ClassSet | str | Path | None,
    split: str | None,
    recipe_split: str | None,
    options: ReadOptions | None,
) -> Dataset:
    """A recipe's split applies only to a benchmark's layout, so that the recipe also runs on other files."""
    classes = Path(classes) if isinstance(classes, str) else classes
    return open_dataset(data, classes=classes, split=split, options=options, usual_split=recipe_split)


def _join_other_ranks(device: torch.device) -> torch.device:
    """Under torchrun, whose variables say where the others are."""
    if int(os.environ.get("WORLD_SIZE", "1")) > 1:
        if device.type == "cuda":
            device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            torch.cuda.set_device(device)
        if not distributed.is_initialized():
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    return device


def first_card(corpus: Corpus, start: Model | None = None) -> Card:
    recipe: Recipe = corpus.recipe
    is_asked = "learn" in recipe.objects.model_fields_set
    objects = object_classes(corpus, always_votes=is_asked or bool(corpus.teacher))
    return Card(
        classes=corpus.classes,
        shares=corpus.shares.tolist(),
        voxel_size=corpus.voxel_size,
        attributes=recipe.attributes or (),
        wide_context=recipe.wide_context,
        by_storey=recipe.by_storey,
        vegetation_heights=recipe.vegetation_heights if corpus.classes.vegetation else None,
        architecture=recipe.architecture,
        learns_objects=bool(corpus.teacher) or any(kind.votes for kind in objects.values()),
        objects=objects,
        always_known=sorted({*recipe.always_known, *ASPRS_NOISE * corpus.classes.asprs} & {*corpus.classes.codes}),
        recipe=recipe.model_dump(mode="json", exclude={"backbone", "head", "objects", "credits", "limits"}),
        credits=tuple(dict.fromkeys(recipe.credits + (start.card.credits if start else ()))),
        limits=recipe.limits,
    )


def _describe(corpus: Corpus, card: Card, network: Network) -> None:
    """Tells the user what the run took from the data."""
    crop_voxels, scan = corpus.recipe.crop_voxels, corpus.scans[0]
    blocks = len(scan.blocks_around(int(scan.voxels.argmax()), crop_voxels))
    across = 2 * np.sqrt(blocks / np.pi) * BLOCK * card.voxel_size
    held = f"{len(corpus.held_out)} held out" if corpus.holds_out_files else "squares of them held out"
    log.info("Scans: %d to train on, and %s for calibration", corpus.total_scans, held)
    log.info("Voxel size: %g m. Crops: %s voxels, about %.0f m across", card.voxel_size, f"{crop_voxels:,}", across)
    log.info("Inputs: %s", ", ".join(("geometry", *card.attributes)))
    drawn = corpus.shares * corpus.class_weights / (corpus.shares @ corpus.class_weights)
    classes = list(zip(card.classes.names, corpus.shares, drawn, strict=True))
    balance = ", ".join(f"{name} {share:.1%} -> {odds:.1%}" for name, share, odds in classes)
    log.info("Class balance (share of points -> of the loss, at first): %s", balance)
    if card.objects:
        log.info("Objects: %s", "by the network's votes" if card.learns_objects else "connected components")
    parts, weights = card.architecture, f"{sum(weight.numel() for weight in network.parameters()):,}"
    log.info("Network: %s, %s head, %s weights, on %s", parts.backbone.name, parts.head.name, weights, network.device)
    if absent := [name for name, share, _ in classes if not share]:
        log.warning("No training point is labelled %s.", ", ".join(absent))


def _time_finishing(
    card: Card, trainer: Trainer, start: Model | None, held: Dataset | None, seconds: float
) -> tuple[int, float]:
    """Finishes a copy of the network on one window, which compiles and times that work. Returns how many
    windows there is time for, and the seconds to keep back."""
    began = time.monotonic()
    trainer.step(0.0)
    step_seconds = min(time.monotonic() - began, seconds / 100)
    finisher = Finisher(card, copy.deepcopy(trainer.network), trainer.batches.corpus, trainer.seed, 1, start)
    model = finisher.finish(None)
    each_window = finisher.seconds_per_window()
    most = trainer.recipe.windows
    windows = int(
        np.clip(most * _FINISHING_SHARE * seconds / Finisher.seconds_needed(most, each_window), min(4, most), most)
    )
    kept_back = Finisher.seconds_needed(windows, each_window) + step_seconds
    if held:
        sizes = np.array([scan.path.stat().st_size if scan.path else 1 for scan in held.scans]) + 1
        smallest = Dataset(held.classes, [held.scans[sizes.argmin()]], held.benchmark)
        for _ in range(2):  # the first time compiles
            began = time.monotonic()
            evaluate(model, smallest)
        kept_back += min(1.3 * (time.monotonic() - began) * sizes.sum() / sizes.min(), seconds / 2)
    return windows, kept_back
