import runpy
from pathlib import Path

import numpy as np
import pytest
from scenes import BOX, CLASSES, quick_train, yard

import protopoint as pp
from protopoint.datasets import s3dis, semantickitti
from protopoint.training.recipe import bundled_recipes, load_recipe

RECIPES = [name for name in bundled_recipes() if not load_recipe(name).simulate.kind]
SMALL = {
    "unet": {},
    "ptv2": {"widths": [16, 32], "encoder": [1, 1], "decoder": [1], "grids": [4]},
    "ptv1": {"widths": [16, 32], "encoder": [1, 1], "decoder": [1, 1]},
    "cylinder3d": {"width": 2, "sectors": 16},
}


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """These backbones would get a thread of PyTorch's for each of the pool's."""
    monkeypatch.setattr("protopoint.support.threads._count", 1)


def train_briefly(backbone, recipe=None, **settings):
    settings |= {f"backbone.{key}": value for key, value in SMALL[backbone].items()}
    settings |= {"backbone.name": backbone, "voxel_size": 0.4, "crop_voxels": 300, "crops": 2, "windows": 2}
    data = [yard(seed, lots=2) for seed in range(2)]
    return pp.train(data, classes=CLASSES, epochs=1, recipe=recipe, settings=settings, device="cpu")


def assert_survives_saving(model, path):
    model.save(path)
    cloud = yard(9, lots=2)
    before, after = model.segment(cloud), pp.load(path, "cpu").segment(cloud)
    assert np.isfinite(before.unknown_score).all()
    np.testing.assert_array_equal(before.unknown_score, after.unknown_score)
    np.testing.assert_array_equal(before.nearest_class, after.nearest_class)


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_runs_on_other_data(name, tmp_path):
    model = train_briefly(load_recipe(name).backbone.name, name)
    assert model.card.learns_objects == name.endswith(("instance", "panoptic", "large"))
    assert_survives_saving(model, tmp_path / "model.safetensors")


@pytest.mark.parametrize("name", RECIPES)
def test_every_value_of_a_recipe_says_where_it_is_from(name):
    lines = bundled_recipes()[name].read_text().splitlines()
    assert all("  # " in line for line in lines if " = " in line)


@pytest.mark.parametrize("backbone", ["ptv2", "ptv1", "cylinder3d"])
@pytest.mark.parametrize("head", ["protoseg", "linear", "apf", "dmlnet", "real"])
def test_every_backbone_works_with_every_head(backbone, head, tmp_path):
    assert_survives_saving(train_briefly(backbone, **{"head.name": head}), tmp_path / "model.safetensors")


def test_ptv1_is_refused_one_crop_a_step():
    with pytest.raises(pp.SettingError, match="ptv1 needs crops of 2 or more"):
        load_recipe("apf-s3dis", {"crops": 1})
    assert load_recipe("protoseg-s3dis", {"crops": 1}).crops == 1


@pytest.mark.parametrize("name", [name for name in RECIPES if name.startswith(("protoseg", "apf"))])
def test_a_papers_recipe_leaves_out_our_defaults_that_the_paper_lacks(name):
    recipe = load_recipe(name)
    assert recipe.optimiser.clip == 0
    assert name.startswith("apf") or recipe.head.summed
    assert not recipe.objects.learn or (recipe.objects.tau, recipe.objects.prototype_weight) == (1, 1)
    assert not recipe.objects.learn or recipe.objects.offset_weight == 0


def test_the_open_set_recipes_hide_the_papers_classes():
    indoors = s3dis.CLASSES.hiding(load_recipe("apf-s3dis").unseen)
    outdoors = semantickitti.CLASSES.hiding(load_recipe("apf-semantickitti").unseen)
    assert (len(indoors), indoors.unseen) == (11, (5, 9))
    assert (len(outdoors), outdoors.unseen) == (18, (20, 13, 16, 256, 257, 259))
    with pytest.raises(pp.SettingError, match="no class is called windows"):
        s3dis.CLASSES.hiding(["windows"])


def test_a_class_that_a_recipe_hides_is_not_in_the_model():
    classes = quick_train(epochs=0.1, settings={"unseen": ["box"]}).classes
    assert classes.names == ("floor", "pole")
    assert BOX in classes.unseen


def test_the_example_of_a_users_own_network_learns():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "own_network.py"))
    assert example["main"]() > 0.95
