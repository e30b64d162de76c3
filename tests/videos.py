"""Small videos, as files and from a loopback server."""

import re
import threading
import time
from contextlib import closing, contextmanager
from fractions import Fraction

import numpy as np

from pydn.video import serving
from pydn.video.capture import open_video
from pydn.vision.opencv import opencv
from tests.tiny_detector import photo

cv2 = opencv()


def write_video(path, frames, fps=12, codec="FFV1"):
    """Frame n is `photo(n)`."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*codec), fps, (120, 80))
    for number in range(1, frames + 1):
        writer.write(photo(number)[..., ::-1].copy())
    writer.release()
    return path


def recording(path, times, codec="libx264", sound=None, seconds=0, picture=photo, prepare=None, **opening):
    """A frame at each of these milliseconds, and `seconds` of a 440 Hz tone in the codec `sound`."""
    import av

    with av.open(str(path), "w", **opening) as container:
        video = container.add_stream(codec, 25)
        video.height, video.width = picture(1).shape[:2]
        video.time_base = video.codec_context.time_base = Fraction(1, 25 if path.suffix == ".avi" else 1000)
        video.gop_size = 10
        if prepare:
            prepare(video)
        if sound:
            track = container.add_stream(sound, 48000, layout="mono")
            wave = np.sin(np.arange(int(48000 * seconds)) * 2 * np.pi * 440 / 48000) / 2
            tone = av.AudioFrame.from_ndarray(wave[None].astype("f4"), "flt", "mono")
            tone.sample_rate, tone.pts, tone.time_base = 48000, 0, Fraction(1, 48000)
            container.mux(track.encode(tone) + track.encode(None))
        for number, milliseconds in enumerate(times, 1):
            frame = av.VideoFrame.from_ndarray(picture(number), "rgb24")
            frame.pts, frame.time_base = int(milliseconds), Fraction(1, 1000)
            container.mux(video.encode(frame))
        container.mux(video.encode(None))
    return path


def captured(source, skip=0):
    """The frames that pydn reads, and the video that they came from."""
    with closing(open_video(str(source))) as video:
        return list(video.frames(skip, lambda: True)), video


def damaged_video(path, frames):
    """An MPEG-4 file in which one frame, a third of the way in, is all zeros."""
    data = bytearray(write_video(path, frames, codec="mp4v").read_bytes())
    starts = [found.start() for found in re.finditer(b"\0\0\1\xb6", data)]
    start, end = starts[frames // 3 : frames // 3 + 2]
    data[start:end] = bytes(end - start)
    path.write_bytes(data)
    return path


def read_video(path):
    """The frames, in RGB, and the frame rate."""
    video, frames = cv2.VideoCapture(str(path)), []
    while (frame := video.read()[1]) is not None:
        frames.append(frame[..., ::-1])
    return frames, video.get(cv2.CAP_PROP_FPS)


@contextmanager
def camera(image, port=0):
    """Serves one image over and over as Motion JPEG, and gives the port."""
    server, done = serving.Broadcast(serving.MJPEG, "127.0.0.1", port), threading.Event()
    part = serving.mjpeg_part(cv2.imencode(".jpg", image[..., ::-1])[1].tobytes())

    def send():
        while not done.wait(0.005):
            server.send(part)

    threading.Thread(target=send, daemon=True).start()
    try:
        yield server.server_address[1]
    finally:
        done.set()
        server.close()


def wait_until(condition):
    """The limit only keeps a broken test from hanging."""
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    raise AssertionError("it never happened")
