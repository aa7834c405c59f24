from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import protopoint as pp
from protopoint.model.frame_check import check_frame

Y_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])


def village(density, seed=0):
    """Rolling ground with flat roofs and trees, in 20,000 points."""
    rng, side = np.random.default_rng(seed), np.sqrt(20_000 / density)
    x, y, chance, height = rng.random((4, 20_000)) * [[side], [side], [1], [20]]
    roofs, trees = (x % 40 < 12) & (y % 40 > 25), (x % 40 > 2) & (y % 40 < 10) & (chance < 0.4)
    return np.column_stack([x, y, np.sin(x / 30) + 7 * roofs + height * trees])


def faces(*boxes):
    """Points on flat boxes, each given by two corners, at the same density."""
    rng, areas = np.random.default_rng(0), [np.sort(np.ptp(box, axis=0))[1:].prod() for box in boxes]
    counts = (np.array(areas) / sum(areas) * 20_000).astype(int)
    return np.vstack([rng.uniform(*box, (count, 3)) for box, count in zip(boxes, counts, strict=True)])


def room(*size):
    box = np.array([(0, 0, 0), size])
    return faces(*(np.where(np.arange(3) == axis, corner, box) for axis in range(3) for corner in box))


@given(st.sampled_from([0.15, 1, 10, 100, 1000]), st.integers(0, 1000))
def test_a_survey_passes_in_metres_and_is_refused_in_millimetres_or_centimetres(density, seed):
    xyz = village(density, seed)
    check_frame(pp.PointCloud(xyz), 0.5)
    for units, scale in (("mm", 1000), ("cm", 100)):
        with pytest.raises(pp.DataError, match=f"can't be in metres.*--units {units}"):
            check_frame(pp.PointCloud(xyz * scale), 0.5)
        for said in ({"units": units}, {"units": "m"}, {"crs": "EPSG:2154"}):
            check_frame(pp.PointCloud(xyz * scale, **said), 0.5)


@pytest.mark.parametrize(("xyz", "voxel"), [(village(0.15), 0.5), (village(10), 0.5), (room(4, 6, 2.6), 0.04)])
def test_y_up_is_refused_unless_the_axis_is_given(xyz, voxel):
    with pytest.raises(pp.DataError, match="--up y"):
        check_frame(pp.PointCloud(xyz @ Y_UP), voxel)
    with pytest.raises(pp.DataError, match="--up y"):
        check_frame(pp.PointCloud(xyz @ Y_UP * 1000, units="mm"), voxel)
    for up in ("y", "z"):
        check_frame(pp.PointCloud(xyz @ Y_UP, up=up), voxel)


@pytest.mark.parametrize(
    "xyz",
    [
        room(30, 1.5, 2.8),
        faces([(0, 0, 0), (40, 0.05, 20)], [(0, 0, 0), (40, 3, 0)]),
        faces([(0, 0, 0), (40, 0, 12)], [(0, 3, 0), (40, 3, 12)], [(0, 0, 0), (40, 3, 0)]),
        faces([(0, 0, 0), (300, 1, 120)], [(0, -20, 0), (300, 0, 0)]),
        village(10) * [1, 0.02, 1],
        np.zeros((5000, 3)),
        np.full((5000, 3), np.nan),
    ],
    ids=["corridor", "facade", "alley", "cliff", "slice", "one place", "no place"],
)
def test_upright_scans_that_are_mostly_wall_pass(xyz):
    assert check_frame(pp.PointCloud(xyz), 0.1) is None


def test_every_use_of_a_model_checks_the_frame(tmp_path):
    from protopoint.viewer import Session

    model, cloud = pp.load("aerial", "cpu"), pp.PointCloud(village(10) @ Y_UP)
    pp.write(tmp_path / "a.ply", cloud)
    for use in (
        lambda: model.segment(cloud),
        lambda: model.explain(cloud, 0),
        lambda: model.teach(cloud, np.arange(99), "crane", 99),
        lambda: pp.evaluate(model, replace(cloud, label=np.full(len(cloud), 2))),
        lambda: pp.segment_files(tmp_path / "a.ply", tmp_path / "b.ply", model),
        lambda: Session(cloud, model),
    ):
        with pytest.raises(pp.DataError, match="--up y"):
            use()
    pp.write(tmp_path / "said.ply", pp.read(tmp_path / "a.ply", up="z"))
    check_frame(pp.read(tmp_path / "said.ply"), 0.5)


def test_real_scans_pass_even_without_their_crs(real_data):
    kinds = {"hard/*.laz": 0.5, "isprs/*.laz": 0.5, "crowns/*5*.laz": 0.5, "office/*/hallway*.ply": 0.04}
    kinds |= {"home/train/*_00.ply": 0.02, "street/val/**/*.bin": 0.05, "formats/p*/*": 0.5, "formats/text/*": 0.5}
    for pattern, voxel in kinds.items():
        paths = list(real_data.glob(pattern))
        assert paths
        for path in paths:
            check_frame(pp.PointCloud(pp.read(path).metres(), name=path.name), voxel)
    with pytest.raises(pp.DataError, match="--up y"):
        check_frame(pp.read(real_data / "odd" / "y_up.ply"), 0.5)
