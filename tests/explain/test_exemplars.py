from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file
from scipy.spatial import KDTree

import protopoint as pp
from protopoint.explain.exemplars import PATCH_RADIUS, Exemplar, grid_step
from protopoint.explain.packing import PackedExemplars, pack
from protopoint.vocabulary.points import Points

VOXEL = 0.05
seeds = st.integers(0, 2**32 - 1)


def room(rng, count=30_000, coloured=True):
    """A floor, and on it a bench that is longer than a patch's radius. The bench is object 1."""
    on_bench = rng.random(count) < 0.3
    xyz = rng.uniform(-3, 3, (count, 3)) * [1, 1, 0]
    xyz[on_bench] = xyz[on_bench] * [0.4, 0.1, 0] + [0, 0, 0.45]
    colour = rng.integers(0, 256, (count, 3), np.uint8) if coloured else None
    return Points(xyz + rng.uniform(-1e6, 1e6, 3), colour), on_bench


@given(seeds, st.sampled_from([1, 2, 50, 30_000]), st.booleans())
def test_a_patch_is_of_the_scan_and_comes_back_from_a_file_unchanged(seed, count, coloured):
    rng = np.random.default_rng(seed)
    points, on_bench = room(rng, count, coloured)
    row = rng.integers(count)
    cut = Exemplar.cut("a", points, on_bench == on_bench[row], row, VOXEL, ("f" * 64, row))
    assert not cut.xyz[0].any() and cut.same_class[0] and len(cut.xyz) <= 6000
    distances, nearest = KDTree(points.xyz - points.xyz[row]).query(cut.xyz)
    assert distances.max() < 2 * grid_step(cut.xyz)
    assert np.array_equal(cut.same_class, on_bench[nearest] == on_bench[row])

    missing, back = PackedExemplars(pack([Exemplar.missing("b"), cut]), ["b", "a"])
    assert not len(missing.xyz) and (back.class_name, back.digest, back.point) == ("a", cut.digest, row)
    np.testing.assert_allclose(back.xyz, cut.xyz, atol=1e-6)
    assert np.array_equal(back.rgb, cut.rgb) and np.array_equal(back.same_class, cut.same_class)


def test_a_patch_holds_the_whole_object_and_what_it_stands_on_in_few_bytes():
    points, on_bench = room(np.random.default_rng(0), coloured=False)
    end = np.where(on_bench, points.xyz[:, 0], np.inf).argmin()
    cut = Exemplar.cut("bench", points, on_bench, end, VOXEL, objects=on_bench.astype(int))
    assert cut.xyz[cut.same_class, 0].max() > 2.35 > PATCH_RADIUS * VOXEL
    assert (~cut.same_class).sum() > 1000
    assert pack([cut])["patches"].size < 1.5 * len(cut.xyz)


def test_the_dot_is_on_the_anchor():
    xyz = np.linspace(0, [0, 0, 1], 50, dtype=np.float32)
    for sign, edge in ((1, 96), (-1, 3)):
        picture = Exemplar("pole", sign * xyz, None, np.ones(50, bool)).draw((0, 0, 255), (100, 100)).astype(int)
        rows, columns = np.nonzero(picture[..., 0] - picture[..., 2] > 100)
        assert abs(rows.mean() - edge) < 2 and abs(columns.mean() - 50) < 2


def test_a_stored_model_shows_its_old_patches_and_they_can_be_packed_beside_new_ones():
    for stored in (Path(__file__).parents[1] / "model" / "stored" / f"format-{n}.safetensors" for n in (2, 3)):
        model, tensors = pp.load(stored, "cpu"), load_file(stored)
        assert np.array_equal(np.concatenate([one.xyz for one in model.exemplars()]), tensors["exemplars.xyz"])
        shown = model.exemplars()
        for old, new in zip(shown, PackedExemplars(pack(shown), [""] * len(shown)), strict=True):
            assert np.abs(old.xyz - new.xyz).max(initial=0) <= 0.51 * grid_step(old.xyz)
            assert np.array_equal(old.same_class, new.same_class) and np.array_equal(old.rgb, new.rgb)
