"""Tells the user what a run took from the data, and what to beware of."""

import logging

import numpy as np

from protopoint.card import Card
from protopoint.network import Network
from protopoint.training.data.corpus import Corpus
from protopoint.training.data.scans import BLOCK

log = logging.getLogger("protopoint")


def describe(corpus: Corpus, card: Card, network: Network) -> None:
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
        log.info("Objects: %s", "learnt from the ids" if card.learns_objects else "connected components")
    parts, weights = card.architecture, f"{sum(weight.numel() for weight in network.parameters()):,}"
    log.info("Network: %s, %s head, %s weights, on %s", parts.backbone.name, parts.head.name, weights, network.device)
    if not corpus.held_out:
        log.warning("The labels are too few to hold any out, so confidence and unknown marking will be optimistic.")
    if absent := [name for name, share, _ in classes if not share]:
        log.warning("No training point is labelled %s.", ", ".join(absent))
