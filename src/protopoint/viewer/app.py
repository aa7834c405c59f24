"""The addresses that the page uses."""

import json
import mimetypes
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from protopoint.errors import ProtopointError
from protopoint.settings import first_fault
from protopoint.viewer.actions import ACTIONS, Action
from protopoint.viewer.colourings import COLOURINGS, available
from protopoint.viewer.overview import overview
from protopoint.viewer.session import Session

# A value, or three, for each shown point. Little-endian, as typed arrays are on every common machine.
_ARRAYS: dict[str, Callable[[Session], np.ndarray]] = {
    "positions": lambda session: session.display.positions.astype("<f4", copy=False),
    "kinds": lambda session: session.labelling.kinds[session.display.rows].astype("<u2"),
    "selection": lambda session: session.selection[session.display.rows],
}


def make_app(session: Session) -> Starlette:
    mimetypes.add_type("text/javascript", ".js")  # Windows may say text/plain, which browsers won't run
    lock, progress = threading.Lock(), {"stage": "", "share": 0.0}

    def report(stage: str, done: float, total: float) -> None:
        progress.update(stage=stage, share=done / total)

    def get(request: Request) -> Response:
        name = request.path_params["name"]
        if name == "progress":
            return _json(progress)
        with lock:
            if name == "overview":
                return _json(overview(session))
            if name in _ARRAYS:
                return _bytes(_ARRAYS[name](session))
            if name in available(session):
                colours, key = COLOURINGS[name](session)
                return _bytes(colours, {"Colour-Key": json.dumps(key)})
        return PlainTextResponse("Not found", 404)

    def act(action: Action) -> Response:
        with lock:
            if action.revision != session.revision:
                return PlainTextResponse("the scan was changed in another tab; reload this one", 409)
            try:
                return _json(action.run(session, report))
            except ProtopointError as error:
                return PlainTextResponse(str(error).encode(errors="replace"), 400)
            finally:
                report("", 0, 1)

    async def post(request: Request) -> Response:
        if request.path_params["name"] not in ACTIONS:
            return PlainTextResponse("Not found", 404)
        try:
            action = ACTIONS[request.path_params["name"]].model_validate_json(await request.body())
        except ValidationError as error:
            return PlainTextResponse(first_fault(error), 400)
        return await run_in_threadpool(act, action)

    page = StaticFiles(directory=Path(__file__).with_name("static"), html=True)
    return Starlette(routes=[Route("/api/{name}", get), Route("/api/{name}", post, methods=["POST"]), Mount("/", page)])


def _json(content: Any) -> Response:
    # Escaped to ASCII, since a file's name may hold bytes that UTF-8 can't carry.
    return Response(json.dumps(content), media_type="application/json")


def _bytes(array: np.ndarray, headers: dict[str, str] | None = None) -> Response:
    return Response(array.tobytes(), headers=headers, media_type="application/octet-stream")
