"""Copies objects of rare classes into crops, so that they are met more often and in more surroundings."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from protopoint.ops import voxelise
from protopoint.support.threads import each
from protopoint.training.data.corpus import Corpus
from protopoint.training.data.scans import BLOCK, BlockedScan, Labelled, objects_of
from protopoint.vocabulary.points import turning

_RARE_SHARE = 0.015
_FEWEST_POINTS = 15
_MOST_VOXELS_SHARE = 0.1  # of a crop
_SCANS_SEARCHED = 64
_MOST_OF_A_SCAN = 40


class RareObjects:
    def __init__(self, corpus: Corpus) -> None:
        self.corpus, self.rare = corpus, np.flatnonzero(corpus.shares < _RARE_SHARE)
        by_class: dict[int, list[Labelled]] = {}
        for found in each(self._cut_out, corpus.scans[:_SCANS_SEARCHED]):
            for thing in found:
                by_class.setdefault(int(thing.classes[0]), []).append(thing)
        self.by_class = list(by_class.values())

    def _cut_out(self, scan: BlockedScan) -> list[Labelled]:
        """Each object centred on its foot: z is the height above the lowest points of its block."""
        size, labelled = self.corpus.voxel_size, scan.labelled
        rows = np.flatnonzero(np.isin(labelled.classes, self.rare))
        if not len(rows):
            return []
        rare, things = labelled.take(rows), []
        found = objects_of(replace(rare, objects=np.zeros_like(rare.objects)), 1.5 * size)
        found = [members for members in found if len(members) >= _FEWEST_POINTS]
        for members in found[:: len(found) // _MOST_OF_A_SCAN + 1]:
            thing = rare.take(members)
            if len(voxelise(thing.points.xyz, size)) > _MOST_VOXELS_SHARE * self.corpus.recipe.crop_voxels:
                continue
            block = int(np.searchsorted(scan.starts, rows[members[0]], side="right")) - 1
            around = np.flatnonzero(np.abs(scan.centres - scan.centres[block]).max(1) <= 1)
            floor = np.quantile(labelled.points.xyz[scan.rows_of(around), 2], 0.02)
            foot = np.append(thing.points.xyz[:, :2].mean(0), floor)
            things.append(replace(thing, points=replace(thing.points, xyz=thing.points.xyz - foot)))
        return things

    def paste_into(self, crop: Labelled, count: int, density: float, rng: Generator) -> Labelled:
        size, parts, xyz = self.corpus.voxel_size, [crop], crop.points.xyz
        probe = xyz[:: len(xyz) // 3000 + 1]
        for number in range(count if self.by_class else 0):
            kind = self.by_class[rng.integers(len(self.by_class))]
            thing = kind[rng.integers(len(kind))]
            spot = probe[rng.integers(len(probe))].copy()
            heights = probe[np.abs(probe[:, :2] - spot[:2]).max(1) < BLOCK * size, 2]
            if np.ptp(heights) > 3 * size or not set(crop.points.attributes) <= set(thing.points.attributes):
                continue  # no open ground here
            thing = thing.take(np.flatnonzero(rng.random(len(thing)) < density))
            spot[2] = heights.min()
            placed = thing.points.moved(turning(rng.uniform(0, 2 * np.pi)) * rng.uniform(0.9, 1.1), spot)
            ids = np.where(thing.objects > 0, crop.objects.max() + 1 + number, 0).astype(np.int32)
            parts.append(replace(thing, points=placed, objects=ids))
        return Labelled.join(parts)
