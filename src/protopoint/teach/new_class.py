"""A lesson on a new class: aims to find it wherever else it is, however it varies."""

from dataclasses import replace

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn.functional import normalize

from protopoint.backbones.probe import Probe, Term
from protopoint.network import Network, Wanted
from protopoint.network.card import Blend, Card
from protopoint.network.lessons import surroundings
from protopoint.ops.scene import Scene
from protopoint.support.threads import each
from protopoint.teach.examples import GROWN, MARKED, OTHER, RIM, UNSAID, MarkedSite
from protopoint.teach.lesson import Lesson, noise_for, resampled
from protopoint.teach.memory import Memory
from protopoint.teach.views import Palette, views_of
from protopoint.unknown.calibration import DEFAULT_METHOD

_VIEWS, _STEPS = 64, 500
_NOISE = 1.4, 0.3, 1.0  # on features, shapes and colours; with less, it learns the one example by heart
_VARIATION = 0.6  # of that within the old classes, which the new one is taken to have too
_RIM_WIDTH = 5  # voxels
_VARIED_ROWS = 16384
_RIVALS, _LEAD = 0.97, 3.1  # a quantile of the known points' log odds, and how far above it the bar goes
_MOST_LEAN = 1.5  # from even odds
_SMOOTHINGS = (0.75, 0.4, 0.0)
_SMOOTHING_COST = 0.15  # of the IoU on the sites
_TRUST = 0.7  # log odds for a unit of the unknown score: a new class is more likely where no old one fits


def new_class(card: Card, network: Network, sites: list[MarkedSite], memory: Memory | None, palette: Palette) -> Lesson:
    sites = [_outlined(site, card.voxel_size) for site in sites]
    plain, every = views_of(card, network, sites, _VIEWS, palette)
    remembered = memory.rows if memory else every[OTHER][:0]
    # Painted views stand in for a site with no colour, or having none would pass for a sign of the class.
    is_painted = "colour" in card.attributes and any(site.points.colour is None for site in sites)
    terms = [Term(True, 1.0, _varied(rows[MARKED], memory)) for rows in (every, every if is_painted else plain)]
    terms += [Term(False, 2.0, rows) for rows in (every[RIM], every[OTHER], remembered)]
    terms.append(Term(False, 2.0, every[UNSAID], lenient=True))
    rest = torch.cat([every[UNSAID], every[RIM], every[OTHER], remembered])
    probe, typical = network.lessons.new_probe(), torch.cat([every[MARKED][:2000], rest])
    odds = probe.fit(typical, terms, _STEPS // 2, noise := noise_for(probe, *_NOISE))
    # Again, with more of those that it would take. Unmarked things of the class are too few among them to matter.
    terms.append(Term(False, 0.5, rest[odds(rest).topk(len(rest) // 10).indices]))
    odds = probe.fit(typical, terms, _STEPS, noise)
    # A lesson that is far from taking any known point can afford to be bolder.
    lean = -_LEAD - float(odds(remembered).quantile(_RIVALS)) if memory else 0.0
    return Lesson(probe, _blend(network, probe, sites, float(np.clip(lean, -_MOST_LEAN, _MOST_LEAN))), plain[MARKED])


def _outlined(site: MarkedSite, voxel_size: float) -> MarkedSite:
    """What the marks spread to counts as marked, and gets a rim, which shows where such a thing ends."""
    roles, xyz = np.where(site.roles == GROWN, MARKED, site.roles), site.points.xyz
    marks = KDTree(xyz[site.roles == MARKED], balanced_tree=False)
    # Scattered marks only hint at the outline, so the rim begins a gap further out. A lone mark has none.
    clear = np.median(marks.query(marks.data[:: marks.n // 1000 + 1], [2])[0])
    thing = KDTree(xyz[roles == MARKED], balanced_tree=False)
    gaps = thing.query(xyz, distance_upper_bound=clear + _RIM_WIDTH * voxel_size)[0]
    roles[(gaps > clear) & np.isfinite(gaps)] = RIM
    return replace(site, roles=roles)


def _varied(rows: Tensor, memory: Memory | None) -> Tensor:
    """Each is moved by the difference between two points of one old class."""
    if memory is None:
        return rows
    labels, order = memory.labels.sort(stable=True)
    differences = memory.rows[order].diff(dim=0) * (labels.diff() == 0)[:, None] * _VARIATION / 2**0.5
    differences = torch.cat([differences, torch.zeros_like(rows[:1])])
    return resampled(rows, _VARIED_ROWS) + resampled(differences, _VARIED_ROWS)


def _blend(network: Network, probe: Probe, sites: list[MarkedSite], lean: float) -> Blend:
    """As much smoothing as the marked thing's size allows, and an offset with which the marks are found."""

    @torch.no_grad()
    def look(site: MarkedSite) -> Tensor:
        inputs = network.prepare(site.points).with_shapes()
        entries = np.arange(0, len(site.points), len(site.points) // 50_000 + 1)
        entries = np.union1d(entries, np.flatnonzero(site.roles[inputs.voxels.order] == MARKED)[:1])
        scene = Scene.of(inputs, entries, network.device)
        found = network(scene, Wanted(DEFAULT_METHOD, embeddings=True, levels=True))
        assert scene.shapes
        context = probe.context(found.levels, scene.pyramid, scene.shapes[0])
        around = torch.stack(surroundings(probe, _TRUST, context, found, scene, network.refiner), dim=1)
        parts = probe(context[scene.voxel_of], normalize(found.embeddings, dim=1))[:, None], around[scene.voxel_of]
        marked = torch.from_numpy(site.roles[inputs.voxels.order[entries]] == MARKED)
        return torch.cat([torch.cat(parts, dim=1).cpu(), marked[:, None]], dim=1)

    probe.to(network.device)
    own, around, unknown_score, is_marked = torch.cat(list(each(look, sites))).T
    marked = is_marked > 0
    usual = 0.5 if marked.all() else float(unknown_score[~marked].mean())

    def tried(smoothing: float) -> tuple[Blend, float]:
        """With its IoU on the sites."""
        blend = Blend(smoothing=smoothing, trust=_TRUST, offset=lean - _TRUST * usual)
        odds = (1 - smoothing) * own + blend.added(around, unknown_score)
        lift = max(1 - float(odds[marked].quantile(0.1)), 0)
        taken = odds + lift > 0.5
        iou = float((taken & marked).sum() / (taken | marked).sum())
        return blend.model_copy(update={"offset": blend.offset + lift}), iou

    trials = [tried(smoothing) for smoothing in _SMOOTHINGS]
    return next(blend for blend, iou in trials if iou >= trials[-1][1] - _SMOOTHING_COST)
