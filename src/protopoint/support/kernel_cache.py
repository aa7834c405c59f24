"""A cache of compiled kernels that notices a change in anything that was compiled into them.

numba checks only a kernel's own file. But the helpers that it calls and the constants that it reads are compiled in
too, wherever they come from. This follows the names that a kernel uses, and adds what it finds to the key.
"""

import dis
import hashlib
import inspect
from collections.abc import Iterator
from functools import cached_property
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher


class DependencyCache(FunctionCache):
    def __init__(self, kernel: Dispatcher) -> None:
        super().__init__(kernel.py_func)
        self._kernel = kernel

    @cached_property
    def _fingerprint(self) -> str:
        """Taken at the first call, when the kernel's module has defined all its names."""
        return fingerprint(self._kernel)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except (AttributeError, ImportError):  # an older release's index names a type that has since moved
            self.flush()
            return None

    def _index_key(self, sig: Any, codegen: Any) -> tuple:
        return *super()._index_key(sig, codegen), self._fingerprint


def fingerprint(kernel: Dispatcher) -> str:
    """Of the code and the constants in the kernel's own package that it reaches. Line numbers play no part."""
    package = kernel.py_func.__module__.partition(".")[0]
    digest, seen = hashlib.sha256(), {}

    def is_ours(value: Any) -> bool:
        module = value.__name__ if isinstance(value, ModuleType) else value.__module__
        return module.partition(".")[0] == package

    def add(value: Any) -> None:
        if isinstance(value, np.ndarray | np.generic):
            digest.update(f"{value.dtype} {value.shape}".encode() + value.tobytes())
        elif isinstance(value, int | float | complex | str | bytes | None):
            digest.update(repr(value).encode() + b",")
        elif isinstance(value, tuple | list):
            add(f"{len(value)} items")
            for item in value:
                add(item)
        elif isinstance(value, dict):
            add(list(value.items()))
        elif isinstance(value, set | frozenset):
            add(sorted(map(repr, value)))
        elif isinstance(value, CodeType):
            add((value.co_code, value.co_names, value.co_varnames, value.co_consts))
        elif id(value) not in seen:
            seen[id(value)] = value
            add_definition(value)

    def add_definition(value: Any) -> None:
        if isinstance(value, Dispatcher):
            add((value.py_func, value.targetoptions))
        elif isinstance(value, property):
            add(value.fget)
        elif isinstance(value, type) and is_ours(value):
            add(getattr(value, "_fields", None))  # a named tuple's fields are compiled in by position
            add([member for name, member in vars(value).items() if inspect.isroutine(member) or name[0] != "_"])
        elif isinstance(value, FunctionType) and value.__globals__["__name__"].partition(".")[0] == package:
            add((value.__code__, value.__defaults__, [cell.cell_contents for cell in value.__closure__ or ()]))
            own = {name: value.__globals__[name] for name in _globals(value.__code__) if name in value.__globals__}
            add(list(named(own, _names(value.__code__))))
        elif hasattr(value, "_defn"):  # an intrinsic
            add(value._defn)
        else:  # another library's wrapper may hold a function of ours
            add(getattr(value, "__wrapped__", None))

    def named(namespace: dict[str, Any], names: list[str], modules: tuple[ModuleType, ...] = ()) -> Iterator[Any]:
        """What these names stand for in a module, and in those of our modules that they name in turn."""
        for value in (namespace[name] for name in names if name in namespace):
            if not isinstance(value, ModuleType):
                yield value
            elif is_ours(value) and value not in modules:
                yield from named(vars(value), names, (*modules, value))

    add(kernel)
    return digest.hexdigest()


def _names(code: CodeType) -> list[str]:
    """The globals and attributes that this code reads, with the functions that it defines."""
    inner = (name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant))
    return [*code.co_names, *inner]


def _globals(code: CodeType) -> set[str]:
    """Without the attributes, so that `np.empty` is not taken for an `empty` of ours."""
    inner = (_globals(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}.union(*inner)
