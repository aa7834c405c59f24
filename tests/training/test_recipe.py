from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from protopoint.errors import SettingError
from protopoint.training.recipe import Recipe, bundled_recipes, load_recipe, parse_change


@pytest.mark.parametrize("name", bundled_recipes())
def test_a_budget_given_overrides_a_bundled_recipe_s(name):
    recipe = load_recipe(name, {"minutes": 2})
    assert (recipe.minutes, recipe.epochs) == (2, None)


def test_changes_are_typed_and_another_head_drops_the_former_s_settings(tmp_path):
    (tmp_path / "mine.toml").write_text("\ufeffcrops = 6\r\n[head]\r\nprototypes = 3\r\n", "utf-8")
    assert load_recipe(tmp_path / "mine.toml", dict([parse_change("head.mu = 0.5")])).head.prototypes == 3
    recipe = load_recipe(tmp_path / "mine.toml", dict(map(parse_change, ["head.dropout=0.2", "head.name=linear"])))
    assert (recipe.crops, recipe.head.name, recipe.head.dropout) == (6, "linear", 0.2)


@pytest.mark.parametrize("key", ["voxelsize", "head.prototype", "optimizer.name", "augment.thin.x"])
def test_a_misspelt_key_is_an_error(key):
    with pytest.raises(SettingError, match="no such setting"):
        load_recipe(None, {key: 1})


KEYS = [*Recipe.model_fields, "head.name", "head.mu", "backbone.name", "backbone.widths", "augment.thin", "head.name.x"]
VALUES = [
    "0",
    "-1",
    "2",
    "1e400",
    "nan",
    "true",
    '"apf"',
    "[]",
    "[[1]]",
    "{}",
    "{name = []}",
    "1979-05-27",
    '"',
    "[" * 3000,
]


@settings(max_examples=200)
@given(st.lists(st.tuples(st.sampled_from(KEYS), st.sampled_from(VALUES)), max_size=3), st.booleans())
def test_any_recipe_is_read_or_refused_as_a_setting_error(tmp_path_factory, pairs, as_file):
    lines, path = [f"{key} = {value}" for key, value in pairs], tmp_path_factory.getbasetemp() / "fuzzed.toml"
    path.write_text("\n".join(lines))
    with suppress(SettingError):
        assert isinstance(load_recipe(path) if as_file else load_recipe(None, dict(map(parse_change, lines))), Recipe)
