"""Running a Starlette application on a port, with uvicorn."""

import asyncio
import logging
import mimetypes
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import uvicorn
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from pydn import ports
from pydn.errors import PydnError
from pydn.web.guard import Guard

_FAREWELL_SECONDS = 3  # for the requests in progress, when the server stops
_HEADERS = [
    ("Content-Security-Policy", "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
]


class Server(NamedTuple):
    """A server that is running."""

    url: str  # with no slash at its end
    is_local: bool  # whether only this machine can reach it
    thread: threading.Thread

    def wait(self) -> None:
        """Serve until Ctrl-C raises `KeyboardInterrupt`."""
        while self.thread.is_alive():
            time.sleep(0.5)  # a `join` that is interrupted would take the thread for ended
        raise PydnError(f"the server at {self.url} has stopped")


@contextmanager
def serving(app: ASGIApp, host: str = ports.LOOPBACK, port: int = 0, *, most_bytes: int) -> Iterator[Server]:
    """Serve an application on a thread of its own, until the block ends. Port 0 takes any that is free.

    Other web sites are refused, and so is a request whose body has more than `most_bytes`.
    """
    with ports.listen(host, port) as listener:
        # Without this, the body of each answer would wait 40 ms for the client to acknowledge its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url, is_local = ports.url_of(listener), ports.is_local(listener)
        config = uvicorn.Config(
            Guard(RequestBodyLimitMiddleware(app, most_bytes), is_local),
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            headers=_HEADERS,
            timeout_graceful_shutdown=_FAREWELL_SECONDS,
        )
        logging.getLogger("uvicorn.error").addFilter(_is_worth_logging)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), name="pydn-server", daemon=True)
        thread.start()
        try:
            yield Server(url, is_local, thread)
        finally:
            server.should_exit = True
            thread.join()


def static_files(folder: Path) -> StaticFiles:
    """An application that serves the files of a page, with index.html as the folder's own."""
    # Windows's registry may give a script another type, and browsers then refuse it as a module.
    mimetypes.add_type("text/javascript", ".js")
    return StaticFiles(directory=folder, html=True)


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """A request that is cut off because the server stops has not failed, and needs no traceback."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))
