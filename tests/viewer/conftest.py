import threading
from contextlib import ExitStack

import httpx
import pytest
from scenes import yard
from typer.testing import CliRunner

import protopoint as pp
from protopoint.cli.app import app
from protopoint.viewer import Session, Viewer

# A decimetre to a pixel, around the middle of the scan
FROM_ABOVE = {"matrix": [0.1, 0, 0, 0, 0, 0.1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1], "width": 200, "height": 200}


class Client(httpx.Client):
    """Asks as the viewer's own page does."""

    def __init__(self, url):
        super().__init__(base_url=url, trust_env=False, timeout=120)
        self.root = str(self.base_url.join("/")).rstrip("/")

    def act(self, action, **fields):
        revision = self.get("api/overview").json()["revision"]
        return self.post(f"api/{action}", json={"revision": revision} | fields, headers={"Origin": self.root})

    def lasso(self, left=0, right=200, top=0, bottom=200, sight=None, **fields):
        trail = [(left, top), (right, top), (right, bottom), (left, bottom)]
        return self.act("lasso", sight=FROM_ABOVE | (sight or {}), trail=trail, **fields)


@pytest.fixture
def connect():
    return Client


@pytest.fixture
def source(tmp_path):
    """A yard at map coordinates, with two shrubs that the model has no class for."""
    cloud = yard(50, strangers=True)
    cloud.xyz += [650_000, 6_860_000, 0]
    pp.write(tmp_path / "yard.ply", cloud)
    return tmp_path / "yard.ply"


@pytest.fixture
def open_scan(tmp_path):
    def opened(path, model, **options):
        return Session(pp.read(path), model, source=path, folder=tmp_path / "saved", **options)

    return opened


@pytest.fixture
def session(open_scan, yard_model, source):
    return open_scan(source, yard_model, most_shown=5000)


@pytest.fixture
def serve():
    """Gives a session's viewer, which serves until the test ends."""
    with ExitStack() as stack:

        def start(session, listener=None):
            viewer = Viewer(session, listener)
            thread = threading.Thread(target=viewer.serve, daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, viewer._server, "should_exit", True)
            return viewer

        yield start


@pytest.fixture
def viewer(serve, session):
    return serve(session)


@pytest.fixture
def client(viewer):
    with Client(viewer.url) as client:
        yield client


@pytest.fixture
def view(monkeypatch, tmp_path):
    """Runs the command up to where it would serve, and gives its session."""

    def run(*words):
        sessions = []
        with monkeypatch.context() as patch:
            patch.setattr(Viewer, "__init__", lambda viewer, session, listener: sessions.append(session))
            patch.setattr(Viewer, "url", "", raising=False)
            patch.setattr(Viewer, "serve", lambda viewer: None)
            words = ["view", *words, "-o", tmp_path / "saved", "--no-browser"]
            ran = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        assert ran.exit_code == 0, ran.output
        return sessions[0]

    return run
