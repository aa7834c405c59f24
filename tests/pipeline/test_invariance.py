"""Each test changes an input in a way that should not matter, and requires the same answers for the other points."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import protopoint as pp
from protopoint.cli.app import app
from protopoint.segment import tiling
from protopoint.support import spill
from protopoint.survey import source

ANSWERS = ("label", "nearest_class", "confidence", "unknown_score", "instance")
FOOT = 0.3048
seeds = st.integers(0, 2**32 - 1)
few = settings(max_examples=3)


@pytest.fixture(scope="module")
def street(town):
    """A corner of the town, with each point's number."""
    local = town.xyz - town.xyz.min(axis=0)
    part = town.select(local[:, :2].max(axis=1) < 55)
    attributes = {name: getattr(part, name) for name in ("intensity", "return_number", "number_of_returns")}
    return pp.PointCloud(part.xyz, **attributes, fields={"number": np.arange(len(part), dtype="i4")}, crs=part.crs)


def through_api(model, folder, cloud, suffix):
    result = model.segment(cloud)
    return cloud.fields["number"], {name: getattr(result, name) for name in ANSWERS}


def through_command(model, folder, cloud, suffix, *options):
    """With the model that the command chooses."""
    pp.write(folder / f"in{suffix}", cloud, overwrite=True)
    command = ["segment", str(folder / f"in{suffix}"), "-o", str(folder / f"out{suffix}"), "--overwrite", *options]
    run = CliRunner().invoke(app, command)
    assert run.exit_code == 0, run.output or run.exception
    found = pp.read(folder / f"out{suffix}")
    columns = {**found.fields, "label": found.label, "instance": found.instance}
    return columns["number"].astype(int), {name: columns[name] for name in ANSWERS}


@pytest.fixture(scope="module", params=[through_api, through_command], ids=["api", "command"])
def segment(request, aerial, tmp_path_factory):
    return partial(request.param, aerial, tmp_path_factory.mktemp("varied"))


@pytest.fixture(scope="module")
def command(aerial, tmp_path_factory):
    return partial(through_command, aerial, tmp_path_factory.mktemp("varied"))


@pytest.fixture(scope="module")
def expected(aerial, street):
    result = aerial.segment(street)
    assert result.instance.max() >= 3 and len(np.unique(result.label)) >= 3
    return result


def assert_same(found, expected, share=1.0):
    """Points that were added have negative numbers."""
    number, answers = found
    own = number >= 0
    assert set(number[own]) == set(range(len(expected)))
    for name in ANSWERS if share == 1 else ("label", "nearest_class", "instance"):
        same = np.isclose(answers[name][own], getattr(expected, name)[number[own]], rtol=1e-3, atol=1e-3)
        assert same.mean() >= share, name


def with_extra_points(cloud, seed, count, first):
    """Copies of some points at random places in the order, or at its start; and which those are."""
    rng = np.random.default_rng(seed)
    places = np.zeros(count, int) if first else rng.integers(0, len(cloud) + 1, count)
    rows = np.insert(np.arange(len(cloud)), places, rng.integers(0, len(cloud), count))
    return cloud.select(rows), np.insert(np.zeros(len(cloud), bool), places, True)


@pytest.mark.parametrize(("first", "count"), [(True, 1), (False, 1), (False, 3000)])
@settings(max_examples=2)
@given(seed=seeds)
def test_withheld_points_change_nothing(segment, street, expected, first, count, seed):
    cloud, extra = with_extra_points(street, seed, count, first)
    cloud.xyz[extra] += np.random.default_rng(seed).normal(0, 300, (count, 3)).round(2)
    cloud.intensity[extra] = 60_000
    fields = {"number": np.where(extra, -1, cloud.fields["number"]), "withheld": extra.astype("u1")}
    found = segment(replace(cloud, fields=fields), ".laz")
    assert_same(found, expected)
    assert not found[1]["instance"][extra].any() and not found[1]["confidence"][extra].any()


@pytest.mark.parametrize("missing", [np.nan, 0.0], ids=["NaN", "zeros"])
@few
@given(seed=seeds, first=st.booleans(), count=st.sampled_from([2, 20_000]))
def test_missing_returns_change_nothing_and_get_no_class(segment, street, expected, missing, seed, first, count):
    cloud, extra = with_extra_points(street, seed, count, first)
    cloud.xyz[extra] = missing
    found = segment(replace(cloud, fields={"number": np.where(extra, -1, cloud.fields["number"])}), ".ply")
    assert_same(found, expected)
    assert (found[1]["label"][extra] == expected.classes.unknown_code).all() and not found[1]["instance"][extra].any()


@few
@given(seed=seeds, count=st.sampled_from([0, 5, 30_000]))
def test_order_and_repeats_change_nothing(segment, street, expected, seed, count):
    cloud = with_extra_points(street, seed, count, first=False)[0]
    assert_same(segment(cloud.select(np.random.default_rng(seed).permutation(len(cloud))), ".laz"), expected)


@pytest.mark.parametrize("suffix", [".las", ".laz", ".copc.laz", ".ply", ".pcd", ".csv", ".npz"])
def test_the_format_changes_nothing(command, street, expected, suffix):
    assert_same(command(street, suffix), expected)


@pytest.mark.parametrize(("units", "size"), [("ft", FOOT), ("mm", 0.001)])
def test_units_change_nothing(aerial, command, street, expected, units, size):
    cloud = replace(street, xyz=street.xyz / size, crs=None)
    assert_same(through_api(aerial, None, replace(cloud, units=units), None), expected, share=0.999)
    assert_same(command(cloud, ".ply", "--units", units), expected, share=0.999)


@pytest.mark.parametrize("suffix", [".csv", ".npy"])
def test_an_output_with_no_place_for_a_crs_keeps_its_feet(aerial, street, expected, tmp_path, suffix):
    path = tmp_path / f"0{suffix}"
    pp.write(path, replace(street, xyz=street.xyz / FOOT, crs=None, units="ft"))
    for run in (1, 2):
        pp.segment_files(path, path := tmp_path / f"{run}{suffix}", aerial)
        found = pp.read(path)
        assert found.coordinate_units.vertical == FOOT and np.mean(found.label == expected.label) > 0.999


@few
@given(chunk=st.integers(5000, 15_000), memory=st.sampled_from([0, 10**5, 10**9]), seed=seeds)
def test_the_size_of_chunks_changes_nothing(aerial, command, street, chunk, memory, seed):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiling, "MOST_ALONE", 0)  # so that the tiles are planned from the points, as in a large file
        patch.setattr(tiling, "MOST_POINTS", len(street) // 5)
        tiled = aerial.segment(street)
        patch.setattr(source, "CHUNK", chunk)
        patch.setattr(spill, "MEMORY", memory)
        cloud = with_extra_points(street, seed, 4000, first=False)[0]
        assert_same(command(cloud, ".laz", "--model", "aerial"), tiled)


@pytest.mark.parametrize("suffix", [".laz", ".ply"])
@settings(max_examples=2)
@given(seed=seeds, first=st.booleans())
def test_a_second_run_on_our_own_output_changes_nothing(
    aerial, segment, street, expected, tmp_path_factory, suffix, seed, first
):
    cloud, extra = with_extra_points(street, seed, 3, first)
    cloud.xyz[extra] = np.nan  # which LAS holds as withheld
    cloud = replace(cloud, fields={"number": np.where(extra, -1, cloud.fields["number"])})
    pp.write(path := tmp_path_factory.mktemp("again") / f"first{suffix}", cloud, aerial.segment(cloud))
    assert_same(segment(pp.read(path), suffix), expected)


def test_a_sweeps_missing_returns_are_no_object(real_data):
    cloud = pp.read(real_data / "odd" / "zero_returns.pcd")
    missing, model = ~cloud.xyz.any(axis=1), pp.load_for(cloud, "cpu")
    result = model.segment(cloud)
    assert missing.sum() > 100 and not result.instance[missing].any()
    assert (result.label[missing] == model.classes.unknown_code).all()
    np.testing.assert_array_equal(result.label[~missing], model.segment(cloud.select(~missing)).label)
