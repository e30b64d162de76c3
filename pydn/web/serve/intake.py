"""Taking in uploaded images: only so many at once, and each in its turn."""

import asyncio
import logging
from collections.abc import Callable
from typing import NamedTuple

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from pydn.errors import PydnError

# Its complaints about a form come with an exception, which the client is told.
logging.getLogger("python_multipart").addHandler(logging.NullHandler())

MOST_BYTES = 32 << 20
MOST_REQUESTS = 64  # that are uploading, waiting or being worked on
UPLOAD_SECONDS = 60
_WORKERS = 3  # the network takes one image at a time, and meanwhile the next ones are decoded
_MOST_FIELDS = 16


class Upload(NamedTuple):
    """What a request has sent."""

    image: bytes
    settings: dict[str, str]  # from its query and its form


class Intake:
    """The queue of a server. Only the thread of the server's event loop uses it."""

    def __init__(self) -> None:
        self._requests = 0
        self._workers = asyncio.Semaphore(_WORKERS)

    async def handle(self, request: Request, work: Callable[[Upload], Response]) -> Response:
        """Read a request's upload, wait for its turn, and do `work` on it in another thread."""
        if self._requests >= MOST_REQUESTS:
            raise HTTPException(503, f"{MOST_REQUESTS} requests are waiting already. Try again later.")
        self._requests += 1
        try:
            upload = await _read_in_time(request)
            async with self._workers:
                # Work for clients that have given up would make the next ones give up too, without end.
                if await request.is_disconnected():
                    raise ClientDisconnect
                return await run_in_threadpool(work, upload)
        finally:
            self._requests -= 1


async def _read_in_time(request: Request) -> Upload:
    try:
        return await asyncio.wait_for(_read(request), UPLOAD_SECONDS)
    except asyncio.TimeoutError:
        raise HTTPException(408, f"the upload has taken more than {UPLOAD_SECONDS} seconds.") from None


async def _read(request: Request) -> Upload:
    """The image is the one file of a form, or else the whole body."""
    settings = dict(request.query_params)
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return Upload(await request.body(), settings)

    async with request.form(max_files=1, max_fields=_MOST_FIELDS) as form:
        files = [value for _, value in form.multi_items() if isinstance(value, UploadFile)]
        if not files:
            fix = "Upload the image itself, as `curl -F image=@photo.jpg` does. No path or URL is opened."
            raise PydnError("this form holds no file", fix=fix)
        fields = {name: value for name, value in form.multi_items() if isinstance(value, str)}
        return Upload(await files[0].read(), settings | fields)
