"""Downloads, from a server on the loopback interface that can fail in each of the usual ways."""

import hashlib
import os
import random
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from pydn import progress
from pydn.errors import PydnError
from pydn.models import download, finding
from pydn.models.bundled import bundled
from pydn.models.catalog import DarknetModel, Remote
from pydn.models.download import fetch, is_cached
from pydn.models.files import ModelFiles

WEIGHTS = random.Random(0).randbytes(300_000)
HALF = WEIGHTS[:150_000]
PAGE = b"<!DOCTYPE html><title>Just a moment</title>"


class Handler(BaseHTTPRequestHandler):
    """The first part of the URL's path says how to behave."""

    def do_GET(self):
        self.server.requests.append(self.path)
        with suppress(ConnectionError):
            self.behave(self.path.split("/")[1])

    do_HEAD = do_GET  # noqa: N815

    def behave(self, how):
        match how:
            case "good":
                self.reply(WEIGHTS)
            case "moved":
                self.reply(b"", status=302, location="/good/net.weights")
            case "forbidden":
                self.reply(PAGE, status=403)
            case "page":
                self.reply(PAGE)
            case "long-page":
                self.reply(PAGE * 10_000)
            case "altered":
                self.reply(WEIGHTS[::-1])
            case "short":
                self.reply(HALF)
            case "dropped":
                self.reply(HALF, length=len(WEIGHTS))
            case "endless":
                self.reply(b"", length=1 << 60)
                while True:
                    self.wfile.write(WEIGHTS)
            case "silent":
                self.rfile.read()
            case "stalled":
                self.reply(HALF, length=len(WEIGHTS))
                self.rfile.read()
            case "together":
                self.reply(HALF, length=len(WEIGHTS))
                self.server.both_started.wait(timeout=30)
                self.wfile.write(WEIGHTS[len(HALF) :])

    def reply(self, body, status=200, length=None, **headers):
        self.send_response(status)
        for name, value in {"content-length": length or len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        """Keep stderr free, so that a test can tell that pydn prints nothing."""


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.both_started = threading.Barrier(2)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def target(tmp_path, monkeypatch):
    """Where the weights belong, in a cache of the test's own."""
    monkeypatch.setenv("PYDN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("PYDN_OFFLINE", "0")
    return tmp_path / "cache/models/net.weights"


def model_at(port, *hows):
    folders = tuple(f"http://127.0.0.1:{port}/{how}" for how in hows or ["good"])
    weights = Remote("net.weights", folders, len(WEIGHTS), hashlib.sha256(WEIGHTS).hexdigest())
    return DarknetModel(
        "net", "detector", "A test", Path("cfg/yolov4-tiny.cfg"), weights, Path("data/coco.names")
    )


def place(target, content):
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(content)


def failure(model, target, **settings):
    """The message of a fetch that must fail, and must tell the user how to get the file by hand."""
    with pytest.raises(PydnError) as caught:
        fetch(model, **settings)
    message = str(caught.value)
    assert model.weights.urls[0] in message
    assert str(target) in message
    return message


def fetch_in_another_process(model):
    """The modules which that process had to import."""
    script = f"""
import sys
from pathlib import *
from pydn.models.catalog import DarknetModel, Remote
from pydn.models.files import ModelFiles
from pydn.models.download import fetch
fetch({model!r})
print(*sys.modules)
"""
    root = Path(__file__).parents[2]
    return subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True).split()


def test_downloads_once_and_prints_nothing(server, target, capfd):
    model = model_at(server.server_port)
    assert not is_cached(model)
    assert fetch(model) == fetch(model) == ModelFiles(bundled(model.cfg), target, bundled(model.names))
    assert target.read_bytes() == WEIGHTS
    assert is_cached(model)
    assert len(server.requests) == 1
    assert capfd.readouterr() == ("", "")


def test_offline_nothing_is_asked_of_the_server_but_the_cache_serves(server, target, monkeypatch):
    monkeypatch.setenv("PYDN_OFFLINE", "1")
    model = model_at(server.server_port)
    assert "PYDN_OFFLINE is set" in failure(model, target)
    place(target, WEIGHTS)
    assert fetch(model).weights == target
    assert server.requests == []


def test_offline_nothing_is_asked_of_the_hub(server, tmp_path):
    hub = {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}/forbidden", "HF_HUB_CACHE": str(tmp_path)}
    command, settings = [sys.executable, "-m", "pydn", "import", "some/net"], {**hub, "PYDN_OFFLINE": "1"}
    result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=False)
    assert "PYDN_OFFLINE is set" in result.stderr
    assert server.requests == []


def test_follows_a_redirect(server):
    assert fetch(model_at(server.server_port, "moved")).weights.read_bytes() == WEIGHTS


def test_progress_rises_to_the_size(server, monkeypatch):
    calls = []
    monkeypatch.setattr(
        progress,
        "display",
        lambda size, unit, name: nullcontext(lambda done: calls.append((name, done, size))),
    )
    fetch(model_at(server.server_port))
    assert len(calls) > 1
    assert calls == sorted(calls)
    assert calls[-1] == ("net.weights", len(WEIGHTS), len(WEIGHTS))


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ("forbidden", "answered 403"),
        ("page", "a web page"),
        ("long-page", "a web page"),
        ("altered", "checksum"),
        ("short", "cut short, at 150,000 of 300,000 bytes"),
        ("dropped", "cut short"),
        ("endless", "longer than"),
    ],
)
def test_a_bad_download_is_explained_and_leaves_nothing(server, target, how, cause):
    assert cause in failure(model_at(server.server_port, how), target)
    assert list(target.parent.iterdir()) == []


@pytest.mark.parametrize("how", ["silent", "stalled"])
def test_time_out(server, target, how):
    assert "timed out after 0.2 seconds" in failure(model_at(server.server_port, how), target, patience=0.2)
    assert list(target.parent.iterdir()) == []


def test_no_server(target):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        message = failure(model_at(not_listening.getsockname()[1]), target)
    assert "cannot reach the server (Connection refused)" in message


def test_an_interrupted_download_leaves_nothing(server, target, monkeypatch):
    def interrupt(done):
        raise KeyboardInterrupt

    monkeypatch.setattr(progress, "display", lambda *bar: nullcontext(interrupt))
    with pytest.raises(KeyboardInterrupt):
        fetch(model_at(server.server_port))
    assert list(target.parent.iterdir()) == []


def test_two_processes_at_once(server, target):
    model = model_at(server.server_port, "together")
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(fetch_in_another_process, [model, model]))
    assert target.read_bytes() == WEIGHTS
    assert sorted(path.name for path in target.parent.iterdir()) == [".net.weights.verified", "net.weights"]


def test_an_unwritable_cache_is_found_before_downloading(server, target):
    # A file in the folder's way stops even root, which permissions would not.
    target.parents[1].touch()
    assert "Set PYDN_CACHE" in failure(model_at(server.server_port), target)
    assert server.requests == []


def test_a_file_placed_by_hand_is_hashed_once(server, target, monkeypatch):
    model = model_at(server.server_port)
    place(target, WEIGHTS)
    fetch(model)
    monkeypatch.setattr(download, "hashlib", None)
    assert fetch(model).weights == target
    assert server.requests == []


def test_a_file_is_usable_where_no_receipt_can_be_left(server, target, caplog):
    place(target, WEIGHTS)
    target.with_name(".net.weights.verified").mkdir()
    assert fetch(model_at(server.server_port)).weights == target
    assert "checked on every run" in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [(PAGE, "a web page"), (HALF, "cut short"), (WEIGHTS * 2, "longer than"), (WEIGHTS[::-1], "checksum")],
    ids=["page", "short", "long", "altered"],
)
def test_a_wrong_file_placed_by_hand_is_explained_and_kept(server, target, content, cause):
    place(target, content)
    assert cause in failure(model_at(server.server_port), target)
    assert target.read_bytes() == content
    assert server.requests == []


def test_a_file_changed_after_it_was_verified_is_checked_again(server, target):
    model = model_at(server.server_port)
    fetch(model)
    place(target, WEIGHTS[::-1])
    # Both writes may fall within one tick of the file system's clock.
    os.utime(target, (0, 0))
    assert "checksum" in failure(model, target)


def test_a_warm_start_imports_no_http_client(server):
    model = model_at(server.server_port)
    fetch(model)
    assert "requests" not in fetch_in_another_process(model)


def test_a_missing_bundled_file(server):
    with pytest.raises(PydnError, match="Reinstall pydn"):
        fetch(replace(model_at(server.server_port), cfg=Path("cfg/absent.cfg")))


def test_the_first_url_with_the_right_file_serves(server, target):
    fetch(model_at(server.server_port, "page", "forbidden", "altered", "good", "short"))
    assert target.read_bytes() == WEIGHTS
    assert len(server.requests) == 4


def test_a_silent_host_is_waited_for_once(server, target):
    failure(model_at(server.server_port, "silent", "good"), target, patience=0.2)
    assert "/good/net.weights" not in server.requests


def test_a_name_lookup_that_hangs_times_out(server, target, monkeypatch):
    def hang(*arguments):
        done.wait(30)
        raise socket.gaierror

    done = threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", hang)
    assert "timed out" in failure(model_at(server.server_port), target, patience=0.1)
    done.set()


@pytest.mark.parametrize(
    ("how", "downloads", "name", "requests"),
    [
        ("good", True, "net", 1),
        ("good", False, "starter", 0),
        ("forbidden", True, "starter", 2),
        ("silent", True, "starter", 2),
    ],
)
def test_the_default_detector(server, monkeypatch, caplog, how, downloads, name, requests):
    monkeypatch.setitem(finding.MODELS, "yolov4-tiny", model_at(server.server_port, how))
    monkeypatch.setattr(finding, "_PATIENCE_SECONDS", 0.2 if how == "silent" else 30)
    caplog.set_level("INFO")
    assert [finding.default_detector(downloads=downloads) for _ in range(2)] == [name, name]
    assert len(server.requests) <= requests
    if name == "starter":
        assert [(one.levelname, "starter" in one.message) for one in caplog.records] == [("INFO", True)] * 2
