"""What a run did."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from protopoint.vocabulary.result import Result


@dataclass
class Tally:
    """Of one file's output."""

    points: int = 0
    classes: dict[str, int] = field(default_factory=dict)
    unknown: int = 0
    ignored: int = 0
    ids: set[int] = field(default_factory=set)
    unknown_objects: list[list[float]] = field(default_factory=list)  # the largest, for a report
    encroachments: list[list[float]] = field(default_factory=list)  # the nearest to a wire, likewise

    def shares(self) -> dict[str, int]:
        return self.classes | {"(unknown)": self.unknown}

    def add(self, result: Result) -> None:
        classes, ids = result.classes, result.instance
        self.points += len(result)
        label = result.class_code
        for name, codes in classes.classes.items():
            found = sum(np.count_nonzero(label == code) for code in codes)
            self.classes[name] = self.classes.get(name, 0) + int(found)
        unknown = result.unknown
        ignored = int(np.count_nonzero(np.isnan(result.unknown_score[unknown])))
        self.unknown += int(np.count_nonzero(unknown)) - ignored
        self.ignored += ignored
        changes = ids[1:][ids[1:] != ids[:-1]]  # neighbours in a file mostly share their id
        self.ids |= {*ids[:1].tolist(), *np.unique(changes).tolist()} - {0}


@dataclass
class RunSummary:
    """The counts cover the files written and those skipped."""

    written: list[Path] = field(default_factory=list)  # outputs
    skipped: list[Path] = field(default_factory=list)  # outputs that an earlier run finished
    failed: dict[Path, str] = field(default_factory=dict)  # input -> why
    ready_model: str | None = None  # the one that was chosen, where no model was given
    points: int = 0
    classes: Counter[str] = field(default_factory=Counter)  # points by class
    unknown: int = 0  # points
    ignored: int = 0  # points that got no class since they are withheld or have no position
    objects: int = 0
    _counted: np.ndarray = field(default_factory=lambda: np.zeros(0, bool), repr=False, compare=False)

    def add(self, tally: Tally, shares_ids: bool = False) -> None:
        """Among the files that share ids, an object counts once."""
        self.points += tally.points
        self.classes.update(tally.classes)
        self.unknown += tally.unknown
        self.ignored += tally.ignored
        self.objects += len(tally.ids)
        if shares_ids and tally.ids:
            ids = sorted(tally.ids)
            if ids[-1] >= len(self._counted):
                self._counted = np.pad(self._counted, (0, ids[-1] + 1))
            self.objects -= int(self._counted[ids].sum())
            self._counted[ids] = True
