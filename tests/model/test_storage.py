import hashlib
import json
import pickle
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from scenes import quick_train, yard

import protopoint as pp
from protopoint.model.storage import write_tensors


def metadata_of(path):
    with safe_open(path, "pt") as file:
        return json.loads(file.metadata()["protopoint"])


def save_with(card, tensors, path):
    write_tensors(path, tensors, "protopoint", json.dumps(card), overwrite=True)


def test_a_saved_model_is_the_same_model(yard_model, yard_model_file):
    loaded, cloud = pp.load(yard_model_file, "cpu"), yard(100, strangers=True)
    before, after = yard_model.segment(cloud), loaded.segment(cloud)
    assert loaded.card == yard_model.card
    assert all(
        np.array_equal(getattr(before, name), getattr(after, name)) for name in ("label", "unknown_score", "instance")
    )
    for ours, theirs in zip(yard_model.exemplars(), loaded.exemplars(), strict=True):
        assert (ours.class_name, ours.digest, ours.point) == (theirs.class_name, theirs.digest, theirs.point)
        np.testing.assert_allclose(ours.xyz, theirs.xyz, atol=1e-5)


def test_a_model_holds_no_place_path_or_file_name(tmp_path, monkeypatch):
    monkeypatch.setattr("protopoint.training.optim.loop._CHECKPOINT_SECONDS", 0)
    cloud, path = yard(), tmp_path / "secret-site" / "tile_0563_6449.laz"
    cloud.xyz += [563_000, 6_449_000, 900]
    pp.write(path, cloud)
    private = quick_train([path], checkpoint=(checkpoint := tmp_path / "run.checkpoint")).save(
        tmp_path / "model.safetensors"
    )
    assert all(name.startswith("network.") for name in load_file(tmp_path / "model.safetensors"))
    shared = (tmp_path / "model.safetensors").read_bytes() + checkpoint.read_bytes()
    assert hashlib.sha256(path.read_bytes()).hexdigest().encode() not in shared
    content = shared + private.read_bytes()
    assert not any(word in content for word in (b"secret-site", b"tile_0563", str(tmp_path).encode()))
    tensors = load_file(tmp_path / "model.safetensors") | load_file(private) | load_file(checkpoint)
    assert max(np.abs(one.xyz).max() for one in pp.load(tmp_path / "model.safetensors").exemplars()) < 20
    assert all(tensor.abs().max() < 100_000 for tensor in tensors.values() if tensor.is_floating_point())


def test_sharing_without_exemplars_leaves_out_all_training_data(yard_model, tmp_path):
    yard_model.save(tmp_path / "shared.safetensors", exemplars=False)
    assert all(name.startswith("network.") for name in load_file(tmp_path / "shared.safetensors"))
    explanation = pp.load(tmp_path / "shared.safetensors").explain(yard(), 0)
    assert explanation.winner.exemplar is None and "without" in explanation.exemplar_note


@pytest.mark.parametrize("kind", ["pickle", "foreign", "cut", "empty", "missing", "newer", "mismatched"])
def test_a_bad_model_file_gets_one_line_that_names_it(yard_model_file, tmp_path, kind):
    path, tensors, card = (tmp_path / "bad.safetensors", load_file(yard_model_file), metadata_of(yard_model_file))
    match kind:
        case "pickle":
            path.write_bytes(pickle.dumps({"weights": [1.0]}))
        case "foreign":
            save_file({"weight": torch.ones(3)}, path)
        case "cut" | "empty":
            path.write_bytes(yard_model_file.read_bytes()[: 20_000 * (kind == "cut")])
        case "newer":
            save_with(card | {"format_version": 99}, tensors, path)
        case "mismatched":
            save_with(card, {"weight": torch.ones(100_000)}, path)
    with pytest.raises(pp.ModelError, match=r"^\S*bad\.safetensors: [^\n]+$"):
        pp.load(path)


@pytest.mark.parametrize(
    "claim",
    [
        {"architecture": {"backbone": {"name": "unet", "widths": [2048] * 6, "encoder": [24] * 6, "expansion": 8}}},
        {"prototype_counts": [2000] * 3, "lessons": 256},
    ],
)
def test_a_network_larger_than_its_file_is_never_built(yard_model_file, tmp_path, monkeypatch, claim):
    monkeypatch.delattr("protopoint.model.model.Network")
    path, tensors = tmp_path / "boastful.safetensors", {"weight": torch.ones(1000)}
    save_with(metadata_of(yard_model_file) | claim, tensors, path)
    with pytest.raises(pp.ModelError, match="claims a larger network"):
        pp.load(path)


@pytest.mark.parametrize("older", [False, True])
def test_a_file_whose_second_half_is_zeros_is_refused(yard_model_file, tmp_path, older):
    content = (Path(__file__).parent / "stored" / "format-2.safetensors" if older else yard_model_file).read_bytes()
    (path := tmp_path / "half.safetensors").write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    with pytest.raises(pp.ModelError, match="damaged"):
        pp.load(path)


@given(st.floats(0.2, 0.9), st.integers(0, 7))
def test_one_flipped_bit_is_noticed(yard_model_file, tmp_path_factory, place, bit):
    content = bytearray(yard_model_file.read_bytes())
    content[int(place * len(content))] ^= 1 << bit
    (path := tmp_path_factory.getbasetemp() / "flipped.safetensors").write_bytes(content)
    with pytest.raises(pp.ModelError, match="checksum"):
        pp.load(path)


JUNK = st.sampled_from(
    [None, -1, 0, 3, 1e30, 10**12, "", "x", [], [0], [10**9] * 3, {}, {"name": "x"}, True, float("nan")]
)


@settings(max_examples=150)
@given(st.data())
def test_damaged_metadata_is_refused_or_still_works(yard_model_file, tmp_path_factory, data):
    card = place = metadata_of(yard_model_file)
    while True:
        key = data.draw(st.sampled_from(list(place) if isinstance(place, dict) else range(len(place))))
        if not (isinstance(place[key], dict | list) and place[key] and data.draw(st.integers(0, 4))):
            break
        place = place[key]
    place[key] = data.draw(JUNK)
    path = tmp_path_factory.getbasetemp() / "fuzzed.safetensors"
    save_with(card, load_file(yard_model_file), path)
    with suppress(pp.ModelError):
        assert len(pp.load(path).segment(yard(lots=1))) == 900


def test_a_model_always_saves_the_same_bytes(tmp_path):
    model, paths = pp.load("aerial", "cpu"), [tmp_path / f"{number}.safetensors" for number in range(12)]
    for path in paths:
        model.save(path)
    assert len({path.read_bytes() for path in paths}) == 1
