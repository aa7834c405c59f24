import importlib
import sys
from pathlib import Path

from threadpoolctl import threadpool_info, threadpool_limits

from protopoint.support import threads
from protopoint.support.other_threads import ThreadCount, blas_threads


def test_a_kernel_runs_where_its_cache_cannot_be_written(monkeypatch):
    def refuse(locator):
        raise PermissionError

    def twice(value):
        return 2 * value

    # File modes don't bind root, so the refusal is made where numba tries each folder.
    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", refuse)
    monkeypatch.setattr(threads._CompilingNotice, "later", threads._CompilingNotice.later)
    assert threads.kernel(twice)(21) == 42
    assert "NUMBA_CACHE_DIR" in threads._CompilingNotice.later


FILES = {
    "__init__": "",
    "sizes": "import numpy as np\nSTEP = 1\nTABLE = np.arange(3)\nUNUSED = 5\n",
    "helpers": """
from protopoint.ops.cpu import simd
from protopoint.support.threads import kernel
from numba import types
from kernels import sizes

@kernel
def stepped(value):
    return value + sizes.STEP + 10

@simd.emitted(types.intp)
def scaled(code, value):
    return code.mul(value, _factor())

def _factor():
    return simd.INDEX(100)

def unrelated():
    return 7
""",
    "top": """
from protopoint.support.threads import kernel
from kernels.helpers import scaled, stepped
from kernels.sizes import TABLE, UNUSED as size

@kernel
def answer(value):
    return scaled(stepped(value)) + TABLE[2] + 0 * TABLE.size
""",
}


def test_a_kernel_is_compiled_again_just_when_something_that_it_uses_has_changed(tmp_path, monkeypatch):
    (folder := tmp_path / "kernels").mkdir()
    for name, text in FILES.items():
        (folder / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def after_edit(name, old, new):
        """The kernel's answer, and whether it came from the cache."""
        path = folder / f"{name}.py"
        path.write_text(path.read_text().replace(old, new))
        answer = importlib.import_module("kernels.top").answer
        found = answer(0), bool(answer.stats.cache_hits)
        for module in [module for module in sys.modules if module.partition(".")[0] == "kernels"]:
            del sys.modules[module]
        return found

    assert after_edit("sizes", "", "") == (1102, False)
    assert after_edit("sizes", "UNUSED = 5", "UNUSED = 6") == (1102, True)
    assert after_edit("helpers", "return 7", "return 8") == (1102, True)
    assert after_edit("sizes", "STEP = 1", "STEP = 2") == (1202, False)
    assert after_edit("sizes", "np.arange(3)", "np.arange(1, 4)") == (1203, False)
    assert after_edit("helpers", "+ 10", "+ 20") == (2203, False)
    assert after_edit("helpers", "INDEX(100)", "INDEX(1000)") == (22003, False)


def test_a_cache_that_names_a_type_which_has_moved_is_made_again(tmp_path, monkeypatch):
    text = """
from typing import NamedTuple
from protopoint.support.threads import kernel

class Pair(NamedTuple):
    first: int

@kernel
def first(pair):
    return pair.first
"""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name in ("Pair", "Couple"):
        (tmp_path / "pairs.py").write_text(text.replace("Pair", name))
        module = importlib.import_module("pairs")
        assert module.first(getattr(module, name)(7)) == 7
        del sys.modules["pairs"]


def test_calls_that_overlap_give_the_users_own_count_back():
    counts = [7]
    own_threads = ThreadCount(lambda: counts[-1], counts.append)
    first, second = own_threads(1), own_threads(1)
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert counts[-1] == 1
    second.__exit__(None, None, None)
    assert counts[-1] == 7


def test_numpy_has_one_thread_only_meanwhile():
    def of_numpy():
        return {one["num_threads"] for one in threadpool_info() if "numpy" in Path(one["filepath"]).parent.name}

    with threadpool_limits(2, "blas"):
        before = of_numpy()
        with blas_threads(1):
            assert of_numpy() <= {1}
        assert of_numpy() == before
