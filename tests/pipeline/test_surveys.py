import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import protopoint as pp
from protopoint.cli.app import app
from protopoint.pipeline import segment_files
from protopoint.support import spill
from protopoint.survey import cluster, coverage
from protopoint.survey.ledger import FileRecord, unlimited


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*")}


def gathered(folder):
    """Each output point's number in the town, label and id."""
    clouds = [pp.read(path) for path in sorted(folder.glob("*.laz"))]
    return np.hstack([[cloud.fields["number"], cloud.label, cloud.instance] for cloud in clouds])


def assert_one_survey(folder, town_result):
    number, label, ids = gathered(folder)
    assert (label == town_result.label[number]).mean() > 0.99
    expected = town_result.instance[number]
    large = (np.bincount(expected)[expected] > 300) & (expected > 0) & (ids > 0)
    pairs, counts = np.unique([ids[large], expected[large]], axis=1, return_counts=True)
    pairs = pairs[:, counts > 20]
    assert len(set(pairs[0])) == len(set(pairs[1])) == pairs.shape[1] > 2


@pytest.fixture(scope="module")
def reference(aerial, cut, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    more = {"objects": folder / "objects.csv", "chm": folder / "chm.tif", "height": True}
    summary = segment_files(cut(folder / "in"), folder / "out", aerial, **more)
    return folder, summary


def test_adjacent_tiles_are_labelled_and_numbered_as_one(reference, town_result):
    folder, summary = reference
    assert_one_survey(folder / "out", town_result)
    ids = gathered(folder / "out")[2]
    ids, counts = np.unique(ids[ids > 0], return_counts=True)
    table = pl.read_csv(folder / "objects.csv").sort("id")
    assert table.select("id", "points").rows() == list(zip(ids, counts, strict=True))
    assert summary.objects == len(ids)
    assert set(table["file"]) <= set(contents(folder / "out"))


def test_tiles_cut_with_a_buffer_are_one_survey(aerial, cut, town_result, tmp_path):
    segment_files(cut(tmp_path / "in", buffer=6), tmp_path / "out", aerial)
    assert_one_survey(tmp_path / "out", town_result)


def test_ids_carry_over_from_batch_to_batch(aerial, survey, town_result, tmp_path, monkeypatch):
    monkeypatch.setattr(coverage, "BATCH_POINTS", 1)
    segment_files(survey, tmp_path / "out", aerial)
    assert_one_survey(tmp_path / "out", town_result)


def test_a_repeat_survey_in_another_folder_stays_apart(aerial, cut, reference, tmp_path):
    cut(tmp_path / "in" / "2019")
    cut(tmp_path / "in" / "2024", share=slice(None, None, 3))
    segment_files(tmp_path / "in", tmp_path / "out", aerial)
    first, second = gathered(tmp_path / "out" / "2019"), gathered(tmp_path / "out" / "2024")
    np.testing.assert_array_equal(first[1], gathered(reference[0] / "out")[1])
    assert set(first[2]) & set(second[2]) == {0}


@pytest.mark.parametrize(
    ("side", "starts"),
    [(8, (0, 8)), (40, (-20, -19)), (40, (20_000, 20_000)), (40, (20_000, 20_025))],
    ids=["rooms side by side", "sweeps", "one place twice", "part of a place twice"],
)
def test_files_that_merely_share_coordinates_lend_nothing(aerial, town, tmp_path, side, starts):
    local = town.xyz - town.xyz.min(axis=0)
    patch = local[local[:, :2].max(axis=1) < side]
    clouds = [pp.PointCloud(patch[:: n + 1] + np.array([x, starts[0], n])) for n, x in enumerate(starts)]
    for number, cloud in enumerate(clouds):
        pp.write(tmp_path / "in" / f"{number}.ply", cloud)
    segment_files(tmp_path / "in", tmp_path / "out", aerial, separate=starts[0] > 10_000)
    for number, cloud in enumerate(clouds):
        found = pp.read(tmp_path / "out" / f"{number}.ply").fields["unknown_score"]
        np.testing.assert_allclose(found, aerial.segment(cloud).unknown_score, rtol=2e-3, atol=1e-3)


def test_a_bad_file_is_reported_and_joins_the_survey_once_mended(survey, town_result, tmp_path):
    whole = (survey / "ne.laz").read_bytes()
    (survey / "ne.laz").write_bytes(whole[: len(whole) // 2])
    command = ["segment", str(survey), "-o", str(tmp_path / "out"), "--objects", str(tmp_path / "o.csv")]
    run = CliRunner().invoke(app, command)
    assert run.exit_code == 1
    assert "ne.laz: truncated" in run.stderr
    finished = contents(tmp_path / "out")
    assert sorted(finished) == ["nw.laz", "se.laz", "sw.laz"]

    (survey / "ne.laz").write_bytes(whole)
    run = CliRunner().invoke(app, command)
    assert run.exit_code == 0
    assert "1 written, 3 already finished" in run.stdout
    assert finished.items() < contents(tmp_path / "out").items()
    ids = [set(pp.read(tmp_path / "out" / name).instance) - {0} for name in ("ne.laz", "sw.laz")]
    assert ids[0] & ids[1] and ids[0] - ids[1]
    assert pl.read_csv(tmp_path / "o.csv")["points"].sum() == np.count_nonzero(gathered(tmp_path / "out")[2])


def test_a_rerun_skips_only_its_own_work_and_replaces_nothing(aerial, small, tmp_path):
    folder, output = small.parent, tmp_path / "out" / small.name
    assert segment_files(folder, output.parent, aerial).written == [output]
    assert segment_files(folder, output.parent, aerial).skipped == [output]
    with pytest.raises(pp.FileError, match="already exists"):
        segment_files(folder, output.parent, aerial, false_alarm=0.1)
    for changed in (small, output):
        os.utime(changed, (0, 0))
        with pytest.raises(pp.FileError, match="already exists"):
            segment_files(folder, output.parent, aerial)
        assert segment_files(folder, output.parent, aerial, overwrite=True).written == [output]
    assert segment_files(folder, output.parent, aerial, overwrite=True).written == [output]


def test_an_interrupted_run_carries_on_to_the_same_files(aerial, reference, tmp_path, monkeypatch):
    deliver = FileRecord.deliver

    def stop_at_one(entry, *arguments):
        if entry.item.name == "se.laz":
            raise KeyboardInterrupt
        deliver(entry, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(FileRecord, "deliver", stop_at_one)
        segment_files(reference[0] / "in", tmp_path, aerial, height=True)
    summary = segment_files(reference[0] / "in", tmp_path, aerial, height=True)
    assert summary.skipped and tmp_path / "se.laz" in summary.written
    assert contents(tmp_path) == contents(reference[0] / "out")
    assert not list(tmp_path.rglob("scratch"))


def test_a_full_disk_leaves_no_file(town, tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    code = (
        "import resource, sys; from protopoint.cli import main; from protopoint.survey import survey;"
        "write = survey.write_file;"
        f"fill = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99999, {limits[1]}));"
        "survey.write_file = lambda *arguments: fill() or write(*arguments);"
        "main()"
    )
    command = [sys.executable, "-c", code, "segment", town.name, "-o", tmp_path / "out.laz"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 1
    assert "out.laz: can't be written" in run.stderr.splitlines()[-1]
    assert not list(tmp_path.iterdir())


def test_a_second_run_into_a_folder_is_refused_while_the_first_goes_on(aerial, small, tmp_path):
    refusals = []

    def second_run(*progress):
        with pytest.raises(pp.FileError, match="another run is writing") as refusal:
            segment_files(small.parent, tmp_path / "out", aerial, false_alarm=0.1, overwrite=True)
        refusals.append(refusal)

    assert segment_files(small.parent, tmp_path / "out", aerial, progress=second_run).written and refusals
    assert segment_files(small.parent, tmp_path / "out", aerial).skipped


def test_a_local_clusters_environment_lets_no_request_out(monkeypatch):
    requests = pytest.importorskip("requests")
    monkeypatch.setenv("NO_PROXY", "*")
    for name, value in cluster.OFFLINE.items():
        monkeypatch.setenv(name, value)
    with socket.create_server(("127.0.0.1", 0)) as server, pytest.raises(requests.exceptions.InvalidProxyURL):
        requests.get(f"http://127.0.0.1:{server.getsockname()[1]}", timeout=1)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere Ray stays on loopback anyway")
def test_no_local_cluster_is_started_that_would_listen_on_the_network(aerial, small, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", SimpleNamespace(is_initialized=lambda: False))
    monkeypatch.delenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", raising=False)
    with pytest.raises(pp.SettingError, match="before importing Ray"):
        segment_files(small, tmp_path / "out.laz", aerial, ray="local")


def test_ray_gives_the_same_files_though_a_worker_is_killed(reference, tmp_path):
    """Ray runs in a network of its own, so that a release which calls out can reach nobody."""
    psutil = pytest.importorskip("psutil")
    apart = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
    if not (find_spec("ray") and shutil.which("unshare")) or subprocess.run([*apart, "true"]).returncode:
        pytest.skip("needs Ray, and a network namespace to run it in")
    command = ["segment", reference[0] / "in", "-o", tmp_path / "out", "--objects", tmp_path / "o.csv", "--ray=local"]
    command += ["--height", "--chm", tmp_path / "chm.tif"]
    killed, listening = [], set()
    with TemporaryDirectory() as logs:  # tmp_path is too long for Ray's sockets
        with subprocess.Popen(
            [*apart, sys.executable, "-m", "protopoint", *command], env=os.environ | {"RAY_TMPDIR": logs}
        ) as run:
            while run.poll() is None and not killed:
                time.sleep(0.02)
                if not any(tmp_path.glob("out/.protopoint/*/index.arrays")):
                    continue
                for child in psutil.Process(run.pid).children(recursive=True):
                    with suppress(psutil.Error):
                        if not killed and "".join(child.cmdline()).startswith("ray::_work"):
                            child.kill()
                            killed.append(child.pid)
                for table in ("tcp", "tcp6"):
                    rows = map(str.split, Path(f"/proc/{run.pid}/net/{table}").read_text().splitlines())
                    listening |= {row[1].partition(":")[0] for row in rows if row[3] == "0A"}
        said = "".join(path.read_text() for path in Path(logs).glob("ray/session_latest/logs/dashboard*.log"))
    assert killed and run.returncode == 0
    assert listening and all(address.endswith("0100007F") for address in listening)  # 127.0.0.1
    assert said.count("metadata request: Please check proxy URL") == 3  # those of Azure, Google and Amazon
    assert contents(tmp_path / "out") == contents(reference[0] / "out")
    assert (tmp_path / "o.csv").read_text() == (reference[0] / "objects.csv").read_text()
    assert (tmp_path / "chm.tif").read_bytes() == (reference[0] / "chm.tif").read_bytes()


@pytest.mark.parametrize(
    ("device", "has_gpus", "expected"),
    [
        ("auto", True, ("auto", 1)),
        ("auto", False, ("cpu", 0)),
        ("cuda:1", True, ("cuda", 1)),
        ("cpu", True, ("cpu", 0)),
    ],
)
def test_a_worker_opens_only_a_gpu_that_it_has_reserved(device, has_gpus, expected):
    assert cluster.worker_device(device, has_gpus) == expected


def test_records_are_free_of_the_length_limit_of_windows():
    assert unlimited(PureWindowsPath(r"D:\out\.protopoint")) == r"\\?\D:\out\.protopoint"
    assert unlimited(PureWindowsPath(r"\\server\share\out")) == r"\\?\UNC\server\share\out"
    assert unlimited(PureWindowsPath(r"\\?\D:\out")) == r"\\?\D:\out"


def test_temporary_points_go_beside_the_output_unless_our_own_variable_names_a_folder(
    aerial, small, tmp_path, monkeypatch
):
    monkeypatch.setattr(spill, "MEMORY", 0)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "absent"))
    assert segment_files(small, tmp_path / "a.laz", aerial).written
    monkeypatch.setenv("PROTOPOINT_SCRATCH", str(tmp_path / "absent"))
    with pytest.raises(pp.FileError, match="absent: can't hold temporary points"):
        segment_files(small, tmp_path / "b.laz", aerial)


def test_the_next_run_removes_what_a_killed_run_on_one_file_left(aerial, small, tmp_path):
    (tmp_path / "out" / ".0123abcd.protopoint-part" / "scratch").mkdir(parents=True)
    segment_files(small, tmp_path / "out" / "a.laz", aerial)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["a.laz"]
