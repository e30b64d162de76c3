from contextlib import ExitStack

import pytest

import pydn
from pydn.api.network import model_of
from pydn.web.serve.app import application
from pydn.web.server import serving
from tests.tiny_detector import write_model


@pytest.fixture
def net(cli):
    write_model()
    return pydn.load("tiny")


@pytest.fixture
def serve():
    """Serves a network until the test ends, and gives its address."""
    with ExitStack() as stack:

        def start(network, **defaults):
            app = application(model_of(network), defaults)
            return stack.enter_context(serving(app, most_bytes=1 << 20)).url

        yield start
