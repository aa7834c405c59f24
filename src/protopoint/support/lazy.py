"""A package's names that are imported when first used."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any


def imported_on_use(package: str, modules: dict[str, tuple[str, ...]]) -> Callable[[str], Any]:
    """The package's `__getattr__`, from the names that each of its modules gives."""
    homes = {name: module for module, names in modules.items() for name in names}

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = getattr(import_module(f"{package}.{homes[name]}"), name)
        setattr(sys.modules[package], name, value)
        return value

    return find
