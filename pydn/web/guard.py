"""Keeping other web sites away from a server. Any page in the user's browser can send requests to it."""

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from pydn import ports


def refusal(status: int, message: str) -> JSONResponse:
    """The answer to a request that cannot be served, in the form that DeepStack's clients also read."""
    return JSONResponse({"success": False, "error": message}, status)


class Guard:
    """Refuses a request that another site's page has made, and on a local server one for a foreign host."""

    def __init__(self, app: ASGIApp, is_local: bool) -> None:
        self._app = app
        self._is_local = is_local

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        answer = self._app
        if self._is_local and ports.is_foreign(headers.get("host")):
            answer = refusal(403, ports.FOREIGN_HOST)
        elif _is_from_another_site(headers):
            answer = refusal(403, "this server does not answer the pages of other sites.")
        await answer(scope, receive, send)


def _is_from_another_site(headers: Headers) -> bool:
    """Only browsers send these headers. Behind a proxy, `Host` is not the one that the browser sent."""
    if "origin" not in headers or headers.get("sec-fetch-site") == "same-origin":
        return False
    return headers["origin"].partition("://")[2] != headers.get("host")
