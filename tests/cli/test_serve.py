import socket

import pytest
import requests

import pydn
from pydn.web import server
from tests import colours
from tests.tiny_detector import write_model, write_photo


@pytest.fixture
def serve(cli, monkeypatch):
    """Runs the command until it has answered one image at a path, and then presses Ctrl-C."""
    monkeypatch.setenv("no_proxy", "*")

    def run(path, *arguments):
        answers = []

        def ask(running):
            answers.append(requests.post(running.url + path, write_photo("a.png").read_bytes()).json())
            raise KeyboardInterrupt

        monkeypatch.setattr(server.Server, "wait", ask)
        result = cli("serve", *arguments, "-port", 0)
        return result, *answers

    return run


def test_it_prints_its_address_on_loopback_and_obeys_its_flags(serve):
    write_model()
    result, answer = serve("/detect", "tiny", "-thresh", 0.1, "-classes", "dog", "-top", 2, "-letter_box")
    expected = pydn.load("tiny").detect("a.png", thresh=0.1, classes="dog", letterbox=True)
    assert len(expected) > 2
    assert answer["detections"] == [found.as_dict() for found in expected[:2]]
    assert result.status == 130
    assert result.out.startswith("http://127.0.0.1:")
    assert "notice" not in result.err


def test_a_flag_that_a_classifier_cannot_use_gets_a_notice(serve):
    colours.write_model()
    result, answer = serve("/classify", "net", "-thresh", 0.5, "-top", 1)
    assert len(answer["predictions"]) == 1
    assert result.err.count("notice") == 1
    assert "-thresh is ignored: a classifier has no use for it" in result.err


def test_it_says_what_another_host_opens(serve, monkeypatch):
    write_model()
    monkeypatch.setattr("pydn.ports.is_local", lambda listener: False)  # no test listens beyond loopback
    result, _ = serve("/detect", "tiny")
    assert "Anyone who can reach this machine can now run the model" in result.err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "no model is named"),
        (["shakespeare"], "text model"),
        (["tiny", "-classes", "dgo"], "Did you mean dog?"),
        (["tiny"], "cannot serve on 127.0.0.1, port"),
    ],
)
def test_a_mistake_is_an_error_before_an_address_is_printed(cli, words, message):
    write_model()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("serve", *words, "-port", taken.getsockname()[1])
    assert (result.status, result.out) == (1, "")
    assert message in result.err
