"""Which ready model a scan gets. It needs no PyTorch, so a scan of no known kind is refused at once."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import chain
from typing import TypeVar

from protopoint import io
from protopoint.datasets import Scan
from protopoint.errors import DataError
from protopoint.io.sidecars import LAS_SUFFIXES
from protopoint.model.frame_check import check_frame
from protopoint.model.ready import ready_models
from protopoint.model.scan_kind import FEWEST, kind_of_parts
from protopoint.vocabulary.cloud import PointCloud

log = logging.getLogger("protopoint")
T = TypeVar("T")

_CALLED = {"aerial": "an aerial survey", "street": "a street scan", "indoor": "an indoor scan", None: "no known kind"}
_COARSEST_VOXEL = 0.75  # metres, of the ready models
_ASKED, _TRIED = 3, 12  # of many scans: how many decide, and among how many those are sought


@dataclass(frozen=True)
class Verdict:
    name: str  # the scan's
    kind: str | None
    points: int  # that were seen

    @staticmethod
    def of(chunks: Iterable[PointCloud]) -> "Verdict":
        """Reads no more chunks than it needs. A cloud in other units, or on its side, is refused."""
        first = next(rest := iter(chunks))
        check_frame(first, _COARSEST_VOXEL)
        parts = (chunk.positions() for chunk in chain([first], rest))
        return Verdict(first.name, kind_of_parts(parts, units_known=bool(first.crs or first.units)), len(first))

    def ready_model(self, of_others: bool = False) -> str:
        """Its name, which is also logged."""
        if self.kind is None:
            raise DataError(
                f"{self.name}: is no aerial survey, street or room in metres, so no ready model fits. Give its --units"
                " or --up, or train your own (protopoint train DATA -o MODEL) and give it with --model, or insist"
                f" with --model {'|'.join(ready_models())}"
            )
        who = "the usual scan looks" if of_others else f"{self.name} looks"
        log.info("Model: %s, since %s like %s; --model picks another", self.kind, who, _CALLED[self.kind])
        return self.kind

    def check_is(self, kind: str) -> None:
        """For one scan among others of that kind."""
        if self.kind != kind and self.points >= FEWEST:
            raise DataError(
                f"{self.name}: looks like {_CALLED[self.kind]}, unlike the others, which get the {kind} model;"
                f" give it in a run of its own, or insist with --model {kind}"
            )


def verdict_on(scan: Scan, options: io.ReadOptions | None) -> Verdict:
    streams = scan.path and scan.path.suffix.lower() in LAS_SUFFIXES
    return Verdict.of(io.read_chunks(scan.path, options) if scan.path and streams else [scan.load()])


def spread(scans: Sequence[T]) -> list[T]:
    """A few from all over a list: the middle one, then those at the quarters, and so on."""
    shares = (odd / parts for parts in (2, 4, 8, 16, 32) for odd in range(1, parts, 2))
    return [scans[place] for place in dict.fromkeys(int(share * len(scans)) for share in shares)][:_TRIED]


@dataclass(frozen=True)
class Vote:
    """On the kind of many scans, among a few of them."""

    verdicts: list[Verdict]

    @staticmethod
    def among(scans: Sequence[T], judge: Callable[[T], Verdict | None]) -> "Vote":
        """The first few scans that are large enough to tell, or else the largest. `judge` may pass over a scan."""
        large, small = list[Verdict](), list[Verdict]()
        for verdict in filter(None, map(judge, spread(scans))):
            (large if verdict.points >= FEWEST else small).append(verdict)
            if len(large) == _ASKED:
                break
        return Vote(large or nlargest(1, small, key=lambda verdict: verdict.points))

    @property
    def winner(self) -> Verdict:
        """Of the commonest kind. Among equals, it is the first with a kind."""
        return max(self.verdicts, key=lambda verdict: 0 if verdict.kind is None else self._votes_for(verdict))

    @property
    def is_clear(self) -> bool:
        """Whether the winner is large enough to tell, and has most of the votes."""
        return self.winner.points >= FEWEST and 2 * self._votes_for(self.winner) > len(self.verdicts)

    def _votes_for(self, verdict: Verdict) -> int:
        return sum(other.kind == verdict.kind for other in self.verdicts)


def ready_model_for(scans: Sequence[Scan | PointCloud], options: io.ReadOptions | None = None) -> str:
    """The name of the one that fits them all, going by a few."""
    vote = Vote.among(scans, lambda one: Verdict.of([one]) if isinstance(one, PointCloud) else verdict_on(one, options))
    if kind := vote.winner.kind:
        for verdict in vote.verdicts:
            verdict.check_is(kind)
    return vote.winner.ready_model(of_others=len(scans) > 1)
