import re

import pytest
import torch
from scenes import quick_train, yard

import protopoint as pp
from protopoint.training.optim import memory

LARGE_CROPS = {"crop_voxels": 8000, "windows": 1, "objects.learn": False}


def train_with(free, monkeypatch, **settings):
    monkeypatch.setattr(memory, "free_bytes", lambda _: free)
    return quick_train([yard(seed, lots=6) for seed in range(2)], 0.5, LARGE_CROPS | settings)


def test_crops_shrink_to_fit_and_the_setting_that_is_named_repeats_the_run(monkeypatch, said):
    fitted = train_with(10 * 2**20, monkeypatch)
    voxels = int(re.search(r"--set crop_voxels=(\d+)", said.text)[1])
    assert fitted.card.recipe["crop_voxels"] == voxels < 8000
    assert "scans get" in said.text
    said.clear()
    again = train_with(2**40, monkeypatch, crop_voxels=voxels)
    assert "GB" not in said.text
    torch.testing.assert_close(fitted.network.state_dict(), again.network.state_dict(), rtol=0, atol=0)


def test_a_run_that_cannot_fit_is_refused_before_its_first_step(monkeypatch):
    monkeypatch.delattr("protopoint.training.optim.trainer.Trainer.step")
    with pytest.raises(pp.SettingError, match="even 2 crops of 1,000 voxels need"):
        train_with(2**20, monkeypatch)


@pytest.mark.parametrize(("limit", "binds"), [("1000000", True), ("max", False)])
def test_a_container_s_limit_counts(monkeypatch, tmp_path, limit, binds):
    (tmp_path / "memory.max").write_text(limit + "\n")
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", [tmp_path / "memory.max", tmp_path / "absent"])
    assert (memory.free_bytes(torch.device("cpu")) < 10**6) == binds
