"""What is made of the classifier's belief: a scan's kind, the way to level it, or a refusal."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from protopoint.errors import DataError
from protopoint.model.classifier.belief import Belief
from protopoint.model.classifier.sample import FEWEST_SAMPLED, Sample, unstated_in
from protopoint.vocabulary import frame
from protopoint.vocabulary.cloud import PointCloud

log = logging.getLogger("protopoint")

FEWEST = 2000  # points; a scan with fewer is taken to be in metres with z up
_LARGE, _MOST_CHUNKS = 1_000_000, 8  # a chunk of so many points may be only the first of a file
_SLICE = (8.0, 8.0, 1.9)  # metres: what is narrower or lower shows little of a place
_CERTAIN, _SURE, _LIKELY, _POSSIBLE = 0.99, 0.9, 0.7, 0.1
_SAME_SIDE = np.cos(np.radians(45))
_ASSUMED = {"units": "be in metres", "up": "have z up"}


class Doubt(NamedTuple):
    advice: str  # what seems wrong, and the options that settle it
    is_fault: bool = False  # the scan can't be used as it is, whatever the model


@dataclass(frozen=True)
class Verdict:
    name: str  # the scan's
    points: int  # that were seen
    kind: str | None  # the likeliest; None for what is no survey, street, room or wood
    up: str | None = None  # what it must be levelled to
    doubt: Doubt | None = None  # about its unit or its pose
    rivals: tuple[str, ...] = ()  # the other kinds that it may well be
    unstated: tuple[str, ...] = ()  # as in `unstated_in`

    @staticmethod
    def of(chunks: Iterable[PointCloud], expected: str | None = None) -> "Verdict":
        """Reads no more chunks than it needs. `expected` is the kind that its model is for, if that is known."""
        sample = _sample_of(chunks)
        name = sample.cloud.name
        if sample.points < FEWEST or len(sample.cloud) < FEWEST_SAMPLED:
            return Verdict(
                name, min(sample.points, len(sample.cloud)), _kind_of_scrap(sample), unstated=sample.unstated
            )
        belief = Belief.of(sample, expected)
        if belief.chances.sum() < 0.5:
            return Verdict(name, sample.points, None, unstated=sample.unstated)
        doubt = _doubt_on_units(belief)
        belief = belief if doubt else belief.in_metres()
        of_kinds = belief.of_kinds
        kind, *others = _likeliest_first(of_kinds)
        rivals = () if of_kinds[kind] > _LIKELY * belief.chances.sum() else tuple(others)
        up, doubt_on_pose = _pose(belief, kind)
        return Verdict(name, sample.points, kind, up, doubt or doubt_on_pose, rivals, sample.unstated)

    @property
    def is_sure(self) -> bool:
        return not (self.doubt or self.rivals)

    def accepted_up(self) -> str | None:
        """For a scan that has its model. It is refused only for a fault, since a wrong refusal stops honest work."""
        if self.doubt and self.doubt.is_fault:
            raise DataError(f"{self.name}: {self.doubt.advice}")
        if self.doubt:
            log.warning("%s: %s", self.name, self.doubt.advice)
        if self.up:
            log.info(
                "%s: %s, so it is levelled for the network, as by %s. Outputs keep its coordinates; --up z prevents it",
                self.name,
                _described(self.up),
                either("up", [self.up]),
            )
        # The classifier often misses feet, and a survey that is upside down. With no name in it, a note is shown once.
        assumed = [option for option in self.unstated if not (option == "up" and self.up)]
        if assumed and not self.doubt:
            what = " and ".join(_ASSUMED[option] for option in assumed)
            options = " or ".join(f"--{option}" for option in assumed)
            log.info("With no CRS, a scan is taken to %s. If that is wrong, give %s", what, options)
        return self.up


def levelled(cloud: PointCloud, expected: str | None = None) -> PointCloud:
    """As a network must see it: the cloud itself, if it is upright."""
    if len(cloud) < FEWEST or not unstated_in(cloud):
        return cloud
    return cloud.with_up(Verdict.of([cloud], expected).accepted_up())


def either(option: str, values: Iterable[str]) -> str:
    """As it must be typed."""
    return " or ".join(f"--{option}{'=' if value.startswith('-') else ' '}{value}" for value in values)


def _sample_of(chunks: Iterable[PointCloud]) -> Sample:
    """The first chunk will do, unless it is a mere slice, as a sorted file's is."""
    sample = None
    for chunk in islice(chunks, _MOST_CHUNKS):
        sample = sample.joined(Sample.of(chunk)) if sample else Sample.of(chunk)
        if len(chunk) < _LARGE or not _is_slice(sample.cloud):
            break
    assert sample is not None
    return sample


def _is_slice(cloud: PointCloud) -> bool:
    if len(cloud) < FEWEST:
        return True
    return bool((np.ptp(np.quantile(cloud.metres(), [0.01, 0.99], axis=0), axis=0) < _SLICE).any())


def _kind_of_scrap(sample: Sample) -> str | None:
    """Few points show little, and a survey's corner may look like anything."""
    if len(sample.cloud) < FEWEST_SAMPLED:
        return "aerial"
    of_kinds = Belief.of(replace(sample, unstated=())).of_kinds
    kind = _likeliest_first(of_kinds)[0]
    if of_kinds[kind] > _SURE:
        return kind
    is_object = sum(of_kinds.values()) < 0.5 and np.ptp(sample.cloud.metres(), axis=0).max() < _SLICE[2]
    return None if is_object else "aerial"


def _doubt_on_units(belief: Belief) -> Doubt | None:
    others = {unit: chance for unit, chance in belief.of_units.items() if unit != "m"}
    if sum(others.values()) < _LIKELY * belief.chances.sum():
        return None
    options = f"give {either('units', _likeliest_first(others))} (--units m insists)"
    # A place may well be three times its usual size, but never a hundred times.
    if others["cm"] + others["mm"] > _CERTAIN:
        return Doubt(f"can't be in metres, by its size and its shape; {options}", is_fault=True)
    return Doubt(f"seems not to be in metres; {options}")


def _pose(belief: Belief, kind: str) -> tuple[str | None, Doubt | None]:
    """The direction to level it to, or else any doubt that z is up."""
    ups, chances = belief.ups[1:], belief.of_ups[1:]
    if not len(ups):
        return None, None
    best = ups[chances.argmax()]
    # A scan that is wrongly turned over is ruined. But a street that is levelled for nothing only loses its slope,
    # while one that is left tilted loses much of its road.
    to_tilt, to_turn_over = (_POSSIBLE, _SURE) if kind == "street" else (_LIKELY, _CERTAIN)
    if chances[ups @ best > _SAME_SIDE].sum() > (to_tilt if best[2] > _SAME_SIDE else to_turn_over):
        return frame.up_named(best), None
    if chances.sum() < _SURE:
        return None, None
    names = _likeliest_first({frame.up_named(up): chance for up, chance in zip(ups, chances, strict=True)})
    advice = f"z seems not to be up; give {either('up', names)} (--up z insists)"
    return None, Doubt(advice, is_fault=bool(chances[ups[:, 2] < _SAME_SIDE].sum() > _CERTAIN))


def _described(up: str) -> str:
    tilt = np.degrees(np.arccos(frame.levelling(up)[2, 2]))
    if tilt > 135:
        return "is upside down"
    return f"is tilted by {tilt:.0f}°" if "," in up else f"has {up} up"


def _likeliest_first(chances: Mapping[str, float]) -> list[str]:
    """Without those that are far less likely than the first."""
    names = sorted(chances, key=lambda name: -chances[name])
    return [name for name in names if chances[name] >= _POSSIBLE * chances[names[0]]]
