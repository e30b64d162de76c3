import math
import struct
import threading
import wave
from contextlib import closing
from fractions import Fraction
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from pydn.errors import PydnError
from pydn.files.kinds import is_video
from pydn.video.capture import open_video
from pydn.vision.images import DEFAULT_READER
from tests.tiny_detector import photo
from tests.videos import camera, captured, cv2, damaged_video, recording, wait_until, write_video

DARK, LIGHT = np.full((2, 48, 64, 3), [[[[20]]], [[[230]]]], np.uint8)
STEADY = list(range(0, 1600, 40))
VARYING = [0, 22, 69, 100, 140, 900, 933, 2000, 2040]


@pytest.mark.parametrize(("skip", "numbers"), [(0, [1, 2, 3, 4, 5]), (1, [1, 3, 5]), (9, [1])])
def test_a_file_gives_its_frames_in_order(tmp_path, skip, numbers):
    path = write_video(tmp_path / "a.avi", 5).rename(tmp_path / "vidéo: 100%d.avi")
    with closing(open_video(str(path))) as video:
        frames = list(video.frames(skip, lambda: True))
    assert (video.is_live, video.rate, video.length) == (False, 12, 5)
    assert [frame.number for frame in frames] == numbers
    assert all(np.array_equal(frame.image, photo(frame.number)) for frame in frames)


def test_a_file_that_is_cut_short_gets_a_notice(tmp_path, caplog):
    path = write_video(tmp_path / "a.avi", 40)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with closing(open_video(str(path))) as video:
        assert 10 < len(list(video.frames(0, lambda: True))) < 30
    assert "of its 3.3 seconds" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"), [(None, "no such file"), (b"", "is empty"), (b"<html>403</html>", "not a video")]
)
def test_a_bad_file(tmp_path, capfd, content, message):
    if content is not None:
        (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(PydnError, match=message):
        open_video(str(tmp_path / "a.mp4"))
    assert capfd.readouterr().err == ""


def test_reading_goes_on_past_damage(tmp_path):
    with closing(open_video(str(damaged_video(tmp_path / "a.mp4", 30)))) as video:
        frames = list(video.frames(0, lambda: True))
    assert 27 <= len(frames) < 30
    assert frames[-1].number == 30
    assert f"a.mp4: this video is damaged: {30 - len(frames)} of its frames" in str(video.damage)


def test_a_stream_drops_old_frames_and_reconnects(caplog):
    with camera(DARK) as port:
        video = open_video(f"http://me:hunter2@127.0.0.1:{port}")
        frames = video.frames(0, lambda: True)
        first = next(frames)
        wait_until(lambda: video._newest.number > first.number + 5)
        assert video.is_live
        assert next(frames).number > first.number + 5
    with closing(video):
        wait_until(lambda: "has stopped" in caplog.text)
        with camera(LIGHT, port):
            assert any(next(frames).image.mean() > 200 for _ in range(3))
    assert f"http://127.0.0.1:{port} has stopped" in caplog.text
    assert "hunter2" not in caplog.text


@pytest.mark.parametrize(("side", "threads"), [(100, 2), (400, 4)])
def test_a_stream_gets_no_more_decoding_threads_than_it_needs(monkeypatch, side, threads):
    """Each would add a frame to its lag."""
    from pydn.video.ffmpeg import decoding

    monkeypatch.setenv("PYDN_THREADS", "16")
    monkeypatch.setattr(decoding, "_PIXELS_A_THREAD", 25 * 200 * 200)
    with (
        camera(np.zeros((side, side, 3), np.uint8)) as port,
        closing(decoding.Decoder(f"http://127.0.0.1:{port}", "", DEFAULT_READER, False)) as decoder,
    ):
        assert decoder._video.thread_count == threads


def test_a_camera_is_read_through_opencv(tmp_path, monkeypatch):
    path = write_video(tmp_path / "a.avi", 1)
    real = cv2.VideoCapture
    monkeypatch.setattr(cv2, "VideoCapture", lambda number: real(str(path)) if number == 3 else real())
    with closing(open_video(3)) as video:
        frame = next(video.frames(0, lambda: True))
    assert np.array_equal(frame.image, photo(1))
    with pytest.raises(PydnError, match="camera 4: this source does not open"):
        open_video(4)


@pytest.mark.parametrize("name", ["a.mkv", "a.ts"])
def test_the_url_of_a_whole_file_is_read_to_its_end(tmp_path, name):
    recording(tmp_path / name, STEADY, container_options={"live": "1"})  # so that it states no length
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            with closing(open_video(f"http://127.0.0.1:{server.server_port}/{name}")) as video:
                assert not video.is_live
                assert len(list(video.frames(0, lambda: True))) == len(STEADY)
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("a.mp4", VARYING),
        ("a.mkv", VARYING),
        ("a.m2ts", VARYING),
        ("a.flv", VARYING),
        ("a.avi", STEADY),
        ("a.h264", STEADY),
    ],
)
def test_frames_have_their_true_times_and_a_whole_clip_gets_no_notice(tmp_path, caplog, name, times):
    frames, video = captured(recording(tmp_path / name, times))
    assert [1000 * frame.seconds for frame in frames] == pytest.approx(times)
    assert is_video(name)
    assert video.damage is None
    assert caplog.text == ""


def test_a_trimmed_clip_starts_where_its_edit_list_says(tmp_path, caplog):
    frames, video = captured(recording(tmp_path / "a.mp4", range(-280, 1000, 40)))
    assert [1000 * frame.seconds for frame in frames] == pytest.approx(range(0, 1000, 40))
    assert video.damage is None
    assert caplog.text == ""


def test_sound_that_outlasts_the_pictures_is_no_sign_of_a_cut(tmp_path, caplog):
    frames, _ = captured(recording(tmp_path / "a.mkv", STEADY, sound="aac", seconds=4))
    assert len(frames) == len(STEADY)
    assert caplog.text == ""


def test_time_goes_on_where_two_recordings_were_joined(tmp_path):
    path = recording(tmp_path / "a.ts", STEADY)
    path.write_bytes(2 * path.read_bytes())
    frames, _ = captured(path)
    assert [1000 * frame.seconds for frame in frames] == pytest.approx(range(0, 80 * len(STEADY), 40))


def test_one_stray_stamp_does_not_move_the_clock():
    from pydn.video.ffmpeg.clock import Clock

    clock = Clock(100, math.inf)
    times = [clock.time(stamp, 1) for stamp in (100, 101, 105, 102, 107, None)]
    assert times == [0, 1, 5, 6, 7, 8]


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.ts"])
def test_a_hole_is_never_passed_in_silence(tmp_path, caplog, name):
    noise = np.random.default_rng(0).integers(0, 256, (41, 80, 120, 3), np.uint8)
    path = recording(tmp_path / name, STEADY, picture=noise.__getitem__)
    data = bytearray(path.read_bytes())
    data[len(data) // 3 : len(data) // 2] = bytes(len(data) // 2 - len(data) // 3)
    path.write_bytes(data)
    frames, video = captured(path)
    assert len(frames) < len(STEADY)
    assert frames[-1].seconds == pytest.approx(STEADY[-1] / 1000)
    assert "is damaged" in f"{video.damage} {caplog.text}"


def test_wide_pixels_are_made_square(tmp_path):
    def widen(video):
        video.codec_context.sample_aspect_ratio = Fraction(3, 2)

    frames, _ = captured(recording(tmp_path / "a.mp4", [0], prepare=widen))
    assert frames[0].image.shape == (80, 180, 3)


@pytest.mark.parametrize("mirrors", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_frames_are_turned_as_a_player_turns_them(tmp_path, turns, mirrors):
    path = recording(tmp_path / "a.mp4", [0])
    stored = captured(path)[0][0].image
    cos, sin = [(1, 0), (0, 1), (-1, 0), (0, -1)][turns]
    side = -1 if mirrors else 1
    data = bytearray(path.read_bytes())
    matrix = [65536 * value for value in (side * cos, -sin, 0, side * sin, cos)]
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, *matrix)
    path.write_bytes(data)
    assert np.array_equal(captured(path)[0][0].image, np.rot90(stored, turns)[:, ::side])


def test_interlaced_frames_lose_their_comb(tmp_path):
    def woven(number):
        """A bar that moves between one field and the next."""
        picture = np.full((96, 160, 3), (30, 30, 120), np.uint8)
        for field in (0, 1):
            left = 20 * number + 10 * field
            picture[field::2, left : left + 10] = 230
        return picture

    def interlace(video):
        video.options = {"x264-params": "interlaced=1:tff=1", "crf": "5"}

    frames, _ = captured(recording(tmp_path / "a.m2ts", STEADY[:5], picture=woven, prepare=interlace))
    assert [1000 * frame.seconds for frame in frames] == pytest.approx(STEADY[:5])
    green = frames[2].image[..., 1].astype(int)
    assert np.abs(np.diff(green, axis=0)).mean() < 3  # 25 as it is stored
    assert max(green[:, 62:68].mean(), green[:, 72:78].mean()) > 200
    assert frames[2].image[:, :10].mean((0, 1)) == pytest.approx((30, 30, 120), abs=4)


def test_sound_alone_is_not_a_video(tmp_path):
    with wave.open(str(tmp_path / "a.mp4"), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(800))
    with pytest.raises(PydnError, match="no moving pictures"):
        open_video(str(tmp_path / "a.mp4"))


def test_a_title_in_another_encoding_does_no_harm(tmp_path):
    path = recording(tmp_path / "a.mkv", STEADY, prepare=lambda video: video.metadata.update(title="Cafe"))
    path.write_bytes(path.read_bytes().replace(b"Cafe", b"Caf\xe9"))
    assert len(captured(path)[0]) == len(STEADY)


def test_a_rare_colour_matrix_is_read_or_named(tmp_path):
    def with_matrix(number):
        return recording(
            tmp_path / "a.mp4", [0], prepare=lambda video: video.options.update(colorspace=number)
        )

    usual = captured(with_matrix("9"))[0][0].image
    assert np.array_equal(captured(with_matrix("10"))[0][0].image, usual)
    pytest.importorskip("av", "17", "an older PyAV takes any matrix for BT.601")
    with pytest.raises(PydnError, match=r"a\.mp4: FFmpeg cannot convert this video's colours"):
        captured(with_matrix("14"))
