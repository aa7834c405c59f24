import gc
import logging
import os
import shutil
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import settings

# Test tensors are tiny, and on busy cores the threads of PyTorch and BLAS mostly wait for each other.
# This is read as they load. protopoint's own pool keeps all its threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# As in the command. With PyTorch loaded, the usual threshold spends a sixth of numba's compiling on collections.
gc.set_threshold(200_000)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# Two processes that need a kernel at the same time both compile it. So while one trains the yard model and compiles
# the network's kernels, the other takes folders that need none of them. Quick tests go last, so that both end together.
FIRST, LAST = ("yard", "simulation", "instances", "products"), ("io", "metrics", "vocabulary")


def group_of(item):
    """The tests that need the trained model go to one process, and the rest of each file goes whole to either."""
    return "yard" if "yard_model" in item.fixturenames else item.nodeid.partition("::")[0]


def turn_of(item):
    name = "yard" if group_of(item) == "yard" else item.path.parent.name
    turns = (*FIRST, "others", *LAST)
    return turns.index(name if name in turns else "others")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    if hasattr(config, "workerinput"):
        items.sort(key=turn_of)


@pytest.fixture(scope="session", autouse=True)
def no_waiting_for_the_disk():
    """Only a power cut could show the difference, and the tests write thousands of files."""
    with patch("os.fsync", os.fstat):  # which still fails on a file that is closed
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not beside the checkout")
    return folder


@pytest.fixture
def said(caplog, monkeypatch):
    """What a command would print as notes."""
    monkeypatch.setattr(logging.getLogger("protopoint"), "propagate", True)
    caplog.set_level(logging.INFO, "protopoint")
    return caplog


@pytest.fixture
def stand_ins(monkeypatch, tmp_path_factory, yard_model_file):
    """The small yard model takes the place of the ready models for rooms and streets."""
    from protopoint.model import ready

    folder = tmp_path_factory.mktemp("bundled")
    for name, path in {"aerial": ready.locate("aerial"), "indoor": yard_model_file, "street": yard_model_file}.items():
        shutil.copy(path, folder / f"{name}.safetensors")
    monkeypatch.setattr(ready, "FOLDER", folder)


@pytest.fixture(scope="session")
def yard_model():
    from scenes import quick_train, yard

    return quick_train([yard(seed) for seed in range(10)], epochs=16)


@pytest.fixture(scope="session")
def yard_model_file(yard_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "yard.safetensors"
    yard_model.save(path)
    return path
