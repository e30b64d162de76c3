import signal
import socket
import threading

import pytest
import requests
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Mount, Route

from pydn.errors import PydnError
from pydn.signals import catching_signals
from pydn.web.server import serving, static_files
from tests.systems import posix


async def echo(request):
    return Response(await request.body())


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    (folder / "index.html").write_text("<p>Hello")
    (folder / "page.js").write_text("export {};")
    app = Starlette(routes=[Route("/echo", echo, methods=["POST"]), Mount("/", static_files(folder))])
    with serving(app, most_bytes=100) as running:
        yield running


@pytest.fixture
def client():
    with requests.Session() as session:
        session.trust_env = False  # no proxy
        yield session


def test_a_page_is_served_on_loopback_and_may_load_nothing_from_elsewhere(server, client):
    page = client.get(server.url)
    assert server.is_local
    assert page.text == "<p>Hello"
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    assert client.get(f"{server.url}/page.js").headers["Content-Type"].startswith("text/javascript")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000"}, 200),  # through a tunnel
        ({"Host": "LOCALHOST"}, 200),
        ({"Host": "[::1]"}, 200),
        ({"Host": "[::1]:80"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example:80"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example", "Sec-Fetch-Site": "same-origin"}, 403),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:2", "Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"}, 200),
    ],
)
def test_other_sites_are_refused(server, client, headers, status):
    assert client.post(f"{server.url}/echo", b"words", headers=headers).status_code == status


def test_a_body_is_bounded_whether_or_not_it_gives_its_length(server, client):
    assert client.post(f"{server.url}/echo", bytes(100)).content == bytes(100)
    assert client.post(f"{server.url}/echo", bytes(101)).status_code == 413
    assert client.post(f"{server.url}/echo", iter([bytes(60), bytes(60)])).status_code == 413


def test_a_port_that_is_taken_is_an_error_and_one_that_is_given_up_is_free():
    with serving(Starlette(), most_bytes=1) as first:
        port = int(first.url.rpartition(":")[2])
        with (
            pytest.raises(PydnError, match=f"cannot serve on 127.0.0.1, port {port}"),
            serving(Starlette(), port=port, most_bytes=1),
        ):
            pass
    assert not first.thread.is_alive()
    socket.create_server(("127.0.0.1", port)).close()


@posix
def test_ctrl_c_stops_the_server_before_its_socket_is_closed():
    press = threading.Timer(0.1, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    with (
        pytest.raises(KeyboardInterrupt),
        catching_signals(interrupt=True),
        serving(Starlette(), most_bytes=1) as running,
    ):
        press.start()
        running.wait()
    assert running.thread not in threading.enumerate()


def test_an_upload_that_never_ends_neither_keeps_the_server_nor_leaves_a_traceback(monkeypatch, caplog):
    monkeypatch.setattr("pydn.web.server._FAREWELL_SECONDS", 0)
    app = Starlette(routes=[Route("/", echo, methods=["POST"])])
    with socket.socket() as stalled, serving(app, most_bytes=100) as running:
        stalled.connect(("127.0.0.1", int(running.url.rpartition(":")[2])))
        stalled.sendall(b"POST / HTTP/1.1\r\nHost: localhost\r\n")
        stalled.sendall(b"Expect: 100-continue\r\nContent-Length: 9\r\n\r\n")
        assert b"100 Continue" in stalled.recv(100)
    assert "Cancel 1 running task" in caplog.text
    assert "Traceback" not in caplog.text
