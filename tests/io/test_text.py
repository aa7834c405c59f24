import csv

import numpy as np
import pytest

from protopoint import io
from protopoint.errors import FileError

XYZ = [[650000.25, 6860000.5, 31.0], [650001.75, 6860002.125, -2.5]]
ROWS = "650000.25,6860000.5,31,2\n650001.75,6860002.125,-2.5,6\n"
CLEAN = "x,y,z,label\n" + ROWS
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def read(folder, text, name="a.csv", **options):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return io.read(folder / name, **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        EUROPEAN,
        "sep=;\n" + EUROPEAN,
        EUROPEAN.replace(";", " "),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace(",", "   ").replace("\n", " \n  "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        CLEAN.replace(",", "\t").encode("utf-16"),
        ("Relevé à 20 °C\r\n" + CLEAN).encode("cp1252"),
        "Survey\rof May\n" + CLEAN,
        "x,y,z,label\nm,m,m,\n" + ROWS,
        "x,y,z,label\n-,-,-,-\n" + ROWS,
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        "x,y,z,label\n[m],[m],[m],[-]\n\n" + ROWS,
        "Survey of 12, 13 and 14 May\n\n" + CLEAN,
        '"X","Y","Z","CLASS"\n' + ROWS,
        '"x","y","z","label"\n"650000,25","6860000,5","31","2"\n"650001,75","6860002,125","-2,5","6"\n',
        "//X,Y,Z,Classification\n2\n" + ROWS,
        "# x y z label\n# checked\n" + ROWS.replace(",", " "),
        "Easting (m),Northing (m),Elevation (m),scalar_Label\n" + ROWS,
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    cloud = read(tmp_path, text)
    assert (cloud.xyz.tolist(), cloud.label.tolist(), dict(cloud.fields)) == (XYZ, [2, 6], {})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN + "1,2,3\n", "line 4 has 3 values, where 4"),
        ("title\n\n" + CLEAN + "\n1,2,3,4,5\n", "line 7 has 5 values"),
        ("x,y,z,label\n1,2\n" + ROWS, "line 2 has 2 values"),
        ("1 2\n" + ROWS.replace(",", " "), "line 1 has 2 values"),
        ("1,2,3\n" * 400 + "4,5", "line 401 has 2 values"),
        (CLEAN + "#DIV/0!,2,3,4\n", "line 4: '#DIV/0!'"),
        ("about 5,2,3,4\n" + ROWS, "line 1: 'about 5'"),
        (EUROPEAN + "1.234;2,5;3,5;2\n", "line 4: '1.234' is not a plain number with a decimal comma"),
        ("p,q,r,s\n" + ROWS, "--columns"),
        ("1 5.5 6.5 7.5\n2 5.1 6.1 7.1\n3 5.2 6.2 7.2\n", "counts the points"),
        ("x,y,z,z\n" + ROWS, "two columns named 'z'"),
        (CLEAN.encode("utf-16-le"), "UTF-8"),
        ("x,y,z (ft),label\n" + ROWS, "can't tell the unit of x and y; give --units"),
        ("x,y,z,label\nfurlong,furlong,furlong,\n" + ROWS, "line 2: 'furlong'"),
    ],
)
def test_what_is_ragged_or_ambiguous_is_named(tmp_path, text, cause):
    with pytest.raises(FileError, match=cause):
        read(tmp_path, text)


def test_a_gap_is_a_point_with_no_position(tmp_path):
    cloud = read(tmp_path, CLEAN + ",5,6,2\n1,2,3,\n")
    assert np.isnan(cloud.xyz[2, 0]) and cloud.label.tolist() == [2, 6, 2, -1]


def test_columns_and_fields_can_be_named(tmp_path):
    cloud = read(
        tmp_path,
        "1 9 2.5 3.5 4.5 7 8\n",
        "a.txt",
        columns="id,_,y,x,z,kind,tree",
        label_field="KIND",
        instance_field="tree",
    )
    assert (cloud.xyz.tolist(), list(cloud.fields)) == ([[3.5, 2.5, 4.5]], ["id"])
    assert (cloud.label.tolist(), cloud.instance.tolist()) == ([7], [8])
    with pytest.raises(FileError, match="no field 'kind'; it has x, y, z, label"):
        read(tmp_path, CLEAN, label_field="kind")
    with pytest.raises(FileError, match="whole numbers"):
        read(tmp_path, "x,y,z,kind\n1,2,3,0.5\n", label_field="kind")


@pytest.mark.parametrize(
    ("name", "tails", "colour", "intensity", "others"),
    [
        ("a.xyz", ["200 100 50", "9 8 70"], [200, 100, 50], None, []),
        ("a.xyz", ["0 0.6 0.8", "1 0 0"], None, None, ["nx", "ny", "nz"]),
        ("a.xyz", ["1 1 0.2", "0.1 0.1 0"], [255, 255, 51], None, []),
        ("a.txt", ["-900 200 100 50", "12 9 8 7"], [200, 100, 50], -900, []),
        ("a.pts", ["90 200 100 50", "12 9 8 7"], [200, 100, 50], 90, []),
        ("a.txt", ["200 100 50 3", "9 8 7 12"], [200, 100, 50], None, ["column_7"]),
        ("a.txt", ["90 200 100 50", "12 9 8 7"], None, None, ["column_4", "column_5", "column_6", "column_7"]),
        ("a.txt", ["0.25", "0.5"], None, 0.25, []),
        ("a.txt", ["2", "6"], None, None, ["column_4"]),
    ],
)
def test_unnamed_columns_are_used_only_where_their_values_tell(tmp_path, name, tails, colour, intensity, others):
    cloud = read(tmp_path, "".join(f"1.5 2.5 3.5 {tail}\n" for tail in tails), name)
    assert colour == (None if cloud.rgb is None else cloud.colour()[0].tolist())
    assert intensity == (None if cloud.intensity is None else cloud.intensity[0])
    assert list(cloud.fields) == others


def test_pts_counts_mark_scans_and_reveal_truncation(tmp_path):
    assert len(read(tmp_path, "2\n1 2 3\n4 5 6\n1\n7 8 9\n", "a.pts")) == 3
    with pytest.raises(FileError, match="truncated"):
        read(tmp_path, "3\n1 2 3\n4 5 6\n", "a.pts")


def test_a_later_scan_of_a_pts_file_can_be_short_too(tmp_path):
    with pytest.raises(FileError, match="3 of the 4 points"):
        read(tmp_path, "2\n1 2 3\n4 5 6\n2\n7 8 9\n", "a.pts")
    assert len(read(tmp_path, "1\n1 2 3\n4 5 6\n", "a.pts")) == 2


@pytest.mark.parametrize(
    ("header", "metres"),
    [
        ("x,y,z\nft,ft,ft", [0.3048] * 3),
        ("x,y,z\n(mm),(mm),(mm)", [0.001] * 3),
        ("x,y,z\nMetres,Metres,US survey feet", [1, 1, 1200 / 3937]),
        ("Easting (ftUS),Northing (ftUS),Elevation", [1200 / 3937] * 3),
        ("x_cm,y_cm,z_mm", [0.01, 0.01, 0.001]),
        ("x (local),y (local),z", [1, 1, 1]),
    ],
)
def test_stated_units_are_honoured_and_written_back(tmp_path, make_result, header, metres):
    cloud = read(tmp_path, f"{header}\n100,200,300\n")
    io.write(tmp_path / "b.txt", cloud, make_result(cloud))
    for found in cloud, io.read(tmp_path / "b.txt"):
        np.testing.assert_allclose(found.metres(), [np.multiply([100, 200, 300], metres)], rtol=1e-12)
    assert io.read(tmp_path / "a.csv", units="m").metres().tolist() == [[100, 200, 300]]


def test_heights_in_feet_go_with_degrees(tmp_path):
    assert read(tmp_path, "lon,lat,alt\ndeg,deg,ft\n2,60,100\n").metres()[0, 2] == pytest.approx(30.48)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_accented_names_and_cells_read_the_same_in_any_usual_encoding(tmp_path, encoding):
    cloud = read(tmp_path, "x;y;z;Catégorie;Maß €\n1;2;3;6;forêt\n".encode(encoding), label_field="Catégorie")
    assert (cloud.label.tolist(), cloud.fields["Maß €"].tolist()) == ([6], ["forêt"])


def test_text_and_long_integers_pass_through_and_formulas_stay_text(tmp_path):
    cloud = read(tmp_path, 'Name,X,Y,Z,ns\n"=1+1",1,2,3,1700000000123456789\n\n"#2, ""old""",-4,5,6,1\n')
    io.write(tmp_path / "b.csv", cloud)
    first, second = csv.DictReader((tmp_path / "b.csv").read_text().splitlines())
    assert (first["Name"], first["ns"]) == ("'=1+1", "1700000000123456789")
    assert (second["Name"], float(second["X"])) == ('#2, "old"', -4)


@pytest.mark.parametrize("header", ["lon,lat,alt\n", ""])
def test_degrees_become_metres(tmp_path, header):
    rows = "".join(f"{2 + step * 1e-5:.5f},{60 + step * 1e-5:.5f},{step % 20}\n" for step in range(101))
    size = np.ptp(read(tmp_path, header + rows).metres(), axis=0)
    np.testing.assert_allclose(size, [55.8, 111.4, 19], atol=0.1)


def test_a_gis_s_row_numbers_are_not_object_ids(tmp_path):
    cloud = read(tmp_path, "OBJECTID,POINT_X,POINT_Y,POINT_Z\n1,5,6,7\n2,5,6,8\n")
    assert (cloud.instance, cloud.fields["OBJECTID"].tolist()) == (None, [1, 2])


def test_labels_that_are_words_are_kept_beside_a_result(tmp_path, make_result):
    cloud = read(tmp_path, "x, y, z, label\n1, 2, 3, ground\n4, 5, 6, tree\n", label_field="label")
    io.write(tmp_path / "b.csv", cloud, result := make_result(cloud))
    out = io.read(tmp_path / "b.csv")
    assert (out.fields["input_label"].tolist(), out.label.tolist()) == (["ground", "tree"], result.label.tolist())


@pytest.mark.parametrize("suffix", ["laz", "ply", "pcd"])
def test_a_format_that_holds_no_words_gets_them_numbered(tmp_path, make_result, caplog, suffix):
    cloud = read(tmp_path, "x,y,z,label\n1,2,3,tree\n4,5,6,ground\n")
    io.write(tmp_path / f"b.{suffix}", cloud, make_result(cloud))
    assert io.read(tmp_path / f"b.{suffix}").fields["input_label"].tolist() == [2, 1]
    assert "1 is 'ground', 2 is 'tree'" in caplog.text


@pytest.mark.parametrize("names", ["metres_per_xy,metres_per_z", "METRES_PER_XY,Metres Per Z"])
def test_the_columns_of_units_are_read_in_any_spelling_and_must_hold_one_number(tmp_path, names):
    text = f"x,y,z,{names}\n1,2,3,0.3048,0.3048\n4,5,6,0.3048,"
    cloud = read(tmp_path, text + "0.3048")
    assert np.allclose(cloud.metres(), 0.3048 * cloud.xyz) and not cloud.fields
    io.write(tmp_path / "b.csv", cloud)
    assert io.read(tmp_path / "b.csv").units == cloud.units
    for wrong in (text + "1", text, f"x,y,z,{names}\n1,2,3,feet,feet"):
        with pytest.raises(FileError, match="one length"):
            read(tmp_path, wrong)
