from dataclasses import replace

import numpy as np
import pytest

from protopoint import io
from protopoint.errors import DataError
from protopoint.evaluation import evaluate_predictions
from protopoint.vocabulary.cloud import PointCloud


def scan(points=3000):
    """Off any decimal grid, with a third of the points on top of others."""
    random = np.random.default_rng(0)
    xyz = random.random((points, 3)) * [90, 90, 9]
    xyz[::3] = xyz[1::3]
    label = random.choice(np.array([2, 5, 6], np.uint8), points)
    return PointCloud(xyz, label=label, fields={"gps_time": random.random(points)}, asprs=True)


@pytest.mark.parametrize(
    ("truth", "said"), [("ply", "copc.laz"), ("laz", "copc.laz"), ("copc.laz", "ply"), ("ply", "ply")]
)
def test_points_in_another_order_score_the_same(tmp_path, truth, said, caplog):
    cloud = scan()
    if truth == "ply":
        cloud.xyz[5:50] = np.nan
    guess = replace(cloud, label=np.where(np.arange(3000) % 7, cloud.label, 2))
    io.write(tmp_path / "a.ply", cloud)
    io.write(tmp_path / "b.ply", guess)
    io.write(tmp_path / f"truth/a.{truth}", cloud)
    io.write(tmp_path / f"said/a.{said}", guess.select(slice(None, None, -1)) if said == "ply" else guess)
    expected = evaluate_predictions(tmp_path / "b.ply", tmp_path / "a.ply")
    scores = evaluate_predictions(tmp_path / "said", tmp_path / "truth")
    assert 80 < scores.oa == expected.oa < 95 and scores.iou == expected.iou
    assert "paired" not in caplog.text


def test_duplicates_that_nothing_tells_apart_are_counted_in_a_warning(tmp_path, caplog):
    cloud = replace(scan(), fields={})
    io.write(tmp_path / "a.ply", cloud)
    io.write(tmp_path / "b.copc.laz", cloud.select(np.roll(np.arange(3000), 3)))
    assert evaluate_predictions(tmp_path / "b.copc.laz", tmp_path / "a.ply").oa == 100
    assert f"{2 * np.count_nonzero(cloud.label[::3] != cloud.label[1::3])} points differ" in caplog.text


def test_points_that_were_both_moved_and_reordered_are_refused(tmp_path):
    io.write(tmp_path / "a.ply", cloud := scan())
    io.write(tmp_path / "b.copc.laz", replace(cloud, xyz=cloud.xyz + 1000))
    with pytest.raises(DataError, match=r"not those of a\.ply"):
        evaluate_predictions(tmp_path / "b.copc.laz", tmp_path / "a.ply")
