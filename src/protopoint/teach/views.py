"""The marked places as they are, and as they might have been."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from protopoint.explain.exemplars import Exemplar
from protopoint.network import Network
from protopoint.network.card import Card
from protopoint.support.threads import each
from protopoint.teach.examples import MARKED, ROLES, MarkedSite
from protopoint.vocabulary.points import Points, turning

_VIEW_POINTS = 3_000_000  # over all views
_STRETCH = 0.3  # the log of a view's scale along an axis, at most
_DROPPED = 0.25  # of the views, for each attribute
_PLAIN_GREY = np.full(3, 150)

Sample = list[Tensor]  # some points' features, by role
Palette = list[np.ndarray]  # by class, (K, 3): the colours of its exemplars


def views_of(
    card: Card, network: Network, sites: list[MarkedSite], most: int, palette: Palette | None = None
) -> tuple[Sample, Sample]:
    """Of the sites as they are, and of those together with other views. With a `palette`, what is marked varies too."""

    def look(view: int) -> Sample:
        site, rng, is_plain = sites[view % len(sites)], np.random.default_rng(view), view < len(sites)
        points, lacks_colour = site.points, site.points.colour is None and "colour" in card.attributes
        if palette and not is_plain:
            points = _painted(site, palette, rng) if lacks_colour else points
            points = _another_of_its_kind(points, np.flatnonzero(site.roles == MARKED), card, rng)
        inputs = network.prepare(points if is_plain else _vary(points, card, rng))
        roles, count = site.roles[inputs.voxels.order], 3000 if is_plain and not (palette and lacks_colour) else 600
        drawn = [rng.permutation(np.flatnonzero(roles == role))[:count] for role in ROLES]
        return list(network.features(inputs, np.concatenate(drawn)).split([len(entries) for entries in drawn]))

    views = min(most, _VIEW_POINTS * len(sites) // sum(len(site.points) for site in sites))
    seen = list(each(look, range(max(views, len(sites)))))
    return [*map(torch.cat, zip(*seen[: len(sites)], strict=True))], [*map(torch.cat, zip(*seen, strict=True))]


def palette_of(card: Card, exemplars: Sequence[Exemplar]) -> Palette:
    found: dict[str, list[np.ndarray]] = {name: [] for name in card.classes.names}
    for one in exemplars:
        if one.rgb is not None and one.same_class.any():
            found[one.class_name].append(np.median(one.rgb[one.same_class], axis=0))
    return [np.array(colours or [_PLAIN_GREY]) for colours in found.values()]


def _painted(site: MarkedSite, palette: Palette, rng: Generator) -> Points:
    """A site with no colour gets that of the training data, or the lesson would not hold on scans that have some."""
    classes, marked = site.answers.copy(), site.roles == MARKED
    classes[marked] = np.bincount(classes[marked]).argmax()
    colours = np.array([rng.choice(own) for own in palette])[classes]
    return replace(site.points, colour=_bytes(colours * np.exp(rng.normal(0, 0.04, (len(colours), 1)))))


def _vary(points: Points, card: Card, rng: Generator) -> Points:
    """A site as it might have been: turned, rescaled, and seen by another sensor."""
    angle = rng.integers(4) * np.pi / 2 if rng.random() < 0.7 else rng.uniform(0, 2 * np.pi)
    matrix = turning(angle) * [[rng.choice([-1, 1])], [1], [1]] * np.exp(rng.uniform(-_STRETCH, _STRETCH, 3))
    points = points.moved(matrix, rng.uniform(0, 64 * card.voxel_size, 3))
    if points.colour is not None:
        gain = rng.uniform(0.7, 1.3) * rng.uniform(0.95, 1.05, 3)
        points = replace(points, colour=_bytes(points.colour * gain.astype(np.float32)))
    return points.only(tuple(name for name in points.attributes if rng.random() > _DROPPED))


def _another_of_its_kind(points: Points, taught: np.ndarray, card: Card, rng: Generator) -> Points:
    """One example can't show how its class varies, so its shape is rippled and its colour tinted and blotched."""
    place = (points.xyz[taught] - points.xyz[taught[0]]) / card.voxel_size

    def waves() -> np.ndarray:
        return np.sin(np.einsum("ij,jk", place, rng.normal(size=(3, 3))) / rng.uniform(2, 10) + rng.uniform(0, 7, 3))

    xyz = points.xyz.copy()
    xyz[taught] += card.voxel_size * (rng.uniform(0, 0.5) * waves() + rng.normal(0, 0.4, 3))
    if points.colour is None:
        return replace(points, xyz=xyz)
    colour = points.colour.copy()
    tint = rng.normal(-0.15, 0.4) + rng.normal(0, 0.15, 3) + rng.uniform(0, 1) * waves().mean(1, keepdims=True)
    colour[taught] = _bytes(colour[taught] * np.exp(tint))
    return replace(points, xyz=xyz, colour=colour)


def _bytes(colour: np.ndarray) -> np.ndarray:
    return colour.clip(0, 255).astype(np.uint8)
