"""Many clients at once, with slow and vanished ones among them."""

import http.client
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import requests
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.routing import Route

from pydn.web.serve import intake
from pydn.web.server import serving
from tests.tiny_detector import write_photo
from tests.videos import wait_until


def begun(url, body, length=None):
    """A connection that has sent a request, or with a greater `length` its start."""
    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=30)
    connection.request("POST", "/detect", body, {"Content-Length": length or len(body)})
    return connection


def test_each_of_many_clients_gets_the_answer_for_its_own_image(net, serve):
    url = f"{serve(net)}/detect"
    images = [write_photo("a.png", seed).read_bytes() for seed in range(48)]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda image: requests.post(url, image).json()["detections"], images))
    assert answers == [[one.as_dict() for one in net.detect(image)] for image in images]


def test_a_full_queue_refuses_until_its_clients_have_gone(net, serve, monkeypatch, caplog):
    monkeypatch.setattr(intake, "MOST_REQUESTS", 2)
    url, image = serve(net), write_photo("a.png").read_bytes()
    with closing(begun(url, b"", 100)):
        assert requests.post(f"{url}/detect", image).ok  # a slow client holds up nobody
        with closing(begun(url, b"", 100)):
            wait_until(lambda: requests.post(f"{url}/detect", image).status_code == 503)
    wait_until(lambda: requests.post(f"{url}/detect", image).ok)
    assert not caplog.records


def test_an_upload_that_stalls_is_given_up(net, serve, monkeypatch):
    monkeypatch.setattr(intake, "UPLOAD_SECONDS", 0.05)
    with closing(begun(serve(net), b"a start", 100)) as stalled:
        assert stalled.getresponse().status == 408


def test_no_work_is_done_for_a_client_that_left_while_it_waited(monkeypatch):
    monkeypatch.setattr(intake, "_WORKERS", 1)
    queue, may_finish, done = intake.Intake(), threading.Event(), []

    def work(upload):
        done.append(upload.image)
        may_finish.wait(30)
        return Response()

    async def handle(request):
        return await queue.handle(request, work)

    routes = [Route("/detect", handle, methods=["POST"])]
    app = Starlette(routes=routes, exception_handlers={ClientDisconnect: lambda *_: Response()})
    with serving(app, most_bytes=100) as server, closing(begun(server.url, b"first")):
        wait_until(lambda: done)
        with closing(begun(server.url, b"gone")):
            wait_until(lambda: queue._workers._waiters)
        requests.get(server.url)  # by its answer, the server has seen the other connection close
        may_finish.set()
        assert requests.post(f"{server.url}/detect", b"last").ok
    assert done == [b"first", b"last"]
