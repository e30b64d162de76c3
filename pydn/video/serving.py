"""darknet's two HTTP streams. Each client has its own thread and a short queue, so none can stall another."""

import socket
import socketserver
import threading
from collections import deque
from contextlib import suppress
from functools import partial
from http.client import HTTPException, parse_headers
from typing import Any, NamedTuple

from pydn import ports

_SEND_SECONDS = 10  # after which a client that reads nothing is dropped
_REQUEST_SECONDS = 0.5  # after which a client that has sent nothing is taken for a bare socket
_FAREWELL_SECONDS = 1
_POLL_SECONDS = 0.05
_MOST_CLIENTS = 64


class Protocol(NamedTuple):
    """How one of the streams frames its messages."""

    content_type: str
    opening: bytes
    separator: bytes
    closing: bytes
    backlog: int  # messages that a slow client may fall behind by, before it loses the oldest


MJPEG = Protocol("multipart/x-mixed-replace; boundary=mjpegstream", b"", b"", b"--mjpegstream--\r\n", 1)
JSON = Protocol("application/json", b"[\n", b", \n", b"\n]", 1000)


def mjpeg_part(jpeg: bytes) -> bytes:
    head = b"--mjpegstream\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
    return head + jpeg + b"\r\n"


class Broadcast(socketserver.ThreadingTCPServer):
    """A server that sends whoever connects all later messages.

    As with darknet, a client may be a bare socket that sends no request, which no web framework would serve.
    """

    daemon_threads = True

    def __init__(self, protocol: Protocol, host: str, port: int) -> None:
        self._protocol = protocol
        self._queues: dict[socket.socket, deque[bytes]] = {}
        self._change = threading.Condition()
        self._is_over = False
        self.socket = ports.listen(host, port)
        socketserver.BaseServer.__init__(self, self.socket.getsockname(), socketserver.BaseRequestHandler)
        self.url = ports.url_of(self.socket)
        self._is_local = ports.is_local(self.socket)
        serve = partial(self.serve_forever, _POLL_SECONDS)
        threading.Thread(target=serve, name="pydn-server", daemon=True).start()

    @property
    def has_clients(self) -> bool:
        return bool(self._queues)

    def send(self, message: bytes) -> None:
        with self._change:
            for queue in self._queues.values():
                queue.append(message)
            self._change.notify_all()

    def close(self) -> None:
        """Stop serving. Clients that keep up get the remaining messages, and the stream's proper end."""
        self.shutdown()
        with self._change:
            self._is_over = True
            self._change.notify_all()
            self._change.wait_for(lambda: not self._queues, _FAREWELL_SECONDS)
        self.server_close()

    def finish_request(self, request: Any, client_address: Any) -> None:
        with self._change:
            if len(self._queues) >= _MOST_CLIENTS:
                return
            queue = self._queues[request] = deque(maxlen=self._protocol.backlog)
        try:
            with suppress(OSError, HTTPException):
                if self._is_local and ports.is_foreign(_host_asked_for(request)):
                    request.sendall(f"HTTP/1.0 403 Forbidden\r\n\r\n{ports.FOREIGN_HOST}".encode())
                else:
                    self._stream(request, queue)
        finally:
            with self._change:
                del self._queues[request]
                self._change.notify_all()

    def _stream(self, client: socket.socket, queue: deque[bytes]) -> None:
        protocol = self._protocol
        separator = b""
        client.settimeout(_SEND_SECONDS)
        head = f"HTTP/1.0 200 OK\r\nCache-Control: no-store\r\nContent-Type: {protocol.content_type}\r\n\r\n"
        client.sendall(head.encode() + protocol.opening)
        while (message := self._next(queue)) is not None:
            client.sendall(separator + message)
            separator = protocol.separator
        client.sendall(protocol.closing)
        # Closing with the request unread would reset the connection, and the client would lose the end.
        client.setblocking(False)
        client.recv(1 << 16)

    def _next(self, queue: deque[bytes]) -> bytes | None:
        """Wait for a client's next message. Return None when the stream is over."""
        with self._change:
            self._change.wait_for(lambda: queue or self._is_over)
            return queue.popleft() if queue else None


def _host_asked_for(client: socket.socket) -> str | None:
    """The `Host` header of a client's request, if it sends one soon."""
    client.settimeout(_REQUEST_SECONDS)
    with suppress(TimeoutError), client.makefile("rb") as request:
        request.readline()
        return parse_headers(request).get("Host")
    return None
