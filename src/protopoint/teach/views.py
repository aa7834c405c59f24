"""The marked places as they are, and as they might have been."""

from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from protopoint.network import Network
from protopoint.network.card import Card
from protopoint.support.threads import each
from protopoint.teach.examples import MARKED, ROLES, MarkedSite
from protopoint.vocabulary.points import Points, turning

_NEW_CLASS_VIEWS, _CORRECTION_VIEWS = 32, 12
_VIEW_POINTS = 3_000_000  # over all views
_ROWS = 600  # of each role, from each view
_STRETCH = 0.3  # the log of a view's scale along an axis, at most
_DROPPED = 0.25  # of the views, for each attribute


def views_of(card: Card, network: Network, sites: list[MarkedSite], is_new: bool) -> list[Tensor]:
    """By role, some points' features from each view. The first view of a site is the site as it is."""

    def look(view: int) -> tuple[Tensor, ...]:
        site = sites[view % len(sites)]
        points = site.points
        rng = np.random.default_rng(view)
        if view >= len(sites):
            if is_new and points.colour is None and "colour" in card.attributes:
                points = _painted(site, rng)
            points = _vary(points, card, rng)
        inputs = network.prepare(points)
        roles = site.roles[inputs.voxels.order]
        drawn = [rng.permutation(np.flatnonzero(roles == role))[:_ROWS] for role in ROLES]
        return network.features(inputs, np.concatenate(drawn)).split([len(entries) for entries in drawn])

    most = _NEW_CLASS_VIEWS if is_new else _CORRECTION_VIEWS
    views = min(most, _VIEW_POINTS * len(sites) // sum(len(site.points) for site in sites))
    seen = each(look, range(max(views, len(sites))))
    return [torch.cat(of_role) for of_role in zip(*seen, strict=True)]


def _painted(site: MarkedSite, rng: Generator) -> Points:
    """With a dull colour at random for each class, or the lesson would not hold on scans that have colour."""
    classes, marked = site.answers.copy(), site.roles == MARKED
    classes[marked] = np.bincount(classes[marked]).argmax()
    count = classes.max() + 1
    colours = rng.uniform(50, 200, (count, 1)) * rng.uniform(0.85, 1.15, (count, 3))
    grain = np.exp(rng.normal(0, 0.04, (len(classes), 1)))
    return replace(site.points, colour=_bytes(colours[classes] * grain))


def _vary(points: Points, card: Card, rng: Generator) -> Points:
    """A site as it might have been: turned, rescaled, and seen by another sensor."""
    angle = rng.integers(4) * np.pi / 2 if rng.random() < 0.7 else rng.uniform(0, 2 * np.pi)
    matrix = turning(angle) * [[rng.choice([-1, 1])], [1], [1]] * np.exp(rng.uniform(-_STRETCH, _STRETCH, 3))
    points = points.moved(matrix, rng.uniform(0, 64 * card.voxel_size, 3))
    if points.colour is not None:
        gain = rng.uniform(0.7, 1.3) * rng.uniform(0.95, 1.05, 3)
        points = replace(points, colour=_bytes(points.colour * gain.astype(np.float32)))
    return points.only(tuple(name for name in points.attributes if rng.random() > _DROPPED))


def _bytes(colour: np.ndarray) -> np.ndarray:
    return colour.clip(0, 255).astype(np.uint8)
