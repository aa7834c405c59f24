"""Which ready model a scan gets. It needs no PyTorch, so a scan of no known kind is refused at once."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from heapq import nlargest
from typing import TypeVar

from protopoint import io
from protopoint.datasets import Scan
from protopoint.errors import DataError
from protopoint.io.sidecars import LAS_SUFFIXES
from protopoint.model.ready import ready_models
from protopoint.model.verdict import FEWEST, Verdict, either
from protopoint.vocabulary.cloud import PointCloud

log = logging.getLogger("protopoint")
T = TypeVar("T")

_CALLED = {
    "aerial": "an aerial survey",
    "street": "a street scan",
    "indoor": "an indoor scan",
    "forest": "a close scan of trees",
    None: "no known kind",
}
_ASKED, _TRIED = 3, 12  # of many scans: how many decide, and among how many those are sought


def ready_model(verdict: Verdict, of_others: bool = False) -> str:
    """Its name, which is also logged. A scan that the classifier is unsure of is refused."""
    if verdict.doubt:
        raise DataError(f"{verdict.name}: {verdict.doubt.advice}")
    if verdict.kind is None:
        ways = [
            "train your own (protopoint train DATA -o MODEL) and give it with --model",
            f"insist with --model {'|'.join(ready_models())}",
        ]
        if verdict.unstated:
            ways.insert(0, f"give its {' or '.join(f'--{option}' for option in verdict.unstated)}")
        raise DataError(
            f"{verdict.name}: looks like no aerial survey, street, room or wood, so no ready model fits;"
            f" {', or '.join(ways)}"
        )
    if verdict.rivals:
        kinds = [verdict.kind, *verdict.rivals]
        called = " or ".join(_CALLED[kind] for kind in kinds)
        raise DataError(f"{verdict.name}: could be {called}; give {either('model', kinds)}")
    who = "the usual scan looks" if of_others else f"{verdict.name} looks"
    log.info("Model: %s, since %s like %s; --model picks another", verdict.kind, who, _CALLED[verdict.kind])
    return verdict.kind


def check_is(verdict: Verdict, kind: str) -> None:
    """For one scan among others of that kind."""
    if verdict.points < FEWEST:
        return
    if verdict.doubt:
        raise DataError(f"{verdict.name}: {verdict.doubt.advice}")
    if kind not in (verdict.kind, *verdict.rivals):
        raise DataError(
            f"{verdict.name}: looks like {_CALLED[verdict.kind]}, unlike the others, which get the {kind} model;"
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
        """Of the commonest kind. Among equals, it is the first that leaves no doubt."""

        def rank(verdict: Verdict) -> tuple[int, bool]:
            return self._votes_for(verdict) if verdict.kind else 0, verdict.is_sure

        return max(self.verdicts, key=rank)

    @property
    def is_clear(self) -> bool:
        """Whether the winner is sure, large enough to tell, and has most of the votes."""
        winner = self.winner
        return winner.is_sure and winner.points >= FEWEST and 2 * self._votes_for(winner) > len(self.verdicts)

    def _votes_for(self, verdict: Verdict) -> int:
        return sum(other.kind == verdict.kind for other in self.verdicts)


def ready_model_for(scans: Sequence[Scan | PointCloud], options: io.ReadOptions | None = None) -> str:
    """The name of the one that fits them all, going by a few."""
    vote = Vote.among(scans, lambda one: Verdict.of([one]) if isinstance(one, PointCloud) else verdict_on(one, options))
    if kind := vote.winner.kind:
        for verdict in vote.verdicts:
            check_is(verdict, kind)
    return ready_model(vote.winner, of_others=len(scans) > 1)
