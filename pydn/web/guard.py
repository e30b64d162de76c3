"""Keeping other web sites away from a server. Any page in the user's browser can send requests to it."""

from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send


def refusal(status: int, message: str) -> JSONResponse:
    """The answer to a request that cannot be served, in the form that DeepStack's clients also read."""
    return JSONResponse({"success": False, "error": message}, status)


class Guard:
    """Refuses a request that another site's page has made, and one for a host that is not in `hosts`.

    A site can point its own name at 127.0.0.1, and so become the server's origin. Only `Host` shows that.
    Without `hosts`, the server may be called by any name.
    """

    def __init__(self, app: ASGIApp, hosts: set[str] | None) -> None:
        self._app = app
        self._hosts = hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        if scope["type"] == "http":
            request = HTTPConnection(scope)
            if self._hosts and _without_port(request.headers.get("host", "")) not in self._hosts:
                answer = refusal(403, f"this server only answers to {', '.join(sorted(self._hosts))}.")
            elif _is_from_another_site(request.headers):
                answer = refusal(403, "this server does not answer the pages of other sites.")
        await answer(scope, receive, send)


def _without_port(host: str) -> str:
    name, colon, port = host.lower().rpartition(":")
    return name if colon and port.isdigit() else host.lower()


def _is_from_another_site(headers: Headers) -> bool:
    """Only browsers send these headers. Behind a proxy, `Host` is not the one that the browser sent."""
    if "origin" not in headers or headers.get("sec-fetch-site") == "same-origin":
        return False
    return headers["origin"].partition("://")[2] != headers.get("host")
