"""Each message that docs/errors.md quotes is one that a real mistake gives."""

import re
from pathlib import Path

from pydn.training.runs import holding
from tests import tiny_detector
from tests.squares import write_cfg, write_squares

PAGE = Path(__file__).parents[1] / "docs/errors.md"
TRAIN = "detector train obj.data net.cfg -device numpy"


def mistakes_in_detecting():
    tiny_detector.write_model()
    tiny_detector.write_photo("a.jpg")
    weights = Path("tiny.weights").read_bytes()
    two_classes = tiny_detector.CFG.replace("classes=3", "classes=2")
    files = {
        "filters.cfg": two_classes.encode(),
        "classes.cfg": two_classes.replace("filters=16", "filters=14").encode(),
        "cut.weights": weights[:500],
        "page.weights": b"<!DOCTYPE html>",
        "backbone.weights": weights[: -4 * 16 * 17],
        "two.names": b"a\nb\n",
    }
    for name, content in files.items():
        Path(name).write_bytes(content)
        others = [own for own in ("tiny.cfg", "tiny.weights") if Path(own).suffix != Path(name).suffix]
        yield f"detect {name} {' '.join(others)} a.jpg -device numpy"
    for flags in ("-width 40", "-width 6400000", "-thresh 0.99", "-out x.txt", "-out a.jpg"):
        yield f"detect tiny a.jpg -device numpy {flags}"
    yield "detect best.pt a.jpg"
    yield "detect yolov3 a.jpg"


def mistakes_in_training():
    images = write_squares(Path("set"), 4)
    Path("train.txt").write_text("".join(f"{image}\n" for image in images))
    Path("obj.data").write_text("classes=2\ntrain=train.txt\n")
    write_cfg(max_batches=2)
    yield "train set"
    yield TRAIN
    yield f"{TRAIN} backup/net_final.weights"
    with holding(Path("backup")):
        yield TRAIN
    write_cfg(learning_rate=1e30)
    yield TRAIN
    for row in ("0 120 80 40 30", "2 .5 .5 .2 .2", "cat .5 .5 .2 .2"):
        Path("set/0.txt").write_text(row)
        yield TRAIN
    for path in [images[0], *Path("set").glob("*.txt")]:
        path.unlink()
    yield f"{TRAIN} -skip_bad"


def test_the_quoted_messages_are_real(cli):
    mistakes = (mistakes_in_detecting(), mistakes_in_training())
    said = "".join(cli(*command.split()).err for commands in mistakes for command in commands)
    tables = re.findall(r"^\| Message .*?\n\n", PAGE.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    quotes = re.findall(r"^\| `(.+?)` \|", "".join(tables), re.MULTILINE)
    assert len(quotes) > 20
    assert [quote for quote in quotes if not re.search(re.escape(quote).replace("…", ".+"), said)] == []
