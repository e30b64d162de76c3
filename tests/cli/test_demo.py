import json
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest

import pydn
from pydn.tasks.detector.predict import Detector
from pydn.vision.images import read_image
from tests.networks import write_cfg
from tests.systems import signals
from tests.tiny_detector import photo, write_model, write_photo
from tests.videos import camera, damaged_video, read_video, write_video


@pytest.fixture(autouse=True)
def files(cli, tmp_path):
    write_model(tmp_path)
    write_video(tmp_path / "a.avi", 9)


def records(path="out.json"):
    return json.loads(Path(path).read_text())


def test_every_frame_is_drawn_and_recorded_as_a_still_would_be(cli):
    flags = "-out_filename new/out.mp4 -json_file_output out.json -prefix frames/f -ext_output"
    result = cli("detector", "demo", "tiny.data", "tiny.cfg", "tiny.weights", "a.avi", *flags.split())
    stills = [write_photo(f"{number}.png", number) for number in range(1, 10)]
    expected = cli("detector", "test", "tiny", *stills, "-out", "stills.json", "-ext_output")
    assert result.status == 0
    assert re.findall(".*%\t.*", result.out) == re.findall(".*%\t.*", expected.out) != []
    assert result.out.count("Objects:") == result.out.count("AVG_FPS:") == 9
    assert records() == [
        {"frame_id": r["frame_id"], "seconds": round(number / 12, 3), "objects": r["objects"]}
        for number, r in enumerate(records("stills.json"))
    ]
    frames, fps = read_video("new/out.mp4")
    assert (len(frames), fps) == (9, 12)
    assert sorted(path.name for path in Path("frames").iterdir())[-1] == "f_00000009.jpg"


def test_a_damaged_video_is_done_to_its_end_and_then_fails(cli):
    damaged_video(Path("a.mp4"), 12)
    result = cli("detector", "demo", "tiny", "a.mp4", "-json_file_output", "out.json")
    assert (result.status, records()[-1]["frame_id"]) == (1, 12)
    assert "a.mp4: this video is damaged" in result.err


def test_boxes_are_drawn_unless_declined(cli):
    changes = []
    for flags in ([], ["-dontdraw_bbox"]):
        cli("detector", "demo", "tiny", "a.avi", "-out_filename", "out.avi", *flags)
        changes.append(abs(read_video("out.avi")[0][0] - photo(1).astype(int)).mean())
    assert changes[0] > 10 > changes[1]


def test_skipping_frames_keeps_the_duration(cli):
    cli(
        "detector",
        "demo",
        "tiny",
        "a.avi",
        "-s",
        2,
        "-out_filename",
        "out.avi",
        "-json_file_output",
        "out.json",
    )
    frames, fps = read_video("out.avi")
    assert (len(frames), fps, [record["frame_id"] for record in records()]) == (3, 4, [1, 4, 7])


@pytest.mark.parametrize(
    ("flags", "film"), [("", "predictions.mp4"), ("-prefix out", "out/a.mp4"), ("-out b.avi", "b.avi")]
)
def test_detector_test_takes_a_video(cli, flags, film):
    assert cli("detector", "test", "tiny", "a.avi", *flags.split()).status == 0
    assert len(read_video(film)[0]) == 9


def test_a_recurrent_detector_remembers_earlier_frames(cli, tmp_path):
    layers = "maxpool size=16 stride=16 | crnn output=4 hidden=4 pad=1 shortcut=1 activation=tanh"
    head = "conv filters=6 activation=linear | yolo classes=1 anchors=9,9"
    cfg = write_cfg(tmp_path, f"width=32 height=32 channels=3 time_steps=4 | {layers} | {head}")
    pydn.load(cfg, seed=0).save("net.weights")
    net = pydn.load(cfg, "net.weights")
    want = [[d.confidence for d in net.detect(photo(number), thresh=0.01)] for number in range(1, 10)]
    cli("detector", "demo", cfg, "net.weights", "a.avi", "-thresh", 0.01, "-json_file_output", "out.json")
    for record, scores in zip(records(), want, strict=True):
        assert [found["confidence"] for found in record["objects"]] == pytest.approx(scores, abs=1e-5)
    net.reset_state()
    assert [d.confidence for d in net.detect(photo(9), thresh=0.01)] != pytest.approx(want[-1], abs=1e-3)
    assert "cannot look at tiles" in cli("detector", "demo", cfg, "net.weights", "a.avi", "-tile").err


def test_classifier_demo(cli, tmp_path):
    cfg = write_cfg(tmp_path, "width=8 height=8 channels=3 | connected output=4 activation=linear | softmax")
    pydn.load(cfg, seed=0).save("net.weights")
    net = pydn.load(cfg, "net.weights")
    flags = ["-t", 2, "-json_file_output", "out.json", "-out_filename", "out.avi"]
    assert cli("classifier", "demo", cfg, "net.weights", "a.avi", *flags).status == 0
    got = [[one["class_id"] for one in record["predictions"]] for record in records()]
    assert got == [[one.class_id for one in net.classify(photo(number), top=2)] for number in range(1, 10)]
    assert len(read_video("out.avi")[0]) == 9


def test_a_line_counts_crossings_in_the_summary_the_records_and_the_picture(cli, monkeypatch):
    path = (pydn.Detection(1, "dog", 0.9, pydn.Box(left, 10, 30, 30)) for left in range(10, 100, 10))
    monkeypatch.setattr(Detector, "detect", lambda *_: SimpleNamespace(detections=[next(path)]))
    flags = "-line 60,0,60,80 -json_file_output out.json -prefix f"
    result = cli("detector", "demo", "tiny", "a.avi", *flags.split())
    assert result.out.endswith("dog: 1\n\nCrossed the line: 0 left, 1 right\ndog: 0 left, 1 right\n")
    assert [record["objects"][0].get("crossed") for record in records()] == [None] * 5 + ["right"] + [
        None
    ] * 3
    red, green, blue = read_image(Path("f_00000001.jpg"))[45:60, 60].mean(axis=0)
    assert min(red, green) > blue + 60


def test_tracking_a_live_stream_until_the_time_limit(cli):
    with camera(photo(1)) as port:
        url = f"http://me:hunter2@127.0.0.1:{port}"
        result = cli(
            "detector", "demo", "tiny", url, "-track", "-time_limit_sec", 1, "-json_file_output", "out.json"
        )
    (tracks,) = {tuple(found["track_id"] for found in record["objects"]) for record in records()}
    counts = re.findall(r": (\d+)$", result.out.partition("Counted:")[2], re.MULTILINE)
    assert sum(map(int, counts)) == len(set(tracks)) > 0
    times = [record["seconds"] for record in records()]
    assert times == sorted(times) != times[::-1]
    assert "hunter2" not in result.out + result.err + Path("out.json").read_text()

    refused = cli("detector", "demo", "tiny", url)
    assert f"http://127.0.0.1:{port}: this source does not open" in refused.err
    assert "hunter2" not in refused.err + cli("detector", "demo", "tiny", "a.avi", url).err


@signals("SIGINT", "SIGTERM", "SIGHUP")
def test_a_signal_leaves_a_playable_video_and_valid_json_on_disk_and_on_the_wire(number):
    with camera(photo(1)) as port:
        flags = "-out_filename out.mp4 -json_file_output out.json -json_port 0 -mjpeg_port 0 -dont_show"
        command = [sys.executable, "-m", "pydn", "detector", "demo", "tiny", f"http://127.0.0.1:{port}"]
        process = subprocess.Popen(
            [*command, *flags.split()], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )
        urls = (
            found[1] for line in process.stderr if (found := re.match(r"Serving .* (http://127\S+)\.", line))
        )
        pictures, served = (build_opener(ProxyHandler({})).open(next(urls)) for _ in range(2))
        start = served.readline() + served.readline()
        assert b"\xff\xd8\xff" in pictures.read(200)
        process.send_signal(number)
        last = json.loads(start + served.read())[-1]
        assert process.wait() == 128 + number
    assert last == records()[-1]
    frames, _ = read_video("out.mp4")
    assert len(frames) == len(records())
    assert np.shape(frames[0]) == (80, 120, 3)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("detector demo tiny a.avi -out_filename a.avi", "one of the inputs"),
        ("detector demo tiny a.avi -out_filename a.gif", "End the name with .mp4"),
        ("detector demo tiny b.avi", "Did you mean a.avi?"),
        ("detector demo tiny.cfg a.avi a.avi", "takes one video"),
        ("detector test tiny a.avi a.avi", "this is a video"),
        ("detector test tiny a.png -track", "-track needs a video"),
        ("detector test tiny a.png -line 5,0,5,9", "-line needs a video"),
        ("detector demo tiny a.avi -line 5,0,5", "a line is X1,Y1,X2,Y2"),
        ("detector demo tiny a.avi -line 320,0,320,480", "frames, which are 120x80"),
        ("detector demo cfg/coco.data a.avi", "no model is named"),
    ],
)
def test_mistakes(cli, line, message):
    result = cli(*line.split())
    assert (result.status, result.out) == (1, "")
    assert message in result.err
    assert len(read_video("a.avi")[0]) == 9
