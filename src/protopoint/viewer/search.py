"""Finding an object's look-alikes, and the kinds of object that have no name yet."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from protopoint.errors import DataError
from protopoint.instances.kinds import clutter_names
from protopoint.viewer.footing import Footing
from protopoint.viewer.labelling import Labelling
from protopoint.viewer.look_alikes import LookAlikes

_LESS_ALIKE = 6  # segments that are offered beyond those that are alike


class Found(NamedTuple):
    """Segments, the best first."""

    alike: ndarray
    less_alike: ndarray


@dataclass(frozen=True)
class Search:
    """An object that the user accepts is one more example, and one that they reject takes its own like with it."""

    footing: Footing
    looks: LookAlikes
    selected: ndarray  # by point: what it began with
    examples: ndarray
    accepted: tuple[int, ...] = ()
    rejected: tuple[int, ...] = ()

    @staticmethod
    def of(footing: Footing, selected: ndarray) -> "Search":
        """The examples are the segments that are mostly selected, or else the one that holds most of the selection."""
        if not selected.any():
            raise DataError("click an object first")
        segments = footing.segments
        share = segments.share(selected)
        largest = np.array([np.argmax(share * segments.sizes)])
        examples = np.union1d(largest, np.flatnonzero(share > 0.5))
        for looks in (footing.by_embedding, footing.by_shape):
            if looks and looks.has(largest).all():
                return Search(footing, looks, selected, examples)
        raise DataError("that is too small to compare; select a larger object")

    def found(self, labelling: Labelling) -> Found:
        """Without those that the user has labelled."""
        is_done = self.footing.segments.share(labelling.marks.taught | (labelling.own & labelling.changed)) > 0.5
        accepted = np.array(self.accepted, int)
        distances = self.looks.distances(np.append(self.examples, accepted[is_done[accepted]]))
        is_alike = distances <= np.minimum(self.looks.distances(np.array(self.rejected, int)), 1)
        is_open = np.isfinite(distances) & ~is_done
        is_open[[*self.examples, *self.rejected]] = False
        order = np.argsort(distances, kind="stable")
        order = order[is_open[order]]
        return Found(order[is_alike[order]], order[~is_alike[order]][:_LESS_ALIKE])

    def accepting(self, segments: ndarray) -> "Search":
        return replace(self, accepted=(*self.accepted, *segments.tolist()))

    def rejecting(self, segment: int) -> "Search":
        return replace(self, rejected=(*self.rejected, segment))


def unnamed_kinds(labelling: Labelling) -> list[ndarray]:
    """The segments of each kind of unknown object or clutter. The commonest kind, and its largest, come first."""
    footing, legend = labelling.footing, labelling.legend
    if footing.graph is None:
        return []
    segments, looks = footing.segments, footing.by_embedding or footing.by_shape
    names = clutter_names(legend.classes) if legend.classes else []
    clutter = [code for code, name in legend.names.items() if name in names]
    was_unnamed = segments.share(np.isin(footing.baseline.codes, [legend.blank, *clutter])) > 0.5
    # Sorted as they were at the start, so that naming one kind leaves the others as they are.
    is_clutter = segments.share(np.isin(footing.baseline.codes, clutter)) > 0.5  # whose clumps may have no ids
    unnamed = np.flatnonzero((was_unnamed & segments.is_object) | is_clutter)
    unnamed = unnamed[looks.has(unnamed)]
    unnamed = unnamed[np.argsort(-segments.sizes[unnamed], kind="stable")]
    kinds = looks.kinds(unnamed)
    is_left = segments.share(labelling.changed | labelling.marks.taught)[unnamed] <= 0.5
    groups = [unnamed[is_left & (kinds == kind)] for kind in np.unique(kinds[is_left & (kinds > 0)])]
    return sorted(groups, key=lambda group: (-len(group), -segments.sizes[group].sum()))
