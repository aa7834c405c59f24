"""Turns away every request that is not from the viewer's own page."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES = 1 << 20  # in a request
_HOSTS = ("127.0.0.1", "localhost")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    """The secret is the path's first part. A cookie would go to every other server on this machine, too."""

    def __init__(self, app: ASGIApp) -> None:
        self.app, self.token = app, secrets.token_urlsafe(18)
        self._ticket: str | None = None

    def new_ticket(self) -> str:
        """Stands for the token, once. It is for the browser's command line, which other users can read."""
        self._ticket = secrets.token_urlsafe(18)
        return self._ticket

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self._own_answer(scope) or self.app
        await answer({**scope, "root_path": f"/{self.token}"}, receive, send_with_headers)

    def _own_answer(self, scope: Scope) -> Response | None:
        headers, reads = Headers(scope=scope), scope["method"] in ("GET", "HEAD")
        host, length = headers.get("host", ""), headers.get("content-length", "")
        # Any port: an SSH tunnel may change it. Any other name is a site that has pointed itself here.
        if host.partition(":")[0] not in _HOSTS:
            return PlainTextResponse("This viewer answers only at 127.0.0.1 or localhost.", 403)
        if headers.get("origin", f"http://{host}" if reads else None) != f"http://{host}":
            return PlainTextResponse("This viewer answers only its own page.", 403)
        secret, slash, _ = scope["path"].removeprefix("/").partition("/")
        has_token = _same(secret, self.token)
        if not has_token:
            if not (self._ticket and _same(secret, self._ticket)):
                return PlainTextResponse("Open the whole address that protopoint view printed.", 403)
            self._ticket = None
        if not (has_token and slash):
            return RedirectResponse(f"/{self.token}/", 303)
        if not reads and ("transfer-encoding" in headers or not length.isdecimal() or int(length) > MOST_BYTES):
            return PlainTextResponse("A request must state its length, of at most 1 MB.", 413)
        return None


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())
