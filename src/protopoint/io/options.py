"""What a user can say about a file that the file doesn't say itself."""

from collections.abc import Sequence
from dataclasses import dataclass

from protopoint.vocabulary import frame


@dataclass(frozen=True)
class ReadOptions:
    """Each overrides what the file says."""

    units: str | None = None  # m, cm, mm, ft or us-ft
    crs: str | None = None
    up: str | None = None  # z, y, x, one of them negated, or a direction like 0.17,0,0.98
    label_field: str | None = None
    instance_field: str | None = None
    columns: str | Sequence[str] | None = None  # "x,y,z,_,label": names in order, with _ to skip one
    topic: str | None = None  # of a ROS bag that has point clouds on several
    sweep: int | None = None  # which of a bag's clouds, from 0

    def __post_init__(self) -> None:
        if self.units:
            frame.Units.named(self.units)
        if self.crs:
            frame.parse_crs(self.crs)
        if self.up:
            frame.up_axis(self.up)

    @property
    def column_list(self) -> list[str] | None:
        if isinstance(self.columns, str):
            return self.columns.replace(",", " ").split()
        return None if self.columns is None else list(self.columns)
