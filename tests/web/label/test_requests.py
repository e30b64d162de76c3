"""What the labelling page's server refuses, and the command that runs it."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import requests

from tests import tiny_detector
from tests.labelling.sets import CAT_ROW, write_set

BOX = {"name": "cat", "x": 0.25, "y": 0.5, "width": 0.2, "height": 0.4}


def edit_of(address, image=0):
    version = requests.get(f"{address}api/view?image={image}").json()["version"]
    return {"image": image, "version": version, "boxes": [BOX], "is_done": True}


def test_only_the_page_itself_can_read_or_write(start):
    write_set(names=["cat"])
    address = start()
    edit = edit_of(address)
    for other in (address.replace("token/", ""), address.replace("token", "guess")):
        assert requests.get(other).status_code == 404
        assert requests.get(f"{other}api/picture?image=0&side=9").status_code == 404
        assert requests.post(f"{other}api/save", json=edit).status_code == 404
    for headers in ({"Origin": "https://example.org"}, {"Host": "example.org"}):
        assert requests.post(f"{address}api/save", json=edit, headers=headers).status_code == 403
    assert requests.get(f"{address}%2e%2e/app.py").status_code == 404
    assert not Path("set/0.txt").exists()

    assert requests.post(f"{address}api/save", json=edit).ok
    assert Path("set/0.txt").read_text() == f"0 {CAT_ROW}"


def test_a_bad_request_is_refused_and_changes_nothing(start):
    write_set(names=["cat"])
    address = start()
    edit = edit_of(address)
    changes = [{"image": image} for image in (-1, 3, "../0.png")]
    changes += [{"boxes": [BOX | bad]} for bad in ({"x": 1.5}, {"width": 0}, {"y": None}, {"is_draft": True})]
    for change in changes:
        assert requests.post(f"{address}api/save", json=edit | change).status_code == 400
    assert requests.post(f"{address}api/save", data=b"\xff").status_code == 400
    assert (
        requests.post(f"{address}api/save", json=edit | {"boxes": [BOX | {"name": "eel"}]}).status_code == 409
    )
    for query in ("image=0", "image=0&side=0", "image=0&side=9&x=nan", "image=set/0.png&side=9"):
        assert requests.get(f"{address}api/picture?{query}").status_code == 400
    assert not Path("set/0.txt").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "nothing is named"),
        (["sett"], "Did you mean set?"),
        (["set/0.png"], "Name its folder"),
        (["empty"], "there are no images"),
        (["set", "-from", "nonsense"], "no model called nonsense"),
        (["set", "-minutes", 1, "-epochs", 1], "contradict"),
    ],
)
def test_a_mistake_is_found_before_anything_is_served_or_left_behind(cli, words, message):
    write_set()
    Path("empty").mkdir()
    before = set(Path().rglob("*"))
    run = cli("label", *words)
    assert run.status == 1
    assert message in run.err
    assert set(Path().rglob("*")) == before


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signals or priorities")
def test_the_command_trains_at_a_low_priority_and_a_kill_leaves_nothing_running(cli):
    tiny_detector.write_model()
    write_set(count=10, names=["cat"])
    for number in range(10):
        Path(f"set/{number}.txt").write_text(f"0 {CAT_ROW}")
    command = [sys.executable, "-m", "pydn", "label", "set", "-from", "tiny", "-epochs", "1", "-dont_show"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            while (status := requests.get(f"{address}api/status").json())["is_busy"]:
                time.sleep(0.2)
            parent = psutil.Process(server.pid)
            workers = [child for child in parent.children() if child.nice() > parent.nice()]
        finally:
            server.send_signal(signal.SIGKILL)
    assert status["problem"] == ""
    assert len(status["grades"]) == 1
    assert len(workers) == 2
    _, alive = psutil.wait_procs(workers, timeout=20)
    assert [worker for worker in alive if worker.status() != psutil.STATUS_ZOMBIE] == []
    assert cli("detect", "set", "set/0.png").status == 0
