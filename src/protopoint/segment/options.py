"""What a user may choose about how points are labelled."""

from collections.abc import Iterable
from dataclasses import dataclass

from protopoint.errors import SettingError


@dataclass(frozen=True)
class SegmentOptions:
    """Each is a keyword of `Model.segment`."""

    false_alarm: float | None = None
    unknown_method: str | None = None
    tile_size: float | None = None
    objects: bool = True
    votes: int = 1
    vegetation_heights: tuple[float, float] | None = None
    probabilities: bool = False
    embeddings: bool = False
    keep_classes: Iterable[int] = ()
    only_unclassified: bool = False
    freeze: Iterable[int] = ()

    def __post_init__(self) -> None:
        if not 1 <= self.votes <= 100:
            raise SettingError(f"votes must be from 1 to 100, not {self.votes}")
        for name in ("keep_classes", "freeze"):
            object.__setattr__(self, name, tuple(sorted(getattr(self, name))))

    @property
    def kept_classes(self) -> tuple[int, ...]:
        """The codes whose points keep them."""
        return (*self.keep_classes, *self.freeze)
