import runpy
from pathlib import Path

import pytest
from torch import nn

import protopoint as pp


def test_the_example_learns_and_its_file_asks_for_the_module(tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "own_backbone.py"))
    accuracy, result = example["main"](path := tmp_path / "own.safetensors")
    assert accuracy > 0.9 and result.embeddings.shape == (len(result), 32)
    with pytest.raises(pp.ModelError, match="backbone="):
        pp.load(path)
    with pytest.raises(pp.ModelError, match="don't match"):
        pp.load(path, backbone=nn.Linear(3, 3))
    with pytest.raises(pp.ModelError, match="built-in backbone"):
        pp.load("aerial", backbone=nn.Linear(3, 3))
