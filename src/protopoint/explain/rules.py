"""The model as IF-THEN rules over its prototypes (ProtoSEG, appendix Eq. 3 and 4)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from protopoint.heads import Head
from protopoint.support.safe_text import printable
from protopoint.vocabulary.classes import ClassSet


@dataclass(frozen=True)
class Rule:
    """IF one of `prototypes` is more similar to the point than each of `rivals` THEN the class."""

    class_name: str
    code: int
    prototypes: tuple[int, ...]
    rivals: tuple[int, ...]

    def holds(self, similarities: np.ndarray) -> np.ndarray:
        """For (P, N) similarities, as `Model.similarities` gives them. A tie goes to the lower-numbered prototype."""
        fires = np.zeros(similarities.shape[1], bool)
        for own in self.prototypes:  # Eq. 4's ELIF, over Eq. 3's AND
            beats = [
                similarities[own] >= similarities[rival] if own < rival else similarities[own] > similarities[rival]
                for rival in self.rivals
            ]
            fires |= np.all(beats, axis=0)
        return fires

    def parts(self) -> Iterator[str | int]:
        """Its text, in which a prototype is its number."""
        if not self.prototypes:
            yield "IF   the point's object is near one that was taught\n"
        for own in self.prototypes:
            yield "IF   [E, " if own == self.prototypes[0] else "ELIF [E, "
            yield own
            yield "] > [E, P] for P in " + ("each of " if self.rivals else "nothing else")
            yield from _ranges(self.rivals)
            yield "\n"
        yield f"THEN {printable(self.class_name)} (code {self.code})"

    def __str__(self) -> str:
        return "".join(part if isinstance(part, str) else f"P{part}" for part in self.parts())


def rules_of(classes: ClassSet, head: Head) -> list[Rule]:
    owner = head.owners
    return [
        Rule(name, code, tuple(np.flatnonzero(owner == index).tolist()), tuple(np.flatnonzero(owner != index).tolist()))
        for index, (name, code) in enumerate(zip(classes.names, classes.codes, strict=True))
    ]


def _ranges(numbers: tuple[int, ...]) -> Iterator[str | int]:
    runs = np.split(np.array(numbers), np.flatnonzero(np.diff(numbers) > 1) + 1) if numbers else []
    for index, run in enumerate(runs):
        if index:
            yield ", "
        yield int(run[0])
        if len(run) > 1:
            yield from ("..", int(run[-1]))
