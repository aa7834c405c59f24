import numpy as np
import pytest
import torch
from pydantic import TypeAdapter, ValidationError

from protopoint.backbones import BackboneSettings
from protopoint.backbones.base import GROUP_WIDTH
from protopoint.backbones.point_layers import Neighbourhood
from protopoint.backbones.ptv2 import GroupedVectorAttention
from protopoint.ops import Pyramid
from protopoint.ops.cpu.features import VOXEL_WIDTH
from protopoint.ops.inputs import Inputs
from protopoint.ops.point_sets import PointSet
from protopoint.ops.scene import Scene
from protopoint.vocabulary.points import Points

SMALL = {
    "ptv2": {"widths": (16, 32), "encoder": (1, 1), "decoder": (1,), "grids": (3,), "drop_path": 0.1},
    "ptv1": {"widths": (16, 32, 32), "encoder": (1, 1, 1), "decoder": (1, 1, 1), "stride": 8},
    "cylinder3d": {"width": 2, "sectors": 24, "layer": 1},
}
every_backbone = pytest.mark.parametrize("name", SMALL)


def build(name, **settings):
    torch.manual_seed(0)
    return TypeAdapter(BackboneSettings).validate_python({"name": name, **settings}).build(VOXEL_WIDTH)


def packed(*clouds):
    scenes = [Scene.of(Inputs.build(Points(xyz), 1.0, 1), np.arange(0), torch.device("cpu")) for xyz in clouds]
    return torch.cat([scene.inputs for scene in scenes]), Pyramid.join([scene.pyramid for scene in scenes])


def blob(points, seed=0):
    return np.random.default_rng(seed).random((points, 3)) * [16, 16, 4]


@pytest.mark.parametrize(("name", "millions"), [("ptv2", 3.9), ("ptv1", 7.8), ("cylinder3d", 55.9)])
def test_the_default_settings_have_the_size_of_the_published_network(name, millions):
    with torch.device("meta"):
        weights = sum(weight.numel() for weight in build(name).parameters())
    assert weights / 1e6 == pytest.approx(millions, abs=0.06)


@every_backbone
@pytest.mark.parametrize("voxels", [1, 2, 3])
def test_a_backbone_trains_and_runs_on_a_few_voxels(name, voxels):
    backbone, scene = build(name, **SMALL[name]), packed(np.arange(voxels)[:, None] * [7.0, 1, 3])
    backbone(*scene)[0].square().sum().backward()
    assert all(weight.grad.isfinite().all() for weight in backbone.parameters())
    (features,) = backbone.eval()(*scene)
    assert features.shape == (voxels, *backbone.widths)
    assert features.isfinite().all()


@every_backbone
def test_packed_clouds_do_not_see_each_other(name):
    backbone, clouds = build(name, **SMALL[name]).eval(), (blob(900), blob(2, 1), blob(200, 2))
    with torch.no_grad():
        alone = torch.cat([backbone(*packed(cloud))[0] for cloud in clouds])
        torch.testing.assert_close(backbone(*packed(*clouds))[0], alone, atol=1e-4, rtol=1e-4)


@every_backbone
def test_a_backbone_runs_in_mixed_precision(name):
    backbone, scene = build(name, **SMALL[name]).eval(), packed(blob(100))
    with torch.autocast("cpu", torch.bfloat16):
        (rough,) = backbone(*scene)
    rough.sum().backward()
    torch.testing.assert_close(rough.float(), backbone(*scene)[0], atol=0.1, rtol=0.1)


@every_backbone
def test_a_backbone_learns_what_only_the_neighbours_show(name):
    inputs, pyramid = packed(blob(400), blob(400, 1))
    high = pyramid.cells[:, 2] >= 2
    inputs[:, 4:] = 0  # a voxel's own heights would give the answer away
    backbone = build(name, **SMALL[name] | ({"width": 4} if name == "cylinder3d" else {}))
    out = torch.nn.Linear(backbone.widths[0], 1)
    optimiser = torch.optim.Adam([*backbone.parameters(), *out.parameters()], 0.02, fused=True)
    for step in range(40):
        optimiser.param_groups[0]["lr"] = 0.02 * (1 - step / 40)  # so that running statistics catch up
        logits = out(backbone(inputs, pyramid)[0])[:, 0]
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(logits, high.float()).backward()
        optimiser.step()
    logits = out(backbone.eval()(inputs, pyramid)[0])[:, 0]
    assert ((logits > 0) == high).float().mean() > 0.95


@pytest.mark.parametrize("training", [True, False])
def test_grouped_vector_attention_is_the_papers_equation(training):
    torch.manual_seed(0)
    layer, x = GroupedVectorAttention(32).train(training), torch.randn(700, 32)
    points = PointSet(torch.rand(700, 3) * 9, [700])
    near = Neighbourhood.among(points, points, 16)
    encoding = layer.encode(layer.place(points.positions[near.rows] - points.positions[:, None]))
    relation = layer.key(x)[near.rows] - layer.query(x)[:, None] + encoding
    weights = layer.weigh(layer.relate(relation)).softmax(1).repeat_interleave(GROUP_WIDTH, dim=2)
    expected = (weights * (layer.value(x)[near.rows] + encoding)).sum(1)
    torch.testing.assert_close(layer(x, near), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("ptv2", {"widths": (48, 96, 192, 4096)}),
        ("ptv2", {"encoder": (2, 2, 600, 2)}),
        ("ptv2", {"grids": (2.5, 5)}),
        ("ptv2", {"grids": (1e-9, 5, 10)}),
        ("ptv1", {"neighbours": 10**6}),
        ("ptv1", {"widths": (30, 64, 128, 256, 512)}),
        ("cylinder3d", {"width": 512}),
    ],
)
def test_settings_that_are_too_large_or_do_not_fit_are_refused(name, settings):
    with pytest.raises(ValidationError):
        build(name, **settings)
