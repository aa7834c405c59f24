"""The model as IF-THEN rules over its prototypes (ProtoSEG, appendix Eq. 3 and 4)."""

from dataclasses import dataclass

import numpy as np

from protopoint.heads import Head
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

    def __str__(self) -> str:
        if not self.prototypes:
            return f"IF   the point's object is near one that was taught\nTHEN {self.class_name} (code {self.code})"
        rivals = f"each of {_ranges(self.rivals)}" if self.rivals else "nothing else"
        tests = [
            f"{'ELIF' if number else 'IF  '} [E, P{own}] > [E, P] for P in {rivals}"
            for number, own in enumerate(self.prototypes)
        ]
        return "\n".join([*tests, f"THEN {self.class_name} (code {self.code})"])


def rules_of(classes: ClassSet, head: Head) -> list[Rule]:
    owner = head.owners
    return [
        Rule(name, code, tuple(np.flatnonzero(owner == index).tolist()), tuple(np.flatnonzero(owner != index).tolist()))
        for index, (name, code) in enumerate(zip(classes.names, classes.codes, strict=True))
    ]


def _ranges(numbers: tuple[int, ...]) -> str:
    runs = np.split(np.array(numbers), np.flatnonzero(np.diff(numbers) > 1) + 1)
    return ", ".join(f"P{run[0]}" if len(run) == 1 else f"P{run[0]}..P{run[-1]}" for run in runs)
