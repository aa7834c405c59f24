"""Run by test_stand_in.py, in a process of its own."""

import logging

import numpy as np
import pytest
import stand_in
import torch
from scenes import BALL, quick_train, yard

import protopoint as pp
from protopoint.network import Wanted, devices
from protopoint.ops import primitives
from protopoint.ops.inputs import Inputs
from protopoint.segment.predict import predict, tiles_per_call
from protopoint.segment.tiles import Tile
from protopoint.vocabulary.points import Points

pp.set_threads(1)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """One that was trained on the device, and the same on the CPU."""
    touching = [yard(seed, lots=5) for seed in range(5)]  # with enough boxes that they vote
    trained = quick_train(touching, epochs=1.5, device="standin", settings={"head.anchored": True, "windows": 2})
    trained.save(path := tmp_path_factory.mktemp("model") / "model.safetensors")
    return trained, pp.load(path, "cpu")


def test_the_device_is_as_strict_as_a_gpu():
    there = torch.ones(3, device="standin")
    with pytest.raises(RuntimeError, match="same device"):
        there + torch.ones(3)
    with pytest.raises((TypeError, RuntimeError)):
        there.numpy()


def test_train(models):
    assert models[0].network.device == stand_in.DEVICE and models[0].network.voting.any()
    assert pp.evaluate(models[1], [yard(100)]).oa > 80


@pytest.mark.parametrize(
    "settings",
    [
        {"head.name": "apf", "optimiser.name": "adamw"},
        {"head.name": "linear", "head.dropout": 0.2, "optimiser.name": "sgd"},
    ],
)
def test_other_heads_and_optimisers(settings):
    model = quick_train([yard()], epochs=4, device="standin", settings=settings | {"windows": 1})
    assert np.isfinite(model.segment(yard(lots=1)).unknown_score).all()


def test_segment(models):
    there, here = (model.segment(yard(100), votes=2, probabilities=True) for model in models)
    assert np.mean(there.label == here.label) > 0.999 and np.mean(there.instance == here.instance) > 0.99
    np.testing.assert_allclose(there.probabilities, here.probabilities, atol=1e-3)


@pytest.mark.parametrize("count", [1, 3])
def test_tiles_go_up_together_as_raw_points_and_get_the_answers_of_the_cpu(models, count, monkeypatch):
    there, here = (model.network for model in models)
    tiles = [(Points.of(yard(100 + number)), Tile((0, 0), (32, 64)) if number else None) for number in range(count)]
    wanted, points = Wanted("familiarity", votes=True), sum(len(points) for points, _ in tiles)
    assert tiles_per_call(there, [len(points) for points, _ in tiles]) == count
    expected = predict(here, tiles, wanted, band=4)

    monkeypatch.delattr(Inputs, "build")  # the host finds no voxels
    stand_in.events.clear()
    found = predict(there, tiles, wanted, band=4)
    assert stand_in.events.pop("bytes uploaded") <= 32 * points + 300  # a position, a colour, an intensity and returns
    # The host waits to hear how many rows there are, but no more often for more tiles.
    assert +stand_in.events == {"pinned upload": 1, "download": 2, "wait": there.backbone.levels + 3}
    for ours, right in zip(found, expected, strict=True):
        order, right_order = ours.rows.argsort(), right.rows.argsort()
        assert np.array_equal(ours.rows[order], right.rows[right_order]) and len(order) > 100
        assert np.mean(ours.nearest[order] == right.nearest[right_order]) > 0.999


def test_a_batch_is_bounded_by_its_points_and_its_tiles(models):
    network = models[0].network
    assert [tiles_per_call(network, [size] * 40) for size in (10, 600_000, 5_000_000)] == [16, 3, 1]


def test_the_wide_context_is_found_on_the_device():
    cloud = pp.PointCloud(4 * yard(100).xyz)
    there, here = (
        pp.load("aerial", device).segment(cloud, tile_size=48, objects=False) for device in ("standin", "cpu")
    )
    assert np.mean(there.label == here.label) > 0.999


def test_explain(models):
    there, here = (model.explain(yard(100), 4000) for model in models)
    assert (there.label, there.winner.prototype) == (here.label, here.winner.prototype)
    assert there.winner.similarity == pytest.approx(here.winner.similarity, abs=1e-3)


def test_teach(models):
    cloud = yard(100, strangers=True)
    taught = models[0].teach(cloud, cloud.label == BALL, "shrub", BALL)
    assert taught.network.device == stand_in.DEVICE
    assert np.mean(taught.segment(cloud).label[cloud.label == BALL] == BALL) > 0.8


@pytest.fixture
def unchecked(caplog):
    devices._checked.cache_clear()
    with caplog.at_level(logging.WARNING, "protopoint"):
        yield caplog
    devices._checked.cache_clear()


def test_a_device_that_disagrees_with_the_cpu_is_not_used(unchecked, monkeypatch):
    monkeypatch.setitem(stand_in.faults, "rsqrt", lambda right: right * 1.1)
    assert devices.choose_device("standin").type == "cpu"
    assert "other answers than the CPU" in unchecked.text


def plain_block(x, links, weight, *mix):
    return primitives.plain.mlp(primitives.plain.convolve(x, links, weight, None), *mix, x)


@pytest.mark.parametrize("error", [0, 0.1])
def test_triton_is_the_default_unless_it_disagrees(unchecked, monkeypatch, error):
    triton = pytest.importorskip("protopoint.ops.triton.autograd")
    monkeypatch.setattr(devices, "_has_triton", lambda device: True)
    monkeypatch.setattr(triton, "convolve", primitives.plain.convolve)
    monkeypatch.setattr(triton, "mlp", primitives.plain.mlp)
    monkeypatch.setattr(triton, "block", plain_block)
    monkeypatch.setattr(triton, "convolve_fully", lambda *given: primitives.plain.convolve_fully(*given) * (1 + error))
    assert devices.choose_device("standin") == stand_in.DEVICE
    assert (stand_in.DEVICE in primitives.triton_devices) == (not error) == ("Triton" not in unchecked.text)
    primitives.triton_devices.clear()
