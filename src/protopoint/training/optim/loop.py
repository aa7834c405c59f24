"""Gradient descent from start to end of the budget, with ProtoSEG's anchored last sixth and APF's second stage."""

import time
from pathlib import Path

import numpy as np

from protopoint.support.progress import Report
from protopoint.training.calibrate.anchors import Anchors
from protopoint.training.calibrate.finish import Finisher
from protopoint.training.optim.budget import Budget
from protopoint.training.optim.checkpoint import RunState, save_checkpoint
from protopoint.training.optim.trainer import Trainer

_LONG_RUN = 250  # steps; in a shorter one, anchoring costs several points of mIoU
_STEPS_PER_FOLLOW = 40  # an anchor's embedding needs a pass over its whole context
_FOLLOWS = 200  # a long run's weights move slowly, so it follows no more often than this in all
_CHECKPOINT_SECONDS = 30


def descend(
    trainer: Trainer, finisher: Finisher, budget: Budget, state: RunState, checkpoint: Path | None, report: Report
) -> Anchors | None:
    """Returns the anchors, where the prototypes were tied to them."""
    head, anchors, losses, followed = trainer.network.head, None, [], 0
    first_stage, wanted, written = 1 - head.second_stage_share, head.anchored, True
    if trainer.recipe.objects_only:
        first_stage, wanted = 1, False
    began, saved = time.monotonic() - state.seconds, time.monotonic()
    while (progress := budget.progress(trainer.steps)) < first_stage and not budget.interrupted:
        anchored = wanted or (wanted is None and trainer.steps >= _LONG_RUN * progress)
        due = trainer.steps - followed >= max(_STEPS_PER_FOLLOW, followed // _FOLLOWS) if anchors else anchored
        if due and progress >= 1 - trainer.recipe.anchored_share:
            anchors = anchors or finisher.anchors(state.anchors)
            state.anchors = anchors.chosen.tolist()
            anchors.follow()
            followed = trainer.steps
        moves_prototypes = anchors is None and not trainer.recipe.keeps_prototypes
        losses.append(trainer.step(progress / first_stage, moves_prototypes))
        state.progress, state.steps, state.seconds = progress, trainer.steps, time.monotonic() - began
        report("Training", progress, 1)
        if len(losses) >= 5 + trainer.steps // 100:
            for name, value in {"seconds": state.seconds, "loss": float(np.mean(losses))}.items():
                state.history.setdefault(name, []).append(value)
            losses = []
        if checkpoint and time.monotonic() - saved > _CHECKPOINT_SECONDS:
            written, saved = save_checkpoint(checkpoint, trainer, state, warn=written), time.monotonic()
    if checkpoint and (budget.interrupted or state.seconds > _CHECKPOINT_SECONDS):  # finishing may be cut short too
        save_checkpoint(checkpoint, trainer, state, warn=written)
    if first_stage < 1:
        _second_stage(trainer, budget, report)
    report("Training", 1, 1)
    return anchors


def _second_stage(trainer: Trainer, budget: Budget, report: Report) -> None:
    """With SGD, as in the paper, the schedule starts again. The other optimisers give way to the head's own."""
    settings, head, first_step = trainer.recipe.optimiser, trainer.network.head, trainer.steps
    uses_sgd = settings.name == "sgd"
    stage = head.second_stage(settings.sgd if uses_sgd else None)
    while (progress := budget.progress(trainer.steps)) < 1 and not budget.interrupted:
        own_progress = 1 - (1 - progress) / head.second_stage_share
        for optimiser in stage.optimisers if uses_sgd else ():
            optimiser.param_groups[0]["lr"] = settings.rate(own_progress, trainer.epochs_in(trainer.steps - first_step))
        stage.step(*trainer.frozen_step())
        report("Training", progress, 1)
