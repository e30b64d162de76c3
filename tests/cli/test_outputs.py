"""An output's suffix chooses its format, or is refused."""

import csv
import json
import signal
from pathlib import Path

import pytest
from PIL import Image

import pydn
from pydn.cli.support import detecting
from tests import colours
from tests.networks import make
from tests.tiny_detector import write_model, write_photo
from tests.videos import write_video


@pytest.fixture(autouse=True)
def files(cli):
    write_model()
    colours.write_model()
    write_photo("a.png")
    write_photo("b.png", 1)


def rows(path="out.csv"):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_detections_as_csv_are_those_of_the_api(cli):
    assert cli("detect", "tiny", "a.png", "b.png", "-thresh", 0.25, "-out", "out.CSV").status == 0
    net = pydn.load("tiny")
    expected = [(image, found) for image in ("a.png", "b.png") for found in net.detect(image)]
    assert len(rows("out.CSV")) == len(expected) > 2
    for row, (image, found) in zip(rows("out.CSV"), expected, strict=True):
        assert (row["filename"], row["name"], int(row["class_id"])) == (image, found.name, found.class_id)
        assert float(row["confidence"]) == pytest.approx(found.confidence, abs=1e-5)
        box = [float(row[key]) for key in ("left", "top", "width", "height")]
        assert box == pytest.approx(found.box, abs=0.01)


def test_predictions_as_csv_have_a_row_for_each_rank(cli):
    colours.write_plain("green.png", (100, 200, 0))
    assert cli("classify", "net", "green.png", "-t", 2, "-out", "out.csv").status == 0
    listed = [(row["filename"], row["rank"], row["name"]) for row in rows()]
    assert listed == [("green.png", "1", "green"), ("green.png", "2", "red")]


def test_a_table_without_detections_has_its_headings(cli):
    cli("detect", "tiny", "a.png", "-thresh", 1, "-out", "out.csv")
    assert Path("out.csv").read_text("utf-8-sig").startswith('"frame_id","filename",')
    assert rows() == []


@pytest.mark.parametrize("command", ["detect tiny", "classify net"])
def test_names_stay_text_in_a_spreadsheet(cli, command):
    Path("odd.names").write_text('=1+1\n@b,"c"\n-杯\n', encoding="utf-8")
    write_photo("+a.png")
    cli(*command.split(), "odd.names", "+a.png", "-out", "out.csv")
    assert {row["name"] for row in rows()} == {"'=1+1", '\'@b,"c"', "'-杯"}
    assert {row["filename"] for row in rows()} == {"'+a.png"}


def test_an_interrupted_run_leaves_the_rows_of_the_images_done(cli, monkeypatch):
    def interrupt(path, *_):
        if path == "b.png":
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(detecting, "explain_nothing", interrupt)
    assert cli("detect", "tiny", "a.png", "b.png", "-out", "out.csv").status == 130
    assert {row["filename"] for row in rows()} == {"a.png"}


@pytest.mark.parametrize(
    ("command", "results"),
    [
        ("detect tiny a.avi -out", "objects"),
        ("test tiny a.avi -out", "objects"),
        ("detector demo tiny a.avi -out", "objects"),
        ("detector demo tiny a.avi -json_file_output", "objects"),
        ("classify net a.avi -out", "predictions"),
        ("classifier demo net a.avi -out", "predictions"),
    ],
)
def test_a_videos_csv_has_what_its_json_has(cli, command, results):
    write_video(Path("a.avi"), 3)
    for name in ("out.csv", "out.json"):
        assert cli(*command.split(), name).status == 0
    frames = json.loads(Path("out.json").read_text())
    expected = [(one["frame_id"], one["seconds"], each["name"]) for one in frames for each in one[results]]
    assert [(int(row["frame_id"]), float(row["seconds"]), row["name"]) for row in rows()] == expected
    assert expected[-1][0] == 3


def test_tracked_objects_have_their_ids(cli):
    for number in range(6):
        write_photo(f"{number}.png")
    cli("detect", "tiny", "%d.png", "-track", "-out", "out.csv")
    assert rows()
    assert all(int(row["track_id"]) > 0 for row in rows())


@pytest.mark.parametrize(
    "command",
    [
        "detect tiny a.png -out x.txt",
        "detect tiny a.png -out x.xlsx",
        "detect tiny a.png -out x.mp4",
        "detect tiny a.avi -out x.jpg",
        "detector demo tiny a.avi -json_file_output x.xml",
        "classify net a.png -out x.jpg",
        "nightmare tiny a.png -iters 1 -out x.json",
    ],
)
def test_any_other_suffix_is_refused_before_anything_is_written(cli, command):
    write_video(Path("a.avi"), 1)
    before = set(Path().iterdir())
    result = cli(*command.split())
    assert result.status == 1
    assert "End the name with" in result.err
    assert set(Path().iterdir()) == before


def test_a_gif_of_a_dream_has_a_frame_for_each_round(cli, tmp_path):
    make(tmp_path, "width=8 height=8 channels=3 | conv filters=4 size=3").save(tmp_path / "net.weights")
    flags = "-rounds 3 -iters 1 -zoom 0.9 -device numpy -out dream.gif"
    assert cli("nightmare", "net.cfg", "net.weights", "a.png", "0", *flags.split()).status == 0
    with Image.open("dream.gif") as gif:
        assert (gif.n_frames, gif.size) == (3, (120, 80))


def test_python_hides_the_dont_show_classes_unless_they_are_asked_for():
    net = pydn.load("tiny", names=["cat", "dont_show dog", "sea lion"])
    assert {found.class_id for found in net.detect("a.png")} == {0, 2}
    assert {found.class_id for frame in net.stream(["a.png"]) for found in frame.detections} == {0, 2}
    assert {found.class_id for found in net.detect("a.png", classes=1)} == {1}
