"""docs/yolo.md gives what it shows, and the scripts in examples/ agree with the commands."""

import doctest
import re
import runpy
import sys
from pathlib import Path

import pytest

from tests import tiny_detector
from tests.squares import write_cfg, write_squares

ROOT = Path(__file__).parents[1]


@pytest.fixture
def example(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_the_page_on_yolo(monkeypatch):
    monkeypatch.chdir(ROOT)
    failed, attempted = doctest.testfile("docs/yolo.md", module_relative=False, encoding="utf-8")
    assert failed == 0
    assert attempted > 0


@pytest.mark.parametrize(
    "files",
    [
        ["tiny.cfg", "tiny.weights", "tiny.names", "a.png"],
        [
            ROOT / "cfg/starter.cfg",
            *(ROOT / "data" / name for name in ("starter.weights", "coco.names", "cat.jpg")),
        ],
    ],
)
def test_detection_is_the_commands(cli, example, files):
    tiny_detector.write_model()
    tiny_detector.write_photo("a.png")
    printed = cli("detector", "test", *files, "-ext_output", "-device", "numpy").out
    darknets_line = r"^(.+: \d+%)\t\(left_x: *(\S+) +top_y: *(\S+) +width: *(\S+) +height: *(\S+)\)$"
    found = re.findall(darknets_line, printed, re.MULTILINE)
    expected = [f"{score}, {width}x{height} at {left}, {top}" for score, left, top, width, height in found]
    assert expected
    assert sorted(example("detect.py", *files).splitlines()) == sorted(expected)


@pytest.mark.parametrize(("net", "head"), [("mosaic=1", "jitter=0.1"), ("adam=1", "aligned_cells=3")])
def test_training_is_the_commands(cli, example, net, head):
    Path("train.txt").write_text("".join(f"{path}\n" for path in write_squares(Path("set"))))
    Path("obj.data").write_text("classes=2\ntrain=train.txt\nbackup=backup\n")
    write_cfg(net=net, head=head, max_batches=5, subdivisions=1)
    printed = cli("detector", "train", "obj.data", "net.cfg", "-srand", 1, "-device", "cpu").out
    losses = re.findall(r"^ (\d+: [\d.]+), ", printed, re.MULTILINE)

    assert example("train.py", "obj.data", "net.cfg", "own.weights").splitlines() == losses
    assert Path("own.weights").read_bytes() == Path("backup/net_final.weights").read_bytes()
