import json
import os
import re
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import tifffile

import pydn
from pydn.vision.boxes import edges
from pydn.vision.images import read_image, write_image
from tests.tiny_detector import NAMES, photo, write_photo

LINE = re.compile(r"(.+): (\d+)%\t\(left_x: (.{4})   top_y: (.{4})   width: (.{4})   height: (.{4})\)")


def classes(result):
    return {LINE.fullmatch(line)[1] for line in result.found}


def records(path="out.json"):
    return json.loads(Path(path).read_text("utf-8"))


def start(*arguments):
    command = [sys.executable, "-m", "pydn", "detect", "tiny", "-dont_show", "-device", "numpy", *arguments]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def test_prints_what_the_api_finds_from_left_to_right_and_draws_it(detect):
    result = detect("a.png")
    expected = sorted(pydn.load("tiny").detect("a.png"), key=lambda found: found.box.left)
    printed = [LINE.fullmatch(line).groups() for line in result.found]
    assert result.status == 0
    assert re.fullmatch(r"a\.png: Predicted in \d+\.\d{6} milli-seconds\.", result.out.splitlines()[0])
    assert classes(result) == set(NAMES)
    assert [name for name, *_ in printed] == [found.name for found in expected]
    numbers = [[100 * found.confidence, *found.box] for found in expected]
    np.testing.assert_allclose([list(map(int, values)) for _, *values in printed], numbers, atol=0.5)
    assert np.abs(read_image(Path("predictions.jpg")).astype(int) - photo()).max() > 100


def test_without_ext_output_there_are_no_boxes(detect, cli):
    expected = [line.partition("\t")[0] for line in detect("a.png", "-thresh", 0.24).found]
    assert cli("detect", "tiny.cfg", "tiny.weights", "a.png").out.splitlines()[1:] == expected


@pytest.mark.parametrize("model", ["tiny", "tiny.cfg", "tiny.weights", "tiny.names tiny.weights tiny.cfg"])
def test_files_left_out_are_found_beside_the_others(detect, model):
    assert detect("a.png", model=model.split()).found == detect("a.png").found


def test_files_are_recognised_by_their_contents(detect):
    expected = detect("a.png").found
    for old, new in {"tiny.cfg": "net.txt", "tiny.weights": "net.bin", "tiny.data": "obj.txt"}.items():
        Path(old).rename(new)
    assert detect("a.png", model=["net.bin", "obj.txt", "net.txt"]).found == expected


def test_a_miss_gives_the_best_score(detect):
    best = pydn.load("tiny").detect("a.png")[0]
    result = detect("a.png", "-thresh", 1)
    assert (result.status, result.found) == (0, [])
    assert f"-thresh 1. The best score is {best.confidence:.3g}, for {best.name}." in result.err


def test_options_reach_the_detector(detect):
    usual = detect("a.png").found
    assert set(detect("a.png", "-thresh", 0.5).found) < set(usual)
    assert set(detect("a.png", "-nms", 0.01).found) < set(usual) <= set(detect("a.png", "-nms", 0).found)
    assert detect("a.png", "-letter_box").found != usual
    assert "Input: 96x32x3" in detect("a.png", "-width", 96, "-height", 32).err
    assert "contradict" in detect("a.png", "-letter_box", "-stretch").errors[0]


def test_pjreddie_has_his_threshold_resize_units_and_out(detect):
    result = detect("a.png", "-dialect", "pjreddie", "-out", "result")
    assert result.found == detect("a.png", "-thresh", 0.5, "-letter_box").found != []
    assert re.match(r"a\.png: Predicted in \d+\.\d{6} seconds\.\n", result.out)
    assert Path("result.jpg").exists()


def test_classes_by_name_or_number(detect):
    assert classes(detect("a.png", "-classes", "Sea Lion, 0")) == {"sea lion", "cat"}
    assert "Did you mean dog?" in detect("a.png", "-classes", "dogs").errors[0]


def test_dont_show_classes_are_hidden(detect):
    Path("tiny.names").write_text("cat\ndont_show dog\nsea lion\n")
    assert classes(detect("a.png")) == {"cat", "sea lion"}


def test_folders_globs_and_lists_in_natural_order(detect):
    for name in ("in/10.png", "in/2.JPG", "in/._2.JPG", "in/deep/3.png"):
        write_photo(name)
    Path("in/list.txt").write_text("10.png\r\n\r\na.png\r\n", "utf-16")
    result = detect("in", "in/**/*.png", "in/list.txt")
    expected = ["in/2.JPG", *["in/10.png", "in/deep/3.png"] * 2, "in/10.png", "a.png"]
    assert (result.status, list(map(Path, result.images))) == (0, list(map(Path, expected)))


def test_a_second_run_does_not_take_the_picture_for_an_input(detect):
    assert detect(".").images == detect(".").images == ["a.png"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "is empty"),
        ("*.bmp", "no image matches"),
        ("none", "no images in"),
        ("a.txt", "labels, not a list"),
    ],
)
def test_sources_without_images(detect, source, message):
    Path("none").mkdir()
    Path("a.txt").write_text("0 0.5 0.5 0.1 0.1\n")
    result = detect(source)
    assert (result.status, result.images) == (1, [])
    assert [message in error for error in result.errors] == [True]


def test_paths_on_stdin(detect):
    write_photo("b c.png", seed=1)
    result = detect("-out", "out.json", stdin='\ufeffa.png\r\n\r\nlost.png\n"b c.png"')
    assert (result.status, result.images) == (1, ["a.png", "b c.png"])
    assert result.out.startswith("Enter Image Path: a.png: Predicted")
    assert result.out.endswith("\nEnter Image Path: ")
    assert [record["frame_id"] for record in records()] == [1, 2]


def test_json_holds_relative_boxes(detect):
    detect("a.png", "-out", "new/out.json")
    [record] = records("new/out.json")
    for written, found in zip(record["objects"], pydn.load("tiny").detect("a.png"), strict=True):
        left, top, width, height = np.divide(found.box, (120, 80, 120, 80))
        box = {"center_x": left + width / 2, "center_y": top + height / 2, "width": width, "height": height}
        assert written.pop("relative_coordinates") == pytest.approx(box, abs=1e-6)
        label = {"class_id": found.class_id, "name": found.name, "confidence": found.confidence}
        assert written == pytest.approx(label, abs=1e-6)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such file names")
def test_json_is_escaped(detect):
    names = ['6" nail', "a\\b", "Ёж"]
    Path("tiny.names").write_text("\n".join(names), "utf-8")
    detect(write_photo('say "é\\t".png'), "-out", "out.json")
    [record] = records()
    assert record["filename"] == 'say "é\\t".png'
    assert {found["name"] for found in record["objects"]} == set(names)


def test_any_other_out_names_the_picture(detect):
    detect("a.png", "-out", "new/drawn.png")
    assert Path("new/drawn.png").read_bytes().startswith(b"\x89PNG")
    assert detect("a.png", "-out", "thresh0.5").status == 0
    assert "Use -prefix" in detect("a.png", "-out", "folder/").errors[0]
    assert [path.name for path in Path().glob("*.jpg")] == ["thresh0.5.jpg"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a named pipe")
def test_json_can_go_to_a_pipe(detect):
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        detect("a.png", "-out", "pipe")
        assert json.load(pipe)[0]["filename"] == "a.png"


def test_prefix_gets_a_picture_of_each_even_if_names_repeat(detect):
    detect("a.png", write_photo("other/a.png", seed=1), write_photo("b.webp"), "-prefix", "out/new")
    assert {path.name for path in Path("out/new").iterdir()} == {"a.png", "a_2.png", "b.webp.jpg"}
    assert not Path("predictions.jpg").exists()


def test_a_prefix_that_cannot_be_made_fails_once(detect):
    result = detect("a.png", "a.png", "-prefix", "tiny.cfg")
    assert (result.status, result.images, len(result.errors)) == (1, [], 1)


def test_crops_are_unpainted_and_stay_in_their_folder(detect):
    Path("tiny.names").write_text("../cat\ndog\nsea lion\n")
    result = detect("a.png", "-save_crops", "-prefix", "out")
    assert len(list(Path("out/crops").glob("*/*.png"))) == len(result.found)
    left, top, width, height = pydn.load("tiny").detect("a.png")[0].box
    expected = photo()[max(int(top), 0) : int(top + height) + 1, max(int(left), 0) : int(left + width) + 1]
    np.testing.assert_array_equal(read_image(next(Path("out/crops").glob("*/a_1.png"))), expected)


def test_labels_have_each_box_once_and_replace_others_only_by_force(detect):
    Path("a.txt").write_text("mine")
    assert "a.png has labels already, which are left alone. Add -force" in detect("a.png", "-save_labels").err
    assert Path("a.txt").read_text() == "mine"
    detect("a.png", "-save_labels", "-force", "-out", "out.json")
    best = {}
    for found in records()[0]["objects"]:
        best.setdefault(tuple(found["relative_coordinates"].values()), found["class_id"])
    drafted = np.loadtxt("a.txt")
    expected = np.clip(edges(np.array(list(best))), 0, 1)
    assert drafted[:, 0].tolist() == list(best.values())
    np.testing.assert_allclose(edges(drafted[:, 1:]), expected, atol=1e-4)


@pytest.mark.parametrize(
    "line", ["a.png -out a.png", ". -out a.png", "a.png -prefix .", "*.png -out ./a.png"]
)
def test_inputs_are_overwritten_only_by_force(detect, line):
    before = Path("a.png").read_bytes()
    result = detect(*line.split())
    assert (result.status, Path("a.png").read_bytes()) == (1, before)
    assert "-force" in result.errors[0]
    assert detect(*line.split(), "-force").status == 0
    assert Path("a.png").read_bytes() != before


def test_a_batch_keeps_no_images(detect):
    def peak(count):
        tracemalloc.start()
        try:
            result = detect(*["a.png"] * count, "-thresh", 0.8, "-prefix", "out", "-out", "out.json")
            assert len(result.images) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    detect("a.png")  # whatever is imported or compiled on first use
    assert peak(60) - peak(10) < 15 * photo().nbytes


def test_windows_are_shown_until_escape(detect, monkeypatch):
    shown = []
    monkeypatch.setattr("pydn.vision.display.has_display", lambda: True)
    monkeypatch.setattr(
        "pydn.vision.display.show", lambda title, image: shown.append(title) or len(shown) < 2
    )
    detect("a.png", "-dont_show")
    assert not shown
    assert len(detect("a.png", "a.png", "a.png").images) == 3
    assert len(shown) == 2


def test_a_closed_pipe_ends_the_run_quietly(detect):
    with start() as process:
        process.stdout.read(len("Enter Image Path: "))
        process.stdout.close()
        process.stdin.write(b"a.png\n")
        process.stdin.close()
        complaints = process.stderr.read()
    assert process.returncode != 0
    assert b"Error" not in complaints


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_leaves_valid_json(detect):
    with start("-out", "out.json") as process:
        process.stdin.write(b"a.png\na.png\n")
        process.stdin.flush()
        printed = b""
        while printed.count(b"Enter Image Path") < 3 and (more := process.stdout.read1()):
            printed += more
        process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert (process.returncode, len(records())) == (130, 2)
    assert not list(Path().glob(".*.tmp"))


def test_thermal_pages_are_spread_unless_darknet_s_reading_is_asked_for(detect):
    picture = photo().copy()
    picture[0], picture[1] = 0, 255
    thermal = 7000 + 4 * picture.astype(np.uint16)
    tifffile.imwrite("scan.tif", np.stack([thermal, thermal]), photometric="rgb")
    write_image(Path("seen.png"), picture)
    write_image(Path("cut.png"), np.uint8(thermal >> 8))
    seen, cut = detect("seen.png").found, detect("cut.png").found
    assert seen != cut
    assert detect("scan.tif").found == 2 * seen
    assert detect("scan.tif", "-darknet_pixels").found == 2 * cut
    as_darknet = pydn.load("tiny", darknet_pixels=True)
    assert as_darknet.detect("scan.tif") == as_darknet.detect(Path("cut.png").read_bytes())
    assert "one of the inputs" in detect(".", "-out", "scan.tif").err


@pytest.mark.parametrize("dialect", ["alexeyab", "pjreddie"])
def test_yolo_has_one_threshold_in_both_forks(cli, detect, dialect):
    lines = cli("yolo", "test", "tiny.data", "tiny", "a.png", "-ext_output", "-dialect", dialect).out
    assert lines.splitlines()[1:] == detect("a.png", "-thresh", 0.2, "-dialect", dialect).found
