from contextlib import ExitStack
from pathlib import Path

import pytest

from pydn.labelling.rounds import Teaching
from pydn.labelling.session import labelling
from pydn.web.label.app import MOST_BYTES, labelling_app
from pydn.web.server import serving
from tests.labelling.sets import finding


@pytest.fixture
def start(monkeypatch, tmp_path):
    """Serves the folder `set`, with a model that finds these boxes, and gives its address."""
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:

        def start(*boxes, **settings):
            finding(monkeypatch, *boxes)
            session = stack.enter_context(labelling([Path("set")], None, Teaching("starter"), **settings))
            server = stack.enter_context(serving(labelling_app(session, "token"), most_bytes=MOST_BYTES))
            return f"{server.url}/token/"

        yield start
