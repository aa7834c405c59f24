"""The check before mixed precision. The CPU's autocast stands in for a GPU's."""

from contextlib import nullcontext

import pytest
import torch

from protopoint.network import CPU, devices
from protopoint.ops import plain, primitives

check = devices.trains_in_bfloat16.__wrapped__


def test_a_card_that_only_emulates_bfloat16_trains_in_float32(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device", lambda device: nullcontext())
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: including_emulation)
    assert not check(torch.device("cuda", 0)) and not check(CPU)


@pytest.mark.parametrize("error", [0, 0.5])
def test_bfloat16_is_used_unless_it_disagrees_with_float32(monkeypatch, caplog, error):
    def linear(x, weight, start):
        return plain.onto(start, x @ weight) * (1 + error * torch.is_autocast_enabled("cpu"))

    monkeypatch.setattr(devices, "_has_bfloat16", lambda device: True)
    monkeypatch.setattr(primitives, "_form", lambda *_: plain)
    monkeypatch.setattr(plain, "linear", linear)
    assert check(CPU) == (not error) == ("trains in float32" not in caplog.text)
