import subprocess
import sys

import protopoint as pp
from protopoint.demo.town import make_town

WATCHED = """
import sys, threading
from protopoint.pipeline import segment_files

def watch(event, arguments):
    if event in ("os.putenv", "os.unsetenv") and started:
        print(arguments[0])

started = []
threading.setprofile(lambda *_: (started.append(True), sys.setprofile(None)))
sys.addaudithook(watch)
segment_files("town.laz", "out.laz", "aerial", dtm="dtm.tif", objects="map.gpkg", report="qa.html", height=True)
assert started
"""


def test_no_environment_variable_is_set_once_threads_are_at_work(tmp_path):
    """C's `getenv` may crash while another thread is in `setenv`."""
    town = make_town(size=30)
    pp.write(tmp_path / "town.laz", pp.PointCloud(town.xyz, crs="EPSG:2154"))
    run = subprocess.run([sys.executable, "-c", WATCHED], cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, ""), run.stderr
