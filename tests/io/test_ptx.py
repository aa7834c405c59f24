import numpy as np
import pytest

from protopoint import io
from protopoint.errors import FileError

SCANNER = "0 0 0\n1 0 0\n0 1 0\n0 0 1\n"
STILL = f"2\n1\n{SCANNER}1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n1 2 3 0.25 10 20 30\n0 0 0 0.5 0 0 0\n"
TURNED = f"1\n2\n{SCANNER}0 1 0 0\n-1 0 0 0\n0 0 1 0\n650000.001 20 30 1\n0 0 0 0.5\n1 2 3 0.75\n"


def read(folder, text):
    (folder / "a.ptx").write_bytes(text.encode())
    return io.read(folder / "a.ptx")


@pytest.mark.parametrize("ending", ["\n", "\r\n", " \n"])
def test_scans_are_moved_by_their_matrices_and_a_missing_return_has_no_position(tmp_path, ending):
    cloud = read(tmp_path, (STILL + TURNED).replace("\n", ending))
    expected = [[1, 2, 3], [np.nan] * 3, [np.nan] * 3, [649_998.001, 21, 33]]
    np.testing.assert_allclose(cloud.xyz, expected, rtol=0, atol=1e-9)
    assert (cloud.intensity.tolist(), cloud.fields["scan"].tolist()) == ([0.25, 0.5, 0.5, 0.75], [0, 0, 1, 1])
    assert cloud.colour()[0].tolist() == [10, 20, 30]


def test_rows_beyond_the_grid_are_read(tmp_path):
    assert read(tmp_path, STILL + "4 5 6 1 0 0 0\n" + TURNED).fields["scan"].tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (STILL + TURNED.removesuffix("1 2 3 0.75\n"), "1 of the 2 points"),
        (STILL + TURNED[:20], "lines 13 to 22"),
        (STILL + TURNED.replace("0.75", "high"), "line 24: 'high'"),
        (".version 7.0\n", "not a PTX file"),
    ],
)
def test_damage_is_named(tmp_path, text, cause):
    with pytest.raises(FileError, match=cause):
        read(tmp_path, text)
