import numpy as np
import pytest
from scenes import yard

import protopoint as pp
from protopoint.datasets import semantickitti
from protopoint.model.model import Model
from protopoint.pipeline import segment_files


@pytest.fixture
def kitti(tmp_path):
    rng = np.random.default_rng(0)
    for sequence in ("00", "08"):
        (folder := tmp_path / "kitti" / "sequences" / sequence / "velodyne").mkdir(parents=True)
        for number in range(2):
            rng.uniform(0, 10, (500, 4)).astype("<f4").tofile(folder / f"{number:06}.bin")
    return tmp_path / "kitti"


def names(summary, folder):
    return [path.relative_to(folder).as_posix() for path in summary.written]


def test_a_split_is_mirrored_as_label_files(aerial, kitti, tmp_path):
    summary = segment_files(kitti, tmp_path / "out", aerial, split="val")
    assert names(summary, tmp_path / "out") == [f"sequences/08/velodyne/00000{n}.label" for n in range(2)]


def test_a_scans_own_labels_are_never_replaced(aerial, kitti):
    scan = kitti / "sequences" / "00" / "velodyne" / "000000.bin"
    np.zeros(500, "<u4").tofile(scan.with_suffix(".label"))
    with pytest.raises(pp.FileError, match="is an input"):
        segment_files(scan, scan.with_suffix(".label"), aerial, overwrite=True)


def test_a_submission_has_the_servers_layout_and_codes(aerial, kitti, tmp_path):
    codes = semantickitti.CLASSES.codes[: len(aerial.classes)]
    classes = pp.ClassSet(
        classes={name: (code,) for name, code in zip(aerial.classes.names, codes, strict=True)},
        things=aerial.classes.things,
    )
    model = Model(aerial.card.model_copy(update={"classes": classes, "vegetation_heights": None}), aerial.network)
    output, options = tmp_path / "out", {"split": "val", "submission": "semantickitti-semantic"}
    assert "doesn't have" in str(segment_files(kitti, output, aerial, **options).failed)
    summary = segment_files(kitti, output, model, **options)
    assert names(summary, output) == [f"sequences/08/predictions/00000{n}.label" for n in range(2)]
    written = np.fromfile(summary.written[0], "<u4")
    assert len(written) == 500 and set(written) <= set(codes)
    with pytest.raises(pp.FileError, match="not empty"):
        segment_files(kitti, output, model, **options)


def test_a_submission_is_closed_set_whatever_the_rate_of_false_alarms(yard_model, tmp_path):
    classes = pp.ClassSet(classes={"floor": (40,), "box": (10,), "pole": (80,)}, things=("box",))
    model, cloud = Model(yard_model.card.model_copy(update={"classes": classes}), yard_model.network), yard(100)
    (scan := tmp_path / "kitti" / "sequences" / "08" / "velodyne" / "000000.bin").parent.mkdir(parents=True)
    np.column_stack([cloud.xyz, cloud.intensity]).astype("<f4").tofile(scan)
    options = {"submission": "semantickitti-panoptic", "false_alarm": 0.9}
    [written] = segment_files(tmp_path / "kitti", tmp_path / "out", model, **options).written
    labels, closed = np.fromfile(written, "<u4"), model.segment(scan, false_alarm=0)
    assert np.array_equal(labels & 0xFFFF, closed.label) and np.array_equal(labels >> 16, closed.instance)
    assert not np.array_equal(model.segment(scan, false_alarm=0.9).instance, closed.instance)
