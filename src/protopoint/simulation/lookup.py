"""Finds a kind of scan, a world or a scanner by the name that the user gave."""

from collections.abc import Mapping
from typing import TypeVar

from protopoint.errors import SettingError

T = TypeVar("T")


def named(table: Mapping[str, T], name: str, what: str) -> T:
    if name not in table:
        raise SettingError(f"there is no {what} named {name!r}; choose from {', '.join(table)}")
    return table[name]
