import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from scipy.spatial.distance import pdist

from protopoint.errors import FileError
from protopoint.pictures import UNKNOWN, class_colours, label_colours, plot_curves, render, save_picture
from protopoint.pictures.palette import NO_CLASS, PAPER
from protopoint.simulation import class_file
from protopoint.vocabulary.classes import ClassSet
from protopoint.vocabulary.cloud import PointCloud
from protopoint.vocabulary.result import Result

AERIAL = ClassSet.from_labels([2, 3, 4, 5, 6, 9, 17], asprs=True)
INDOOR = ClassSet.from_labels(range(12), asprs=False)
# Viénot, Brettel and Mollon (1999), on linear RGB.
FOREST = ClassSet.read(class_file("forest"))
SIGHT = {
    "typical": np.eye(3),
    "protanopia": [[0.1124, 0.8876, 0], [0.1124, 0.8876, 0], [0.004, -0.004, 1]],
    "deuteranopia": [[0.2928, 0.7072, 0], [0.2928, 0.7072, 0], [-0.0223, 0.0223, 1]],
}


@pytest.fixture
def floor():
    return np.mgrid[0:10:0.1, 0:10:0.1, 0:1].reshape(3, -1).T


@pytest.mark.parametrize("classes", [AERIAL, INDOOR, FOREST])
@pytest.mark.parametrize("sight", SIGHT)
def test_colour_blind_people_can_tell_the_classes_apart(classes, sight):
    linear = (np.vstack([class_colours(classes), UNKNOWN]) / 255) ** 2.2
    seen = 255 * (linear @ np.transpose(SIGHT[sight])).clip(0, 1) ** (1 / 2.2)
    assert pdist(seen).min() > 40


def test_labels_get_their_class_colour_or_unknown_or_grey():
    colours = label_colours(np.array([6, 1, 14]), AERIAL)
    assert colours.tolist() == [class_colours(AERIAL)[4].tolist(), list(UNKNOWN), list(NO_CLASS)]


def test_the_nearer_of_two_sheets_hides_the_other_in_any_order(floor):
    xyz = np.vstack([floor, floor + np.array([0, 0, 1])])
    colours = np.repeat([[0, 0, 255], [255, 0, 0]], len(floor), axis=0).astype(np.uint8)
    for order in (slice(None), slice(None, None, -1)):
        red, _, blue = render(xyz[order], colours[order], (120, 80))[35, 60]
        assert red > 150 and blue == 0


def test_far_coordinates_strays_and_nan_leave_the_picture_as_it_is(floor):
    colours = np.full((len(floor) + 2, 3), 99, np.uint8)
    spoiled = np.vstack([floor + 6e6, [7e6, 0, 0], [np.nan] * 3])
    assert np.abs(render(spoiled, colours, (120, 80)) - render(floor, colours, (120, 80)).astype(int)).mean() < 0.5


@given(arrays(float, st.tuples(st.integers(0, 5), st.just(3)), elements=st.floats(-1e7, 1e7)))
def test_any_few_points_leave_a_mark(xyz):
    picture = render(xyz, np.zeros((len(xyz), 3), np.uint8), (40, 30))
    assert picture.shape == (30, 40, 3)
    assert (picture != PAPER).any() == bool(len(xyz))


def test_a_saved_picture_has_a_legend_of_the_classes_in_it_and_replaces_nothing(floor, tmp_path):
    label, zeros = np.where(floor[:, 0] > 5, 1, 6), np.zeros(len(floor))
    arguments = tmp_path / "a.png", PointCloud(floor), Result(label, label, zeros, zeros, zeros, AERIAL)
    save_picture(*arguments, title="A floor")
    legend = set(map(tuple, np.asarray(Image.open(tmp_path / "a.png"))[-60:, :600].reshape(-1, 3).tolist()))
    ground, *_, building = map(tuple, class_colours(AERIAL)[:5].tolist())
    assert {UNKNOWN, building} <= legend and ground not in legend
    with pytest.raises(FileError):
        save_picture(*arguments)


def test_training_curves_get_a_panel_each_and_may_have_gaps(tmp_path):
    history = {"seconds": list(range(200)), "loss $^$": np.linspace(2, 1, 200), "mIoU": [np.nan] * 199 + [70]}
    plot_curves(history, tmp_path / "two.png")
    plot_curves({"seconds": [], "loss": []}, tmp_path / "one.png")
    assert Image.open(tmp_path / "two.png").width == 2 * Image.open(tmp_path / "one.png").width
