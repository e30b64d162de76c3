"""The addresses of `pydn serve`."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route

from pydn import reports
from pydn.api.network import Network
from pydn.errors import PydnError
from pydn.tasks.model import Model
from pydn.vision.images import Image, encode_image
from pydn.vision.opencv import opencv
from pydn.web.guard import refusal
from pydn.web.serve.answers import QUESTIONS, Json, Question
from pydn.web.serve.intake import Intake, Upload
from pydn.web.server import static_files

_PAGE = Path(__file__).with_name("page")
_REPORTS_STYLE = Path(reports.__file__).with_name("style.css")
_PICTURE_SIDE = 1600  # the most pixels across or down


def application(model: Model, defaults: Mapping[str, Any]) -> Starlette:
    """The application that serves a model. `defaults` are the settings of a request that gives none."""
    questions = {path: question(**defaults) for path, question in QUESTIONS[model.task].items()}
    own_path, own_question = next(iter(questions.items()))
    # This finds a mistake in the defaults now, and spares the first client the making of the plan.
    _answer(model, own_question, np.zeros((8, 8, 3), np.uint8))
    description = {
        "name": model.path.name,
        "task": model.task.noun,
        "path": own_path,
        "size": Network(model).size,
        "names": model.names,
        "settings": own_question.settings(model),
    }
    intake = Intake()

    def taking_images(path: str, work: Callable[[Upload], Response]) -> Route:
        return Route(path, partial(intake.handle, work=work), methods=["POST"])

    async def nothing_here(request: Request, error: Exception) -> Response:
        paths = " or ".join(questions)
        return refusal(404, f"this server has a {model.task.noun}. POST an image to {paths}.")

    routes = [
        *(taking_images(path, partial(_respond, model, question)) for path, question in questions.items()),
        taking_images("/picture", partial(_picture, model)),
        Route("/model", JSONResponse(description), methods=["GET"]),
        Route("/report.css", lambda request: FileResponse(_REPORTS_STYLE)),
        Mount("/", static_files(_PAGE)),
    ]
    faults = dict.fromkeys((PydnError, HTTPException, ClientDisconnect), _explain)
    return Starlette(routes=routes, exception_handlers={404: nothing_here, 405: nothing_here, **faults})


def _respond(model: Model, usual: Question, upload: Upload) -> Response:
    question = usual.changed(upload.settings)
    image = model.reader.as_image(upload.image)
    return JSONResponse(_answer(model, question, image))


def _answer(model: Model, question: Question, image: Image) -> Json:
    """A network that remembers must not carry one client's image over to the next."""
    with model.network.working() if model.graph.is_recurrent else nullcontext():
        model.network.states.clear()
        return question.answer(Network(model), image)


def _picture(model: Model, upload: Upload) -> Response:
    """The image as the model gets it, for the page. A browser shows no TIFF, and a deep PNG as black."""
    image = model.reader.as_image(upload.image)
    height, width, _ = image.shape
    scale = min(_PICTURE_SIDE / max(width, height), 1)
    size = (max(round(width * scale), 1), max(round(height * scale), 1))
    shrunk = opencv().resize(image, size, interpolation=opencv().INTER_AREA)
    return Response(encode_image(Path("picture.jpg"), shrunk), media_type="image/jpeg")


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail)
    if isinstance(error, PydnError):
        error.path = None  # the server's files are not the client's business
    return refusal(400, str(error))
