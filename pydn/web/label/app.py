"""The requests of the labelling page. They name an image by its number, and never a file."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route

from pydn.errors import PydnError
from pydn.files.reading import reason
from pydn.labelling.collection import ChangedError
from pydn.labelling.photos import Box, Share
from pydn.labelling.pictures import picture
from pydn.labelling.session import Session
from pydn.web.guard import refusal
from pydn.web.server import static_files

MOST_BYTES = 4 << 20  # of a request: some 30,000 boxes

Arguments = TypeVar("Arguments", bound=msgspec.Struct)


class _Nothing(msgspec.Struct):
    pass


class _Image(msgspec.Struct):
    image: int


class _Visit(msgspec.Struct):
    image: int | None = None
    passed: list[int] = []  # those that the user has left for later


class _Edit(_Image):
    version: int
    boxes: list[Box]
    is_done: bool


class _Dismissal(_Image):
    box: Box


class _Class(msgspec.Struct):
    name: str


class _Renaming(_Class):
    new_name: str


class _Picture(_Image):
    side: Annotated[int, msgspec.Meta(ge=1)]
    x: Share = 0.5
    y: Share = 0.5
    width: Share = 1
    height: Share = 1


def labelling_app(session: Session, token: str) -> Starlette:
    """The page and its requests, all under /TOKEN/. Whoever lacks the token finds nothing."""
    photo = session.photo

    def save(edit: _Edit) -> object:
        return session.save(photo(edit.image), edit.version, edit.boxes, is_done=edit.is_done)

    def upcoming(visit: _Visit) -> object:
        current = None if visit.image is None else photo(visit.image)
        return session.upcoming(current, set(map(photo, visit.passed)))

    def jpeg(asked: _Picture) -> Response:
        content = picture(photo(asked.image).path, asked.side, (asked.x, asked.y, asked.width, asked.height))
        # The address holds the token, so no other session's image is ever taken for this one.
        return Response(content, headers={"Cache-Control": "private, max-age=3600"}, media_type="image/jpeg")

    routes = [
        _route("GET", "status", _Nothing, lambda _: session.status()),
        _route("GET", "view", _Image, lambda asked: session.view(photo(asked.image))),
        _route("GET", "picture", _Picture, jpeg),
        _route("GET", "labels", _Class, lambda asked: session.labels_of(asked.name)),
        _route("GET", "doubts", _Nothing, lambda _: session.doubts()),
        _route("POST", "upcoming", _Visit, upcoming),
        _route("POST", "save", _Edit, save),
        _route("POST", "skip", _Image, lambda asked: session.skip(photo(asked.image))),
        _route("POST", "dismiss", _Dismissal, lambda asked: session.dismiss(photo(asked.image), asked.box)),
        _route("POST", "add", _Class, lambda asked: session.add_class(asked.name)),
        _route("POST", "rename", _Renaming, lambda asked: session.rename_class(asked.name, asked.new_name)),
        _route("POST", "train", _Nothing, lambda _: session.trainer.ask()),
        Mount("/", static_files(Path(__file__).with_name("page"))),
    ]
    return Starlette(routes=[Mount(f"/{token}", routes=routes)])


def _route(method: str, name: str, kind: type[Arguments], answer: Callable[[Arguments], Any]) -> Route:
    """A request whose arguments are its query, or its JSON. The answer is worked out on another thread."""

    async def endpoint(request: Request) -> Response:
        try:
            if method == "GET":
                arguments = msgspec.convert(dict(request.query_params), kind, strict=False)
            else:
                arguments = msgspec.json.decode(await request.body(), type=kind)
            result = await run_in_threadpool(answer, arguments)
        except (msgspec.DecodeError, UnicodeError) as error:
            return refusal(400, f"this is not a request of the page's: {error}.")
        except PydnError as error:
            return refusal(409 if isinstance(error, ChangedError) else 400, _text(error))
        except OSError as error:
            return refusal(500, _text(PydnError(reason(error), path=error.filename)))
        if isinstance(result, Response):
            return result
        headers = {"Cache-Control": "no-store"}
        return Response(msgspec.json.encode(result), headers=headers, media_type="application/json")

    return Route(f"/api/{name}", endpoint, methods=[method])


def _text(error: PydnError) -> str:
    """A path may hold bytes that are no Unicode."""
    return str(error).encode(errors="replace").decode()
