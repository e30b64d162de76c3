"""Running a network over a video: one thread decodes, this one computes, and a third draws and encodes."""

import logging
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from pydn.ahead import ahead
from pydn.files.writing import Guard, make_folder
from pydn.reports.records import Record, recording, results_suffix
from pydn.video import serving
from pydn.video.formats import video_format
from pydn.video.frames import Captured, Video
from pydn.video.options import Playing
from pydn.video.writer import video_writer
from pydn.vision import display
from pydn.vision.images import ByteImage, encode_image, write_image
from pydn.wording import counted

log = logging.getLogger(__name__)

Result = TypeVar("Result", bound=Record)


@dataclass(frozen=True)
class Report(Generic[Result]):
    """What a network makes of a frame."""

    record: Result
    draw: Callable[[], ByteImage]


class Watcher(Protocol[Result]):
    """A task's part in the pipeline."""

    def prepare(self, image: ByteImage) -> Any:
        """Make the network's input of an image. This runs on the decoding thread."""

    def report(self, frame: Captured, prepared: Any, /) -> Report[Result]:
        """Run the network on a frame that `prepare` has made ready."""


def check_outputs(options: Playing, guard: Guard) -> None:
    """Refuse outputs that cannot be written, before anything slow is done."""
    for path in filter(None, (options.out_filename, options.json_file_output)):
        make_folder(guard.check(path).parent)
    if options.out_filename:
        video_format(options.out_filename)
    if options.json_file_output:
        results_suffix(options.json_file_output)


def play(
    video: Video,
    watcher: Watcher[Result],
    options: Playing,
    tell: Callable[[Result, "Pace"], None],
    stop: Callable[[], bool],
) -> None:
    """Run until the end, the time limit, Esc or `stop()`. `tell` gets each frame's record, and the pace."""
    with ExitStack() as stack:
        outputs = _Outputs(stack, video, options)
        window = outputs.window
        pace = Pace()

        def wanted() -> bool:
            is_late = 0 < options.time_limit_sec < pace.seconds
            return not (stop() or is_late or (window and window.is_dismissed()))

        def reports() -> Iterator[tuple[Captured, Report[Result]]]:
            frames = stack.enter_context(closing(prepared(video, watcher.prepare, options.skip, wanted)))
            for frame, pixels in frames:
                report = watcher.report(frame, pixels)
                pace.tick()
                tell(report.record, pace)
                yield frame, report

        # A live source's window shows a frame as soon as it is drawn.
        depth = 0 if video.is_live and window else 2
        pictures = ahead(lambda pair: outputs.add(*pair), reports(), depth)
        for _, picture in stack.enter_context(closing(pictures)):
            drawn = picture.result()
            if drawn is not None and window:
                window.show(drawn)
        log.info("%s in %.1f seconds.", counted(pace.frames, "frame"), pace.seconds)


def prepared(
    video: Video, prepare: Callable[[ByteImage], Any], skip: int, wanted: Callable[[], bool]
) -> Generator[tuple[Captured, Any]]:
    """Yield each frame with its input. A recording is read ahead, but a live frame would age in a queue."""
    if video.is_live:
        yield from ((frame, prepare(frame.image)) for frame in video.frames(skip, wanted))
        return
    pairs = ((frame, prepare(frame.image)) for frame in video.frames(skip, lambda: True))
    with closing(ahead(lambda _: next(pairs, None), repeat(None))) as futures:
        for _, future in futures:
            if not wanted() or (pair := future.result()) is None:
                return
            yield pair


class _Outputs:
    """Everywhere that a frame's record and picture go: files, servers and a window."""

    def __init__(self, stack: ExitStack, video: Video, options: Playing) -> None:
        self._options = options
        path = options.out_filename
        rate = video.rate / (options.skip + 1)
        self._film = stack.enter_context(video_writer(path, rate, video.sound)) if path else None
        self._add_record = stack.enter_context(recording(options.json_file_output))
        self._pictures = self._serve(stack, serving.MJPEG, options.mjpeg_port, "frames")
        self._records = self._serve(stack, serving.JSON, options.json_port, "JSON")
        shows = not (options.dont_show or options.prefix or options.benchmark) and display.has_display()
        self.window = stack.enter_context(closing(display.ImageWindow("Demo"))) if shows else None

    def _serve(
        self, stack: ExitStack, protocol: serving.Protocol, port: int, what: str
    ) -> serving.Broadcast | None:
        if port < 0:
            return None
        server = stack.enter_context(closing(serving.Broadcast(protocol, self._options.host, port)))
        log.info("Serving %s at %s.", what, server.url)
        return server

    def add(self, frame: Captured, report: Report[Any]) -> ByteImage | None:
        """Send a frame to every output. Return its picture, if anything wants one."""
        self._add_record(report.record)
        if self._records:
            self._records.send(report.record.json().encode(errors="backslashreplace"))
        viewers = self._pictures if self._pictures and self._pictures.has_clients else None
        if not (viewers or self._film or self._options.prefix or self.window):
            return None
        picture = frame.image if self._options.dontdraw_bbox else report.draw()
        if self._film:
            self._film.add(picture, frame.seconds, frame.end, frame.sound)
        if self._options.prefix:
            write_image(Path(f"{self._options.prefix}_{frame.number:08}.jpg"), picture)
        if viewers:
            viewers.send(serving.mjpeg_part(encode_image(Path("frame.jpg"), picture)))
        return picture


class Pace:
    """How fast the frames are done."""

    def __init__(self) -> None:
        self.frames = 0
        self.latest_rate = 0.0  # in frames a second
        self._start = self._last = time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._start

    def tick(self) -> None:
        """Count a frame."""
        now = time.perf_counter()
        self.frames += 1
        self.latest_rate = 1 / (now - self._last)
        self._last = now
