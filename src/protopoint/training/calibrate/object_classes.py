"""How each thing class's objects will be found, from their ids or, without ids, from the spacing of their points."""

import numpy as np

from protopoint.instances.catalogue import USUAL_LINK, Form, ObjectClass, form_of
from protopoint.instances.components import components
from protopoint.instances.plan_view import COLUMN
from protopoint.ops import voxelise
from protopoint.training.data.corpus import Corpus
from protopoint.training.data.scans import BlockedScan

Samples = list[tuple[np.ndarray, np.ndarray]]  # for each scan, a class's voxels and their ids

_LINKS = (0.5, 0.7, 1, 1.5, 2, 3, 4, 6)  # voxels
_ENOUGH_OBJECTS = 50
_MOSTLY_APART = 0.7  # mean IoU of the components of the true labels
_MOSTLY_NUMBERED = 0.5  # of a class's voxels in a scan, for its ids to count
_SCANS = 24
_MOST_POINTS = 50_000  # of a class in a scan


def object_classes(corpus: Corpus, always_votes: bool) -> dict[str, ObjectClass]:
    """`always_votes`: a few objects are enough, since the recipe asks for votes or the start model has them."""
    real = sum(not corpus.is_simulated(scan.source) for scan in corpus.scans)
    found = {}
    for name in corpus.classes.things:
        own = _samples(corpus, corpus.scans[:real][-_SCANS:], name)
        simulated = _samples(corpus, corpus.scans[real:][-_SCANS:], name)
        link, votes = _measure(own + simulated, corpus.voxel_size, always_votes)
        if corpus.meanings and own:  # the user's own scanner decides how far apart an object's points lie
            link = _measure(own, corpus.voxel_size, always_votes)[0]
        votes &= corpus.recipe.objects.learn and name not in corpus.recipe.without_votes
        form = _form_from_above(corpus, name, votes)
        found[name] = ObjectClass(link=link, votes=votes and form in (None, "tree"), from_above=form)
    return found


def _samples(corpus: Corpus, scans: list[BlockedScan], name: str) -> Samples:
    samples, index = [], corpus.classes.names.index(name)
    for scan in scans:
        rows = np.flatnonzero(scan.labelled.classes == index)[:_MOST_POINTS]
        if len(rows):
            voxels = voxelise(scan.labelled.points.xyz[rows], corpus.voxel_size)
            rows = rows[voxels.order[voxels.starts[:-1]]]
            samples.append((scan.labelled.points.xyz[rows], scan.labelled.objects[rows]))
    return samples


def _form_from_above(corpus: Corpus, name: str, votes: bool) -> Form | None:
    """A survey from the air has ASPRS ground, and voxels too coarse for stems. Its trees need votes."""
    classes, form = corpus.classes, form_of(corpus.classes, name)
    is_aerial = classes.asprs and classes.ground is not None and COLUMN / 3 <= corpus.voxel_size <= 2 * COLUMN
    return form if is_aerial and (form != "tree" or votes) else None


def _measure(samples: Samples, voxel_size: float, always_votes: bool) -> tuple[float, bool]:
    """The link of the class's components in metres, and whether votes would do better."""
    numbered = [(xyz[ids > 0], ids[ids > 0]) for xyz, ids in samples if np.mean(ids > 0) >= _MOSTLY_NUMBERED]
    objects = [(xyz, np.unique(ids, return_inverse=True)[1]) for xyz, ids in numbered]
    if not objects:
        links = (link * voxel_size for link in _LINKS if link >= USUAL_LINK)
        first = next((link for link in links if _holds_together(samples, link)), _LINKS[-1] * voxel_size)
        return first, always_votes and not samples  # a rare class may be in none of these scans

    def recovered(link: float) -> float:
        return sum(_recovered(ids, components(xyz, link * voxel_size)) for xyz, ids in objects)

    link, count = max(_LINKS, key=recovered), sum(int(ids.max()) + 1 for _, ids in objects)
    # Votes learnt from a few objects do worse than components, unless those objects touch.
    return link * voxel_size, always_votes or count >= _ENOUGH_OBJECTS or recovered(link) < _MOSTLY_APART * count


def _recovered(truth: np.ndarray, found: np.ndarray) -> float:
    """The summed IoU of the true objects that a component matches."""
    pairs, shared = np.unique(truth << 32 | found, return_counts=True)
    iou = shared / (np.bincount(truth)[pairs >> 32] + np.bincount(found)[pairs & 0xFFFFFFFF] - shared)
    return float(iou[iou > 0.5].sum())


def _holds_together(samples: Samples, cell: float) -> bool:
    """Whether, in a typical scan, under 3% of the class falls into crumbs."""
    sizes = [np.bincount(components(xyz, cell)) for xyz, _ in samples]
    return not sizes or bool(np.median([size[size < 5].sum() / size.sum() for size in sizes]) < 0.03)
