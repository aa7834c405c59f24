import numpy as np
import pytest
from plyfile import PlyData, PlyElement

from protopoint import io

ENCODINGS = pytest.mark.parametrize("encoding", [{"text": True}, {"byte_order": "<"}, {"byte_order": ">"}])
XYZ = [("x", "f4"), ("y", "f4"), ("z", "f4")]


def lists(rows, name="vertex_indices"):
    data = np.empty(len(rows), [(name, "O")])
    for index, row in enumerate(rows):
        data[name][index] = np.array(row, "i4")
    return data


@ENCODINGS
@pytest.mark.parametrize("faces", [[[0, 1, 2], [1, 2, 3]], [[0, 1, 2], [0, 1, 2, 3], [3, 2, 1]]])
@pytest.mark.parametrize("order", [1, -1])
def test_a_mesh_keeps_its_faces_and_comments(tmp_path, make_result, encoding, faces, order):
    vertices = np.array([(0.1, 0, 0), (1, 0, 0), (1, 1, 0.25), (0, 1, 9)], XYZ)
    elements = [PlyElement.describe(vertices, "vertex"), PlyElement.describe(lists(faces), "face")]
    PlyData(elements[::order], comments=["TextureFile a.png"], **encoding).write(tmp_path / "in.ply")
    cloud = io.read(tmp_path / "in.ply")
    result = make_result(cloud)
    io.write(tmp_path / "out.ply", cloud, result)
    out = PlyData.read(tmp_path / "out.ply")
    assert [face.tolist() for face in out["face"]["vertex_indices"]] == faces
    assert out["vertex"].data[["x", "y", "z"]].tolist() == vertices.tolist()
    assert out["vertex"]["label"].tolist() == result.label.tolist()
    assert "TextureFile a.png" in out.comments


@pytest.mark.parametrize("encoding", [{"text": True}, {"byte_order": "<"}])
def test_lists_on_vertices_are_kept(tmp_path, make_result, encoding):
    vertices = np.array([(1, 2, 3, np.array([7, 8])), (4, 5, 6, np.array([9]))], [*XYZ, ("views", "O")])
    PlyData([PlyElement.describe(vertices, "vertex")], **encoding).write(tmp_path / "in.ply")
    cloud = io.read(tmp_path / "in.ply")
    io.write(tmp_path / "out.ply", cloud, make_result(cloud))
    out = PlyData.read(tmp_path / "out.ply")["vertex"]
    assert ([row.tolist() for row in out["views"]], out["z"].tolist()) == ([[7, 8], [9]], [3, 6])


def test_cloudcompare_s_scalar_fields_are_found_and_keep_their_names(tmp_path, make_result):
    names = ["scalar_Intensity", "scalar_Classification", "scalar_Instance_ID"]
    vertices = np.array([(1, 2, 3, 0.5, 6, 4), (4, 5, 6, 0.25, np.nan, np.nan)], XYZ + [(n, "f4") for n in names])
    PlyData([PlyElement.describe(vertices, "vertex")]).write(tmp_path / "in.ply")
    cloud = io.read(tmp_path / "in.ply")
    assert (cloud.intensity.tolist(), cloud.label.tolist(), cloud.instance.tolist()) == ([0.5, 0.25], [6, -1], [4, 0])
    result = make_result(cloud)
    io.write(tmp_path / "out.ply", cloud, result)
    assert set(names) < set(PlyData.read(tmp_path / "out.ply")["vertex"].data.dtype.names)
    assert io.read(tmp_path / "out.ply").label.tolist() == result.label.tolist()


def test_survey_coordinates_declared_as_float_keep_their_digits(tmp_path):
    header = "ply\nformat ascii 1.0\ncomment relevé\nelement vertex 1\n" + "".join(
        f"property float {a}\n" for a in "xyz"
    )
    (tmp_path / "in.ply").write_bytes(f"{header}end_header\n289814.15 4320978.61 170.76 \n".encode())
    io.write(tmp_path / "out.ply", io.read(tmp_path / "in.ply"))
    assert io.read(tmp_path / "out.ply").xyz.tolist() == [[289814.15, 4320978.61, 170.76]]
    assert "relevé".encode() in (tmp_path / "out.ply").read_bytes()


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("listed", [("", ""), ("property list uchar int views\n", " 1 7")])
def test_accented_property_names_are_read(tmp_path, encoding, listed):
    properties = "".join(f"property float {name}\n" for name in ("x", "y", "z", "déjà")) + listed[0]
    text = f"ply\nformat ascii 1.0\ncomment é\nelement vertex 1\n{properties}end_header\n1 2 3 4{listed[1]}\n"
    (tmp_path / "a.ply").write_bytes(text.encode(encoding))
    assert io.read(tmp_path / "a.ply").fields["déjà"].tolist() == [4]


def test_a_gaussian_splat_has_its_base_colour_and_keeps_its_harmonics(tmp_path):
    white = np.pi**0.5  # 0.5 / Y00
    names = [(f"f_dc_{index}", "f4") for index in range(3)]
    vertices = np.array([(0, 0, 0, white, -white, 0.2 * white), (1, 1, 1, 9, -9, -0.6 * white)], XYZ + names)
    PlyData([PlyElement.describe(vertices, "vertex")]).write(tmp_path / "in.ply")
    cloud = io.read(tmp_path / "in.ply")
    assert cloud.colour().tolist() == [[255, 0, 153], [255, 0, 51]]
    io.write(tmp_path / "out.ply", cloud)
    assert PlyData.read(tmp_path / "out.ply")["vertex"]["f_dc_2"].tolist() == vertices["f_dc_2"].tolist()
