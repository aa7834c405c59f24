"""Fits a lesson: the marked points, seen many ways, against the rest of their scans and the model's memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import normalize, softplus

from protopoint.backbones.probe import Odds, Probe
from protopoint.card import Blend, Card
from protopoint.network import Network, Wanted
from protopoint.ops.scene import Scene
from protopoint.points import Points, turning
from protopoint.teach.examples import GROWN, MARKED, OTHER, ROLES, UNSAID, Bystanders, Site
from protopoint.threads import each

_VIEWS = 36
_VIEW_POINTS = 3_000_000  # over all views
_STEPS = 600
_LEAST_RECALL = 0.92  # of a correction's marked points
_MOST_TAKEN = 0.002  # of any class, what a correction may take beyond what its marks spread to
_MOST_DRILLS = 2
_SHARPNESS = 6  # of a correction's odds, so that its prototypes start to win close to the bar
_SMOOTHINGS = (0.5, 0.3, 0.0)
_SMOOTHING_COST = 0.15  # of the IoU on the sites
_NEW_CLASS_NOISE = 1.4  # on its features, in their standard deviations; with less, it learns the one example by heart
_TRUST = 1.0  # log odds for a unit of the unknown score: a new class is more likely where no old one fits
_PLAIN_GREY = 150

Sample = list[Tensor]  # some points' features, by role
Terms = list[tuple[float, Tensor]]  # weights in a loss, and features


@dataclass(frozen=True)
class Memory:
    """What the old classes look like: `Network.features` of some training points, at a byte a value. No position."""

    levels: Tensor  # (M, F) uint8
    low: Tensor  # (F,)
    step: Tensor  # (F,)
    labels: Tensor  # (M,) int16

    @staticmethod
    def of(rows: Tensor, labels: Tensor) -> "Memory":
        low = rows.amin(0)
        step = ((rows.amax(0) - low) / 255).clamp_min(1e-12)
        return Memory(((rows - low) / step).round().to(torch.uint8), low, step, labels.short())

    @property
    def rows(self) -> Tensor:
        return self.low + self.step * self.levels


@dataclass(frozen=True)
class Lesson:
    probe: Probe
    blend: Blend | None
    marked: Tensor  # the marked points' features, as the memory keeps them


def new_class(card: Card, network: Network, sites: list[Site], remembered: Tensor | None) -> Lesson:
    """Aims to find the class wherever else it is, however it varies."""
    sites = [replace(site, roles=np.where(site.roles == GROWN, MARKED, site.roles)) for site in sites]
    plain, every = _views(card, network, sites, _VIEWS, restyled=True)
    known = _present((2.0, every[OTHER]), (2.0, remembered))
    wanted = [(1.0, every[MARKED]), (1.0, plain[MARKED])]
    rest = torch.cat([every[UNSAID], *(rows for _, rows in known)])
    probe, typical = network.new_lesson(), torch.cat([every[MARKED][:2000], rest])
    odds = probe.fit(typical, _loss(wanted, known, every[UNSAID]), _STEPS // 2, _NEW_CLASS_NOISE)
    # Again, with more of those that it would take. Unmarked things of the class are too few among them to matter.
    closest = rest[odds(rest).topk(len(rest) // 10).indices]
    probe.fit(typical, _loss(wanted, known + _present((1.0, closest)), every[UNSAID]), _STEPS, _NEW_CLASS_NOISE)
    return Lesson(probe, _blend(network, probe, sites), plain[MARKED])


def correction(
    card: Card, network: Network, sites: list[Site], remembered: Tensor | None, bystanders: Bystanders
) -> Lesson:
    """Aims to mend the marked points and what they spread to, and to leave alone all else that the model has."""
    plain, every = _views(card, network, sites, _VIEWS // 3, restyled=False)
    wanted = [(2.0, plain[MARKED]), (0.3, torch.cat([every[MARKED], every[GROWN]]))]
    sample = bystanders.features[_drawn(np.sqrt(bystanders.shares), 8000)]
    unwanted = _present((4.0, sample), (4.0, every[OTHER]), (4.0, remembered))
    probe, typical = network.new_lesson(), torch.cat([plain[MARKED], sample, every[UNSAID]])
    odds = probe.fit(typical, _loss(wanted, unwanted), _STEPS // 3, noise=0.2)
    # Again, with more of those that it would take
    unwanted += _present((2.0, _at_risk(odds, bystanders, 0.5)))
    odds = probe.fit(typical, _loss(wanted, unwanted), _STEPS, noise=0.1)
    for drills_left in range(_MOST_DRILLS, -1, -1):
        marked, sparing = odds(plain[MARKED]), _sparing_bar(odds(bystanders.features).numpy(), bystanders)
        highest = float(marked.quantile(1 - _LEAST_RECALL)) - 0.1
        if sparing <= highest or not drills_left:
            break
        # The marks look too like the points around them, so both are learnt by heart.
        wanted += [(2.0, plain[MARKED][marked <= marked.quantile(0.25)])]
        unwanted += _present((4.0, _at_risk(odds, bystanders, 1)), (0.5, plain[GROWN]))
        close = torch.cat([plain[MARKED], *(rows for _, rows in unwanted[-2:])])
        odds = probe.fit(close, _loss(wanted, unwanted), 2 * _STEPS)

    # The bar goes as low as the marks need, unless that takes too much of some class.
    bar = min(max(min(float(marked.quantile(0.005)), 0), sparing), highest)
    with torch.no_grad():
        probe.out.bias.sub_(bar).mul_(_SHARPNESS)
        probe.out.weight.mul_(_SHARPNESS)
    return Lesson(probe, None, plain[MARKED])


def _at_risk(odds: Odds, bystanders: Bystanders, balance: float) -> Tensor:
    """Features of those that the lesson would take. At a `balance` of 1, every class counts alike."""
    risks = bystanders.shares**balance * (odds(bystanders.features) + 2).sigmoid().numpy()
    return bystanders.features[_drawn(risks, 8000)]


def _sparing_bar(odds: np.ndarray, bystanders: Bystanders) -> float:
    """The lowest that takes no more than _MOST_TAKEN of any class."""
    bar = -np.inf
    for group in np.unique(bystanders.groups):
        order = np.flatnonzero(bystanders.groups == group)
        order = order[np.argsort(-odds[order])]
        bar = odds[order[np.cumsum(bystanders.shares[order]) > _MOST_TAKEN]].max(initial=bar)
    return bar


def _present(*terms: tuple[float, Tensor | None]) -> Terms:
    return [(weight, rows) for weight, rows in terms if rows is not None and len(rows)]


def _loss(wanted: Terms, unwanted: Terms, unsaid: Tensor | None = None) -> Callable[[Odds], Tensor]:
    def loss(odds_of: Odds) -> Tensor:
        terms = [weight * softplus(-odds_of(rows)) for weight, rows in wanted]
        terms += [weight * softplus(odds_of(rows)) for weight, rows in unwanted]
        # Most unmarked points are something else, but not all: this term lets go of those that look taught.
        terms += [weight * odds_of(rows).sigmoid() for weight, rows in _present((2.0, unsaid))]
        return torch.stack(terms).sum(0).mean()

    return loss


def _views(card: Card, network: Network, sites: list[Site], most: int, restyled: bool) -> tuple[Sample, Sample]:
    """Of the sites as they are, and of those together with other views of them."""

    def look(view: int) -> Sample:
        site, rng, is_plain = sites[view % len(sites)], np.random.default_rng(view), view < len(sites)
        points = site.points
        if not is_plain and restyled and rng.random() < 0.7:
            # Patches of the rest are changed too, or the lesson would take whatever looks odd.
            for rows in site.roles == MARKED, *(_patch(site, card, rng) for _ in range(3)):
                points = _another_of_its_kind(points, np.flatnonzero(rows), card, rng) if rows.any() else points
        inputs = network.prepare(points if is_plain else _vary(points, card, rng))
        roles = site.roles[inputs.voxels.order]
        drawn = [rng.permutation(np.flatnonzero(roles == role))[: 3000 if is_plain else 600] for role in ROLES]
        return list(network.features(inputs, np.concatenate(drawn)).split([len(entries) for entries in drawn]))

    views = min(most, _VIEW_POINTS * len(sites) // sum(len(site.points) for site in sites))
    seen = list(each(look, range(max(views, len(sites)))))
    return [*map(torch.cat, zip(*seen[: len(sites)], strict=True))], [*map(torch.cat, zip(*seen, strict=True))]


def _blend(network: Network, probe: Probe, sites: list[Site]) -> Blend:
    """As much smoothing as the marked thing's size allows, and an offset with which the marks are found."""

    @torch.no_grad()
    def look(site: Site) -> Tensor:
        inputs, entries = network.prepare(site.points), np.arange(0, len(site.points), len(site.points) // 50_000 + 1)
        entries = np.union1d(entries, np.flatnonzero(site.roles[inputs.voxels.order] == MARKED)[:1])
        scene = Scene.of(inputs, entries, network.device)
        found = network(scene, Wanted(embeddings=True, levels=True))
        assert network.familiarity is not None
        context = probe.context(found.levels, scene.pyramid)
        unfamiliar = network.familiarity(found.levels, scene.pyramid, network.refiner)
        surroundings = network.surroundings(probe, context, found.levels[0], unfamiliar, scene.pyramid)
        unit = normalize(found.embeddings[:, : network.backbone.widths[0]], dim=1)
        parts = probe(context[scene.voxel_of], unit)[:, None], surroundings[scene.voxel_of]
        marked = torch.from_numpy(site.roles[inputs.voxels.order[entries]] == MARKED)
        return torch.cat([torch.cat(parts, dim=1).cpu(), marked[:, None]], dim=1)

    probe.to(network.device)
    own, *surroundings, is_marked = torch.cat(list(each(look, sites))).T
    marked, unfamiliar = is_marked > 0, surroundings[-1]
    usual = 0.5 if marked.all() else float(unfamiliar[~marked].mean())

    def tried(smoothing: float) -> tuple[Blend, float]:
        """With its IoU on the sites."""
        blend = Blend(smoothing=smoothing, trust=_TRUST, offset=-_TRUST * usual)
        odds = (1 - smoothing) * own + blend.added(*surroundings)
        lift = max(1 - float(odds[marked].quantile(0.1)), 0)
        taken = odds + lift > 0.5
        iou = float((taken & marked).sum() / (taken | marked).sum())
        return blend.model_copy(update={"offset": blend.offset + lift}), iou

    trials = [tried(smoothing) for smoothing in _SMOOTHINGS]
    return next(blend for blend, iou in trials if iou >= trials[-1][1] - _SMOOTHING_COST)


def _drawn(weights: np.ndarray, count: int) -> np.ndarray:
    total = np.cumsum(weights)
    return np.searchsorted(total, (np.arange(count) + 0.5) / count * total[-1]) if len(total) else np.zeros(0, int)


def _vary(points: Points, card: Card, rng: Generator) -> Points:
    """A site as it might have been: turned, rescaled, and seen by another sensor."""
    angle = rng.integers(4) * np.pi / 2 if rng.random() < 0.7 else rng.uniform(0, 2 * np.pi)
    matrix = turning(angle) * [[rng.choice([-1, 1])], [1], [1]] * rng.uniform(0.8, 1.22, 3)
    points = points.moved(matrix, rng.uniform(0, 64 * card.voxel_size, 3))
    if points.colour is not None:
        gain = rng.uniform(0.7, 1.3) * rng.uniform(0.95, 1.05, 3)
        points = replace(points, colour=_bytes(points.colour * gain.astype(np.float32)))
    return points.only(tuple(name for name in points.attributes if rng.random() > 0.25))


def _patch(site: Site, card: Card, rng: Generator) -> np.ndarray:
    xyz = site.points.xyz
    return (site.roles != MARKED) & (abs(xyz - rng.choice(xyz)) < rng.uniform(6, 24, 3) * card.voxel_size).all(1)


def _another_of_its_kind(points: Points, taught: np.ndarray, card: Card, rng: Generator) -> Points:
    """One example can't show how its class varies, so its shape is rippled and its colour tinted and blotched."""
    place = (points.xyz[taught] - points.xyz[taught[0]]) / card.voxel_size

    def waves() -> np.ndarray:
        return np.sin(np.einsum("ij,jk", place, rng.normal(size=(3, 3))) / rng.uniform(2, 10) + rng.uniform(0, 7, 3))

    xyz = points.xyz.copy()
    xyz[taught] += card.voxel_size * (rng.uniform(0, 0.5) * waves() + rng.normal(0, 0.4, 3))
    if "colour" not in card.attributes:
        return replace(points, xyz=xyz)
    colour = np.full(xyz.shape, _PLAIN_GREY, np.uint8) if points.colour is None else points.colour.copy()
    tint = rng.normal(-0.15, 0.4) + rng.normal(0, 0.15, 3) + rng.uniform(0, 1) * waves().mean(1, keepdims=True)
    colour[taught] = _bytes(colour[taught] * np.exp(tint))
    return replace(points, xyz=xyz, colour=colour)


def _bytes(colour: np.ndarray) -> np.ndarray:
    return colour.clip(0, 255).astype(np.uint8)
