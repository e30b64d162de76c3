import os
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from pydn.errors import PydnError
from pydn.video.capture import open_video
from pydn.video.writer import video_writer
from pydn.vision.opencv import opencv
from tests.videos import captured, read_video, recording, wait_until

RED = np.full((33, 49, 3), (200, 0, 0), np.uint8)


def read_frames(path):
    video, frames = opencv().VideoCapture(str(path)), []
    while (frame := video.read()[1]) is not None:
        frames.append(frame[..., ::-1])
    return frames


def write(path, frames, failure=None):
    with video_writer(path, 10) as add:
        for _ in range(frames):
            add(RED)
        if failure:
            raise failure


@pytest.mark.parametrize("name", ["rêve %d.mp4", "a.MOV", "a.mkv", "new/a.avi", "a.m4v", "a.webm"])
def test_frames_of_odd_sides_come_back(tmp_path, name, capfd):
    write(tmp_path / name, 3)
    assert capfd.readouterr().err == ""
    frames = read_frames((tmp_path / name).rename(tmp_path / "video"))
    assert len(frames) == 3
    assert np.mean(frames, (0, 1, 2)) == pytest.approx([200, 0, 0], abs=8)


def test_odd_sides_keep_their_last_pixels(tmp_path):
    frame = np.zeros((33, 49, 3), np.uint8)
    frame[-1] = frame[:, -1] = 255
    with video_writer(tmp_path / "a.mp4", 10) as add:
        add(frame)
    (back,) = read_frames(tmp_path / "a.mp4")
    assert np.abs(back[:33, :49].astype(int) - frame).mean() < 3


@pytest.mark.parametrize("fps", [66.667, 70.123, 30000 / 1001, 239.76, 999.999, 0.04])
def test_any_frame_rate_is_written(tmp_path, fps):
    with video_writer(tmp_path / "a.mp4", fps) as add:
        add(RED)
        add(RED)
    assert read_video(tmp_path / "a.mp4")[1] == pytest.approx(fps, rel=1e-3)


def test_a_video_is_drafted_beside_its_destination(tmp_path):
    with video_writer(tmp_path / "a.avi", 10) as add:
        for _ in range(8):
            add(np.random.default_rng(0).integers(0, 256, (400, 400, 3), np.uint8))
        (draft,) = tmp_path.iterdir()
        assert draft.stat().st_size > 0
    assert [path.name for path in tmp_path.iterdir()] == ["a.avi"]


def test_a_full_disk_stops_a_video_at_once_and_it_plays(tmp_path, monkeypatch):
    free = iter([10**9] * 3 + [10**5])
    monkeypatch.setattr("shutil.disk_usage", lambda folder: SimpleNamespace(free=next(free)))
    with pytest.raises(PydnError, match="disk is full, so this video ends after 3 frames"):
        write(tmp_path / "a.mp4", 100)
    assert len(read_frames(tmp_path / "a.mp4")) == 3


def test_an_interrupted_video_plays(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "a.mp4", 2, KeyboardInterrupt)
    assert len(read_frames(tmp_path / "a.mp4")) == 2


def test_a_failure_before_the_first_frame_keeps_the_old_file(tmp_path):
    (tmp_path / "a.mp4").write_text("old")
    with pytest.raises(PydnError, match="no such layer"):
        write(tmp_path / "a.mp4", 0, PydnError("no such layer"))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a limit on the size of a file")
def test_a_write_that_fails_is_an_error_and_keeps_the_old_file(tmp_path):
    import resource

    (tmp_path / "a.mp4").write_text("old")
    noise = np.random.default_rng(0).integers(0, 256, (20, 400, 400, 3), np.uint8)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(PydnError, match="file too large"), video_writer(tmp_path / "a.mp4", 10) as add:
            for picture in noise:
                add(picture)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a named pipe")
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_a_video_goes_through_a_pipe(tmp_path, name):
    os.mkfifo(tmp_path / name)
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(captured, tmp_path / name)
        write(tmp_path / name, 3)
    assert len(reading.result()[0]) == 3


def copy(source, path, skip=0):
    video = open_video(str(source), with_sound=True)
    with closing(video), video_writer(path, video.rate / (skip + 1), video.sound) as film:
        for frame in video.frames(skip, lambda: True):
            film.add(frame.image, frame.seconds, frame.end, frame.sound)
    return path


def opened(path):
    import av

    return av.open(str(path))


def test_an_mp4_is_what_browsers_play(tmp_path):
    source = recording(tmp_path / "a.mkv", range(0, 400, 40), "ffv1", "pcm_s16le", 0.4)
    path = copy(source, tmp_path / "a.mp4")
    with opened(path) as container:
        video, sound = container.streams
        assert (video.name, video.pix_fmt, sound.name) == ("h264", "yuv420p", "aac")
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm"])
def test_a_varying_rate_is_kept(tmp_path, suffix):
    times = [0, 22, 69, 100, 140, 900, 933, 2000, 2040]
    frames, _ = captured(copy(recording(tmp_path / "a.mkv", times), tmp_path / f"b{suffix}"))
    assert [1000 * frame.seconds for frame in frames] == pytest.approx(times)


@pytest.mark.parametrize("skip", [0, 6])
@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".webm"])
@pytest.mark.parametrize("codec", ["aac", "libopus", "ac3"])
def test_the_sound_and_the_length_are_kept(tmp_path, codec, suffix, skip):
    source = recording(tmp_path / "a.mkv", range(0, 1080, 40), sound=codec, seconds=1.08)
    with opened(copy(source, tmp_path / f"b{suffix}", skip)) as container:
        assert container.duration / 1e6 == pytest.approx(1.08, abs=0.06)
        samples = np.hstack([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    assert len(samples) / 48000 == pytest.approx(1.08, abs=0.06)
    assert np.abs(np.fft.rfft(samples[:48000])).argmax() == 440


@pytest.mark.parametrize("codec", ["aac", "libopus"])
def test_sound_that_starts_early_and_ends_late_keeps_its_place(tmp_path, codec):
    source = recording(tmp_path / "a.mkv", range(1000, 1400, 40), sound=codec, seconds=3)
    with opened(copy(source, tmp_path / "b.mp4")) as container:
        assert container.duration / 1e6 == pytest.approx(3, abs=0.05)
        assert next(container.decode(video=0)).time == pytest.approx(1, abs=0.03)


def test_a_stream_s_sound_is_kept_across_a_new_connection(tmp_path):
    clip = recording(tmp_path / "a.ts", range(0, 6000, 40), sound="aac", seconds=6).read_bytes()
    server = socket.create_server(("127.0.0.1", 0))
    may_go_on = threading.Event()

    def serve():
        for _ in range(2):
            with server.accept()[0] as client:
                client.sendall(clip)
            may_go_on.wait(60)

    threading.Thread(target=serve, daemon=True).start()
    with server, closing(open_video(f"tcp://127.0.0.1:{server.getsockname()[1]}", with_sound=True)) as video:
        wait_until(lambda: video._is_lost)
        with video_writer(tmp_path / "b.mp4", video.rate, video.sound) as film:
            for frame in video.frames(0, lambda: True):
                film.add(frame.image, frame.seconds, frame.end, frame.sound)
                may_go_on.set()
                if frame.number == 300:
                    break
    with opened(tmp_path / "b.mp4") as container:
        assert container.duration / 1e6 >= 6
        assert sum(frame.samples for frame in container.decode(audio=0)) / 48000 == pytest.approx(6, abs=0.5)


@pytest.mark.parametrize("name", ["a.mp4", "a.avi"])
def test_a_long_outage_is_cut_to_a_minute(tmp_path, name):
    with video_writer(tmp_path / name, 25) as film:
        for seconds in (5, 7, 100_000):
            film.add(RED, seconds, seconds + 1)
    assert [frame.seconds for frame in captured(tmp_path / name)[0]] == pytest.approx([0, 2, 63])
