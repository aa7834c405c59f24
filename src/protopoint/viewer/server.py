"""The viewer's socket, on loopback only, and the addresses that the page uses."""

import io
import json
import logging
import mimetypes
import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import uvicorn
from PIL import Image
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from protopoint.errors import ProtopointError, SettingError
from protopoint.support.settings import first_fault
from protopoint.viewer.actions import ACTIONS, Action
from protopoint.viewer.colourings import COLOURINGS, available
from protopoint.viewer.finding import FINDING
from protopoint.viewer.guard import Guard
from protopoint.viewer.lists import picture
from protopoint.viewer.overview import overview
from protopoint.viewer.session import Session

log = logging.getLogger("protopoint")
_ACTIONS = ACTIONS | FINDING

# A value, or three, for each shown point. Little-endian, as typed arrays are on every common machine.
_ARRAYS: dict[str, Callable[[Session], np.ndarray]] = {
    "positions": lambda session: session.display.positions.astype("<f4", copy=False),
    "codes": lambda session: session.labelling.codes[session.display.rows].astype("<u2", copy=False),
    "selection": lambda session: session.selection[session.display.rows],
}


def listen(port: int = 0) -> socket.socket:
    """Port 0 takes a free one."""
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise SettingError(f"port {port}: {cause}; choose another, or leave out --port") from None


class Viewer:
    def __init__(self, session: Session, listener: socket.socket | None = None) -> None:
        self._listener, self._guard = listener or listen(), Guard(make_app(session, lambda: self._server.should_exit))
        self._root = "http://{}:{}".format(*self._listener.getsockname())
        self.url = f"{self._root}/{self._guard.token}/"
        config = uvicorn.Config(
            self._guard,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,  # it would hold the token
            proxy_headers=False,
            server_header=False,
        )
        self._server: uvicorn.Server = uvicorn.Server(config)

    def open_browser(self) -> None:
        # Some browsers' launchers wait until the browser closes.
        address = f"{self._root}/{self._guard.new_ticket()}/"
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    def serve(self) -> None:
        """Until Ctrl-C, which stops any learning, and lets a cloud that is being saved finish."""
        with self._listener, suppress(KeyboardInterrupt):
            self._server.run([self._listener])


class Stopped(Exception):
    """Raised in long work, where it reports its progress."""


def make_app(session: Session, closing: Callable[[], bool]) -> Starlette:
    mimetypes.add_type("text/javascript", ".js")  # Windows may say text/plain, which browsers won't run
    lock, stop, progress = threading.Lock(), threading.Event(), {"stage": "", "share": 0.0}

    def report(stage: str, done: float, total: float) -> None:
        if stop.is_set() or closing():
            raise Stopped
        progress.update(stage=stage, share=done / total)

    async def pulse(request: Request) -> Response:
        """It waits for no lock or thread, so it answers during any work."""
        return _json(progress | {"revision": session.revision})

    async def halt(request: Request) -> Response:
        stop.set()
        return _json({})

    def get(request: Request) -> Response:
        name = request.path_params["name"]
        with lock:
            if name == "overview":
                return _json(overview(session))
            if name in _ARRAYS:
                return _bytes(_ARRAYS[name](session))
            if name in available(session):
                colours, key = COLOURINGS[name](session)
                return _bytes(colours, {"Colour-Key": json.dumps(key)})
        return PlainTextResponse("Not found", 404)

    def draw(request: Request) -> Response:
        """It takes no lock: pictures that waited for one would use up the browser's few connections."""
        if (pixels := picture(session, request.path_params["segment"])) is None:
            return PlainTextResponse("Not found", 404)
        Image.fromarray(pixels).save(file := io.BytesIO(), "PNG", compress_level=1)
        return Response(file.getvalue(), media_type="image/png")

    def act(action: Action) -> Response:
        with lock:
            if action.revision != session.revision:
                return PlainTextResponse("the scan was changed in another tab; look again, then repeat this", 409)
            stop.clear()
            try:
                return _json(action.run(session, report))
            except Stopped:
                return _json({"message": "Stopped. Nothing has changed."})
            except ProtopointError as error:
                return PlainTextResponse(str(error).encode(errors="replace"), 400)
            except Exception as error:
                log.error("The viewer failed: %r", error, exc_info=True)
                return PlainTextResponse("that failed, and the terminal says why; your labels are safe", 500)
            finally:
                progress.update(stage="", share=0.0)

    async def post(request: Request) -> Response:
        if request.path_params["name"] not in _ACTIONS:
            return PlainTextResponse("Not found", 404)
        try:
            action = _ACTIONS[request.path_params["name"]].model_validate_json(await request.body())
        except ValidationError as error:
            return PlainTextResponse(f"the viewer didn't understand the page; reload it ({first_fault(error)})", 400)
        return await run_in_threadpool(act, action)

    routes = [Route("/api/pulse", pulse), Route("/api/stop", halt, methods=["POST"])]
    routes += [
        Route("/api/picture/{segment:int}", draw),
        Route("/api/{name}", get),
        Route("/api/{name}", post, methods=["POST"]),
    ]
    page = StaticFiles(directory=Path(__file__).with_name("static"), html=True)
    return Starlette(routes=[*routes, Mount("/", page)])


def _json(content: Any) -> Response:
    # Escaped to ASCII, since a file's name may hold bytes that UTF-8 can't carry.
    return Response(json.dumps(content), media_type="application/json")


def _bytes(array: np.ndarray, headers: dict[str, str] | None = None) -> Response:
    return Response(array.tobytes(), headers=headers, media_type="application/octet-stream")
