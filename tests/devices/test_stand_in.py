import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def test_every_job_runs_on_a_strict_device():
    paths = f"pythonpath={HERE.as_posix()!r} {HERE.parent.as_posix()!r}"
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "-o",
        paths,
        HERE / "jobs_on_stand_in.py",
    ]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
