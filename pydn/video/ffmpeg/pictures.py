"""From a decoded frame to the picture that a player shows: whole, upright, and with square pixels."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.filter import Graph
from av.video.reformatter import VideoReformatter

from pydn.errors import PydnError
from pydn.video.ffmpeg import reason
from pydn.vision.appearance import levelled
from pydn.vision.images import ByteImage, ImageReader, Turn, turned

_BT_2020, _BT_2020_CONSTANT = 9, 10  # FFmpeg's numbers for two colour matrices
_LEAST_INTERLACED_SIDE = 16  # the filter refuses a few pixels


class Converter:
    """Makes RGB images of a stream's frames. Only one thread at a time may use it."""

    def __init__(self, pixel_shape: Fraction | None, reader: ImageReader, name: str) -> None:
        self._pixel_shape = pixel_shape or 1  # width over height
        self._reader = reader
        self._name = name
        self._reformatter = VideoReformatter()

    def image(self, frame: av.VideoFrame, turn: Turn) -> ByteImage:
        width = max(round(frame.width * self._pixel_shape), 1)
        if not frame.format.name.startswith("gray16"):
            return turned(self._array(frame, width, "rgb24"), turn)
        samples = self._array(frame, width, "gray16le")[..., None]
        grey = levelled(samples, self._name, self._reader.darknet_pixels)
        return turned(grey.repeat(3, axis=2), turn)

    def _array(self, frame: av.VideoFrame, width: int, pixel_format: str) -> Any:
        if frame.colorspace == _BT_2020_CONSTANT:  # FFmpeg lacks it, and the other is close
            frame.colorspace = _BT_2020
        try:
            converted = self._reformatter.reformat(frame, width, format=pixel_format, interpolation="BICUBIC")
        except av.FFmpegError as error:
            cause = f"FFmpeg cannot convert this video's colours to RGB: {reason(error)}"
            raise PydnError(cause, path=self._name, fix="Save it anew, as BT.709.") from None
        return np.ascontiguousarray(converted.to_ndarray())


def turn_of(frame: av.VideoFrame) -> Turn:
    """Return what the frame's display matrix asks for, as a phone's does when it was held upright."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return Turn()
    # A player shows the point (x, y) at (ax + cy, bx + dy).
    a, b, _, c, d, *_ = np.frombuffer(bytes(matrix), np.int32).tolist()
    if abs(b) > abs(a):
        return Turn(True, c < 0, b < 0)
    return Turn(False, a < 0, d < 0)


class Deinterlacer:
    """Gives one whole frame for each interlaced one, a frame late. Others pass as they are."""

    def __init__(self) -> None:
        self._graph: Graph | None = None
        self._layout: object = None

    def add(self, frame: av.VideoFrame) -> Iterator[av.VideoFrame]:
        layout = frame.width, frame.height, frame.format.name
        if layout != self._layout:
            yield from self.finish()
        is_interlaced = frame.interlaced_frame and min(frame.width, frame.height) >= _LEAST_INTERLACED_SIDE
        if is_interlaced and self._graph is None:
            self._graph = _deinterlacing(frame)
            self._layout = layout
        if self._graph is None:
            yield frame
        else:
            yield from _filtered(self._graph, frame)

    def finish(self) -> Iterator[av.VideoFrame]:
        graph, self._graph = self._graph, None
        if graph is not None:
            yield from _filtered(graph, None)


def _deinterlacing(frame: av.VideoFrame) -> Graph:
    graph = Graph()
    source = graph.add_buffer(
        width=frame.width, height=frame.height, format=frame.format, time_base=frame.time_base
    )
    graph.link_nodes(source, graph.add("yadif", "deint=interlaced"), graph.add("buffersink"))
    graph.configure()
    return graph


def _filtered(graph: Graph, frame: av.VideoFrame | None) -> Iterator[av.VideoFrame]:
    graph.vpush(frame)
    while True:
        try:
            yield graph.vpull()
        except (av.BlockingIOError, av.EOFError):
            return
