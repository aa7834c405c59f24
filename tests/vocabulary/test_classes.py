import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protopoint.errors import DataError, SettingError
from protopoint.vocabulary.classes import IGNORED, UNSEEN, ClassSet

FILE = """things = ["building"]
unseen = [9, 17]

[classes]
ground = [2]
vegetation = [5, 3, 4]
building = [6]
"""


def read(folder, text, asprs=False):
    (folder / "classes.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return ClassSet.read(folder / "classes.toml", asprs)


def test_a_class_file_says_what_is_read_and_written(tmp_path):
    classes = read(tmp_path, "\ufeff" + FILE.replace("\n", "\r\n"))
    assert (classes.names, classes.codes, classes.ground) == (("ground", "vegetation", "building"), (2, 5, 6), 0)
    assert classes.encode(np.array([3, 6, 9, 1, -1, 65_538])).tolist() == [1, 2, UNSEEN, *[IGNORED] * 3]
    assert ClassSet.model_validate_json(classes.model_dump_json()) == classes


def test_the_unknown_code_is_never_a_class_s(tmp_path):
    assert read(tmp_path, FILE, asprs=True).unknown_code == 1
    assert read(tmp_path, FILE).unknown_code == 255
    assert read(tmp_path, FILE + "other = [1, 255]", asprs=True).unknown_code == 254


def test_las_files_with_their_own_scheme_are_not_asprs(tmp_path):
    assert not read(tmp_path, "[classes]\nground = [1]\nvegetation = [2]", asprs=True).asprs
    assert not read(tmp_path, "asprs = false\n" + FILE, asprs=True).asprs


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (FILE + "tree = [5]", "code 5 is listed twice"),
        (FILE + "water = [9]", "code 9 is listed twice"),
        (FILE + "water = 10", "classes.water: must be a list"),
        (FILE + "water = [70000]", "classes.water: .*65535"),
        (FILE + "unknown_code = 1", "must come before"),
        ("unknown_code = 2\n" + FILE, "also a class's code"),
        ("thing = []\n" + FILE, "thing: is not a setting"),
        (FILE.replace('"building"', '"house"'), "'house', which is not a class"),
        (FILE.encode("utf-16"), "UTF-8"),
        ("a = " + "[" * 5000, "not valid TOML"),
        ("#" * 2_000_000, "over 1 MB"),
    ],
    ids=range(11),
)
def test_a_wrong_class_file_is_named_with_its_fault(tmp_path, text, cause):
    with pytest.raises(SettingError, match=rf"classes\.toml: .*{cause}"):
        read(tmp_path, text)


def test_a_mangled_class_file_gives_classes_or_one_line(tmp_path):
    random, outcomes = np.random.default_rng(0), set()
    pieces = [*"[]{}=,.\"'#-\n\0é 019", "true", "1e99", "9" * 5000, "classes", "unknown_code = ", '"a\\nb" = [1]\n']
    for _ in range(600):
        start = random.integers(len(FILE))
        text = FILE[:start] + pieces[random.integers(len(pieces))] + FILE[start + random.integers(4) :]
        try:
            classes = read(tmp_path, text)
            assert classes.encode(np.array(classes.codes)).tolist() == list(range(len(classes)))
            outcomes.add("read")
        except SettingError as error:
            assert "classes.toml" in str(error) and "\n" not in str(error)
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


@given(st.sets(st.integers(0, 65535), min_size=1, max_size=30))
def test_each_label_found_becomes_a_class(codes):
    classes = ClassSet.from_labels(codes, asprs=False)
    assert classes.codes == tuple(sorted(codes)) and classes.unknown_code not in codes


def test_asprs_labels_have_names_and_0_and_1_mean_unlabelled():
    assert ClassSet.from_labels([0, 1, 2, 6, 64], asprs=True).names == ("ground", "building", "class-64")
    with pytest.raises(DataError, match="no point is labelled"):
        ClassSet.from_labels([0, 1], asprs=True)


def test_a_new_class_comes_last_and_is_no_longer_unseen(tmp_path):
    classes = read(tmp_path, FILE, asprs=True)
    taught = classes.with_class("water", 9)
    assert (taught.codes, taught.unseen, taught.unknown_code) == ((2, 5, 6, 9), (17,), 1)
    assert classes.with_class("vegetation", 3) == classes
    for code in (1, 6):
        with pytest.raises(SettingError, match=f"code {code}"):
            classes.with_class("crane", code)
