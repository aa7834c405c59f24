"""The viewer's socket, on loopback only."""

import socket
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn

from protopoint.errors import SettingError
from protopoint.viewer.app import make_app
from protopoint.viewer.guard import Guard
from protopoint.viewer.session import Session


def listen(port: int = 0) -> socket.socket:
    """Port 0 takes a free one."""
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise SettingError(f"port {port}: {cause}; choose another, or leave out --port") from None


class Viewer:
    def __init__(self, session: Session, listener: socket.socket | None = None) -> None:
        self._listener, self._guard = listener or listen(), Guard(make_app(session))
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
        self._server = uvicorn.Server(config)

    def open_browser(self) -> None:
        # Some browsers' launchers wait until the browser closes.
        address = f"{self._root}/{self._guard.new_ticket()}/"
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    def serve(self) -> None:
        """Until Ctrl-C, which lets a save that is under way finish."""
        with self._listener, suppress(KeyboardInterrupt):
            self._server.run([self._listener])

    @contextmanager
    def in_background(self) -> Iterator[str]:
        """Serves for the length of the block, and yields the address."""
        thread = threading.Thread(target=self.serve, daemon=True)
        thread.start()
        try:
            yield self.url
        finally:
            self._server.should_exit = True
            thread.join()
