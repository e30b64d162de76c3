"""`pydn serve` as its clients see it: its speed beside a folder run's, and a long run with bad requests."""

import json
import random
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, NamedTuple

import pydn
from benchmarks import tables
from benchmarks.bench import PYDN, Bench
from benchmarks.commands import predicting
from benchmarks.models import FASTEST, Model, prepared
from benchmarks.process import photos
from pydn.models.bundled import shipped
from pydn.vision.images import encode_image, read_image
from pydn.web.serve.intake import MOST_BYTES

CLIENTS = 8
ROUNDS = 3
PHOTOS = 200  # in one turn of a folder run, or of all clients together
SOAK_REQUESTS = 20_000
# Of a thousand requests. Each kind is a branch of `_send`.
SOAK_SHARES = {"good": 800, "damaged": 80, "too many pixels": 20, "huge": 1, "slow": 19, "dropped": 80}

# The soak tries the server, and so has a network that takes next to no time.
_TINY_CFG = """
[net]
width=32
height=32
channels=3

[convolutional]
filters=6
size=16
stride=16
activation=linear

[yolo]
classes=1
anchors=4,4
"""
_FORM_TYPE = {"Content-Type": "multipart/form-data; boundary=a-boundary-of-the-benchmark"}
_FORM = (
    b'--a-boundary-of-the-benchmark\r\nContent-Disposition: form-data; name="image"; filename="a.jpg"\r\n\r\n'
    b"%b\r\n--a-boundary-of-the-benchmark--\r\n"
)


class Server(NamedTuple):
    address: str
    pid: int

    def connection(self) -> "closing[HTTPConnection]":
        return closing(HTTPConnection(self.address, timeout=60))

    def megabytes(self) -> float:
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.pid)])) * 1024 / 1e6


class Case(NamedTuple):
    """An image, and the detections that Python gives for it."""

    image: bytes
    expected: list[dict[str, Any]]


def speed(bench: Bench) -> None:
    """`serve` with eight clients against a folder run, and with one against `net.detect`."""
    rates = ("Folder run", f"{CLIENTS} clients", "Their share")
    tables.heading("A JPEG in a form", *rates, "`net.detect`", "One client", "It adds")
    count = 2 * CLIENTS if bench.quick else PHOTOS
    for name in bench.chosen("yolov4-tiny", *[FASTEST] * bool(bench.corpus)):
        model = prepared(bench, name)
        network = pydn.load(model.cfg, model.weights, names=shipped("data/coco.names"))
        image = model.photo.read_bytes()
        case = Case(image, [found.as_dict() for found in network.detect(image)])
        with _served(bench, model.data, model.cfg, model.weights) as server:
            turns = [
                (
                    _folder_rate(bench, model, count),
                    _clients_rate(server, case, count),
                    *_latencies(server, network, case, count // CLIENTS),
                )
                for _ in range(1 if bench.quick else ROUNDS)
            ]
        folder, clients, direct, served = map(statistics.median, zip(*turns, strict=True))
        throughput = (f"{folder:.1f}/s", f"{clients:.1f}/s", f"{clients / folder:.0%}")
        tables.row(name, *throughput, *(f"{1000 * one:.2f} ms" for one in (direct, served, served - direct)))


def soak(bench: Bench) -> None:
    """20,000 requests to `serve`, with bad, huge, slow and dropped ones: its memory, and each answer."""
    generator = random.Random(0)
    model = _tiny_model(bench)
    cases = _small_cases(pydn.load(model), generator)
    count = (200 if bench.quick else SOAK_REQUESTS) // 5
    sent: Counter[str] = Counter()
    tables.heading("Requests so far", "The server's memory")
    with _served(bench, model, "-thresh", 0) as server:
        for _ in range(5):
            kinds = generator.choices(list(SOAK_SHARES), list(SOAK_SHARES.values()), k=count)
            _from_clients(server, list(zip(kinds, generator.choices(cases, k=count), strict=True)))
            sent.update(kinds)
            tables.row(f"{sent.total():,}", f"{server.megabytes():.1f} MB")
    counts = ", ".join(f"{number:,} {kind}" for kind, number in sent.most_common())
    print(f"\nEach answer was right for its own request: {counts}.")


@contextmanager
def _served(bench: Bench, *words: object) -> Iterator[Server]:
    """Run `pydn serve`. It must not log a failure of its own."""
    log = bench.workspace / "serve.log"
    command = list(map(str, (PYDN, "serve", *words, "-port", 0)))
    with log.open("w") as errors, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as process:
        try:
            url = process.stdout.readline().decode().strip()
            if url:
                yield Server(url.removeprefix("http://"), process.pid)
        finally:
            process.terminate()
    if not url or "Traceback" in log.read_text():
        sys.exit(f"pydn serve failed:\n{log.read_text()[-2000:]}")


def _folder_rate(bench: Bench, model: Model, count: int) -> float:
    """The photos a second of `detector test`, from its first line to its last, and so without start-up."""
    command = predicting(PYDN, model, photos(bench, model, count + 1), "-out", "found.json")
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), cwd=bench.workspace, **streams) as process:
        times = [time.perf_counter() for line in process.stdout if b"Predicted in" in line]
    if len(times) != count + 1:
        sys.exit(f"the folder run did not report on all {count + 1} photos")
    return count / (times[-1] - times[0])


def _clients_rate(server: Server, case: Case, count: int) -> float:
    return count / _seconds(lambda: _from_clients(server, [("good", case)] * count))


def _latencies(server: Server, network: pydn.Network, case: Case, count: int) -> tuple[float, float]:
    """The median seconds of a call in this process, and of a request."""
    direct = [_seconds(lambda: network.detect(case.image)) for _ in range(count)]
    with server.connection() as connection:
        served = [_seconds(lambda: _send(connection, "good", case)) for _ in range(count)]
    return statistics.median(direct), statistics.median(served)


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _tiny_model(bench: Bench) -> Path:
    stem = bench.workspace / "tiny"
    stem.with_suffix(".cfg").write_text(_TINY_CFG)
    stem.with_suffix(".names").write_text("thing\n")
    pydn.load(stem.with_suffix(".cfg"), seed=0).save(stem.with_suffix(".weights"))
    return stem


def _small_cases(network: pydn.Network, generator: random.Random) -> list[Case]:
    """Small pieces of a photo, of which no two have the same answer."""
    photo = read_image(shipped("data/astronaut.jpg"))[::4, ::4]
    cases = {}
    for _ in range(200):
        left, top = generator.randrange(48), generator.randrange(48)
        image = encode_image(Path("piece.jpg"), photo[top : top + 80, left : left + 80])
        found = network.detect(image, thresh=0)
        cases[tuple(found)] = Case(image, [one.as_dict() for one in found])
    if len(cases) < 100:
        sys.exit("the images have too few different answers to tell them apart")
    return list(cases.values())


def _from_clients(server: Server, requests: Sequence[tuple[str, Case]]) -> None:
    """Share some requests among the clients, each of which keeps its connection as long as it can."""

    def client(number: int) -> None:
        with server.connection() as connection:
            for kind, case in requests[number::CLIENTS]:
                _send(connection, kind, case)

    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(client, range(CLIENTS)))


def _send(connection: HTTPConnection, kind: str, case: Case) -> None:
    """Make one request of a kind, and exit unless its answer is the right one."""
    form = _FORM % case.image
    status = 200
    if kind == "good":
        connection.request("POST", "/detect", form, _FORM_TYPE)
    elif kind == "slow":
        connection.request("POST", "/detect", _trickled(form), _FORM_TYPE)
    elif kind == "damaged":
        connection.request("POST", "/detect", case.image[: len(case.image) // 2])
        status = 400
    elif kind == "too many pixels":
        connection.request("POST", "/detect", b"P6 60000 60000 255 ")
        status = 400
    elif kind == "huge":  # in chunks, so that the server only learns its size by reading it
        connection.request("POST", "/detect", iter([bytes(MOST_BYTES // 32)] * 33))
        status = 413
    else:  # half are dropped during the upload, and half while they wait for the answer
        unsent = len(form) % 2
        connection.request("POST", "/detect", form, {**_FORM_TYPE, "Content-Length": str(len(form) + unsent)})
        connection.close()
        return
    response = connection.getresponse()
    answer = response.read()
    if response.status != status or (status == 200 and json.loads(answer)["detections"] != case.expected):
        sys.exit(f"a {kind} request got the wrong answer: {response.status}, {answer[:300]!r}")


def _trickled(body: bytes) -> Iterator[bytes]:
    for start in range(0, len(body), 500):
        yield body[start : start + 500]
        time.sleep(0.02)
