"""Listening on a port, for every server that pydn has."""

import ipaddress
import socket
from urllib.parse import urlsplit

from pydn.errors import PydnError, argument

LOOPBACK = "127.0.0.1"
FOREIGN_HOST = "this server listens on loopback, so call it localhost or 127.0.0.1."


def listen(host: str, port: int) -> socket.socket:
    """A socket that listens at an address. Port 0 takes any that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0].lower()
        fix = f"Choose another port, or check {argument('host', None)}."
        raise PydnError(f"cannot serve on {host}, port {port}: {reason}", fix=fix) from error


def url_of(listener: socket.socket) -> str:
    """The address for a browser, with no slash at its end."""
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def is_local(listener: socket.socket) -> bool:
    """Whether only this machine can reach a socket."""
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def is_foreign(host_header: str | None) -> bool:
    """Whether a request to a local server calls it by a name that is not this machine's own.

    A web site can point its name at 127.0.0.1, and its page may then read the server's answers. Only the
    `Host` header shows that. A request without one does not come from a browser.
    """
    if host_header is None:
        return False
    try:
        name = urlsplit(f"//{host_header}").hostname or ""
        return name != "localhost" and not ipaddress.ip_address(name).is_loopback
    except ValueError:
        return True
