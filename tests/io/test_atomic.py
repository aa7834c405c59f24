import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest

from protopoint.errors import FileError
from protopoint.io.atomic import check_outputs, sweep, whole_file


def test_a_live_runs_draft_stays_and_a_killed_runs_goes_with_the_next_write(tmp_path):
    script = (
        "import sys; from protopoint.io.atomic import whole_file\n"
        "with whole_file(sys.argv[1]) as draft: draft.write_text('half'); print(flush=True); input()"
    )
    (mine := tmp_path / ".notes.part.txt").write_text("a user's own")
    command = [sys.executable, "-c", script, tmp_path / "a.laz"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        sweep(tmp_path)
        assert [path.read_text() for path in tmp_path.glob(".a.*.part.laz")] == ["half"]
        run.kill()
    Path(f"{next(tmp_path.glob('.a.*.part.laz'))}.tmp").touch()  # as GDAL makes beside a file that it writes
    Path(f"{next(tmp_path.glob('.a.*.part.laz'))}x", "out").mkdir(parents=True)  # as the writer of a bag makes
    with whole_file(tmp_path / "b.laz") as draft:
        draft.write_text("whole")
        sweep(tmp_path)
    assert set(tmp_path.iterdir()) == {mine, tmp_path / "b.laz"}


def test_names_that_some_file_systems_take_for_one_are_one(tmp_path):
    (source := tmp_path / "été.laz").touch()
    for name in ("ÉTÉ.LAZ", unicodedata.normalize("NFD", source.name), "absent/../été.laz"):
        with pytest.raises(FileError, match="two outputs"):
            check_outputs([source, tmp_path / name], [], overwrite=True)
    (tmp_path / "ÉTÉ.LAZ").touch()
    with pytest.raises(FileError, match="is an input"):
        check_outputs([tmp_path / "ÉTÉ.LAZ"], [source], overwrite=True)
