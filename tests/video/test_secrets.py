"""No message shows a URL's user name, password or query."""

import socket
import traceback

import pytest

import pydn
from pydn.errors import PydnError, without_secrets
from tests.tiny_detector import write_model, write_photo

URLS = [
    "http://HIDDEN:HIDDEN@{}/live.mp4",
    "rtsp://HIDDEN:HIDDEN HIDDEN@{}/live",
    "rtsp://HIDDEN@{}/live",
    "http://{}/my clip.jpg?pw=HIDDEN HIDDEN&apikey=HIDDEN",
    "http://{}/live?user=HIDDEN@HIDDEN&pw=HIDDEN",
    "rtsp://{}/user=HIDDEN_password=HIDDEN_channel=1.sdp",
]


@pytest.fixture(params=URLS)
def url(request, cli, tmp_path):
    """That of a port of our own, on which nothing listens."""
    write_model(tmp_path)
    write_photo("a.png", 1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield request.param.format(f"127.0.0.1:{closed.getsockname()[1]}")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("rtsp://admin:p@ss/w0 rd@cam:554/live", "rtsp://cam:554/live"),
        ("no file rtsp:/admin:secret@cam/1.", "no file rtsp:/cam/1."),
        ("http://cam/video?user=a&pw=secret&n=1", "http://cam/video"),
        ("http://cam/video#token", "http://cam/video"),
        ("rtsp://cam/user=a_password=secret", "rtsp://cam"),
        ("rtsp://admin:what?now@cam/live", "rtsp://***"),
        ("C:/photos/a:b@2x.jpg", "C:/photos/a:b@2x.jpg"),
        (
            "http://cam:8080/video has stopped. Did you mean a?",
            "http://cam:8080/video has stopped. Did you mean a?",
        ),
    ],
)
def test_what_is_left_of_a_url(text, shown):
    assert without_secrets(text) == shown


@pytest.mark.parametrize(
    "line",
    [
        "detector demo tiny URL",
        "detector demo tiny a.mp4 URL",
        "detector demo tiny a.mp4 -out_filename URL",
        "detector demo tiny -c URL",
        "detect tiny URL",
        "detect tiny a.png URL -out a.json",
        "classifier demo URL",
        "train URL",
        "URL",
    ],
)
def test_commands_show_none(cli, url, line):
    result = cli(*(url if word == "URL" else word for word in line.split()))
    assert result.status != 0
    assert "HIDDEN" not in result.out + result.err


@pytest.mark.parametrize(
    "call",
    [
        lambda net, url: list(net.stream(url)),
        lambda net, url: list(net.stream([url])),
        lambda net, url: net.detect(url),
        lambda net, url: net.score(url),
        lambda net, url: pydn.load(url),
    ],
)
def test_errors_in_python_hold_none(url, call, caplog):
    with pytest.raises(PydnError) as caught:
        call(pydn.load("tiny", device="numpy"), url)
    printed = "".join(traceback.format_exception(caught.value))
    assert "HIDDEN" not in f"{printed} {caught.value!r} {vars(caught.value)} {caplog.text}"
